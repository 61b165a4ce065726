//! Serves the four lists, from the registry, then from a list handler, and then from mounts.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mount::Freshness;
use super::mounts::Mounts;
use super::policy::Policy;
use super::registry::{Entry, Registry};
use crate::protocol::error::Result;
use crate::protocol::jsonrpc::Method;
use crate::protocol::model::{CacheScope, Object, to_object};
use crate::protocol::revision::Revision;
use crate::protocol::spelling::Spelled;
use crate::request::{Body, ListPage, Listed, Listing, Response, Run};
use crate::support::time::millis;
use crate::utilities::pagination::{PageBuilder, list_cursor, list_position};

/// Sealed in cursors, so its JSON form is part of their format.
#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Position {
    Registry(String),
    Handler(Value),
    Mounted(String),
}

/// What all lists share.
pub(super) struct Sources<'a> {
    pub policy: &'a Policy,
    pub mounts: &'a Mounts,
    /// Who may share a page, where the server has settled that for all its lists.
    pub scope: Option<CacheScope>,
}

/// One page in the making.
struct Walk<'a, E: Entry> {
    registry: &'a Registry<E>,
    policy: &'a Policy,
    run: &'a Arc<Run>,
    page: PageBuilder<Position, Arc<dyn Listed>>,
    /// What the mount that stands for the whole server says of its list.
    fields: Spelled<Object>,
}

pub(super) async fn list<E: Entry>(registry: &Registry<E>, sources: Sources<'_>, run: &Arc<Run>) -> Result<Response> {
    let Sources { policy, mounts, scope } = sources;
    let head = &run.head;
    let limits = head.limits();
    let size = if head.method == Method::ListResources { Some(limits.resource_page) } else { limits.catalog_page };
    let page = PageBuilder::new(size.unwrap_or(usize::MAX), list_position(run)?, limits);
    let mut walk = Walk { registry, policy, run, page, fields: Spelled::default() };
    let is_full = walk.add_registered().await?.is_break()
        || walk.add_from_handler().await?.is_break()
        || walk.add_mounted(mounts).await?.is_break();

    let is_shared =
        policy.allows_all() && registry.list_handler.is_none() && mounts.is_empty() && !head.caller().is_named();
    let scope = scope.unwrap_or(if is_shared { CacheScope::Public } else { CacheScope::Private });
    let Spelled { value: mut rest, spelling } = walk.fields;
    rest.extend(to_object(json!({ "ttlMs": millis(head.environment().list_ttl), "cacheScope": scope })));
    if is_full {
        rest.insert("nextCursor".into(), list_cursor(head, &walk.page.position)?.into());
    }
    Ok(Response(Body::List(Box::new(ListPage { field: E::FIELD, items: walk.page.items, rest, spelling }))))
}

impl<E: Entry> Walk<'_, E> {
    async fn add_registered(&mut self) -> Result<ControlFlow<()>> {
        loop {
            let after = match &self.page.position {
                Some(Position::Handler(_) | Position::Mounted(_)) => return Ok(ControlFlow::Continue(())),
                Some(Position::Registry(key)) => Some(key.as_str()),
                None => None,
            };
            let entries = self.registry.after(after, self.page.wanted());
            if entries.is_empty() {
                return Ok(ControlFlow::Continue(()));
            }
            for entry in entries {
                let position = Position::Registry(E::key(&entry.listing().info).into());
                let flow = match entry.listing_for(&self.run.head) {
                    Some(listing) => self.offer(position, listing.clone()).await?,
                    None => self.page.skip(position),
                };
                if flow.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
    }

    async fn add_from_handler(&mut self) -> Result<ControlFlow<()>> {
        let Some(handler) = &self.registry.list_handler else { return Ok(ControlFlow::Continue(())) };
        loop {
            let after = match &self.page.position {
                Some(Position::Mounted(_)) => return Ok(ControlFlow::Continue(())),
                Some(Position::Handler(key)) => Some(key),
                Some(Position::Registry(_)) | None => None,
            };
            let items = handler.after(self.run, after, self.page.wanted()).await?;
            if items.is_empty() {
                return Ok(ControlFlow::Continue(()));
            }
            for (key, info) in items {
                // A call of this name would reach the registered tool.
                let is_shadowed =
                    self.run.head.method == Method::ListTools && self.registry.get(E::key(&info)).is_some();
                let position = Position::Handler(key);
                let flow = if is_shadowed {
                    self.page.skip(position)
                } else {
                    self.offer(position, Listing::new(info)).await?
                };
                if flow.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
    }

    async fn add_mounted(&mut self, mounts: &Mounts) -> Result<ControlFlow<()>> {
        let head = &self.run.head;
        let start = if let Some(Position::Mounted(key)) = &self.page.position { Some(key.clone()) } else { None };
        let lists =
            mounts.lists(head, &head.method, if start.is_some() { Freshness::Last } else { Freshness::Fresh }).await?;
        // Its fields may name or count a hidden item.
        if let Some((_, list)) = lists.iter().find(|(mount, _)| mount.has_no_prefix() && self.policy.allows_all()) {
            self.fields = list.fields.clone();
        }
        let mut rests: Vec<_> = lists
            .iter()
            .map(|(_, list)| &list.items[list.items.partition_point(|item| Some(&item.key) <= start.as_ref())..])
            .collect();

        let first = self.page.items.len();
        let mut places = Vec::new();
        let mut last_key = None;
        while let Some((at, _)) =
            rests.iter().enumerate().filter_map(|(at, rest)| Some((at, &rest.first()?.key))).min_by_key(|(_, key)| *key)
        {
            let mounted = &rests[at][0];
            rests[at] = &rests[at][1..];
            // A request for this key would go to the item that came first.
            if last_key.replace(&mounted.key) == Some(&mounted.key) || self.registry.get(&mounted.key).is_some() {
                continue;
            }
            let position = Position::Mounted(mounted.key.clone());
            let is_visible =
                self.policy.allows_in(Some(&lists[at].0.group), self.run, || mounted.item(&head.method)).await?;
            let flow = if is_visible {
                places.push((at, mounted.place));
                let listing = mounted.listing_for(head);
                self.page.add(position, listing.clone(), listing.json(Revision::NEWEST).len())
            } else {
                self.page.skip(position)
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        // Only a list that has pages needs the order of its keys. Any other keeps the order that its author chose.
        if start.is_none() {
            let mut placed: Vec<_> = places.into_iter().zip(self.page.items.drain(first..)).collect();
            placed.sort_by_key(|(place, _)| *place);
            self.page.items.extend(placed.into_iter().map(|(_, listing)| listing));
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn offer(&mut self, position: Position, listing: Arc<Listing<E::Info>>) -> Result<ControlFlow<()>> {
        if !self.policy.allows(self.run, || E::item(&listing.info)).await? {
            return Ok(self.page.skip(position));
        }
        let bytes = listing.json(Revision::NEWEST).len();
        Ok(self.page.add(position, listing, bytes))
    }
}
