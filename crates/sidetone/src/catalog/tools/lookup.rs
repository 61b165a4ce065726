//! Finding the tool that a call names.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::entry::ToolEntry;
use super::library::{LibraryTool, Needs};
use super::listed::ListedTools;
use super::privacy::{with_all_arguments, with_private_arguments};
use crate::catalog::policy::Policy;
use crate::catalog::registry::Registry;
use crate::protocol::caller::Item;
use crate::protocol::error::{ConfigError, Error, Result};
use crate::request::{RequestHead, RequestState, Run};

#[derive(Default)]
pub(crate) struct Tools {
    pub registry: Registry<ToolEntry>,
    listed: Option<Arc<ListedTools>>,
    /// Whether some tools are another server's.
    has_mounted: bool,
    /// Whether a tool with private arguments was ever registered. Until then, an arriving call needs no lookup.
    has_had_private_arguments: AtomicBool,
    /// Those of the list handler, and of each mount.
    needs: Vec<Arc<Needs>>,
}

impl Tools {
    /// Registers a tool, with those of the library's that it needs.
    pub fn insert(&self, entry: ToolEntry) -> Result<Item, ConfigError> {
        for tool in LibraryTool::needed_by(&entry.rules) {
            tool.register(&self.registry)?;
        }
        self.has_had_private_arguments.fetch_or(!entry.rules.private.is_empty(), Ordering::Release);
        self.registry.insert(entry)
    }

    /// Registers the library's tools that listed or mounted ones have turned out to need, and gives how many there are in all.
    pub fn register_needed(&self) -> usize {
        let needed = self.needs.iter().flat_map(|needs| needs.tools());
        // Where a tool of the author's has the name, the option that needs it does nothing.
        needed.filter(|tool| tool.register(&self.registry).is_ok()).count()
    }

    /// Whether this caller can call one of the library's tools. A model is never sent to a tool that it cannot.
    pub async fn offers(&self, policy: &Policy, run: &Arc<Run>, tool: LibraryTool) -> Result<bool> {
        Ok(tool.is_in(&self.registry) && policy.allows(run, || Item::Tool(tool.name().into())).await?)
    }

    /// The `max_result` of a registered tool, or of a listed one as it was when it was last called.
    pub fn max_result_of(&self, name: &str) -> Option<usize> {
        self.registry.get(name).or_else(|| self.listed.as_ref()?.last_found(name))?.rules.max_result
    }

    /// Whether the list differs between clients with and without tasks.
    pub fn depends_on_client(&self) -> bool {
        LibraryTool::TaskResult.is_in(&self.registry)
    }

    pub fn replace_listed(&mut self, listed: Arc<ListedTools>) -> Option<Arc<ListedTools>> {
        self.registry.list_handler = Some(listed.clone().listings());
        self.needs.push(listed.needs.clone());
        self.listed.replace(listed)
    }

    pub fn add_mounted(&mut self, needs: Arc<Needs>) {
        self.has_mounted = true;
        self.needs.push(needs);
    }

    /// A list handler or another server may give a task tool at any time, and clients must be told of tasks beforehand.
    pub fn runs_tasks(&self) -> bool {
        self.registry.runs_tasks() || self.listed.is_some() || self.has_mounted
    }

    /// Whether a tool has this name, so that telemetry may show it.
    pub fn is_known(&self, name: &str) -> bool {
        self.registry.get(name).is_some() || self.listed.as_ref().is_some_and(|listed| listed.is_known(name))
    }

    /// The tool that the request names. One that is hidden is not found.
    pub async fn find(&self, policy: &Policy, run: &Arc<Run>) -> Result<Arc<ToolEntry>> {
        let name = run.head.target()?;
        if !policy.allows(run, || Item::Tool(name.to_string())).await? {
            return Err(Error::not_found());
        }
        let found = match (self.registry.get(&name), &self.listed) {
            (Some(entry), _) => return Ok(entry),
            (None, Some(listed)) => {
                let found = Box::pin(listed.find(run, &name)).await?;
                // After a restart, a call of one of the library's tools can be the first to show that it is needed.
                self.register_needed();
                self.registry.get(&name).or(found)
            }
            (None, None) => None,
        };
        match (found, LibraryTool::named(&name)) {
            (Some(entry), _) => Ok(entry),
            // What a mounted tool left in the store can be fetched even if its server has not answered this process.
            (None, Some(tool)) if self.has_mounted => Ok(Arc::new(tool.entry()?)),
            (None, _) => Err(Error::not_found()),
        }
    }

    /// Masks a call's private arguments before any user code sees it.
    ///
    /// Only user code can say which arguments of a listed tool are private, so until then all of them are masked.
    #[inline(always)]
    pub fn mask_on_arrival(&self, sent: &RequestHead) {
        if !self.has_had_private_arguments.load(Ordering::Acquire) && !self.has_undecided_privacy() {
            return;
        }
        let Ok(name) = sent.target() else { return };
        let base = &sent.environment().redactor;
        match self.registry.get(&name) {
            Some(tool) if tool.rules.private.is_empty() => {}
            Some(tool) => sent.set_redactor(with_private_arguments(base, sent, &tool.rules.private, &tool.input)),
            None if self.has_undecided_privacy() => sent.set_redactor(with_all_arguments(base, sent)),
            None => {}
        }
    }

    /// Settles what is masked, now that the tool and the arguments that middleware left are known.
    #[inline]
    pub fn mask_for(&self, tool: &ToolEntry, request: &RequestState, head: &RequestHead) {
        if tool.rules.private.is_empty() && !self.has_undecided_privacy() {
            return;
        }
        let mut redactor =
            with_private_arguments(&head.environment().redactor, &request.head, &tool.rules.private, &tool.input);
        if !std::ptr::eq(head, &*request.head) {
            redactor = with_private_arguments(&redactor, head, &tool.rules.private, &tool.input);
        }
        request.head.set_redactor(redactor.clone());
        head.set_redactor(redactor);
    }

    fn has_undecided_privacy(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| listed.may_have_private_arguments)
    }
}
