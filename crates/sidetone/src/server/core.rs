//! What all of a server's connections share. The type of its state is erased here: each handler carries its own.

use std::sync::Arc;

use super::custom::CustomHandlers;
use super::request_end::EndHook;
use crate::catalog::Catalog;
use crate::protocol::caller::Item;
use crate::protocol::error::Result;
use crate::protocol::model::{Implementation, ServerCapabilities};
use crate::protocol::revision::Revision;
use crate::request::{Environment, Layer, RequestHead, Run, ServerStamp};
use crate::support::BoxFuture;
use crate::utilities::input::WaitingRuns;
use crate::utilities::ping::schedule::KeepAlive;
use crate::utilities::subscriptions::{Hub, Marker, NoticeSource, TaskView, Topic, Watch};
use crate::utilities::tasks::Tasks;

/// What the server says of itself, and how it treats legacy clients.
pub(crate) struct Settings {
    pub info: Implementation,
    pub instructions: Option<String>,
    pub capabilities: ServerCapabilities,
    pub serves_legacy: bool,
    pub keep_alive: Option<KeepAlive>,
}

pub(crate) struct Core {
    pub settings: Settings,
    pub environment: Arc<Environment>,
    pub tasks: Arc<Tasks>,
    pub(super) catalog: Catalog,
    pub(super) custom: CustomHandlers,
    pub(super) middleware: Arc<[Layer]>,
    pub(super) end_hooks: Vec<EndHook>,
    pub(super) hub: Arc<Hub>,
    pub(super) waiting: WaitingRuns,
    pub(super) stamp: ServerStamp,
}

impl Core {
    /// Results name the same server as the opening does, which is the other one if that stands for the whole.
    pub(super) fn stamp(&self) -> &ServerStamp {
        self.catalog.mounts.without_prefix().and_then(|mount| mount.backend.stamp()).unwrap_or(&self.stamp)
    }

    /// Whether the server or any of its routers has middleware.
    pub(super) fn has_middleware(&self) -> bool {
        !self.middleware.is_empty() || self.catalog.policy.routers_have_middleware()
    }

    /// The server that took a request.
    #[inline]
    pub(super) fn of(head: &RequestHead) -> &Self {
        head.serving.server.downcast_ref().expect("only a `Core` is served")
    }

    /// As `of`, for a handle that outlives the request.
    pub(super) fn shared(head: &RequestHead) -> Arc<Self> {
        head.serving.server.clone().downcast().expect("only a `Core` is served")
    }

    /// The names of the revisions that it speaks.
    pub fn revisions(&self) -> Vec<&'static str> {
        Revision::supported(self.settings.serves_legacy)
    }

    pub(super) fn list_changed(&self, item: Item) {
        self.hub.publish(Topic::list_of(&item), Some(item));
    }
}

impl NoticeSource for Core {
    fn may_see<'a>(&'a self, run: &'a Arc<Run>, item: Item) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.catalog.may_see(run, item))
    }

    fn hides_nothing(&self) -> bool {
        self.catalog.policy.allows_all()
    }

    fn task<'a>(&'a self, head: &'a RequestHead, id: &'a str) -> BoxFuture<'a, Result<Option<TaskView>>> {
        Box::pin(self.tasks.view(head, id))
    }

    fn watch_lists(&self, head: &RequestHead, marker: Marker) {
        for mount in self.catalog.mounts.all() {
            mount.backend.watch_lists(head, marker.clone());
        }
    }

    fn watch_resource<'a>(
        &'a self,
        run: &'a Arc<Run>,
        uri: &'a str,
        marker: Marker,
    ) -> BoxFuture<'a, Result<Option<Watch>>> {
        Box::pin(async move {
            let is_ours = self.catalog.mounts.is_empty() || self.catalog.resources.fixed.get(uri).is_some();
            let mount = if is_ours { None } else { self.catalog.mounts.for_uri(&run.head, uri).await? };
            let Some(mount) = mount else { return Ok(None) };
            mount.backend.watch_resource(&run.head, uri, Topic::resource(uri), marker).await.map(Some)
        })
    }
}
