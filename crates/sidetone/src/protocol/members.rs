//! Finds the text of an object's members, in one pass over a frame.
//!
//! serde_json reads the values, except the plainest ones, for which setting a parser up costs more than the reading. Its
//! `RawValue` would do for the objects too, but that scans a value again at each level that is opened.
//!
//! The small steps are always inlined, since calling them would cost about as much as they do.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::support::json::{plain_integer, plain_string_length};

/// Reads the object at the start of `json`, and gives its length unless it is not JSON.
///
/// `member` gets each key and the text from its value onwards, and gives the value's length.
#[inline(always)]
pub(super) fn read_object<'a>(json: &'a str, mut member: impl FnMut(&str, &'a str) -> Option<usize>) -> Option<usize> {
    let bytes = json.as_bytes();
    let mut at = after_mark(bytes, 0, b'{')?;
    if bytes.get(at) == Some(&b'}') {
        return Some(at + 1);
    }
    loop {
        let unusual;
        let (key, length) = match plain_string_length(bytes.get(at..)?) {
            Some(length) => (json.get(at + 1..at + length - 1)?, length),
            None => {
                unusual = unusual_key(json.get(at..)?)?;
                (&*unusual.0, unusual.1)
            }
        };
        at = after_mark(bytes, at + length, b':')?;
        at += member(key, json.get(at..)?)?;
        let Some(next) = after_mark(bytes, at, b',') else { break };
        at = next;
    }
    let end = after_space(bytes, at);
    (bytes.get(end) == Some(&b'}')).then_some(end + 1)
}

/// The text of the value at the start of `json`.
#[inline(always)]
pub(super) fn read_value(json: &str) -> Option<&str> {
    match plain_value_length(json) {
        Some(length) => json.get(..length),
        None => json.get(..other_value_length(json)?),
    }
}

#[inline(always)]
fn plain_value_length(json: &str) -> Option<usize> {
    let json = json.as_bytes();
    if json.starts_with(b"\"") { plain_string_length(json) } else { Some(plain_integer(json)?.1) }
}

fn other_value_length(json: &str) -> Option<usize> {
    // Most arguments are an object of plain values. serde_json reads anything else from its start.
    if let Some(length) = read_object(json, |_, value| plain_value_length(value)) {
        return Some(length);
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

/// The string that `json` spells, if it spells one. `json` is known to be valid.
#[inline]
pub(crate) fn text(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { unescaped(json).map(Cow::Owned) } else { Some(Cow::Borrowed(inner)) }
}

#[cold]
fn unescaped(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// The position of whatever follows `mark`, if that is the next thing besides space.
#[inline(always)]
fn after_mark(json: &[u8], at: usize, mark: u8) -> Option<usize> {
    match json.get(at..)? {
        // Most JSON has no space.
        [first, b'!'..=u8::MAX, ..] if *first == mark => Some(at + 1),
        [first @ b'!'..=u8::MAX, ..] if *first != mark => None,
        _ => after_spaced_mark(json, at, mark),
    }
}

#[inline(never)]
fn after_spaced_mark(json: &[u8], at: usize, mark: u8) -> Option<usize> {
    let at = after_space(json, at);
    (json.get(at) == Some(&mark)).then(|| after_space(json, at + 1))
}

#[inline(always)]
fn after_space(json: &[u8], mut at: usize) -> usize {
    while json.get(at).is_some_and(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

/// A key that is long or has escapes. One with half a surrogate pair is still JSON, and is no key of ours.
#[cold]
fn unusual_key(json: &str) -> Option<(Cow<'_, str>, usize)> {
    // An object here is no key, and reading it would recurse.
    if !json.starts_with('"') {
        return None;
    }
    let key = json.get(..other_value_length(json)?)?;
    Some((text(key).unwrap_or_default(), key.len()))
}
