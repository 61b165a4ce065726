//! One line on stderr for each event.
//!
//! `tracing-subscriber`'s JSON format has no hook for a field's value, and a finished line cannot be masked without
//! breaking its quoting. So this layer masks each field first, and writes both formats itself.

use std::io::Write;
use std::time::SystemTime;

use serde_json::{Map, Value};
use sidetone::trace::redact_field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::fields::Fields;

pub(crate) struct Log {
    pub json: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        if let Some(span) = cx.span(id) {
            span.extensions_mut().insert(Fields::of(attributes));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, S>) {
        if let Some(span) = cx.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let (metadata, mut context) = (event.metadata(), Fields::default());
        // A request's record says all that its span does.
        let spans = cx.event_scope(event).filter(|_| metadata.name() != "request.finished");
        for span in spans.into_iter().flat_map(|spans| spans.from_root()) {
            for (name, value) in span.extensions().get::<Fields>().into_iter().flat_map(|fields| &fields.0) {
                context.set(name, value.clone());
            }
        }
        context.0.retain(|(name, _)| !name.starts_with("otel."));

        let time = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        let (level, target) = (metadata.level().as_str(), metadata.target());
        let (fields, context) = (redacted(Fields::of(event)), redacted(context));
        let line = if self.json {
            let mut object = to_object(fields);
            let head = [("timestamp", time.as_str()), ("level", level), ("target", target)];
            object.extend(head.map(|(name, value)| (name.into(), value.into())));
            object.extend(
                Some(to_object(context)).filter(|span| !span.is_empty()).map(|span| ("span".into(), span.into())),
            );
            format!("{}\n", Value::Object(object))
        } else {
            format!("{time} {level} {target}:{}\n", fields.chain(context).map(as_text).collect::<String>())
        };
        let _never_fails = sidetone::stderr().write_all(line.as_bytes());
    }
}

fn redacted(fields: Fields) -> impl Iterator<Item = (&'static str, Value)> {
    fields.0.into_iter().map(|(name, value)| match value {
        Value::String(text) => (name, redact_field(name, &text).into()),
        Value::Number(ref number) => {
            let (plain, shown) = (number.to_string(), redact_field(name, &number.to_string()));
            (name, if shown == plain { value } else { shown.into() })
        }
        _ => (name, value),
    })
}

fn to_object(fields: impl Iterator<Item = (&'static str, Value)>) -> Map<String, Value> {
    fields.map(|(name, value)| (name.into(), value)).collect()
}

fn as_text((name, value): (&str, Value)) -> String {
    match value {
        Value::String(text) if name == "message" => format!(" {text}"),
        Value::String(text) if !text.is_empty() && !text.contains([' ', '"', '=']) => format!(" {name}={text}"),
        value => format!(" {name}={value}"),
    }
}
