//! A result on its way out: typed by its method, and in the newest form until it is sent.

use serde::Serialize;
use serde_json::{Value, json};

use super::listing::ListPage;
use super::verbatim::{Verbatim, text_copy};
use crate::protocol::error::Result;
use crate::protocol::jsonrpc::encode::Writer;
use crate::protocol::jsonrpc::{Method, meta};
use crate::protocol::model::{
    Content, Implementation, Object, PromptInfo, PromptResult, ReadResult, Resource, TemplateInfo, Text, ToolInfo,
    ToolResult, to_object,
};
use crate::protocol::revision::{Adapt, Revision};
use crate::telemetry::Answered;

/// A result, as middleware sees it: in the newest revision's form, whatever the client speaks.
pub struct Response(pub(crate) Body);

/// The large kinds are boxed, since every stage of the pipeline moves it.
pub(crate) enum Body {
    Tool(Box<ToolResult>),
    /// A tool's result that passed the middleware before it was stored, or what the library says in its place.
    Stored(Box<ToolResult>),
    /// A tool's structured result that nothing has had to look into: the text of an object, on one line.
    Json(String),
    /// A tool's result of one text, which nothing has had to look into either.
    Text(String),
    Prompt(Box<PromptResult>),
    Read(Box<ReadResult>),
    List(Box<ListPage>),
    /// Questions for a modern client, which then retries.
    InputRequired(Object),
    /// A new task, in the form that the client's revision has.
    TaskCreated(Object),
    Other(Object),
}

/// The JSON text of a result that came from another server. It is in the slots of the request that it answers.
pub(crate) struct OriginalText(pub String);

const BEFORE_META: &str = r#""resultType":"complete","_meta":"#;

/// What each modern result says of the server.
pub(crate) struct ServerStamp {
    info: Object,
    /// The fields that end a complete result which has no `_meta` of its own, as JSON text.
    suffix: String,
}

impl ServerStamp {
    pub fn new(info: &Implementation) -> Self {
        let suffix = format!("{BEFORE_META}{}", json!({ meta::SERVER_INFO: info }));
        Self { info: to_object(info), suffix }
    }

    /// Whether the JSON text of a result's `_meta` is this stamp, and nothing else.
    #[cfg(feature = "proxy")]
    pub fn is_all_of(&self, meta: &str) -> bool {
        self.suffix.strip_suffix(meta).is_some_and(|rest| rest == BEFORE_META)
    }

    fn apply(&self, fields: &mut Object, revision: Revision) {
        if !revision.is_modern() {
            fields.remove("resultType");
            return;
        }
        fields.entry("resultType").or_insert("complete".into());
        if let Value::Object(meta) = fields.entry("_meta").or_insert(json!({})) {
            meta.entry(meta::SERVER_INFO).or_insert_with(|| self.info.clone().into());
        }
    }
}

impl Response {
    /// Makes a response from anything that serializes as a JSON object, or from `()`. It fails for any other value.
    ///
    /// If middleware returns it, it must have the form of a result of the request's method. Otherwise the request
    /// fails.
    pub fn new(result: impl Serialize) -> Result<Self> {
        match serde_json::to_value(result)? {
            Value::Object(fields) => Ok(Self::other(fields)),
            Value::Null => Ok(Self::other(Object::new())),
            _ => Err("a result must be a JSON object".into()),
        }
    }

    /// The result's fields.
    pub fn to_object(&self) -> Object {
        match &self.0 {
            Body::Tool(result) | Body::Stored(result) => to_object(result),
            Body::Json(json) => to_object(result_of_json(json.clone())),
            Body::Text(text) => to_object(ToolResult::new(vec![Content::text(text)])),
            Body::Prompt(result) => to_object(result),
            Body::Read(result) => to_object(result),
            Body::List(page) => page.to_fields(),
            Body::InputRequired(fields) | Body::TaskCreated(fields) | Body::Other(fields) => fields.clone(),
        }
    }

    /// The tool's result, for reading or editing. It is `None` for any other response, including a question for the
    /// client and the id of a new task.
    ///
    /// It is also `None` when a client fetches a stored result, by polling a task or in pieces. Middleware saw that
    /// whole result before it was stored, so it edits each result only once.
    pub fn tool_result_mut(&mut self) -> Option<&mut ToolResult> {
        match &mut self.0 {
            Body::Json(json) => *self = Self::tool(result_of_json(std::mem::take(json))),
            Body::Text(text) => *self = Self::tool(ToolResult::new(vec![Content::text(std::mem::take(text))])),
            _ => {}
        }
        if let Body::Tool(result) = &mut self.0 { Some(result) } else { None }
    }

    pub(crate) fn tool(result: ToolResult) -> Self {
        Self(Body::Tool(Box::new(result)))
    }

    pub(crate) fn other(fields: Object) -> Self {
        Self(Body::Other(fields))
    }

    /// Gives a result that was built from fields the type that its method has.
    pub(crate) fn typed_as(self, method: &Method) -> Result<Self> {
        let Body::Other(mut fields) = self.0 else { return Ok(self) };
        let is_legacy_task = fields.contains_key("task") && !fields.contains_key("content");
        match fields.get("resultType").and_then(Value::as_str) {
            Some("input_required") => return Ok(Self(Body::InputRequired(fields))),
            Some("task") => return Ok(Self(Body::TaskCreated(fields))),
            None if is_legacy_task && *method == Method::CallTool => return Ok(Self(Body::TaskCreated(fields))),
            Some("complete") => drop(fields.remove("resultType")),
            _ => {}
        }
        let list = |page| Body::List(Box::new(page));
        let body = match method {
            Method::CallTool => serde_json::from_value(fields.into()).map(Body::Tool),
            Method::GetPrompt => serde_json::from_value(fields.into()).map(Body::Prompt),
            Method::ReadResource => serde_json::from_value(fields.into()).map(Body::Read),
            Method::ListTools => ListPage::from_fields::<ToolInfo>("tools", fields).map(list),
            Method::ListPrompts => ListPage::from_fields::<PromptInfo>("prompts", fields).map(list),
            Method::ListResources => ListPage::from_fields::<Resource>("resources", fields).map(list),
            Method::ListTemplates => ListPage::from_fields::<TemplateInfo>("resourceTemplates", fields).map(list),
            _ => Ok(Body::Other(fields)),
        };
        Ok(Self(
            body.map_err(|error| format!("middleware returned what is no result of {}: {error}", method.as_str()))?,
        ))
    }

    pub(crate) fn answered(&self) -> Answered {
        match &self.0 {
            Body::Tool(result) | Body::Stored(result) if result.failed() => Answered::ToolError,
            Body::InputRequired(_) => Answered::InputRequired,
            Body::TaskCreated(_) => Answered::TaskCreated,
            _ => Answered::Ok,
        }
    }

    /// The fields that a client of this revision gets, for a store.
    pub(crate) fn into_fitted_fields(mut self, revision: Revision, stamp: &ServerStamp) -> Object {
        self.fit(revision);
        let mut fields = match self.0 {
            Body::InputRequired(fields) | Body::TaskCreated(fields) | Body::Other(fields) => fields,
            _ => self.to_object(),
        };
        stamp.apply(&mut fields, revision);
        fields
    }

    /// Writes what a client of this revision gets.
    pub(crate) fn write_fitted(mut self, frame: Writer, revision: Revision, stamp: &ServerStamp) -> Writer {
        self.fit(revision);
        let frame = match &mut self.0 {
            Body::Tool(result) if result.meta.is_none() && result.extra.is_empty() => write_tool_result(frame, result),
            // Another server's result, which has that server's stamp.
            Body::Tool(result) if revision.is_modern() && result.extra.is_empty() && names_its_server(result) => {
                return write_tool_result(frame, result).extend_object(r#""resultType":"complete""#);
            }
            Body::Json(json) => write_json_result(frame, json),
            Body::Text(text) => write_text_result(frame, text),
            Body::Read(result) if result.meta.is_none() && result.extra.is_empty() => frame.value(result),
            Body::List(page) => {
                stamp.apply(&mut page.rest, revision);
                return page.write(frame, revision);
            }
            _ => return frame.value(&Verbatim(&self.into_fitted_fields(revision, stamp))),
        };
        // The results above are written directly, since they are the frequent and the large ones.
        if revision.is_modern() { frame.extend_object(&stamp.suffix) } else { frame }
    }

    /// Cuts the result down to what a revision defines. Doing so twice changes nothing more.
    #[inline(always)]
    fn fit(&mut self, revision: Revision) {
        match &mut self.0 {
            Body::Tool(result) | Body::Stored(result) => result.adapt(revision.has()),
            Body::Prompt(result) => result.adapt(revision.has()),
            Body::Read(result) => result.adapt(revision.has()),
            Body::List(page) => page.fit_cache_hints(revision),
            Body::Json(json) if !revision.has().structured => self.0 = Body::Text(std::mem::take(json)),
            Body::Json(_) | Body::Text(_) | Body::InputRequired(_) | Body::TaskCreated(_) | Body::Other(_) => {}
        }
    }
}

/// The text has been found to fit its schema, so it can be parsed.
fn result_of_json(json: String) -> ToolResult {
    ToolResult::of_json(json).unwrap_or_else(|error| ToolResult::failure(format!("The result cannot be read: {error}")))
}

fn names_its_server(result: &ToolResult) -> bool {
    result.meta.as_ref().is_some_and(|meta| meta.contains_key(meta::SERVER_INFO))
}

#[inline(always)]
fn write_text_result(frame: Writer, text: &str) -> Writer {
    frame.raw(r#"{"content":[{"type":"text","text":"#).value(text).raw("}]}")
}

fn write_json_result(frame: Writer, json: &str) -> Writer {
    // The copy's escapes add about a fifth to it.
    let frame = frame.reserve(json.len() * 9 / 4).raw(r#"{"content":[{"type":"text","text":"#).value(json);
    frame.raw(r#"}],"structuredContent":"#).raw(json).raw("}")
}

fn write_tool_result(frame: Writer, result: &mut ToolResult) -> Writer {
    let Some(data) = result.structured_content.take() else {
        return match only_text(result) {
            Some(text) => write_text_result(frame, text),
            None => frame.value(result),
        };
    };
    let frame = frame.value(result).reopen_object().raw(r#""structuredContent":"#);
    match text_copy(result.content.iter().filter_map(Content::as_text), &data) {
        Some(copy) => frame.raw(copy).raw("}"),
        None => frame.value(&data).raw("}"),
    }
}

/// The text of a result that has nothing else, as most have.
fn only_text(result: &ToolResult) -> Option<&str> {
    match result {
        ToolResult { content, structured_content: None, is_error: None, meta: None, extra } if extra.is_empty() => {
            let [Content::Text(Text { text, annotations: None, meta: None, extra })] = &content[..] else {
                return None;
            };
            extra.is_empty().then_some(text)
        }
        _ => None,
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Response").field(&self.to_object()).finish()
    }
}
