//! A request and the run of its handler: what was asked, what is said in return, and what it is charged.
//!
//! Nothing here knows a utility. Each keeps its state in a slot of the request, the run, the session or the account.

mod backpressure;
mod budget;
mod context;
mod data;
mod dispatch;
mod failures;
mod frame;
mod frame_reader;
mod handler;
mod head;
mod listing;
mod middleware;
mod outbox;
mod queue;
mod registration;
mod response;
mod result_text;
mod run;
mod running;
mod serving;
mod session;
mod session_state;
mod session_values;
mod state;
mod verbatim;
mod work;

pub(crate) use backpressure::pause_for_unread_output;
pub(crate) use budget::{Account, Budget, Charge, Principal};
pub use context::Context;
pub(crate) use context::RequiredScopes;
pub(crate) use data::{Received, RequestData};
pub(crate) use dispatch::Dispatch;
pub(crate) use failures::{catch_panic, report_unexpected};
pub(crate) use frame::{Frame, FrameKind, StoreMessage};
pub(crate) use frame_reader::FrameReader;
pub(crate) use handler::{Erased, erase};
pub use handler::{Handler, capturing, fallible};
pub(crate) use head::{Origin, ParamHeaders, ParentSession, RequestHead, size_in_memory};
pub(crate) use listing::{ListPage, Listed, Listing};
pub(crate) use middleware::{Layer, Middleware, erase_middleware};
pub use middleware::{Next, Request};
pub(crate) use outbox::{Outbox, PendingOutput, Pulled};
pub(crate) use queue::Queue;
pub(crate) use registration::{Registration, RequestKey, RequestTable};
pub use response::Response;
pub(crate) use response::{Body, OriginalText, ServerStamp};
pub(crate) use run::Run;
pub(crate) use running::RunningHandler;
pub(crate) use serving::{Activity, Background, Environment, Serving};
pub(crate) use session::{ClientDescription, Session};
pub(crate) use session_values::SessionStates;
pub(crate) use state::{Cancellation, RecordNotes, RequestState};
pub(crate) use work::Work;
