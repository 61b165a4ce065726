//! Hands the requests of one reader's connections to the user's runtime, in batches.
//!
//! Waking another thread costs more than a short call, and the thread that is woken may take the waker's core. So the
//! requests that came together wake a worker only once.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::server::RequestTask;

pub(super) struct Handover {
    runtime: Handle,
    /// It holds at most one request of each connection, for one turn of the reader.
    batch: Mutex<Vec<RequestTask>>,
}

impl Handover {
    pub fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { runtime, batch: Mutex::default() })
    }

    /// To be called on the reader's thread. The request gets a task of its own, whatever becomes of its connection.
    pub fn add(self: &Arc<Self>, task: RequestTask) {
        let mut batch = self.batch.lock();
        if batch.is_empty() {
            // This goes to the back of the reader's queue, after the other connections that have something to read.
            tokio::spawn(self.clone().hand_over());
        }
        batch.push(task);
    }

    async fn hand_over(self: Arc<Self>) {
        let batch = std::mem::take(&mut *self.batch.lock());
        if batch.len() == 1 {
            return spawn_each(batch);
        }
        self.runtime.spawn(async { spawn_each(batch) });
    }
}

fn spawn_each(batch: Vec<RequestTask>) {
    for task in batch {
        task.spawn();
    }
}
