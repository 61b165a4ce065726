//! Tools that come from a list handler. A call looks its tool up in that list, and from then on it is like any other.

use std::any::TypeId;
use std::collections::HashMap;
use std::convert::identity;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::definition::Tool;
use super::entry::{Arguments, ToolEntry, TypedSchemas, describe_execution, hides_output_schema};
use super::library::Needs;
use crate::catalog::arguments::Invocation;
use crate::catalog::registry::ListHandler;
use crate::catalog::results::IntoToolResult;
use crate::protocol::error::Result;
use crate::protocol::model::ToolInfo;
use crate::protocol::schema::Checker;
use crate::request::{Erased, Handler, RequestHead, Response, Run, erase};
use crate::utilities::pagination::{Page, PageRequest};

/// How many tools are remembered. Past that, the memory starts afresh.
const REMEMBERED_TOOLS: usize = 4_096;
/// How many tools are fetched at a time while the whole list is searched.
const SEARCH_PAGE: usize = 1_000;

pub(crate) struct ListedTools {
    list: ListHandler<Tool>,
    call: Arc<Erased<Invocation, Response>>,
    /// Whether the list's items can have rules. A bare `ToolInfo` cannot mark an argument private.
    pub(super) may_have_private_arguments: bool,
    /// What was found last time, by name. It only saves work: every call asks the list again.
    remembered: Mutex<HashMap<String, Arc<Remembered>>>,
    pub(super) needs: Arc<Needs>,
}

struct Remembered {
    /// The key of the item before it.
    after: Option<Value>,
    definition: Tool,
    entry: Arc<ToolEntry>,
}

impl ListedTools {
    pub fn new<S, K, T, R>(
        state: &Arc<S>,
        list: impl Handler<S, PageRequest<K>, Page<T, K>>,
        call: impl Handler<S, Invocation, R>,
    ) -> Arc<Self>
    where
        S: Send + Sync + 'static,
        K: Serialize + DeserializeOwned + 'static,
        T: Into<Tool> + 'static,
        R: IntoToolResult,
    {
        Arc::new(Self {
            list: ListHandler::new(state, list),
            call: Arc::new(erase(state, call, Ok, R::into_response)),
            may_have_private_arguments: TypeId::of::<T>() != TypeId::of::<ToolInfo>(),
            remembered: Mutex::default(),
            needs: Arc::default(),
        })
    }

    /// The same list, as `tools/list` shows it.
    pub fn listings(self: Arc<Self>) -> ListHandler<ToolInfo> {
        ListHandler::from_fn(Box::new(move |run, page| {
            let tools = self.clone();
            Box::pin(async move {
                let items = tools.fetch(&run, page.after(), page.limit()).await?;
                Ok(items.into_iter().map(|(key, tool)| (key, listing_of(tool, &run.head))).collect())
            })
        }))
    }

    async fn fetch(&self, run: &Arc<Run>, after: Option<&Value>, limit: usize) -> Result<Vec<(Value, Tool)>> {
        let items = self.list.after(run, after, limit).await?;
        self.needs.note(items.iter().map(|(_, tool)| &tool.rules));
        Ok(items)
    }

    /// Whether the list has had a tool of this name, so that it is not one which a client made up.
    pub(super) fn is_known(&self, name: &str) -> bool {
        self.remembered.lock().contains_key(name)
    }

    pub(super) fn last_found(&self, name: &str) -> Option<Arc<ToolEntry>> {
        Some(self.remembered.lock().get(name)?.entry.clone())
    }

    /// The tool that this caller's list has under `name`. Its last place is tried before the whole list is searched.
    pub(super) async fn find(&self, run: &Arc<Run>, name: &str) -> Result<Option<Arc<ToolEntry>>> {
        let last = self.remembered.lock().get(name).cloned();
        if let Some(last) = &last
            && let Some((_, tool)) = self.list.after(run, last.after.as_ref(), 1).await?.first()
            && *tool == last.definition
        {
            return Ok(Some(last.entry.clone()));
        }
        let mut after = None;
        loop {
            let items = self.fetch(run, after.as_ref(), SEARCH_PAGE).await?;
            if items.is_empty() {
                return Ok(None);
            }
            for (key, tool) in items {
                if tool.info.name == name {
                    return self.remember(after, tool, last).map(Some);
                }
                after = Some(key);
            }
        }
    }

    fn remember(
        &self,
        after: Option<Value>,
        definition: Tool,
        last: Option<Arc<Remembered>>,
    ) -> Result<Arc<ToolEntry>> {
        let entry = match last {
            Some(last) if last.definition == definition => last.entry.clone(),
            _ => Arc::new(self.compile(definition.clone())?),
        };
        let mut remembered = self.remembered.lock();
        if remembered.len() >= REMEMBERED_TOOLS {
            remembered.clear();
        }
        remembered
            .insert(definition.info.name.clone(), Arc::new(Remembered { after, definition, entry: entry.clone() }));
        Ok(entry)
    }

    fn compile(&self, tool: Tool) -> Result<ToolEntry> {
        let call = self.call.clone();
        let name = tool.info.name.clone();
        let handler = move |run, arguments: Arguments| match serde_json::from_str(arguments.as_ref()) {
            Ok(arguments) => call(run, Invocation { name: name.clone(), arguments }),
            Err(error) => Box::pin(async { Err(error.into()) }),
        };
        let untyped = TypedSchemas { input: || Checker::generated(any_object()), read_by: identity, output: || None };
        Ok(ToolEntry::from_parts(tool, Box::new(handler), untyped)?)
    }
}

fn listing_of(tool: Tool, head: &RequestHead) -> ToolInfo {
    let Tool { mut info, rules } = tool;
    if info.input_schema.is_null() {
        info.input_schema = any_object();
    }
    if hides_output_schema(&rules, head) {
        info.output_schema = None;
    }
    describe_execution(&mut info, &rules);
    info
}

fn any_object() -> Value {
    json!({ "type": "object", "properties": {} })
}
