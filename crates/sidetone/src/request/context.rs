//! What a handler knows of its request. Each utility adds its own methods, in its own folder.

use std::sync::Arc;

use super::run::Run;
use crate::protocol::caller::Caller;
use crate::protocol::error::Result;
use crate::protocol::model::{ClientCapabilities, Implementation, Object};
use crate::protocol::revision::Revision;

/// What a handler knows about its request, and its way to do anything besides return a result.
///
/// With it a handler can report [progress](Self::progress), [log](Self::log), [ask the user](Self::elicit) a question,
/// and run [blocking work](Self::blocking) or a [command](Self::spawn). `S` is the type of the server's
/// [state](crate::ServerBuilder::state).
///
/// Clones are cheap, and work from any thread. A clone that outlives its handler sends nothing, and counts as
/// cancelled.
pub struct Context<S = ()> {
    pub(crate) run: Arc<Run>,
    pub(crate) state: Arc<S>,
}

/// The request.
impl<S> Context<S> {
    /// The state that handlers share.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// Who is asking.
    pub fn caller(&self) -> &Caller {
        self.run.head.caller()
    }

    /// The revision of the protocol that the client speaks.
    pub fn revision(&self) -> Revision {
        self.run.head.revision
    }

    /// What the client says that it can do.
    pub fn client_capabilities(&self) -> &ClientCapabilities {
        &self.run.head.client().capabilities
    }

    /// The name and version that the client gave, if any. Nothing verifies them.
    pub fn client_info(&self) -> Option<&Implementation> {
        self.run.head.client().info.as_ref()
    }

    /// The request's `_meta` field, which holds data about the request itself, such as a trace context.
    pub fn meta(&self) -> Object {
        self.run.head.meta()
    }

    /// A header of the HTTP request, by its name in upper or lower case. The values of a repeated header are joined
    /// with commas, or with semicolons for `Cookie`.
    ///
    /// It is `None` on stdio, and for `Authorization` and `Proxy-Authorization`. A value that is not UTF-8 is left out.
    /// Once a header with a credential's name, such as `X-Api-Key`, has been read, its value is [masked](Self::redact).
    pub fn header(&self, name: &str) -> Option<&str> {
        let head = &self.run.head;
        let value = head.data.header(name)?;
        if head.environment().redactor.is_secret(name) {
            head.data.add_secret(value);
        }
        Some(value)
    }

    /// The value of type `T` that [middleware](crate::Request::insert_extension) added to the request. Failing that, it
    /// is the one that your web framework put in the HTTP request's extensions.
    ///
    /// Like headers, these values are never stored. A task that runs in another process therefore has only the values
    /// that middleware adds in that process.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.run.head.data.extension()
    }

    /// Masks this exact text in the call's logs, progress and unexpected errors from now on. Results are not masked.
    pub fn redact(&self, secret: &str) {
        self.run.head.data.add_secret(secret);
    }

    /// Fails unless the caller's token grants a scope, such as `notes:write`. A caller on stdio has every scope.
    ///
    /// On HTTP, returning this error gives the client a 403 that names the scope, provided that nothing has been sent
    /// for the request yet.
    pub fn require_scope(&self, scope: &str) -> Result<()> {
        // A new token must also have the scopes that let the handler start.
        let mut scopes = self.run.slots.get::<RequiredScopes>().map(|known| known.0.clone()).unwrap_or_default();
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.into());
        }
        self.run.head.require_scopes(&scopes)
    }
}

/// The scopes that a run's tool declares.
pub(crate) struct RequiredScopes(pub Vec<String>);

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        Self { run: self.run.clone(), state: self.state.clone() }
    }
}

impl<S> std::fmt::Debug for Context<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("method", &self.run.head.method.as_str()).finish_non_exhaustive()
    }
}
