//! One client's interest in changes, and the sending of its notices.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::hub::{Changed, Hub, MAX_NAME_BYTES, Marker, Subscription, Topic};
use crate::protocol::caller::{Caller, Item};
use crate::protocol::error::{Error, ErrorKind, Result};
use crate::protocol::jsonrpc::{encode, meta};
use crate::protocol::model::Object;
use crate::protocol::spelling::Spelled;
use crate::request::{Charge, Outbox, RequestHead, Run, catch_panic, report_unexpected};
use crate::support::BoxFuture;

/// While this many notices wait, a change to a part of a resource is told as one to the whole.
const MAX_DUE_PARTS: usize = 256;
/// About what the tables spend on a topic besides its name.
const TOPIC_BYTES: usize = 512;
/// How many copies of its name they keep.
const NAME_COPIES: usize = 5;

/// What a subscriber has to ask the rest of the server.
pub(crate) trait NoticeSource: Send + Sync {
    /// Asks the visibility policy.
    fn may_see<'a>(&'a self, run: &'a Arc<Run>, item: Item) -> BoxFuture<'a, Result<bool>>;

    /// Whether the policy shows everything to everyone.
    fn hides_nothing(&self) -> bool;

    /// The caller's own task with this id, as the client's revision shows it.
    fn task<'a>(&'a self, head: &'a RequestHead, id: &'a str) -> BoxFuture<'a, Result<Option<TaskView>>>;

    /// Has the changes of other servers' lists marked.
    fn watch_lists(&self, head: &RequestHead, marker: Marker);

    /// Has the changes of a resource marked, if it is another server's.
    fn watch_resource<'a>(
        &'a self,
        run: &'a Arc<Run>,
        uri: &'a str,
        marker: Marker,
    ) -> BoxFuture<'a, Result<Option<Watch>>>;
}

/// Changes are marked until this is dropped.
pub(crate) type Watch = Box<dyn Send>;

pub(crate) struct TaskView {
    pub fields: Spelled<Object>,
    pub is_finished: bool,
}

pub(crate) struct Subscriber {
    subscription: Subscription,
    /// The resources and tasks that it has named.
    named: Mutex<HashMap<Topic, Named>>,
    lists: Vec<Topic>,
}

struct Named {
    /// The URI or the id, as the subscriber spelt it.
    spelling: String,
    _charge: Charge,
    watch: Option<Watch>,
}

impl Subscriber {
    pub fn new(hub: &Arc<Hub>, caller: &Caller, lists: impl IntoIterator<Item = Topic>) -> Self {
        let lists: Vec<_> = lists.into_iter().collect();
        Self { subscription: hub.subscribe_for(caller.tenant(), lists.clone()), named: Mutex::default(), lists }
    }

    /// A URI that is hidden or missing is accepted like any other, so that the two cannot be told apart.
    pub(super) async fn add_resource(&self, run: &Arc<Run>, uri: &str, source: &dyn NoticeSource) -> Result<()> {
        let topic = Topic::resource(uri);
        self.add(&run.head, topic.clone(), uri)?;
        let watch = source.watch_resource(run, uri, self.marker()).await.inspect_err(|_| self.remove(&topic))?;
        if let Some(named) = self.named.lock().get_mut(&topic) {
            named.watch = watch;
        }
        Ok(())
    }

    pub fn marker(&self) -> Marker {
        self.subscription.marker()
    }

    pub fn add_task(&self, head: &RequestHead, id: &str) -> Result<()> {
        self.add(head, Topic::Task(id.into()), id)
    }

    fn add(&self, head: &RequestHead, topic: Topic, spelling: &str) -> Result<()> {
        if spelling.len() > MAX_NAME_BYTES {
            return Err(Error::invalid_params(format!("A subscribed URI or id may be at most {MAX_NAME_BYTES} bytes")));
        }
        let mut named = self.named.lock();
        let limit = head.limits().subscription_topics;
        if named.len() >= limit && !named.contains_key(&topic) {
            return Err(Error::limit(format!("A subscription may name at most {limit} resources and tasks")));
        }
        let charge = head.principal.account.charge_lasting(TOPIC_BYTES + NAME_COPIES * spelling.len());
        named.insert(
            topic.clone(),
            Named { spelling: spelling.into(), _charge: charge.map_err(Error::rpc)?, watch: None },
        );
        self.subscription.add(topic);
        Ok(())
    }

    pub(super) fn remove(&self, topic: &Topic) {
        let mut named = self.named.lock();
        named.remove(topic);
        self.subscription.remove(topic);
    }

    /// Has a notice sent for this topic, to this subscriber alone.
    pub(super) fn mark(&self, topic: &Topic) {
        self.subscription.mark(topic);
    }

    /// Has a notice sent for each of its topics, for when it may have missed some.
    #[cfg(feature = "http")]
    pub fn mark_all(&self) {
        self.subscription.mark_all();
    }

    /// Sends notices to `outbox` for ever. While the last ones are unread, it holds one mark for each topic.
    ///
    /// `current_run` gives a run that stands for the caller as it is now, since a session's token can change.
    pub async fn send_notifications(
        &self,
        outbox: &Outbox,
        source: &dyn NoticeSource,
        current_run: impl Fn() -> Arc<Run>,
    ) {
        let mut due = BTreeSet::new();
        loop {
            let changes = tokio::select! {
                biased;
                () = outbox.drained(), if !due.is_empty() => None,
                changes = self.subscription.next() => Some(changes),
            };
            let run = current_run();
            let Some(changes) = changes else {
                for (topic, part) in std::mem::take(&mut due) {
                    unless_failed(&run.head, Box::pin(self.send(outbox, source, &run, topic, part))).await;
                }
                tokio::time::sleep(run.head.limits().notice_interval).await;
                continue;
            };
            for (topic, mut items) in changes {
                let parts = take_parts(&topic, &mut items, MAX_DUE_PARTS.saturating_sub(due.len()));
                due.extend(parts.into_iter().map(|part| (topic.clone(), Some(part))));
                let whole = (topic, None);
                if !due.contains(&whole)
                    && unless_failed(&run.head, Box::pin(shows_any(source, &run, items))).await == Some(true)
                {
                    due.insert(whole);
                }
            }
        }
    }

    /// `part` is the URI of the part of a resource that has changed.
    async fn send(
        &self,
        outbox: &Outbox,
        source: &dyn NoticeSource,
        run: &Arc<Run>,
        topic: Topic,
        part: Option<String>,
    ) -> Result<()> {
        let mut fields = self.subscription.take_fields(part.as_deref().map(Topic::resource).as_ref().unwrap_or(&topic));
        // What another server says of a list may name a hidden item.
        if self.lists.contains(&topic) && !source.hides_nothing() {
            fields = Spelled::default();
        }
        let (method, Spelled { value: params, spelling }) = match &topic {
            // A marker marks every list, wanted or not.
            Topic::Tools | Topic::Prompts | Topic::Resources if !self.lists.contains(&topic) => return Ok(()),
            Topic::Tools => ("notifications/tools/list_changed", fields),
            Topic::Prompts => ("notifications/prompts/list_changed", fields),
            Topic::Resources => ("notifications/resources/list_changed", fields),
            Topic::Resource(_) => {
                let Some(uri) = self.named.lock().get(&topic).map(|named| named.spelling.clone()) else {
                    return Ok(());
                };
                for named in std::iter::once(&uri).chain(&part) {
                    if !source.may_see(run, Item::Resource(named.clone())).await? {
                        return Ok(());
                    }
                }
                fields.value.insert("uri".into(), part.unwrap_or(uri).into());
                ("notifications/resources/updated", fields)
            }
            Topic::Task(id) => {
                // A task's notice may hold its result, so only one waits at a time.
                outbox.drained().await;
                let Some(fields) = self.task_notice(source, &run.head, id).await else { return Ok(()) };
                (
                    if run.head.revision.is_modern() { "notifications/tasks" } else { "notifications/tasks/status" },
                    fields,
                )
            }
            Topic::Worker(_) => return Ok(()),
        };
        outbox.send_notification(encode::notification(
            method,
            &spelling.apply_to(with_subscription_id(&run.head, params)),
        ));
        Ok(())
    }

    async fn task_notice(&self, source: &dyn NoticeSource, head: &RequestHead, id: &str) -> Option<Spelled<Object>> {
        let topic = Topic::Task(id.into());
        let Ok(task) = source.task(head, id).await else {
            // The store is away. A subscriber need not poll, so it must not miss the task's end.
            tokio::time::sleep(head.limits().task_poll_interval).await;
            self.mark(&topic);
            return None;
        };
        if task.as_ref().is_none_or(|task| task.is_finished) {
            self.remove(&topic);
        }
        task.map(|task| task.fields)
    }
}

/// Takes up to `room` URIs out of `items` that name a part of the topic's resource. Only another server tells of those.
fn take_parts(topic: &Topic, items: &mut Changed, room: usize) -> Vec<String> {
    let mut parts = Vec::new();
    if let (Topic::Resource(_), Some(items)) = (topic, items) {
        items.retain(|item| match &**item {
            Item::Resource(uri) if parts.len() < room && Topic::resource(uri) != *topic => {
                parts.push(uri.clone());
                false
            }
            _ => true,
        });
    }
    parts
}

/// Whether the caller may see any of the changed items.
async fn shows_any(source: &dyn NoticeSource, run: &Arc<Run>, items: Changed) -> Result<bool> {
    let Some(items) = items else { return Ok(true) };
    for item in items {
        if source.may_see(run, (*item).clone()).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A policy that fails or panics costs one notice, and not the subscription.
async fn unless_failed<T>(head: &RequestHead, work: impl Future<Output = Result<T>>) -> Option<T> {
    let outcome = catch_panic(head, pin!(work)).await;
    if let Some(error) = outcome.as_ref().err().filter(|error| error.kind() != ErrorKind::Panic) {
        report_unexpected(head, &format!("a change notice was not sent: {error}"));
    }
    outcome.ok()
}

/// Everything on a modern subscription names it.
pub(super) fn with_subscription_id(head: &RequestHead, mut fields: Object) -> Object {
    if head.revision.is_modern()
        && let Value::Object(meta) = fields.entry("_meta").or_insert(json!({}))
    {
        meta.insert(meta::SUBSCRIPTION_ID.into(), json!(head.id));
    }
    fields
}
