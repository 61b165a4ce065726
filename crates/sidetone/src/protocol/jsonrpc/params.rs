//! A request's parameters: their text, and where in it the parts are that the library acts on.

use std::borrow::Cow;
use std::cell::RefCell;

use serde::Deserialize;

use super::id::MAX_ID_BYTES;
use super::method::Method;
use crate::protocol::members::{read_object, read_value, text};
use crate::protocol::model::RpcError;
use crate::protocol::tolerant::{self, Fault, Fields, Losses, replace_half_pairs};

/// Where a JSON value lies in the text. An empty span means absent or null.
#[derive(Clone, Copy, Debug, Default)]
struct Span(u32, u32);

/// The longest `_meta` that is remembered.
const REMEMBERED_BYTES: usize = 1_024;

/// The spans of an object's known members. Each also gets an accessor on `Params`, which gives its JSON text.
macro_rules! spans {
    ($name:ident in $place:ident { $( $member:ident = $key:literal, )+ }) => {
        #[derive(Clone, Copy, Debug, Default)]
        struct $name {
            /// Where the object starts in the parameters. The spans are counted from there.
            start: u32,
            has_repeats: bool,
            $( $member: Span, )+
        }

        impl $name {
            /// Reads the value at the start of `rest`, which is a tail of `object`, and gives its length.
            #[inline(always)]
            fn note(&mut self, key: &str, object: &str, rest: &str) -> Option<usize> {
                let value = read_value(rest)?;
                let start = object.len() - rest.len();
                let span = match key {
                    $( $key if value != "null" => &mut self.$member, )+
                    _ => return Some(value.len()),
                };
                self.has_repeats |= span.1 > 0;
                *span = Span(start as u32, (start + value.len()) as u32);
                Some(value.len())
            }
        }

        impl Params {
            $( #[inline] pub fn $member(&self) -> Option<&str> { self.at(self.parts.$place.start, self.parts.$place.$member) } )+
        }
    };
}

spans!(Top in top {
    name = "name",
    uri = "uri",
    task_id = "taskId",
    arguments = "arguments",
    cursor = "cursor",
    task = "task",
    input_responses = "inputResponses",
    request_state = "requestState",
});

spans!(Meta in meta {
    progress_token = "progressToken",
    protocol_version = "io.modelcontextprotocol/protocolVersion",
    client_capabilities = "io.modelcontextprotocol/clientCapabilities",
    client_info = "io.modelcontextprotocol/clientInfo",
    log_level = "io.modelcontextprotocol/logLevel",
    log_tag = "sidetone/logTag",
    question_key = "sidetone/questionKey",
    traceparent = "traceparent",
    tracestate = "tracestate",
});

impl Meta {
    /// Reads the object at the start of `json`, and gives its length too.
    ///
    /// A modern client describes itself in every request, at more length than most calls have. A repeat is only compared.
    fn find(json: &str) -> Option<(Self, usize)> {
        thread_local!(static LAST: RefCell<(Meta, String)> = RefCell::new((Meta::default(), "{}".into())));
        LAST.with_borrow_mut(|(last, text)| {
            if json.starts_with(text.as_str()) {
                return Some((*last, text.len()));
            }
            let mut meta = Self::default();
            let length = read_object(json, |key, rest| meta.note(key, json, rest))?;
            if length <= REMEMBERED_BYTES {
                *last = meta;
                json[..length].clone_into(text);
            }
            Some((meta, length))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    top: Top,
    meta: Meta,
    has_bad_meta: bool,
}

impl Parts {
    /// Reads the parameters at the start of `json`, and gives their text.
    pub(super) fn find<'a>(&mut self, json: &'a str) -> Option<&'a str> {
        *self = Self::default();
        if !json.starts_with('{') {
            return read_value(json);
        }
        let length = read_object(json, |key, rest| match key {
            "_meta" if rest.starts_with('{') => {
                let (meta, length) = Meta::find(rest)?;
                self.top.has_repeats |= self.meta.start > 0;
                self.meta = Meta { start: (json.len() - rest.len()) as u32, ..meta };
                Some(length)
            }
            "_meta" => {
                read_value(rest).inspect(|value| self.has_bad_meta |= !["null", "[]"].contains(value)).map(str::len)
            }
            _ => self.top.note(key, json, rest),
        })?;
        Some(&json[..length])
    }

    /// Replaces halves of surrogate pairs, except in the progress token, which must return as it came.
    fn mend<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let mut mended = replace_half_pairs(json);
        if let Cow::Owned(mended) = &mut mended {
            let Span(start, end) = self.meta.progress_token;
            let token = (self.meta.start + start) as usize..(self.meta.start + end) as usize;
            mended.replace_range(token.clone(), &json[token]);
        }
        mended
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Params {
    json: Box<str>,
    /// Boxed, since the parameters are moved several times on their way in.
    parts: Box<Parts>,
}

impl Params {
    pub fn empty() -> Self {
        Self { json: "{}".into(), parts: Box::default() }
    }

    /// `json` is known to be valid.
    pub fn parse(json: Option<&str>) -> Result<Self, RpcError> {
        let mut parts = Parts::default();
        Self::with_parts(json.and_then(|json| parts.find(json)), &parts)
    }

    pub(super) fn with_parts(json: Option<&str>, parts: &Parts) -> Result<Self, RpcError> {
        // PHP and Lua write an empty object as `[]`.
        let Some(json) = json.filter(|json| *json != "[]") else { return Ok(Self::empty()) };
        if !json.starts_with('{') || u32::try_from(json.len()).is_err() {
            return Err(RpcError::invalid_params("The parameters must be an object"));
        }
        if parts.has_bad_meta {
            return Err(invalid("`_meta` must be an object"));
        }
        if parts.top.has_repeats || parts.meta.has_repeats {
            return Err(invalid("one of them is given twice"));
        }
        let params = Self { json: parts.mend(json).into(), parts: Box::new(parts.clone()) };
        let is_token =
            |json: &str| json.len() <= MAX_ID_BYTES && json.starts_with(|c| matches!(c, '"' | '-' | '0'..='9'));
        if !(params.progress_token().is_none_or(is_token) && params.log_tag().is_none_or(is_token)) {
            return Err(RpcError::invalid_params(
                "A progressToken must be a number, or a string of at most 4,096 bytes",
            ));
        }
        Ok(params)
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// The text from the start of `_meta` on, if that is an object.
    #[cfg(feature = "proxy")]
    pub fn meta(&self) -> Option<&str> {
        self.json.get(self.parts.meta.start as usize..).filter(|_| self.parts.meta.start > 0)
    }

    /// Reads the parameters of one of the protocol's own methods, accepting whatever has one meaning.
    pub fn read<T>(&self, read: impl FnOnce(Fields, &mut Losses) -> Result<T, Fault>) -> Result<T, RpcError> {
        let losses = &mut Losses::default();
        tolerant::read(&self.json, losses).and_then(|fields| read(fields, losses)).map_err(invalid)
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RpcError> {
        // The slower second try finds the field that is at fault.
        serde_json::from_str(&self.json).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&self.json)).map_err(|error| {
                match error.path().iter().next() {
                    Some(_) => invalid(format!("in `{:.100}`: {}", error.path().to_string(), error.inner())),
                    None => invalid(error.inner()),
                }
            })
        })
    }

    /// The tool, prompt, resource or task that `method` acts on.
    pub fn target(&self, method: &Method) -> Option<Cow<'_, str>> {
        match method {
            Method::CallTool | Method::GetPrompt => self.name(),
            Method::ReadResource | Method::Subscribe | Method::Unsubscribe => self.uri(),
            Method::GetTask | Method::UpdateTask | Method::CancelTask | Method::TaskResult => self.task_id(),
            _ => None,
        }
        .and_then(text)
    }

    #[inline]
    fn at(&self, base: u32, Span(start, end): Span) -> Option<&str> {
        if start == end { None } else { self.json.get((base + start) as usize..(base + end) as usize) }
    }
}

#[cold]
fn invalid(error: impl ToString) -> RpcError {
    RpcError::invalid_params(format!("Invalid parameters: {:.300}", error.to_string()))
}
