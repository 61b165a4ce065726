//! The HTTP headers that mirror parts of a modern request's body.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

use crate::protocol::model::{ErrorCode, RpcError};

const ANNOTATION: &str = "x-mcp-header";
pub(crate) const PARAM_PREFIX: &str = "mcp-param-";

/// A tool's argument that is mirrored in a header.
#[derive(Clone, Debug)]
pub(crate) struct Mirror {
    /// The header's whole name, in lower case.
    pub header: String,
    path: Vec<String>,
}

impl Mirror {
    /// The argument's value, if it has one that a header can carry.
    pub fn value<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        let value = self.path.iter().try_fold(arguments, |value, key| value.get(key))?;
        matches!(value, Value::String(_) | Value::Number(_) | Value::Bool(_)).then_some(value)
    }

    /// The same, as JSON text.
    #[cfg(feature = "client-stdio")]
    pub fn json<'a>(&self, arguments: &'a str) -> Option<&'a str> {
        let json = self.path.iter().try_fold(arguments, |json, key| super::raw::member_at(json, &[key]))?;
        (!json.starts_with(['{', '['])).then_some(json)
    }

    pub fn check(&self, arguments: &Value, headers: &[(String, Vec<u8>)]) -> Result<(), RpcError> {
        let mut sent = headers.iter().filter(|(name, _)| *name == self.header).map(|(_, value)| value.as_slice());
        let Some(value) = self.value(arguments) else {
            // An empty header mirrors an empty string, which mending may have taken for an unset field.
            return if sent.all(|value| value.trim_ascii().is_empty()) {
                Ok(())
            } else {
                Err(mismatch(&self.header, "has no value in the body"))
            };
        };
        agree(&self.header, sent, |text| match value {
            Value::String(string) => text == string,
            Value::Number(number) => is_number(text, number),
            other => text.parse().ok() == other.as_bool(),
        })
    }
}

/// Whether `text` is this number in any spelling. Integers are compared exactly, since an `f64` rounds large ones.
fn is_number(text: &str, number: &Number) -> bool {
    match (text.parse::<i128>(), number.as_i128()) {
        (Ok(said), Some(whole)) => said == whole,
        _ => text.parse::<f64>().is_ok_and(|said| said.abs() < 9e15 && Some(said) == number.as_f64()),
    }
}

/// The mirrored arguments of a tool's schema, or why its annotations are invalid.
pub(crate) fn mirrors(schema: &Value) -> Result<Vec<Mirror>, String> {
    let mut found = Vec::new();
    collect(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// `path` is `None` below any keyword but `properties`, where the annotation is not allowed.
fn collect(schema: &Value, path: Option<&[String]>, found: &mut Vec<Mirror>) -> Result<(), String> {
    if let Some(members) = schema.as_array() {
        return members.iter().try_for_each(|member| collect(member, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => {
                found.push(mirror(schema, value, path, found).map_err(|why| format!("{ANNOTATION} {value} {why}"))?)
            }
            "properties" => {
                for (name, property) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(property, path.as_deref(), found)?;
                }
            }
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mirror(schema: &Value, name: &Value, path: Option<&[String]>, found: &[Mirror]) -> Result<Mirror, &'static str> {
    let is_token = |name: &&str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
    };
    let header =
        PARAM_PREFIX.to_owned() + &name.as_str().filter(is_token).ok_or("is not a header name")?.to_ascii_lowercase();
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or("is not on a property that is reached through `properties` alone")?;
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let is_primitive = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
    if !types.iter().any(is_primitive) || !types.iter().all(|kind| is_primitive(kind) || kind == "null") {
        return Err("is not on a string, an integer or a boolean");
    }
    if found.iter().any(|other| other.header == header) {
        return Err("is used twice");
    }
    Ok(Mirror { header, path: path.to_vec() })
}

/// Checks that a header was sent, and that each copy of it says what the body says.
pub(crate) fn agree<'a>(
    name: &str,
    sent: impl Iterator<Item = &'a [u8]>,
    fits: impl Fn(&str) -> bool,
) -> Result<(), RpcError> {
    let mut outcome = Err("is missing");
    for value in sent {
        outcome = decode(value).ok_or("is not plain ASCII or valid Base64");
        if !outcome.as_deref().is_ok_and(&fits) {
            return Err(mismatch(name, outcome.err().unwrap_or("does not match the body")));
        }
    }
    outcome.map(drop).map_err(|why| mismatch(name, why))
}

#[cold]
fn mismatch(header: &str, why: &str) -> RpcError {
    RpcError::new(ErrorCode::HEADER_MISMATCH, format!("The header {header} {why}"))
}

fn unwrap_base64(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn decode(value: &[u8]) -> Option<Cow<'_, str>> {
    let text = std::str::from_utf8(value.trim_ascii()).ok().filter(|text| text.is_ascii())?;
    match unwrap_base64(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

#[cfg(feature = "client")]
pub(crate) fn encode(text: &str) -> String {
    let plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && unwrap_base64(text).is_none();
    if plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
