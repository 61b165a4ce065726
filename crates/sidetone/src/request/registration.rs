//! A request's entry in its connection's table of those in flight.

use std::sync::Arc;

use crate::protocol::jsonrpc::RequestId;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum RequestKey {
    Id(RequestId),
    /// For a request that cannot be named by its id.
    Serial(u64),
}

pub(crate) trait RequestTable: Send + Sync {
    fn remove(&self, key: &RequestKey);
}

/// The entry is removed when this is dropped.
pub(crate) struct Registration {
    pub table: Arc<dyn RequestTable>,
    pub key: RequestKey,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.table.remove(&self.key);
    }
}
