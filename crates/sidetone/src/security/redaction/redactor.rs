//! The public redactor: it masks what the built-in rules find, and what its author added.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::keys;
use super::scan::MASK;
use super::search::find_credentials;
use crate::protocol::error::ConfigError;
use crate::protocol::model::Object;

/// Masking a shorter value inside other words would only spell it out.
const SHORT_VALUE: usize = 4;

/// Replaces credentials with `[redacted]`. It finds values under keys such as `password`, and credentials inside text.
///
/// A server uses one for its logs and progress messages. To extend it, see
/// [`ServerBuilder::redactor`](crate::ServerBuilder::redactor).
///
/// Patterns cannot catch every secret. Give it the exact values of the ones that you hold.
///
/// ```
/// let redactor = sidetone::Redactor::new().key("iban").value("hunter2");
/// assert_eq!(redactor.text("iban=DE89 for hunter2, max_tokens=5"), "iban=[redacted] for [redacted], max_tokens=5");
/// ```
#[derive(Clone, Default)]
pub struct Redactor {
    keys: Vec<String>,
    patterns: Vec<Regex>,
    values: Vec<String>,
}

impl Redactor {
    /// A redactor with only the built-in rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also masks values under keys that end with this one, in any spelling: `iban` covers `payerIBAN`.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        let letters: String = key.chars().filter(|c| !c.is_ascii() || c.is_ascii_alphanumeric()).collect();
        self.keys.extend((!letters.is_empty()).then(|| letters.to_ascii_lowercase()));
        self
    }

    /// Also masks whatever this regular expression matches. It fails if the expression is invalid.
    pub fn pattern(mut self, pattern: &str) -> Result<Self, ConfigError> {
        self.patterns.push(
            Regex::new(pattern).map_err(|error| ConfigError::new(format!("invalid redaction pattern: {error}")))?,
        );
        Ok(self)
    }

    /// Also masks this exact text. A text of fewer than four bytes is masked only where it is a whole word.
    #[must_use]
    pub fn value(mut self, secret: impl Into<String>) -> Self {
        self.values.extend(Some(secret.into()).filter(|secret| !secret.is_empty()));
        self
    }

    /// The text, with its credentials masked.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // Colour codes can part a secret from its key. They are kept unless they hid one.
        let clean = self.plain_text(text);
        match without_escapes(&clean) {
            Cow::Owned(plain) if let Cow::Owned(cleaner) = self.plain_text(&plain) => cleaner.into(),
            _ => clean,
        }
    }

    fn plain_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = find_credentials(text, &self.keys);
        found.extend(self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|hit| hit.range()));
        let values = self.values.iter().flat_map(|value| text.match_indices(value)).map(|(at, hit)| at..at + hit.len());
        found.extend(values.filter(|hit| is_occurrence(text, hit)));
        mask(text, found)
    }

    /// Masks the credentials in a value, at any depth. Returns whether there were any.
    pub fn json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => {
                let Cow::Owned(clean) = self.text(text) else { return false };
                *text = clean;
                true
            }
            // A long number has been rounded, so the secret is compared as a number too.
            Value::Number(number) if self.values.iter().any(|secret| secret.parse().ok().as_ref() == Some(number)) => {
                hide(value)
            }
            Value::Array(members) => {
                // `["Authorization", "..."]` is a header, and `["--password", "..."]` a command line.
                let is_pair = members.len() == 2;
                let mut follows_key = false;
                let mut changed = false;
                for member in members {
                    changed |= if follows_key { hide(member) } else { self.json(member) };
                    let names_next =
                        |text: &str| (is_pair || text.starts_with("--")) && !text.contains(' ') && self.is_secret(text);
                    follows_key = member.as_str().is_some_and(names_next);
                }
                changed
            }
            Value::Object(members) => self.object(members),
            _ => false,
        }
    }

    fn object(&self, members: &mut Object) -> bool {
        // `{"name": "Authorization", "value": "..."}`
        let names_secret = |key| members.get(key).and_then(Value::as_str).is_some_and(|name| self.is_secret(name));
        let value_is_secret = ["name", "key", "Name", "Key"].into_iter().any(names_secret);
        let mut changed = false;
        for (key, member) in members.iter_mut() {
            let is_secret = self.is_secret(key) || (value_is_secret && key.eq_ignore_ascii_case("value"));
            changed |= if is_secret { hide(member) } else { self.json(member) };
        }
        if members.keys().any(|key| matches!(self.text(key), Cow::Owned(_))) {
            *members = std::mem::take(members)
                .into_iter()
                .map(|(key, member)| (self.text(&key).into_owned(), member))
                .collect();
            changed = true;
        }
        changed
    }

    pub(crate) fn is_secret(&self, key: &str) -> bool {
        keys::is_secret(key.as_bytes(), &self.keys)
    }

    /// One line that is safe to show: no control characters, no credentials, and at most `max_chars`.
    pub(crate) fn line(&self, text: &str, max_chars: usize) -> String {
        let is_displayable = text.len() <= max_chars && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if is_displayable && let Cow::Borrowed(clean) = self.plain_text(text) {
            return clean.into();
        }
        // Redacted on both sides of the cleaning, which can both join a secret and part it from its key.
        let visible: String = without_escapes(&self.text(text)).chars().filter_map(displayable).collect();
        let clean = if visible == text { Cow::Borrowed(text) } else { self.text(&visible) };
        match clean.char_indices().nth(max_chars) {
            Some(_) => clean.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect(),
            None => clean.into_owned(),
        }
    }
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redactor").field("keys", &self.keys).finish_non_exhaustive()
    }
}

/// Whether a match of a known value counts. A short one must be a whole word, since `1` is in `12` by chance.
pub(crate) fn is_occurrence(text: &str, hit: &Range<usize>) -> bool {
    hit.len() >= SHORT_VALUE
        || !(text[..hit.start].ends_with(char::is_alphanumeric) || text[hit.end..].starts_with(char::is_alphanumeric))
}

/// Without a terminal's control sequences, such as colours.
fn without_escapes(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[@-~]").expect("it is valid"));
    if text.contains('\x1b') { SEQUENCE.replace_all(text, "") } else { text.into() }
}

fn displayable(c: char) -> Option<char> {
    match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => Some(' '),
        // These reorder the text around them.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => None,
        _ => (!c.is_control()).then_some(c),
    }
}

/// `true`, `false` and `null` hold no secret, and often say something useful.
fn hide(value: &mut Value) -> bool {
    let holds_secret = !matches!(value, Value::Null | Value::Bool(_));
    if holds_secret {
        *value = MASK.into();
    }
    holds_secret
}

fn mask(text: &str, mut found: Vec<Range<usize>>) -> Cow<'_, str> {
    found.retain(|range| !range.is_empty());
    if found.is_empty() {
        return Cow::Borrowed(text);
    }
    // A hit inside an earlier mask merges with it.
    found.extend(text.match_indices(MASK).map(|(at, _)| at..at + MASK.len()));
    // A stable sort merges the rules' ordered runs in linear time.
    found.sort_by_key(|range| range.start);
    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    for range in found {
        if range.start >= copied {
            clean.extend([&text[copied..text.floor_char_boundary(range.start)], MASK]);
        }
        copied = copied.max(text.ceil_char_boundary(range.end));
    }
    Cow::Owned(clean + &text[copied..])
}
