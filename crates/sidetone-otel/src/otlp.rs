//! Exports spans over OTLP, as the `OTEL_*` variables say.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry::{KeyValue, Value};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use sidetone::trace::redact_field;
use tracing::Subscriber;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;

use crate::variable;

/// `None` unless the variables ask for export. The SDK reads the endpoint, headers, sampler and batching by itself.
pub(crate) fn provider(service: &str) -> Result<Option<SdkTracerProvider>, String> {
    let for_traces = |setting| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
    };
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => for_traces("ENDPOINT").is_some(),
    };
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let protocol = match for_traces("PROTOCOL").map(|protocol| protocol.to_lowercase()).as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => return Err(format!("the OTLP protocol is `{other}`; use `http/protobuf` or `http/json`")),
    };

    #[allow(deprecated, reason = "ring is the provider that the library's own client uses")]
    let _already_chosen = rustls::crypto::ring::default_provider().install_default();
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol).build();
    let exporter = Redacting { inner: exporter.map_err(|error| error.to_string())?, is_failing: false.into() };

    let mut resource = Resource::builder();
    let is_named = Resource::builder().build().get(&"service.name".into());
    if is_named.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
        resource = resource.with_service_name(service.to_owned());
    }
    Ok(Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build()))
}

pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let filter = Targets::new().with_default(LevelFilter::INFO).with_target("sidetone::banner", LevelFilter::OFF);
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("sidetone"))
        .with_location(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(filter)
}

/// The library's own spans are clean already. This is for those of handlers and their dependencies.
#[derive(Debug)]
struct Redacting {
    inner: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Redacting {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        batch.iter_mut().for_each(redact_span);
        let outcome = self.inner.export(batch).await;
        let was_failing = self.is_failing.swap(outcome.is_err(), Ordering::Relaxed);
        outcome.inspect_err(|error| {
            if !was_failing {
                tracing::warn!("spans are dropped until the collector takes them again: {error}");
            }
        })
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.inner.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

fn redact_span(span: &mut SpanData) {
    span.name = redact_field("name", &span.name).into();
    span.attributes.iter_mut().for_each(redact_attribute);
    if let Status::Error { description } = &mut span.status {
        *description = redact_field("description", description).into();
    }
    for event in &mut span.events.events {
        event.name = redact_field("message", &event.name).into();
        event.attributes.iter_mut().for_each(redact_attribute);
    }
}

/// A value keeps its type unless something in it is masked.
fn redact_attribute(attribute: &mut KeyValue) {
    let plain = attribute.value.as_str();
    let shown = redact_field(attribute.key.as_str(), &plain);
    if shown != plain && !matches!(attribute.value, Value::Bool(_)) {
        attribute.value = shown.into();
    }
}
