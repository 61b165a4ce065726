//! The errors of handlers, and of setting a server up.

use std::fmt;

use parking_lot::Mutex;

pub use super::config_error::ConfigError;
use super::model::{ErrorCode, RpcError};

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a handler returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a handler failed.
///
/// `?` converts any error into this type, and such an error counts as unexpected. Its text might hold a secret, so it
/// goes only to the server's log, and the client gets "Internal error" with a reference to that log entry. To tell the
/// client what went wrong, use [`Error::tool`], [`Error::not_found`] or [`Error::rpc`].
///
/// This type does not implement [`std::error::Error`], because then `?` could not convert every error into it. `?` does
/// convert it into [`anyhow::Error`], and it keeps its kind when a handler returns that.
#[derive(Debug)]
pub struct Error(pub(crate) Box<Fault>);

#[derive(Debug)]
pub(crate) enum Fault {
    Tool(String),
    Rpc(RpcError),
    NotFound,
    Cancelled,
    /// What the client is told of the deadline.
    Deadline(String),
    /// The operator has been told of the panic already, under this reference.
    Panic {
        reference: String,
    },
    Unexpected(BoxError),
}

/// What kind of failure an [`Error`] is, for middleware that treats kinds differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A failure for the model to read and correct: one from [`Error::tool`], or a tool's arguments that do not fit its
    /// schema.
    Tool,
    /// A JSON-RPC error, which [`Error::as_rpc`] gives.
    Rpc,
    /// The tool, prompt or resource is missing or hidden.
    NotFound,
    /// The request has ended, so work did not start or did not go on.
    Cancelled,
    /// The tool passed its deadline.
    Deadline,
    /// The handler panicked, or a middleware between this one and the handler did.
    Panic,
    /// Any other error. Its text goes to the server's log, and not to the client.
    Unexpected,
}

impl Error {
    /// A failure for the model to read and correct. The message is sent as it is.
    ///
    /// From a tool, the client gets it as a result with `isError` set. From any other handler, it gets the JSON-RPC
    /// error -32602 (invalid parameters).
    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(Fault::Tool(message.into()))
    }

    /// The resource, tool or prompt does not exist. The client cannot tell this from one that is hidden.
    pub fn not_found() -> Self {
        Self::new(Fault::NotFound)
    }

    /// A JSON-RPC error, sent as it is.
    pub fn rpc(error: RpcError) -> Self {
        Self::new(Fault::Rpc(error))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        match *self.0 {
            Fault::Tool(_) => ErrorKind::Tool,
            Fault::Rpc(_) => ErrorKind::Rpc,
            Fault::NotFound => ErrorKind::NotFound,
            Fault::Cancelled => ErrorKind::Cancelled,
            Fault::Deadline(_) => ErrorKind::Deadline,
            Fault::Panic { .. } => ErrorKind::Panic,
            Fault::Unexpected(_) => ErrorKind::Unexpected,
        }
    }

    /// The JSON-RPC error, if this is one.
    pub fn as_rpc(&self) -> Option<&RpcError> {
        if let Fault::Rpc(error) = &*self.0 { Some(error) } else { None }
    }

    /// Whether this error only says that the request has ended, as one from
    /// [`Context::check_cancelled`](crate::Context::check_cancelled) does.
    pub fn is_cancelled(&self) -> bool {
        self.kind() == ErrorKind::Cancelled
    }

    #[cold]
    pub(crate) fn new(fault: Fault) -> Self {
        Self(Box::new(fault))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Fault::Cancelled)
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::rpc(RpcError::invalid_params(message))
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::rpc(RpcError::limit(message))
    }

    /// The same error for a handler that is running. A limit's code would tell the client that nothing has run.
    pub(crate) fn for_running_handler(mut self) -> Self {
        if let Fault::Rpc(error) = &mut *self.0
            && error.code == ErrorCode::LIMIT_EXCEEDED
        {
            error.code = ErrorCode::INTERNAL_ERROR;
        }
        self
    }
}

impl<E: Into<BoxError>> From<E> for Error {
    fn from(error: E) -> Self {
        let error: BoxError = error.into();
        let mut causes = std::iter::successors(Some(&*error as &dyn std::error::Error), |error| error.source());
        let carried = causes.find_map(|cause| cause.downcast_ref::<Carried>()?.0.lock().take());
        carried.unwrap_or_else(|| Self::new(Fault::Unexpected(error)))
    }
}

impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        if let Fault::Unexpected(cause) = *error.0 {
            return Self::from_boxed(cause);
        }
        // Boxing an `anyhow::Error` hides the type of its outermost error, so ours goes one level down.
        let text = error.to_string();
        Self::new(Carried(Mutex::new(Some(error)))).context(text)
    }
}

/// An error that was made on purpose, on its way through `anyhow`. It is taken out again when that is converted.
#[derive(Debug, thiserror::Error)]
#[error("the request has failed")]
struct Carried(Mutex<Option<Error>>);

/// An error type of your own that a handler can return, through [`fallible`](crate::fallible) or an attribute macro.
///
/// ```
/// #[derive(Debug, thiserror::Error)]
/// enum OrderError {
///     #[error("There is no order {0}")]
///     Unknown(u32),
///     #[error("the disk failed")]
///     Disk(#[from] std::io::Error),
/// }
///
/// impl sidetone::HandlerError for OrderError {
///     fn is_for_model(&self) -> bool {
///         matches!(self, Self::Unknown(_))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a handler cannot fail with `{Self}`",
    note = "implement `sidetone::HandlerError` for your own error type, to say which of its variants the model may read",
    note = "or return `sidetone::Result` or `anyhow::Result`, where `?` converts any error"
)]
pub trait HandlerError: Into<Error> + fmt::Display {
    /// Whether the model may read this error's text, as with [`Error::tool`]. If not, the text goes only to the
    /// server's log.
    fn is_for_model(&self) -> bool;

    /// Converts the error, and keeps its text for the model if [`is_for_model`](Self::is_for_model) says so.
    ///
    /// In a function that returns [`Result`], write `.map_err(OrderError::into_error)?`, since `?` alone hides the text
    /// of every error from the client.
    fn into_error(self) -> Error {
        if self.is_for_model() { Error::tool(self.to_string()) } else { self.into() }
    }
}

impl HandlerError for Error {
    fn is_for_model(&self) -> bool {
        self.kind() == ErrorKind::Tool
    }
}

macro_rules! masked {
    ($($error:ty),+) => {$(
        impl HandlerError for $error {
            fn is_for_model(&self) -> bool {
                false
            }
        }
    )+};
}

masked!(anyhow::Error, BoxError, std::io::Error, std::convert::Infallible);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Fault::Tool(message) | Fault::Deadline(message) => f.write_str(message),
            Fault::Rpc(error) => error.fmt(f),
            Fault::NotFound => f.write_str("not found"),
            Fault::Cancelled => f.write_str("the request has ended"),
            Fault::Panic { reference } => write!(f, "a panic, which the server's log has under reference {reference}"),
            Fault::Unexpected(error) => f.write_str(&with_causes(&**error)),
        }
    }
}

/// An error's text, followed by that of each cause that it does not already quote.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
