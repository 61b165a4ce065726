//! What the utilities did: figures in the process, and trace context that crosses to other processes.
//!
//! Spans and events go through `tracing`, under the target `sidetone`. Their names are in the manual's page on tracing.

mod propagation;
mod record;
mod stats;

pub use crate::operator::redact_field;
pub use propagation::{Propagator, TraceContext, set_propagator};
pub use stats::Stats;

#[cfg(feature = "client-stdio")]
pub(crate) use propagation::current_context;
pub(crate) use record::{Details, Disposition, Record, Side, is_recorded, request_span};
pub(crate) use stats::Counters;
