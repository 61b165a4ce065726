//! A request's parameters: their text, and where in it the parts are that the library acts on.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::id::MAX_ID_BYTES;
use super::{Method, text};
use crate::model::RpcError;

/// Where a JSON value lies in the text. An empty span means absent or null.
#[derive(Clone, Copy, Debug, Default)]
struct Span(u32, u32);

macro_rules! spans {
    (top { $( $top:ident = $top_key:literal, )+ } meta { $( $meta:ident = $meta_key:literal, )+ }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "an object")]
        struct Top<'a> {
            $( #[serde(borrow, rename = $top_key)] $top: Option<&'a RawValue>, )+
            #[serde(borrow, rename = "_meta")]
            meta: Option<Meta<'a>>,
        }

        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "an object for `_meta`")]
        struct Meta<'a> {
            $( #[serde(borrow, rename = $meta_key)] $meta: Option<&'a RawValue>, )+
        }

        #[derive(Clone, Debug)]
        pub(crate) struct Params {
            json: Box<str>,
            $( $top: Span, )+
            $( $meta: Span, )+
        }

        impl Params {
            fn locate(json: &str, top: Top<'_>) -> Self {
                let span = |value: Option<&RawValue>| value.map_or_else(Span::default, |value| {
                    let start = value.get().as_ptr().addr() - json.as_ptr().addr();
                    Span(start as u32, (start + value.get().len()) as u32)
                });
                let meta = top.meta.unwrap_or_default();
                Self { json: json.into(), $( $top: span(top.$top), )+ $( $meta: span(meta.$meta), )+ }
            }

            $( pub fn $top(&self) -> Option<&str> { self.at(self.$top) } )+
            $( pub fn $meta(&self) -> Option<&str> { self.at(self.$meta) } )+
        }
    };
}

// Each accessor gives the value's JSON text.
spans! {
    top {
        name = "name",
        uri = "uri",
        task_id = "taskId",
        arguments = "arguments",
        cursor = "cursor",
        task = "task",
        input_responses = "inputResponses",
        request_state = "requestState",
    }
    meta {
        progress_token = "progressToken",
        protocol_version = "io.modelcontextprotocol/protocolVersion",
        client_capabilities = "io.modelcontextprotocol/clientCapabilities",
        client_info = "io.modelcontextprotocol/clientInfo",
        log_level = "io.modelcontextprotocol/logLevel",
        log_tag = "sidetone/logTag",
        traceparent = "traceparent",
        tracestate = "tracestate",
    }
}

impl Params {
    pub fn empty() -> Self {
        Self::locate("{}", Top::default())
    }

    pub fn parse(json: Option<&str>) -> Result<Self, RpcError> {
        // PHP and Lua write an empty object as `[]`.
        let Some(json) = json.filter(|json| *json != "[]") else { return Ok(Self::empty()) };
        if !json.starts_with('{') || u32::try_from(json.len()).is_err() {
            return Err(RpcError::invalid_params("The parameters must be an object"));
        }
        let params = Self::locate(json, serde_json::from_str(json).map_err(invalid)?);
        let is_token =
            |json: &str| json.len() <= MAX_ID_BYTES && json.starts_with(|c| matches!(c, '"' | '-' | '0'..='9'));
        if ![params.progress_token(), params.log_tag()].into_iter().flatten().all(is_token) {
            return Err(RpcError::invalid_params(
                "A progressToken must be a number, or a string of at most 4,096 bytes",
            ));
        }
        Ok(params)
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RpcError> {
        serde_json::from_str(&self.json).map_err(invalid)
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
    fn at(&self, Span(start, end): Span) -> Option<&str> {
        (start != end).then(|| &self.json[start as usize..end as usize])
    }
}

fn invalid(error: serde_json::Error) -> RpcError {
    RpcError::invalid_params(format!("Invalid parameters: {:.300}", error.to_string()))
}
