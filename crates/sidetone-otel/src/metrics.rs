//! Turns the library's events into Prometheus metrics.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::fields::Fields;

/// Those of OpenTelemetry's conventions for MCP.
const OPERATION_BUCKETS: [f64; 14] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1., 2., 5., 10., 30., 60., 120., 300.];
const LATENCY_BUCKETS: [f64; 9] = [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1., 5., 30.];
/// Past this many tools and prompts on one side, a new one is labelled `_OTHER`. The library bounds the other labels.
const MAX_NAMES: usize = 256;

/// Counters that count an event: its name, the metric's, and its help. With no labels they exist from the start, so
/// that an alert sees their first increase.
const EVENT_COUNTERS: [(&str, &str, &str); 4] = [
    ("response.late", "sidetone_late_responses", "Responses that came after their request had ended"),
    ("cursor.refused", "sidetone_cursors_refused", "Cursors that were changed, expired or from elsewhere"),
    ("alert.cursor_loop", "sidetone_cursor_loops", "Walks that kept coming back to one cursor"),
    ("alert.excessive_polling", "sidetone_excessive_polling", "Times that a caller polled lists or tasks too much"),
];
/// Counters that sum a field of each request's record: its name, and the metric's help.
const RECORD_COUNTERS: [(&str, &str); 4] = [
    ("progress_coalesced", "Progress updates that a newer one replaced"),
    ("progress_refused", "Progress updates that did not rise or were not finite"),
    ("logs_dropped", "Log messages that were dropped for a limit"),
    ("logs_redacted", "Log messages in which something was masked"),
];

type Labels = Vec<(&'static str, String)>;

/// The metrics of every Sidetone server and client in the process. Clones share them.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let metrics = sidetone_otel::Metrics::new();
/// tracing_subscriber::registry().with(metrics.layer()).init();
/// assert!(metrics.encode().contains("sidetone_cursor_loops_total 0"));
/// ```
#[derive(Clone, Debug)]
pub struct Metrics(Arc<Instruments>);

#[derive(Debug)]
struct Instruments {
    server_operations: Operations,
    client_operations: Operations,
    cancellations: Family<Labels, Counter>,
    cancellation_latency: Histogram,
    ping_latency: Histogram,
    ping_failures: Counter,
    problems: Family<Labels, Counter>,
    by_event: [(&'static str, Counter); 4],
    by_field: [(&'static str, Counter); 4],
    registry: Registry,
}

impl Metrics {
    /// The media type of [`encode`](Self::encode).
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// Metrics that are all zero.
    pub fn new() -> Self {
        let latency = || Histogram::new(LATENCY_BUCKETS);
        let mut registry = Registry::default();
        let all = &mut registry;
        Self(Arc::new(Instruments {
            server_operations: Operations::new(all, "mcp_server_operation_duration_seconds", "Requests served"),
            client_operations: Operations::new(all, "mcp_client_operation_duration_seconds", "Requests sent"),
            cancellations: add(all, "sidetone_cancellations", "Requests that were cancelled", Family::default()),
            cancellation_latency: add(all, "sidetone_cancellation_latency_seconds", "Until work stopped", latency()),
            ping_latency: add(all, "sidetone_ping_latency_seconds", "Round trips of probes", latency()),
            ping_failures: add(all, "sidetone_ping_failures", "Probes that got no reply", Counter::default()),
            problems: add(all, "sidetone_problems", "The library's warnings and errors", Family::default()),
            by_event: EVENT_COUNTERS.map(|(event, name, help)| (event, add(all, name, help, Counter::default()))),
            by_field: RECORD_COUNTERS
                .map(|(field, help)| (field, add(all, &format!("sidetone_{field}"), help, Counter::default()))),
            registry,
        }))
    }

    /// The layer that feeds these metrics. It has its own filter, and needs the target `sidetone` at `INFO`.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let is_ours = filter_fn(|metadata| metadata.target() == "sidetone" && *metadata.level() <= Level::INFO);
        Feed(self.0.clone()).with_filter(is_ours.with_max_level_hint(Level::INFO))
    }

    /// Their values now, as Prometheus scrapes them.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.registry).expect("a String takes any text");
        text
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

struct Feed(Arc<Instruments>);

impl<S: Subscriber> Layer<S> for Feed {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (metrics, name, fields) = (&self.0, event.metadata().name(), Fields::of(event));
        match (name, seconds(&fields, "latency_us")) {
            ("request.finished", _) => metrics.request_finished(&fields),
            ("cancellation.stopped", Some(latency)) => metrics.cancellation_latency.observe(latency),
            ("ping.probed", Some(latency)) => metrics.ping_latency.observe(latency),
            ("ping.probed", None) => drop(metrics.ping_failures.inc()),
            _ => {}
        }
        if let Some((_, counter)) = metrics.by_event.iter().find(|(event, _)| *event == name) {
            counter.inc();
        }
        if *event.metadata().level() <= Level::WARN {
            metrics.problems.get_or_create(&labels(&fields, &[("event", "event")])).inc();
        }
    }
}

impl Instruments {
    fn request_finished(&self, record: &Fields) {
        // Probes are kept apart from real work.
        if matches!(record.text("method"), Some("ping" | "server/discover")) {
            return;
        }
        for (field, counter) in &self.by_field {
            counter.inc_by(record.number(field).unwrap_or(0));
        }
        if record.text("disposition") == Some("cancelled") {
            self.cancellations.get_or_create(&labels(record, &[("side", "side"), ("reason", "reason")])).inc();
        }

        let is_client = record.text("side") == Some("client");
        if is_client { &self.client_operations } else { &self.server_operations }.observe(record);
    }
}

/// The requests of one side.
#[derive(Debug)]
struct Operations {
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    names: Mutex<HashSet<String>>,
}

impl Operations {
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(OPERATION_BUCKETS);
        Self { durations: add(registry, name, help, Family::new_with_constructor(histogram)), names: Mutex::default() }
    }

    fn observe(&self, record: &Fields) {
        let sources =
            [("mcp_method_name", "method"), ("mcp_protocol_version", "revision"), ("error_type", "error_type")];
        let mut labels = labels(record, &sources);
        if let Some(name) = record.text("name") {
            let is_prompt = record.text("method") == Some("prompts/get");
            labels.push((if is_prompt { "gen_ai_prompt_name" } else { "gen_ai_tool_name" }, self.bounded(name).into()));
        }
        self.durations.get_or_create(&labels).observe(seconds(record, "elapsed_us").unwrap_or(0.0));
    }

    fn bounded<'a>(&self, name: &'a str) -> &'a str {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        if names.contains(name) || (names.len() < MAX_NAMES && names.insert(name.into())) { name } else { "_OTHER" }
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// A label for each pair of a label and a field, where the event has that field.
fn labels(fields: &Fields, sources: &[(&'static str, &str)]) -> Labels {
    sources.iter().filter_map(|(label, field)| Some((*label, fields.text(field)?.into()))).collect()
}

fn seconds(fields: &Fields, microseconds: &str) -> Option<f64> {
    fields.number(microseconds).map(|microseconds| microseconds as f64 / 1e6)
}
