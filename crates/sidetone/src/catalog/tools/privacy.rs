//! Masking the values of a tool's private arguments.

use std::sync::Arc;

use serde_json::Value;

use crate::protocol::schema::Checker;
use crate::request::RequestHead;
use crate::security::redaction::Redactor;

/// `base`, with the names and the values of the request's private arguments added.
///
/// Only the handler's type knows its aliases, so an argument that the schema does not name counts as private too.
#[cold]
pub(super) fn with_private_arguments(
    base: &Redactor,
    head: &RequestHead,
    private: &[String],
    input: &Checker,
) -> Arc<Redactor> {
    let mut redactor = private.iter().fold(base.clone(), |redactor, name| redactor.key(name));
    let arguments = head.arguments().unwrap_or_default();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        if private.contains(name) || (!private.is_empty() && input.may_be_alias(name)) {
            redactor = with_values_of(value, redactor);
        }
    }
    Arc::new(redactor)
}

/// Also masks the private arguments as the handler gets them, since mending may have parsed or respelt them.
pub(super) fn mask_admitted(private: &[String], arguments: &Value, head: &RequestHead, sent: &RequestHead) {
    if private.is_empty() {
        return;
    }
    let add = |redactor, name: &String| with_values_of(&arguments[name], redactor);
    let redactor = Arc::new(private.iter().fold(Redactor::clone(&head.redactor()), add));
    sent.set_redactor(redactor.clone());
    head.set_redactor(redactor);
}

/// `base`, with the value of every argument of the request added.
#[cold]
pub(super) fn with_all_arguments(base: &Redactor, head: &RequestHead) -> Arc<Redactor> {
    Arc::new(with_values_of(&head.arguments().unwrap_or_default(), base.clone()))
}

fn with_values_of(value: &Value, redactor: Redactor) -> Redactor {
    match value {
        // The second form is how it looks once it has been through `{:?}` or JSON.
        Value::String(text) => redactor.value(text.as_str()).value(value.to_string().trim_matches('"')),
        Value::Number(number) => redactor.value(number.to_string()),
        Value::Array(members) => members.iter().fold(redactor, |redactor, member| with_values_of(member, redactor)),
        Value::Object(members) => members.values().fold(redactor, |redactor, member| with_values_of(member, redactor)),
        Value::Null | Value::Bool(_) => redactor,
    }
}
