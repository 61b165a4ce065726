//! Carries change notices between replicas, where the store can.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::shared::Tasks;
use crate::utilities::subscriptions::Change;

/// How many notices may wait for the other replicas.
const BACKLOG: usize = 16_384;
/// PostgreSQL refuses a longer notification.
const MESSAGE_BYTES: usize = 7_999;
/// Stands for changes that could not be passed on one by one.
const ANYTHING: &str = "*";

pub(super) fn start(tasks: &Tasks, runtime: &Handle) {
    let hub = Arc::downgrade(&tasks.hub);
    let ours = tasks.replica.clone();
    let receive = move |message: Option<&str>| {
        let Some(hub) = hub.upgrade() else { return };
        match message.filter(|message| *message != ANYTHING).map(serde_json::from_str::<(String, Change)>) {
            Some(Ok((sender, change))) if sender != ours => hub.deliver(&change),
            None => hub.deliver_all(),
            Some(_) => {}
        }
    };
    let (messages, outgoing) = mpsc::channel(BACKLOG);
    let Some(relay) = tasks.store.relay(outgoing, Box::new(receive)) else { return };
    runtime.spawn(relay);

    let replica = tasks.replica.clone();
    // Under the lock, no other change can take the last place between the look and the send.
    let messages = Mutex::new(messages);
    tasks.hub.to_replicas.get_or_init(|| Box::new(move |change| enqueue(&messages.lock(), encode(&replica, change))));
}

fn encode(replica: &str, change: &Change) -> String {
    let if_it_fits =
        |change: &Change| serde_json::to_string(&(replica, change)).ok().filter(|json| json.len() <= MESSAGE_BYTES);
    if_it_fits(change).or_else(|| if_it_fits(&change.without_item())).unwrap_or_else(|| ANYTHING.into())
}

/// The last place goes to [`ANYTHING`]. So while the queue is full, that has still to be sent, and covers what is dropped.
fn enqueue(messages: &mpsc::Sender<String>, message: String) {
    messages.try_send(if messages.capacity() > 1 { message } else { ANYTHING.into() }).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_that_do_not_fit_the_queue_are_told_as_one_that_stands_for_anything() {
        let (messages, mut outgoing) = mpsc::channel(3);
        ["a", "b", "c", "d"].into_iter().for_each(|message| enqueue(&messages, message.into()));
        let sent: Vec<_> = std::iter::from_fn(|| outgoing.try_recv().ok()).collect();
        assert_eq!(sent, ["a", "b", ANYTHING]);
    }
}
