//! A tool that is ready to be called: its compiled schemas, its rules and its handler.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::definition::{Tool, ToolRules};
use super::privacy::mask_admitted;
use crate::catalog::arguments::arguments_decoder;
use crate::catalog::registry::{Entry, invalid};
use crate::catalog::results::IntoToolResult;
use crate::protocol::caller::Item;
use crate::protocol::error::{ConfigError, Error, Result};
use crate::protocol::jsonrpc::headers::{Mirror, mirrors};
use crate::protocol::model::{ClientCapabilities, ToolInfo, ToolResult, to_object};
use crate::protocol::schema::{Checker, merged};
use crate::request::{Body, Erased, Handler, Listing, RequestHead, RequiredScopes, Response, Run, erase};
use crate::support::json::has_line_break;
use crate::utilities::tasks::{TASK_CANCEL, TASK_RESULT, has_task_extension};

pub(crate) struct ToolEntry {
    listing: Arc<Listing<ToolInfo>>,
    /// Its listing without the output schema, if it has one and not every answer fits it.
    listing_without_schema: Option<Arc<Listing<ToolInfo>>>,
    pub rules: ToolRules,
    handler: Erased<Arguments, Response>,
    pub(super) input: Checker,
    /// Even a generated schema can disagree with the result, since NaN is written as `null`.
    output: Option<Box<Checker>>,
    mirrors: Vec<Mirror>,
}

/// The JSON text of a call's arguments, which have passed the tool's schema.
pub(crate) enum Arguments {
    AsSent(Arc<RequestHead>),
    Mended(String),
}

impl AsRef<str> for Arguments {
    #[inline]
    fn as_ref(&self) -> &str {
        match self {
            Self::AsSent(head) => head.params.arguments().unwrap_or("{}"),
            Self::Mended(json) => json,
        }
    }
}

/// The schemas that a handler's types give, for a tool that was not given its own.
pub(super) struct TypedSchemas {
    pub input: fn() -> Result<Checker, String>,
    /// Tells a written schema's checker which type will read the arguments.
    pub read_by: fn(Checker) -> Checker,
    pub output: fn() -> Option<Value>,
}

impl ToolEntry {
    pub fn new<S, A, R>(tool: Tool, state: &Arc<S>, handler: impl Handler<S, A, R>) -> Result<Self, ConfigError>
    where
        S: Send + Sync + 'static,
        A: DeserializeOwned + JsonSchema + 'static,
        R: IntoToolResult,
    {
        let handler = erase(state, handler, arguments_decoder::<_, A>(), R::into_response);
        let typed = TypedSchemas {
            input: Checker::for_arguments::<A>,
            read_by: Checker::read_by::<A>,
            output: R::output_schema,
        };
        Self::from_parts(tool, handler, typed)
    }

    pub(super) fn from_parts(
        tool: Tool,
        handler: Erased<Arguments, Response>,
        typed: TypedSchemas,
    ) -> Result<Self, ConfigError> {
        let Tool { mut info, rules } = tool;
        let compiled = compile(&mut info, &rules, &typed);
        let (input, output, mirrors) = compiled.map_err(|cause| invalid::<Self>(&info, cause))?;
        describe_execution(&mut info, &rules);
        let listing_without_schema = without_schema(&info, &rules).map(Listing::new);
        Ok(Self { listing: Listing::new(info), listing_without_schema, rules, handler, input, output, mirrors })
    }

    /// Another server's tool. That server checks the arguments and the result, so no schema is enforced here.
    #[cfg(feature = "proxy")]
    pub fn forwarded(
        tool: Tool,
        call: impl Fn(Arc<Run>) -> crate::support::BoxFuture<'static, Result<Response>> + Send + Sync + 'static,
    ) -> Self {
        let Tool { mut info, rules } = tool;
        if rules.task.is_some() {
            describe_execution(&mut info, &rules);
        }
        let mirrors = mirrors(&info.input_schema).unwrap_or_default();
        let handler = Box::new(move |run, _| call(run));
        let input = Checker::lazy(json!({}));
        // The mount lists it, as that server spelled it.
        Self { listing: Listing::new(info), listing_without_schema: None, rules, handler, input, output: None, mirrors }
    }

    #[cfg(feature = "proxy")]
    pub fn info_without_schema(&self) -> Option<ToolInfo> {
        without_schema(self.info(), &self.rules)
    }

    pub fn hides_output_schema(&self, head: &RequestHead) -> bool {
        hides_output_schema(&self.rules, head)
    }

    #[cfg(feature = "proxy")]
    pub fn info(&self) -> &ToolInfo {
        &self.listing.info
    }

    /// Whether its author has said that running it twice does no harm.
    pub fn is_safe_to_rerun(&self) -> bool {
        let hints = self.listing.info.annotations.as_ref();
        hints.is_some_and(|hints| hints.read_only == Some(true) || hints.idempotent == Some(true))
            || self.rules.task.is_some_and(|task| task.rerunnable)
    }

    /// Fails unless the caller has the tool's scopes, and its client the capabilities that the tool needs.
    #[inline]
    pub fn authorize(&self, run: &Run) -> Result<()> {
        if !self.rules.scopes.is_empty() {
            run.head.require_scopes(&self.rules.scopes)?;
            run.slots.insert(RequiredScopes(self.rules.scopes.clone()));
        }
        for capability in &self.rules.capabilities {
            run.head.require_capability(&capability.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Gives the JSON text of the arguments for the handler. `sent` is the request as it was before middleware.
    #[inline]
    pub fn validate(&self, run: &Run, sent: &RequestHead) -> Result<Arguments> {
        let json = run.head.params.arguments().unwrap_or("{}");
        let needs_values = !self.rules.private.is_empty() || !self.mirrors.is_empty();
        if !needs_values && json.starts_with('{') && self.input.is_clean(json) {
            return Ok(Arguments::AsSent(run.head.clone()));
        }
        self.validate_as_values(run, sent)
    }

    #[cold]
    fn validate_as_values(&self, run: &Run, sent: &RequestHead) -> Result<Arguments> {
        let mut arguments = run.head.arguments()?;
        let admitted = run.admit(&self.input, &mut arguments);
        mask_admitted(&self.rules.private, &arguments, &run.head, sent);
        self.check_headers(run, sent, &arguments)?;
        admitted.map_err(|cause| Error::tool(format!("Invalid arguments: {cause}")))?;
        Ok(Arguments::Mended(arguments.to_string()))
    }

    /// Compares the headers with the arguments as they are after mending, and under their fields' own names.
    ///
    /// The headers are the client's statement of its own arguments, so a change by middleware is no mismatch.
    fn check_headers(&self, run: &Run, sent: &RequestHead, admitted: &Value) -> Result<()> {
        let Some(headers) = sent.param_headers.as_ref().filter(|_| !self.mirrors.is_empty()) else { return Ok(()) };
        let check = |arguments| self.mirrors.iter().try_for_each(|mirror| mirror.check(arguments, headers));
        if std::ptr::eq(&*run.head, sent) {
            return check(admitted).map_err(Error::rpc);
        }
        let mut original = sent.arguments()?;
        // They need not fit, since middleware may have added what they lack.
        run.admit(&self.input, &mut original).ok();
        check(&original).map_err(Error::rpc)
    }

    pub async fn call(self: Arc<Self>, run: Arc<Run>, arguments: Arguments) -> Result<Response> {
        let message_bytes = run.head.limits().message_bytes;
        let response = (self.handler)(run, arguments).await?;
        // A result that may have to be cut into pieces needs its full form.
        let can_stay_as_it_is = self.rules.max_result.is_none()
            && match &response.0 {
                Body::Text(_) => self.output.is_none() && !self.rules.is_library,
                Body::Json(json) => self.can_stay_text(json, message_bytes),
                _ => false,
            };
        if can_stay_as_it_is { Ok(response) } else { self.check_result(response) }
    }

    fn check_result(&self, mut response: Response) -> Result<Response> {
        if let Body::Json(json) = &mut response.0 {
            response = Response::tool(ToolResult::of_json(std::mem::take(json))?);
        }
        let Some(result) = response.tool_result_mut() else { return Ok(response) };
        if let Some(schema) = self.output.as_ref().filter(|_| !result.failed()) {
            let data = result.structured_content.as_ref().ok_or_else(|| "it has no structured content".to_owned());
            let fits = data.and_then(|data| schema.check(data));
            fits.map_err(|cause| format!("the result does not fit the tool's output schema: {cause}"))?;
        }
        match response.0 {
            Body::Tool(result) if self.rules.is_library => Ok(Response(Body::Stored(result))),
            _ => Ok(response),
        }
    }

    /// Whether a structured result fits its schema and can be sent as it is, so that nothing has to parse it.
    fn can_stay_text(&self, json: &str, message_bytes: usize) -> bool {
        let is_far_from_limits = json.len() < message_bytes / 8;
        is_far_from_limits
            && json.starts_with('{')
            && !has_line_break(json)
            && self.output.as_ref().is_some_and(|schema| schema.is_clean(json))
    }
}

type Compiled = (Checker, Option<Box<Checker>>, Vec<Mirror>);

/// Checks a definition, and fills in the schemas of its listing.
fn compile(info: &mut ToolInfo, rules: &ToolRules, typed: &TypedSchemas) -> Result<Compiled, String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte);
    if !(1..=128).contains(&info.name.len()) || !info.name.bytes().all(is_allowed) {
        return Err("a name is 1 to 128 letters, digits, `_`, `-`, `.` or `/`".into());
    }
    if rules.max_result == Some(0) {
        return Err("its `max_result` must be more than zero".into());
    }
    let input = match &info.input_schema {
        Value::Null => (typed.input)().inspect(|input| info.input_schema = merged(input.schema())),
        written => Checker::written(written.clone()).map(typed.read_by),
    }?;
    if info.input_schema["type"] != "object" {
        return Err("its arguments must be an object: take a struct, or `()` for none".into());
    }
    let properties = info.input_schema["properties"].as_object().filter(|properties| !properties.is_empty());
    if let Some(name) = rules.private.iter().find(|name| properties.is_some_and(|known| !known.contains_key(*name))) {
        return Err(format!("it has no argument `{name}` to keep private"));
    }
    if let Some(path) = rules.capabilities.iter().find(|path| !ClientCapabilities::can_have(path)) {
        return Err(format!(
            "it needs {path:?}, which is no capability of a client; a path begins with `elicitation`, `sampling`, \
             `roots`, `tasks`, `extensions` or `experimental`, and has one name in each part, as in [\"elicitation\", \"url\"]"
        ));
    }
    let written = info.output_schema.take().map(Checker::written).transpose()?;
    let output = written.or_else(|| (typed.output)().map(Checker::lazy)).map(Box::new);
    info.output_schema = output.as_ref().map(|output| output.schema().clone());
    Ok((input, output, mirrors(&info.input_schema)?))
}

/// Says in a tool's listing whether it runs as a task, for clients of 2025-11-25.
pub(super) fn describe_execution(info: &mut ToolInfo, rules: &ToolRules) {
    let support =
        rules.task.map(|task| if task.required && task.poll_after.is_none() { "required" } else { "optional" });
    info.execution = support.map(|support| to_object(json!({ "taskSupport": support })));
}

/// A tool's listing without its output schema, if it has one and not every answer fits it.
fn without_schema(info: &ToolInfo, rules: &ToolRules) -> Option<ToolInfo> {
    let may_not_fit = rules.max_result.is_some() || rules.poll_after().is_some();
    (may_not_fit && info.output_schema.is_some()).then(|| ToolInfo { output_schema: None, ..info.clone() })
}

/// Whether this client may get a notice or a piece, which it would reject if it knew the tool's output schema.
pub(super) fn hides_output_schema(rules: &ToolRules, head: &RequestHead) -> bool {
    rules.max_result.is_some() || (rules.poll_after().is_some() && !has_task_extension(head))
}

impl Entry for ToolEntry {
    type Info = ToolInfo;
    const NOUN: &str = "tool";
    const FIELD: &str = "tools";

    fn listing(&self) -> &Arc<Listing<ToolInfo>> {
        &self.listing
    }

    fn listing_for(&self, head: &RequestHead) -> Option<&Arc<Listing<ToolInfo>>> {
        let is_for_polling = self.rules.is_library && [TASK_RESULT, TASK_CANCEL].contains(&&*self.listing.info.name);
        match &self.listing_without_schema {
            Some(listing) if self.hides_output_schema(head) => Some(listing),
            _ if is_for_polling && has_task_extension(head) => None,
            _ => Some(&self.listing),
        }
    }

    fn key(info: &ToolInfo) -> &str {
        &info.name
    }

    fn item(info: &ToolInfo) -> Item {
        Item::Tool(info.name.clone())
    }

    fn runs_as_task(&self) -> bool {
        self.rules.task.is_some()
    }
}
