//! Serves a mount of the catalog from the upstream server.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::failure::host_error;
use super::forward::{call, forward, params_for_upstream, read};
use super::link::{Lease, Link};
use super::links::Links;
use super::listing::{fetch, tool_for};
use super::lists::{Fetch, List, topic_of};
use super::own_fields::of_notice;
use super::settings::Settings;
use crate::catalog::{Backend, Description, Freshness, Needs, Snapshot, Tool, ToolEntry};
use crate::client::{ClientError, Notice};
use crate::protocol::error::{Error, Result};
use crate::protocol::jsonrpc::Method;
use crate::protocol::model::{Completion, ErrorCode, Object, SubscriptionFilter, ToolInfo};
use crate::request::{Body, RequestHead, Response, Run, ServerStamp};
use crate::support::BoxFuture;
use crate::utilities::completion::client::Completed;
use crate::utilities::subscriptions::{Marker, Topic, Watch};

/// How long after its start a server is waited for, where there are others that it would hold up.
const START_PATIENCE: Duration = Duration::from_secs(3);
/// The same for a list, once it has started. A list that comes later is told of with a change notice.
const LIST_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Proxy {
    this: Weak<Self>,
    links: Links,
    needs: Arc<Needs>,
}

impl Proxy {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new_cyclic(|this| Self { this: this.clone(), links: Links::new(settings), needs: Arc::default() })
    }

    fn settings(&self) -> &Settings {
        &self.links.settings
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is only reached through its `Arc`")
    }

    /// A tool whose handler passes the call on. It holds the proxy weakly, since a link of the proxy holds the tool.
    fn entry_for(&self, tool: Tool) -> ToolEntry {
        let proxy = self.this.clone();
        ToolEntry::forwarded(tool, move |run| {
            let proxy = proxy.upgrade();
            Box::pin(async move { proxy.ok_or_else(Error::cancelled)?.call_tool(&run).await })
        })
    }

    async fn call_tool(&self, run: &Arc<Run>) -> Result<Response> {
        let settings = self.settings();
        let is_isolated = match &settings.isolates {
            Some(isolates) => isolates(settings.own_name(&run.head.target()?)),
            None => false,
        };
        let link = if is_isolated {
            Box::pin(self.isolated_link(&run.head)).await?
        } else {
            self.links.connected_for(&run.head).await?
        };
        Ok(Response::tool(call(&link, settings, run, self.stamp()).await?))
    }

    /// A new process may have other tools than the one that listed them, so its list has to pass the screen too.
    async fn isolated_link(&self, head: &RequestHead) -> Result<Lease> {
        let link = self.links.isolated_for(head).await?;
        if self.settings().screen_tools.is_some() {
            let list = self.fetching(&link, &Method::ListTools).0.await.map_err(|error| host_error(head, error))?;
            let name = head.target()?;
            if !list.tools.contains_key(&*name) {
                return Err(Error::tool(format!(
                    "The tool `{name}` was not run: the server has changed or removed it"
                )));
            }
        }
        Ok(link)
    }

    /// The fetch that is under way, or a new one, and when it began. It goes on if nobody waits for it.
    fn fetching(&self, link: &Arc<Link>, method: &Method) -> (Fetch, Instant) {
        let mut state = link.lists.of(method).lock();
        if let Some(fetching) = &state.fetching {
            return fetching.clone();
        }
        state.serial += 1;
        let task = tokio::spawn(self.shared().fetch_and_keep(link.clone(), method.clone(), state.serial));
        let fetch = task.map(|joined| joined.unwrap_or(Err(ClientError::Closed))).boxed().shared();
        state.fetching.insert((fetch, Instant::now())).clone()
    }

    async fn fetch_and_keep(
        self: Arc<Self>,
        link: Arc<Link>,
        method: Method,
        serial: u64,
    ) -> Result<Arc<List>, ClientError> {
        let fetched =
            async { fetch(link.client().await?, &method, self.settings(), |tool| self.entry_for(tool)).await };
        let outcome = fetched.await.map(Arc::new);
        if let Ok(list) = &outcome {
            self.needs.leave_names(list.tools.keys());
            self.needs.note(list.tools.values().map(|tool| &tool.rules));
        }
        let mut state = link.lists.of(&method).lock();
        if state.serial != serial {
            return outcome;
        }
        state.fetching = None;
        if let Ok(list) = &outcome {
            let earlier = state.last.replace(list.clone());
            state.is_stale = false;
            if std::mem::take(&mut state.was_missed) && !earlier.is_some_and(|earlier| earlier.has_same_keys(list)) {
                self.links.watchers.mark(&link.key, &topic_of(&method));
            }
        }
        outcome
    }
}

impl Backend for Proxy {
    fn describe(&self, head: &Arc<RequestHead>, has_others: bool) -> BoxFuture<'static, Result<Description>> {
        let link = self.links.any_for(head);
        let head = head.clone();
        Box::pin(async move {
            let link = link?;
            let client = if has_others {
                timeout_at(link.began + START_PATIENCE, link.client()).await?
            } else {
                link.client().await
            };
            let server = client.map_err(|error| host_error(&head, error))?.server();
            Ok(Description {
                info: server.info.clone(),
                capabilities: server.capabilities.clone(),
                instructions: server.instructions.clone(),
            })
        })
    }

    fn list(
        &self,
        head: &Arc<RequestHead>,
        method: &Method,
        freshness: Freshness,
        has_others: bool,
    ) -> BoxFuture<'static, Result<Snapshot>> {
        let link = self.links.fitting_for(head);
        if freshness == Freshness::Last
            && let Ok(link) = &link
            && let Some(last) = link.lists.of(method).lock().current()
        {
            return Box::pin(std::future::ready(Ok(last.snapshot.clone())));
        }
        let started = link.as_ref().ok().filter(|_| has_others).map(|link| self.fetching(link, method));
        let proxy = self.shared();
        let head = head.clone();
        let method = method.clone();
        Box::pin(async move {
            let link = link?;
            let failed = |error| host_error(&head, error);
            let Some((fetch, began)) = started else {
                let link = proxy.links.connected_for(&head).await?;
                return Ok(proxy.fetching(&link, &method).0.await.map_err(failed)?.snapshot.clone());
            };
            let patience = if link.client_if_connected().is_some() { LIST_PATIENCE } else { Duration::ZERO };
            let late = (began + patience).max(link.began + START_PATIENCE);
            if let Ok(list) = timeout_at(late, fetch).await {
                return Ok(list.map_err(failed)?.snapshot.clone());
            }
            let mut state = link.lists.of(&method).lock();
            state.was_missed = true;
            Ok(state.last.as_ref().map(|last| last.snapshot.clone()).unwrap_or_default())
        })
    }

    fn stamp(&self) -> Option<&ServerStamp> {
        self.links.stamp.get()?.as_ref()
    }

    fn needs(&self) -> Arc<Needs> {
        self.needs.clone()
    }

    fn tool<'a>(&'a self, head: &'a Arc<RequestHead>, must_be_listed: bool) -> BoxFuture<'a, Result<Arc<ToolEntry>>> {
        Box::pin(async move {
            let link = self.links.connected_for(head).await?;
            let name = head.target()?;
            let known =
                link.lists.of(&Method::ListTools).lock().current().and_then(|list| list.tools.get(&*name).cloned());
            if let Some(tool) = known {
                return Ok(tool);
            }
            let listed = self.fetching(&link, &Method::ListTools).0.await;
            if let Some(tool) = listed.as_ref().ok().and_then(|list| list.tools.get(&*name)) {
                return Ok(tool.clone());
            }
            let settings = self.settings();
            if must_be_listed || settings.screen_tools.is_some() {
                return Err(listed.map_or_else(|error| host_error(head, error), |_| Error::not_found()));
            }
            // A server may serve a tool that it does not list, and it is the one to say if it does not.
            let unlisted = ToolInfo::new(settings.own_name(&name), json!({}));
            let tool = self.entry_for(tool_for(unlisted, settings, false));
            self.needs.note([&tool.rules]);
            Ok(Arc::new(tool))
        })
    }

    fn forward(&self, run: Arc<Run>) -> BoxFuture<'static, Result<Response>> {
        let proxy = self.shared();
        Box::pin(async move {
            let link = proxy.links.connected_for(&run.head).await?;
            let settings = proxy.settings();
            Ok(Response(match run.head.method {
                Method::GetPrompt => Body::Prompt(Box::new(forward(&link, settings, &run).await?)),
                Method::ReadResource => Body::Read(Box::new(read(&link, settings, &run).await?)),
                _ => Body::Other(forward::<Object>(&link, settings, &run).await?),
            }))
        })
    }

    fn complete(&self, run: Arc<Run>) -> BoxFuture<'static, Result<Completion>> {
        let proxy = self.shared();
        Box::pin(async move {
            let link = proxy.links.connected_for(&run.head).await?;
            let is_declared =
                link.client_if_connected().is_some_and(|client| client.server().capabilities.completions.is_some());
            match forward(&link, proxy.settings(), &run).await {
                Ok(Completed(completion)) => Ok(completion),
                // We have told the host that there are completions, so a server without any has none to suggest.
                Err(error) if !is_declared && error.as_rpc().is_some() => Ok(Completion::new(Vec::new())),
                Err(error) => Err(error),
            }
        })
    }

    fn notify<'a>(&'a self, head: &'a RequestHead) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // Some servers run a request that comes without an id, which would take it past the visibility policy.
            if !matches!(Method::new(head.method.as_str()), Method::Other(_)) {
                return;
            }
            let Ok((mut params, fields)) = params_for_upstream(head, self.settings()) else { return };
            if !fields.is_empty() {
                params.insert("_meta", fields);
            }
            for link in self.links.existing_for(head) {
                if let Some(client) = link.client_if_connected() {
                    // There is nobody to tell of a notification that could not be sent.
                    client.notify(head.method.as_str(), &params).await.ok();
                }
            }
        })
    }

    fn watch_lists(&self, head: &RequestHead, marker: Marker) {
        self.links.watchers.add(self.links.key_of(head), marker);
        // A server that has not been started tells of nothing. At the limit, the host's next request is refused.
        self.links.any_for(head).ok();
    }

    fn watch_resource<'a>(
        &'a self,
        head: &'a Arc<RequestHead>,
        uri: &'a str,
        topic: Topic,
        marker: Marker,
    ) -> BoxFuture<'a, Result<Watch>> {
        Box::pin(async move {
            let link = self.links.connected_for(head).await?;
            link.has_served.store(true, Ordering::Relaxed);
            let subscribed =
                async { link.client().await?.subscribe(SubscriptionFilter::new().uris(vec![uri.to_owned()])).await };
            let mut notices = match subscribed.await {
                // We have told the host that there are subscriptions, so a server without any has no changes to tell of.
                Err(ClientError::Rpc(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    return Ok(Box::new(()) as Watch);
                }
                outcome => outcome.map_err(|error| host_error(head, error))?,
            };
            let session_closed = head.session.as_ref().map(|session| session.closed.clone()).unwrap_or_default();
            let passing_on = async move {
                let _in_use = link;
                while let Some(Some(Ok((notice, params)))) =
                    session_closed.run_until_cancelled(notices.next_with_params()).await
                {
                    if let Notice::ResourceUpdated(uri) = notice {
                        marker.mark_resource(&topic, uri, &of_notice(&params, Some("uri")));
                    }
                }
            };
            Ok(Box::new(AbortOnDropHandle::new(tokio::spawn(passing_on))) as Watch)
        })
    }
}
