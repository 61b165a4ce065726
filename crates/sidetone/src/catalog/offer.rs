//! Everything that a server offers, under its one policy.

use std::sync::Arc;

use super::group::Group;
use super::list::{Sources, list};
use super::mount::{Freshness, Mount};
use super::mounts::Mounts;
use super::policy::Policy;
use super::prompts::{FoundPrompt, Prompts};
use super::resources::{Lookup, Resources, Source};
use super::tools::{LibraryTool, ToolEntry, Tools};
use crate::protocol::caller::Item;
use crate::protocol::error::{ConfigError, Error, Result};
use crate::protocol::jsonrpc::Method;
use crate::protocol::model::{CacheScope, Completion, CompletionTarget};
use crate::request::{Response, Run};
use crate::utilities::completion::{completion_response, parse_completion};

/// A request is for a registered item if there is one. Otherwise it is for a mount, and last for a list handler.
#[derive(Default)]
pub(crate) struct Catalog {
    pub tools: Tools,
    pub prompts: Prompts,
    pub resources: Resources,
    pub mounts: Mounts,
    pub policy: Policy,
    /// Who may share a cached list, where that does not follow from the list itself.
    pub list_scope: Option<CacheScope>,
}

impl Catalog {
    pub(super) fn mount(&mut self, mount: Mount) -> Result<(), ConfigError> {
        self.policy.note(&mount.group);
        self.tools.add_mounted(mount.backend.needs());
        self.mounts.add(mount)
    }

    /// Whether any argument or variable can be completed.
    pub fn completes(&self) -> bool {
        self.prompts.registry.completes() || self.resources.templates.completes() || !self.mounts.is_empty()
    }

    /// The tool that the request names. One that is hidden is not found.
    pub async fn find_tool(&self, run: &Arc<Run>) -> Result<Arc<ToolEntry>> {
        if self.policy.allows_all()
            && let Some(tool) = self.tools.registry.get(&run.head.target()?)
        {
            return Ok(tool);
        }
        Box::pin(self.search_for_tool(run)).await
    }

    /// For where a policy, a mount or a list handler has to be asked.
    async fn search_for_tool(&self, run: &Arc<Run>) -> Result<Arc<ToolEntry>> {
        self.settle_library_name(run).await?;
        let Some(mount) = self.mount_for(run, Item::Tool).await? else {
            return self.tools.find(&self.policy, run).await;
        };
        // A server may have other names for a hidden tool, and has its own words for a missing one.
        let tool = mount.backend.tool(&run.head, !self.policy.allows_all()).await?;
        if LibraryTool::needed_by(&tool.rules).next().is_some() {
            self.tools.register_needed();
        }
        Ok(tool)
    }

    /// The prompt that the request names. One that is hidden is not found.
    pub async fn find_prompt(&self, run: &Arc<Run>) -> Result<FoundPrompt> {
        match self.mount_for(run, Item::Prompt).await? {
            Some(mount) if !self.policy.allows_all() && !mount.lists_prompt(&run.head, &run.head.target()?).await? => {
                Err(Error::not_found())
            }
            Some(mount) => Ok(FoundPrompt::Mounted(mount.backend.clone(), mount.group.clone())),
            None => self.prompts.find(&self.policy, run).await,
        }
    }

    /// What serves the request's URI. One that is hidden is not found.
    pub async fn find_resource(&self, run: &Arc<Run>) -> Result<Source> {
        match self.look_up(run, &run.head.target()?).await? {
            Lookup::Found(source) => Ok(source),
            Lookup::Missing | Lookup::Hidden => Err(Error::not_found()),
        }
    }

    /// Whether the policy lets the caller see an item, whether or not anything is there now.
    pub async fn may_see(&self, run: &Arc<Run>, item: Item) -> Result<bool> {
        match item {
            _ if self.policy.allows_all() => Ok(true),
            Item::Resource(uri) => Ok(!matches!(self.look_up(run, &uri).await?, Lookup::Hidden)),
            item => self.policy.allows_in(self.group_of(&item), run, || item.clone()).await,
        }
    }

    /// The group whose middleware the request has to pass, if it is for an item of a router that has any.
    pub async fn group_for(&self, run: &Arc<Run>) -> Result<Option<Arc<Group>>> {
        let head = &run.head;
        let group = match head.method {
            Method::CallTool => {
                self.settle_library_name(run).await?;
                self.visible_group(run, Item::Tool(head.target()?.into())).await?
            }
            Method::GetPrompt => self.visible_group(run, Item::Prompt(head.target()?.into())).await?,
            Method::ReadResource => match self.find_resource(run).await? {
                Source::Mounted(_, group) => Some(group),
                registered => registered.item().and_then(|item| self.policy.group_of(&item)).cloned(),
            },
            Method::Complete => {
                let (target, ..) = parse_completion(&head.params)?;
                match self.mount_for_completion(run, &target).await? {
                    Some(mount) => Some(mount.group.clone()),
                    None => self.policy.group_of(&owner_of(&target)).cloned(),
                }
            }
            Method::Other(_) => self.mounts.without_prefix().map(|mount| mount.group.clone()),
            _ => None,
        };
        Ok(group.filter(|group| !group.middleware.is_empty()))
    }

    /// Serves one of the four list methods.
    pub async fn list(&self, run: &Arc<Run>) -> Result<Response> {
        let sources = Sources { policy: &self.policy, mounts: &self.mounts, scope: self.list_scope };
        match run.head.method {
            Method::ListTools => self.list_tools(run).await,
            Method::ListPrompts => list(&self.prompts.registry, sources, run).await,
            Method::ListResources => list(&self.resources.fixed, sources, run).await,
            _ => list(&self.resources.templates, sources, run).await,
        }
    }

    async fn list_tools(&self, run: &Arc<Run>) -> Result<Response> {
        let sources = || {
            let scope = self.list_scope.or(self.tools.depends_on_client().then_some(CacheScope::Private));
            Sources { policy: &self.policy, mounts: &self.mounts, scope }
        };
        let needed = self.tools.register_needed();
        let page = list(&self.tools.registry, sources(), run).await?;
        if self.tools.register_needed() == needed {
            return Ok(page);
        }
        // A listed or mounted tool was the first to need some of the library's, which belong in this same list.
        list(&self.tools.registry, sources(), run).await
    }

    /// After a restart, a call of one of the library's tools can come before any list has shown that it is needed.
    /// If a mount could have a tool of that name, its list says whose the name is.
    async fn settle_library_name(&self, run: &Arc<Run>) -> Result<()> {
        if self.mounts.is_empty() {
            return Ok(());
        }
        let name = run.head.target()?;
        if LibraryTool::named(&name).is_some()
            && let Some(mount) = self.mount_of(&Item::Tool(name.into()))
        {
            mount.backend.list(&run.head, &Method::ListTools, Freshness::Last, false).await?;
            self.tools.register_needed();
        }
        Ok(())
    }

    /// Serves `completion/complete`.
    pub async fn complete(&self, run: &Arc<Run>) -> Result<Response> {
        let (target, name, request) = parse_completion(&run.head.params)?;
        if let Some(mount) = self.mount_for_completion(run, &target).await? {
            return Ok(completion_response(mount.complete(&self.policy, run, &target, &name, &request).await?));
        }
        let visible = match target {
            CompletionTarget::Prompt(prompt) => {
                self.prompts.complete(&self.policy, run, &prompt, &name, request).await?
            }
            CompletionTarget::Template(template) => {
                self.resources.complete(&self.policy, run, &template, &name, request).await?
            }
        };
        Ok(completion_response(Completion::new(visible)))
    }

    /// The mount that has the request's tool or prompt. It fails if that is hidden.
    async fn mount_for(&self, run: &Arc<Run>, kind: fn(String) -> Item) -> Result<Option<&Mount>> {
        if self.mounts.is_empty() {
            return Ok(None);
        }
        let item = kind(run.head.target()?.into());
        let Some(mount) = self.mount_of(&item) else { return Ok(None) };
        let is_visible = self.policy.allows_in(Some(&mount.group), run, || item).await?;
        if is_visible { Ok(Some(mount)) } else { Err(Error::not_found()) }
    }

    fn mount_of(&self, item: &Item) -> Option<&Mount> {
        match item {
            Item::Tool(name) if self.tools.registry.get(name).is_none() => self.mounts.for_name(name),
            Item::Prompt(name) | Item::PromptArgument { prompt: name, .. }
                if self.prompts.registry.get(name).is_none() =>
            {
                self.mounts.for_name(name)
            }
            _ => None,
        }
    }

    async fn mount_for_completion(&self, run: &Arc<Run>, target: &CompletionTarget) -> Result<Option<&Mount>> {
        let is_registered = match target {
            CompletionTarget::Prompt(name) => self.prompts.registry.get(name).is_some(),
            CompletionTarget::Template(template) => self.resources.templates.get(template).is_some(),
        };
        if is_registered { Ok(None) } else { self.mounts.for_completion(&run.head, target).await }
    }

    fn group_of(&self, item: &Item) -> Option<&Arc<Group>> {
        self.mount_of(item).map(|mount| &mount.group).or_else(|| self.policy.group_of(item))
    }

    /// A router's middleware must not betray a hidden item, by answering where nothing would for a missing one.
    async fn visible_group(&self, run: &Arc<Run>, item: Item) -> Result<Option<Arc<Group>>> {
        let Some(group) = self.group_of(&item) else { return Ok(None) };
        let is_visible = self.policy.allows_in(Some(group), run, || item.clone()).await?;
        if is_visible { Ok(Some(group.clone())) } else { Err(Error::not_found()) }
    }

    async fn look_up(&self, run: &Arc<Run>, uri: &str) -> Result<Lookup> {
        let lookup = self.resources.look_up(&self.policy, run, uri).await?;
        if !matches!(lookup, Lookup::Missing) {
            return Ok(lookup);
        }
        let Some(mount) = self.mounts.for_uri(&run.head, uri).await? else { return Ok(Lookup::Missing) };
        let is_visible = self.policy.allows_in(Some(&mount.group), run, || Item::Resource(uri.into())).await?;
        Ok(if is_visible {
            Lookup::Found(Source::Mounted(mount.backend.clone(), mount.group.clone()))
        } else {
            Lookup::Hidden
        })
    }
}

fn owner_of(target: &CompletionTarget) -> Item {
    match target {
        CompletionTarget::Prompt(name) => Item::Prompt(name.clone()),
        CompletionTarget::Template(template) => Item::Template(template.clone()),
    }
}
