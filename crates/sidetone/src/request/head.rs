//! What was asked, and by whom.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use serde_json::{Value, json};

use super::budget::Principal;
use super::data::RequestData;
use super::serving::{Environment, Serving};
use super::session::{ClientDescription, Session};
use crate::protocol::caller::Caller;
use crate::protocol::error::{Error, Result};
use crate::protocol::jsonrpc::{Method, Params, RequestId, text};
use crate::protocol::limits::Limits;
use crate::protocol::model::level::Level;
use crate::protocol::model::{ErrorCode, Object, RpcError};
use crate::protocol::revision::Revision;
use crate::security::redaction::Redactor;
use crate::support::json::parsed_size;

/// Why the pipeline runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A client's request, whose response a transport sends.
    Request,
    /// A client's notification, which gets no response.
    Notification,
    /// A task's run, whose outcome its worker stores.
    Task,
    /// A retry that reached another replica, which gets its outcome from the store.
    ForwardedRetry,
}

/// The `Mcp-Param-` headers of a modern HTTP request, with their names in lower case.
pub(crate) type ParamHeaders = Vec<(String, Vec<u8>)>;

/// The session in which a task was created. The task may outlive it.
#[cfg_attr(not(feature = "proxy"), expect(dead_code, reason = "only the proxy keeps sessions' tasks apart"))]
pub(crate) struct ParentSession {
    /// What tells it from other HTTP sessions, also once it has ended.
    pub id: Option<String>,
    pub session: Weak<Session>,
}

pub(crate) struct RequestHead {
    pub origin: Origin,
    /// Only a client's request has one.
    pub id: Option<RequestId>,
    pub method: Method,
    pub params: Params,
    pub revision: Revision,
    pub principal: Arc<Principal>,
    pub serving: Arc<Serving>,
    /// The session that a legacy request belongs to.
    pub session: Option<Arc<Session>>,
    /// In the run of a task, the session of the call that created it.
    pub parent_session: Option<Arc<ParentSession>>,
    /// Whether anything but the response can reach whoever asked.
    pub can_stream: bool,
    /// A modern request's log level. A legacy request has its session's.
    pub log_level: Option<Level>,
    pub param_headers: Option<ParamHeaders>,
    pub data: RequestData,
    /// Read from `_meta` when it is first needed, unless it was known already.
    pub client: OnceLock<Box<ClientDescription>>,
    /// The server's redactor with this call's private arguments added, if it has any.
    private_redactor: RwLock<Option<Arc<Redactor>>>,
}

impl RequestHead {
    /// A head with no id, session, stream or headers.
    pub fn new(
        origin: Origin,
        method: Method,
        params: Params,
        revision: Revision,
        principal: Arc<Principal>,
        serving: Arc<Serving>,
    ) -> Self {
        Self {
            origin,
            id: None,
            method,
            params,
            revision,
            principal,
            serving,
            session: None,
            parent_session: None,
            can_stream: false,
            log_level: None,
            param_headers: None,
            data: RequestData::default(),
            client: OnceLock::new(),
            private_redactor: RwLock::default(),
        }
    }

    /// The parent session of a task that this request creates.
    pub fn session_for_task(&self) -> Option<Arc<ParentSession>> {
        let Some(session) = &self.session else { return self.parent_session.clone() };
        Some(Arc::new(ParentSession { id: session.id.clone(), session: Arc::downgrade(session) }))
    }

    /// The same request with other parameters. The client stays as the original ones described it.
    pub fn with_params(&self, params: Params) -> Self {
        let principal = self.principal.clone();
        let mut head =
            Self::new(self.origin, self.method.clone(), params, self.revision, principal, self.serving.clone());
        head.id.clone_from(&self.id);
        head.session.clone_from(&self.session);
        head.parent_session.clone_from(&self.parent_session);
        head.can_stream = self.can_stream;
        head.log_level = self.log_level;
        head.param_headers.clone_from(&self.param_headers);
        head.data = self.data.share();
        if self.session.is_none() {
            head.client = Box::new(self.client().clone()).into();
        }
        head.private_redactor = self.private_redactor.read().clone().into();
        head
    }

    #[inline]
    pub fn environment(&self) -> &Environment {
        &self.serving.environment
    }

    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.environment().limits
    }

    pub fn caller(&self) -> &Caller {
        &self.principal.caller
    }

    /// Whether this is a modern client's retry, with request state or with answers.
    #[inline(always)]
    pub fn is_retry(&self) -> bool {
        let has_answers =
            || self.params.input_responses().is_some_and(|json| json.contains(':') || !json.starts_with('{'));
        (self.params.request_state().is_some() || has_answers())
            && self.revision.is_modern()
            && matches!(self.origin, Origin::Request | Origin::ForwardedRetry)
            && matches!(self.method, Method::CallTool | Method::GetPrompt | Method::ReadResource)
    }

    pub fn method_label(&self) -> &str {
        self.environment().method_label(&self.method)
    }

    pub fn client(&self) -> &ClientDescription {
        if let Some(session) = &self.session {
            return &session.client;
        }
        self.client.get_or_init(|| {
            Box::new(ClientDescription::read(self.params.client_capabilities(), self.params.client_info()))
        })
    }

    /// Whether the client has declared an extension. Most declare none, which shows without reading their description.
    pub fn client_has_extension(&self, id: &str) -> bool {
        let is_unread = self.session.is_none() && self.client.get().is_none();
        let may_have_any = |json: &str| json.contains("extensions") || json.contains('\\');
        if is_unread && !self.params.client_capabilities().is_some_and(may_have_any) {
            return false;
        }
        self.client().capabilities.has(&["extensions", id])
    }

    pub fn meta(&self) -> Object {
        #[derive(serde::Deserialize)]
        struct WithMeta {
            _meta: Object,
        }
        self.params.decode::<WithMeta>().map(|params| params._meta).unwrap_or_default()
    }

    /// The name, URI or id that the request is about.
    pub fn target(&self) -> Result<Cow<'_, str>> {
        self.params.target(&self.method).ok_or_else(|| {
            let other = if self.method == Method::TaskResult { "taskId" } else { "uri" };
            let field = self.method.name_field().unwrap_or(other);
            Error::invalid_params(format!("{} needs the parameter `{field}`, as a string", self.method.as_str()))
        })
    }

    /// The arguments of a tool or a prompt, which are an object.
    pub fn arguments(&self) -> Result<Value> {
        let json = arguments_text(&self.params);
        match serde_json::from_str(&json) {
            Ok(arguments @ Value::Object(_)) => Ok(arguments),
            Err(error) if json.starts_with('{') => {
                Err(Error::invalid_params(format!("The `arguments` cannot be read: {error}")))
            }
            _ => Err(Error::invalid_params("The `arguments` must be an object")),
        }
    }

    /// What masks this request's logs, progress and unexpected errors.
    pub fn redactor(&self) -> Arc<Redactor> {
        let base = self.private_redactor.read().as_ref().unwrap_or(&self.environment().redactor).clone();
        self.data.redactor(base)
    }

    pub fn set_redactor(&self, redactor: Arc<Redactor>) {
        *self.private_redactor.write() = Some(redactor);
    }

    /// Seals state that the client carries, so that it opens only for the same caller and `binding`.
    pub fn seal_for_caller(&self, binding: &[&str], payload: &[u8], lifetime: Duration) -> String {
        let owner = self.caller().owner();
        self.environment().sealer.seal(&[binding, &[&owner.name, &owner.realm]].concat(), payload, lifetime)
    }

    pub fn open_for_caller(&self, binding: &[&str], token: &str) -> Option<Vec<u8>> {
        let owner = self.caller().owner();
        let sealer = &self.environment().sealer;
        let binding = [binding, &[&owner.name, &owner.realm]].concat();
        // The tokens of the first release are bound to the name alone. A tenant's caller has a name that none had.
        sealer.open(&binding, token).or_else(|| sealer.open(&binding[..binding.len() - 1], token))
    }

    /// Fails unless the caller has all of these scopes. The error names them all, so that one new token is enough.
    pub fn require_scopes(&self, scopes: &[impl AsRef<str>]) -> Result<()> {
        let caller = self.caller();
        if scopes.iter().all(|scope| caller.has_scope(scope.as_ref())) {
            return Ok(());
        }
        let noun = if scopes.len() == 1 { "scope" } else { "scopes" };
        let scopes = scopes.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" ");
        let error = RpcError::new(ErrorCode::INSUFFICIENT_SCOPE, format!("This request needs the {noun} {scopes}"));
        Err(Error::rpc(error.data(json!({ "scope": scopes }))))
    }

    pub fn require_capability(&self, path: &[&str]) -> Result<()> {
        if self.client().capabilities.has(path) { Ok(()) } else { Err(Error::rpc(RpcError::missing_capability(path))) }
    }
}

/// The JSON text of the arguments. Some hosts send that inside a string, or an empty object as `[]`.
#[inline(always)]
fn arguments_text(params: &Params) -> Cow<'_, str> {
    match params.arguments() {
        None | Some("[]") => "{}".into(),
        Some(json) => text(json).unwrap_or(json.into()),
    }
}

/// The memory that a request with these parameters takes: their text, and their size once they are parsed.
pub(crate) fn size_in_memory(params: &Params) -> usize {
    /// What is left besides the arguments is seldom parsed, so it is not measured while it is this short.
    const SHORT_REST_BYTES: usize = 1 << 10;

    let json = params.json();
    let arguments = params.arguments().unwrap_or_default();
    let rest =
        if json.len() - arguments.len() > SHORT_REST_BYTES { parsed_size(json) - parsed_size(arguments) } else { 0 };
    json.len() + parsed_size(&arguments_text(params)) + rest
}
