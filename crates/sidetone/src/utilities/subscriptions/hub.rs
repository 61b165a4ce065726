//! Who wants to hear of which change. A change only marks a mailbox, so repeats coalesce and nobody waits for a reader.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use crate::protocol::caller::Item;
use crate::protocol::model::Object;
use crate::protocol::spelling::Spelled;

/// How many changed items of one list wait for the visibility policy. Past it, the notice is sent unchecked.
const MAX_ITEMS: usize = 4_096;
/// URIs and ids are kept for as long as their subscription, so their length is bounded too.
pub(super) const MAX_NAME_BYTES: usize = 8_192;
/// A topic has only the start of a longer URI, and a digest, so that it fits a notice between replicas.
const WHOLE_URI_BYTES: usize = 1_024;

/// Replicas exchange these as JSON.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    Tools,
    Prompts,
    Resources,
    Resource(String),
    Task(String),
    /// For the worker of the task with this id: it has been cancelled, or given answers. Or for the replica with this
    /// id: a retry waits for it in the store.
    Worker(String),
}

impl Topic {
    /// Spellings of a URI that differ only in their escapes are one topic.
    pub fn resource(uri: &str) -> Self {
        let uri = percent_decode_str(uri).decode_utf8_lossy();
        if uri.len() <= WHOLE_URI_BYTES {
            return Self::Resource(uri.into());
        }
        // With its digest the start is too long to be another URI's whole name.
        let start = &uri[..uri.floor_char_boundary(WHOLE_URI_BYTES)];
        Self::Resource(format!("{start}{}", hex::encode(Sha256::digest(uri.as_bytes()))))
    }

    /// The list that holds an item.
    pub fn list_of(item: &Item) -> Self {
        match item {
            Item::Tool(_) => Self::Tools,
            Item::Prompt(_) | Item::PromptArgument { .. } => Self::Prompts,
            Item::Resource(_) | Item::Template(_) => Self::Resources,
        }
    }
}

/// A topic, the item that changed, and the one tenant that is to hear of it. Replicas exchange these as JSON arrays. One
/// of the first release cannot read a tenant's, and so tells nobody.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change(
    Topic,
    Option<Arc<Item>>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<String>,
);

impl Change {
    /// The same change, for where the item's name is too long to be passed on.
    pub fn without_item(&self) -> Self {
        Self(self.0.clone(), None, self.2.clone())
    }
}

type Relay = Box<dyn Fn(&Change) + Send + Sync>;

/// The items that changed under a topic, or `None` where they are not known.
pub(crate) type Changed = Option<Vec<Arc<Item>>>;

#[derive(Default)]
struct Mailbox {
    tenant: Option<String>,
    changed: Mutex<BTreeMap<Topic, Changed>>,
    /// For each list, resource or part of one, the fields of another server's latest notice, until ours is sent.
    fields: Mutex<BTreeMap<Topic, Arc<Spelled<Object>>>>,
    bell: Notify,
}

impl Mailbox {
    #[cfg(feature = "proxy")]
    fn keep_fields(&self, topic: Topic, fields: &Arc<Spelled<Object>>) {
        /// Past this many, one notice's fields give way to the next one's.
        const MAX_KEPT: usize = 256;

        let mut kept = self.fields.lock();
        kept.remove(&topic);
        if !fields.value.is_empty() {
            if kept.len() == MAX_KEPT {
                kept.pop_last();
            }
            kept.insert(topic, fields.clone());
        }
    }

    fn mark(&self, topic: &Topic, item: Option<&Arc<Item>>) {
        let mut changed = self.changed.lock();
        let items = changed.entry(topic.clone()).or_insert(Some(Vec::new()));
        match (items.as_mut(), item) {
            (Some(known), Some(item)) if known.last() == Some(item) => {}
            (Some(known), Some(item)) if known.len() < MAX_ITEMS => known.push(item.clone()),
            _ => *items = None,
        }
        drop(changed);
        self.bell.notify_one();
    }
}

#[derive(Default)]
pub(crate) struct Hub {
    /// Each topic's mailboxes, by address.
    mailboxes: Mutex<HashMap<Topic, HashMap<usize, Arc<Mailbox>>>>,
    pub to_replicas: OnceLock<Relay>,
}

impl Hub {
    /// Tells subscribers here and on other replicas.
    pub fn publish(&self, topic: Topic, item: Option<Item>) {
        self.publish_to(None, topic, item);
    }

    /// As `publish`, but with a tenant, only that tenant's subscribers are told.
    pub fn publish_to(&self, tenant: Option<&str>, topic: Topic, item: Option<Item>) {
        let change = Change(topic, item.map(Arc::new), tenant.map(String::from));
        self.deliver(&change);
        if let Some(relay) = self.to_replicas.get() {
            relay(&change);
        }
    }

    pub fn deliver(&self, Change(topic, item, tenant): &Change) {
        self.mailboxes
            .lock()
            .get(topic)
            .into_iter()
            .flat_map(HashMap::values)
            .filter(|mailbox| tenant.is_none() || mailbox.tenant == *tenant)
            .for_each(|mailbox| mailbox.mark(topic, item.as_ref()));
    }

    /// For when changes on other replicas may have been missed.
    pub fn deliver_all(&self) {
        let topics: Vec<Topic> = self.mailboxes.lock().keys().cloned().collect();
        topics.into_iter().for_each(|topic| self.deliver(&Change(topic, None, None)));
    }

    pub fn subscribe(self: &Arc<Self>, topics: impl IntoIterator<Item = Topic>) -> Subscription {
        self.subscribe_for(None, topics)
    }

    /// As `subscribe`, and it also hears what is published to this tenant.
    pub fn subscribe_for(
        self: &Arc<Self>,
        tenant: Option<&str>,
        topics: impl IntoIterator<Item = Topic>,
    ) -> Subscription {
        let mailbox = Arc::new(Mailbox { tenant: tenant.map(String::from), ..Mailbox::default() });
        let subscription = Subscription { hub: self.clone(), mailbox, topics: Mutex::default() };
        topics.into_iter().for_each(|topic| subscription.add(topic));
        subscription
    }
}

pub(crate) struct Subscription {
    hub: Arc<Hub>,
    mailbox: Arc<Mailbox>,
    topics: Mutex<HashSet<Topic>>,
}

impl Subscription {
    pub fn add(&self, topic: Topic) {
        self.topics.lock().insert(topic.clone());
        self.hub.mailboxes.lock().entry(topic).or_default().insert(self.address(), self.mailbox.clone());
    }

    pub fn remove(&self, topic: &Topic) {
        self.topics.lock().remove(topic);
        let mut mailboxes = self.hub.mailboxes.lock();
        if let Some(others) = mailboxes.get_mut(topic) {
            others.remove(&self.address());
            if others.is_empty() {
                mailboxes.remove(topic);
            }
        }
        self.mailbox.changed.lock().remove(topic);
        self.take_fields(topic);
    }

    /// What another server said of this topic's change, besides that there was one.
    pub fn take_fields(&self, topic: &Topic) -> Spelled<Object> {
        self.mailbox.fields.lock().remove(topic).map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    /// Marks a topic for this subscriber alone.
    pub fn mark(&self, topic: &Topic) {
        self.mailbox.mark(topic, None);
    }

    /// Marks every topic for this subscriber alone.
    #[cfg(feature = "http")]
    pub fn mark_all(&self) {
        self.topics.lock().iter().for_each(|topic| self.mark(topic));
    }

    pub fn marker(&self) -> Marker {
        Marker(Arc::downgrade(&self.mailbox))
    }

    /// Waits for changes, and takes them. It is cancel safe.
    pub async fn next(&self) -> BTreeMap<Topic, Changed> {
        loop {
            let changed = std::mem::take(&mut *self.mailbox.changed.lock());
            if !changed.is_empty() {
                return changed;
            }
            self.mailbox.bell.notified().await;
        }
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.mailbox).addr()
    }
}

/// Tells one subscriber of changes that do not come through the hub, such as those on its own upstream server.
#[derive(Clone)]
#[cfg_attr(not(feature = "proxy"), expect(dead_code, reason = "only the proxy has such changes"))]
pub(crate) struct Marker(Weak<Mailbox>);

#[cfg(feature = "proxy")]
impl Marker {
    /// The notice has these fields too, unless those of a later one take their place.
    pub fn mark(&self, topic: &Topic, fields: &Arc<Spelled<Object>>) {
        if let Some(mailbox) = self.0.upgrade() {
            mailbox.keep_fields(topic.clone(), fields);
            mailbox.mark(topic, None);
        }
    }

    /// `uri` is the topic's own resource, or a part of it.
    pub fn mark_resource(&self, topic: &Topic, uri: String, fields: &Arc<Spelled<Object>>) {
        if let Some(mailbox) = self.0.upgrade() {
            let uri = Some(uri).filter(|uri| uri.len() <= MAX_NAME_BYTES);
            if let Some(uri) = &uri {
                mailbox.keep_fields(Topic::resource(uri), fields);
            }
            let item = uri.map(|uri| Arc::new(Item::Resource(uri)));
            mailbox.mark(topic, item.as_ref());
        }
    }

    pub fn has_subscriber(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let topics = std::mem::take(&mut *self.topics.lock());
        topics.iter().for_each(|topic| self.remove(topic));
    }
}
