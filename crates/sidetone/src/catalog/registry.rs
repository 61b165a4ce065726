//! The tools, prompts, resources or templates of a server, in the order of their keys.

use std::collections::{BTreeMap, btree_map};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::protocol::caller::Item;
use crate::protocol::error::{ConfigError, Result};
use crate::protocol::revision::Adapt;
use crate::request::{Erased, Handler, Listing, RequestHead, Run, erase};
use crate::utilities::pagination::{Page, PageRequest, invalid_cursor};

/// One kind of thing that a server offers.
pub(crate) trait Entry: Send + Sync + 'static {
    /// What is listed.
    type Info: Adapt + Clone + Serialize + Send + Sync + 'static;
    /// What one is called, in messages.
    const NOUN: &str;
    /// The field of a list result that holds them.
    const FIELD: &str;

    fn listing(&self) -> &Arc<Listing<Self::Info>>;
    fn key(info: &Self::Info) -> &str;
    fn item(info: &Self::Info) -> Item;

    /// Its listing for this request's client, unless that has no use for it.
    fn listing_for(&self, _head: &RequestHead) -> Option<&Arc<Listing<Self::Info>>> {
        Some(self.listing())
    }

    fn completes(&self) -> bool {
        false
    }

    fn runs_as_task(&self) -> bool {
        false
    }
}

/// A list handler, with its keys as JSON.
pub(crate) struct ListHandler<T>(Erased<PageRequest<Value>, Vec<(Value, T)>>);

impl<T: Send + 'static> ListHandler<T> {
    pub fn new<S, K, U>(state: &Arc<S>, list: impl Handler<S, PageRequest<K>, Page<U, K>>) -> Self
    where
        S: Send + Sync + 'static,
        K: Serialize + DeserializeOwned + 'static,
        U: Into<T> + 'static,
    {
        let decode = |PageRequest { after, limit }: PageRequest<Value>| {
            Ok(PageRequest { after: after.map(K::deserialize).transpose().map_err(|_| invalid_cursor())?, limit })
        };
        let encode = |page: Page<U, K>| {
            page.0.into_iter().map(|(key, item)| Ok((serde_json::to_value(key)?, item.into()))).collect()
        };
        Self(erase(state, list, decode, encode))
    }

    /// The items after a key. There are none at the end of the list.
    pub async fn after(&self, run: &Arc<Run>, after: Option<&Value>, limit: usize) -> Result<Vec<(Value, T)>> {
        // A handler that never waits must still be cancellable.
        tokio::task::coop::consume_budget().await;
        let items = self.0(run.clone(), PageRequest { after: after.cloned(), limit }).await?;
        if items.iter().any(|(key, _)| Some(key) == after) {
            return Err("the list handler returned the key that its items were to come after".into());
        }
        Ok(items)
    }

    pub fn from_fn(list: Erased<PageRequest<Value>, Vec<(Value, T)>>) -> Self {
        Self(list)
    }
}

pub(crate) struct Registry<E: Entry> {
    entries: RwLock<BTreeMap<Box<str>, Arc<E>>>,
    /// Lists more items, after the registered ones.
    pub list_handler: Option<ListHandler<E::Info>>,
    // A capability stays once an entry has brought it, since clients were told of it.
    completes: AtomicBool,
    runs_tasks: AtomicBool,
}

impl<E: Entry> Default for Registry<E> {
    fn default() -> Self {
        Self { entries: RwLock::default(), list_handler: None, completes: false.into(), runs_tasks: false.into() }
    }
}

impl<E: Entry> Registry<E> {
    /// Adds an entry, and gives the item that it is.
    pub fn insert(&self, entry: E) -> Result<Item, ConfigError> {
        let listing = entry.listing().clone();
        let mut entries = self.entries.write();
        let btree_map::Entry::Vacant(place) = entries.entry(E::key(&listing.info).into()) else {
            return Err(invalid::<E>(&listing.info, "it is defined twice"));
        };
        self.completes.fetch_or(entry.completes(), Ordering::Relaxed);
        self.runs_tasks.fetch_or(entry.runs_as_task(), Ordering::Relaxed);
        place.insert(Arc::new(entry));
        Ok(E::item(&listing.info))
    }

    /// Removes an entry, and gives the item that it was.
    pub fn remove(&self, key: &str) -> Option<Item> {
        let entry = self.entries.write().remove(key)?;
        Some(E::item(&entry.listing().info))
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<Arc<E>> {
        self.entries.read().get(key).cloned()
    }

    pub fn after(&self, key: Option<&str>, limit: usize) -> Vec<Arc<E>> {
        let start = key.map_or(Bound::Unbounded, Bound::Excluded);
        self.entries
            .read()
            .range::<str, _>((start, Bound::Unbounded))
            .take(limit)
            .map(|(_, entry)| entry.clone())
            .collect()
    }

    pub fn completes(&self) -> bool {
        self.completes.load(Ordering::Relaxed)
    }

    pub fn runs_tasks(&self) -> bool {
        self.runs_tasks.load(Ordering::Relaxed)
    }
}

pub(crate) fn invalid<E: Entry>(info: &E::Info, cause: impl std::fmt::Display) -> ConfigError {
    ConfigError::new(format!("{} `{}`: {cause}", E::NOUN, E::key(info)))
}
