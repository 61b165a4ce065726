//! Defining a prompt.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::catalog::arguments::arguments_decoder;
use crate::catalog::registry::{Entry, invalid};
use crate::catalog::results::IntoPromptResult;
use crate::protocol::caller::Item;
use crate::protocol::error::ConfigError;
use crate::protocol::model::{PromptArgument, PromptInfo, PromptResult};
use crate::protocol::schema::Checker;
use crate::request::{Erased, Handler, Listing, erase};
use crate::utilities::completion::{Completers, CompletionRequest, UnboundCompleters};

/// The definition of a prompt: prepared messages for the model that the user chooses, often as a slash command.
///
/// Add it with [`ServerBuilder::prompt`](crate::ServerBuilder::prompt). Its arguments are the fields of the type that
/// its handler takes.
#[must_use]
pub struct Prompt<S = ()> {
    info: PromptInfo,
    completers: UnboundCompleters<S>,
}

impl<S: Send + Sync + 'static> Prompt<S> {
    /// A prompt with a name, and a description for the user.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { info: PromptInfo::new(name).description(description), completers: UnboundCompleters::default() }
    }

    /// Changes anything else in its listing, such as its title or icons.
    pub fn info(mut self, change: impl FnOnce(&mut PromptInfo)) -> Self {
        change(&mut self.info);
        self
    }

    /// Sets the function that suggests values for an argument while the user types it.
    ///
    /// `completer` returns the values that fit the typed text, best first. The library drops those that the visibility
    /// policy hides, and sends at most 100. An argument that is an enum gets suggestions without a completer.
    pub fn complete(
        mut self,
        argument: impl Into<String>,
        completer: impl Handler<S, CompletionRequest, Vec<String>>,
    ) -> Self {
        self.completers.add(argument.into(), completer);
        self
    }

    pub(crate) fn into_entry<A, R>(
        self,
        state: &Arc<S>,
        handler: impl Handler<S, A, R>,
    ) -> Result<PromptEntry, ConfigError>
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: IntoPromptResult,
    {
        let Self { mut info, completers } = self;
        let input = Checker::for_arguments::<A>().map_err(|cause| invalid::<PromptEntry>(&info, cause))?;
        let arguments = arguments_of(input.schema())
            .ok_or_else(|| invalid::<PromptEntry>(&info, "its arguments must be a struct, or `()`"))?;
        let names = arguments.iter().map(|argument| argument.name.clone()).collect();
        let completers = completers.bind(state, names, &input).map_err(|cause| invalid::<PromptEntry>(&info, cause))?;
        info.arguments = (!arguments.is_empty()).then_some(arguments);
        let handler = erase(state, handler, arguments_decoder::<_, A>(), R::convert);
        Ok(PromptEntry { listing: Listing::new(info), handler, input, completers })
    }
}

impl<S> std::fmt::Debug for Prompt<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prompt").field("info", &self.info).finish_non_exhaustive()
    }
}

/// The required ones come first, in the order of their fields, since some hosts fill arguments in by position.
fn arguments_of(schema: &Value) -> Option<Vec<PromptArgument>> {
    let place = |name: &str| schema["required"].as_array()?.iter().position(|other| other == name);
    let argument = |(name, field): (&String, &Value)| PromptArgument {
        title: field["title"].as_str().map(String::from),
        description: field["description"].as_str().map(String::from),
        ..PromptArgument::new(name).required(place(name).is_some())
    };
    let mut arguments: Vec<_> = schema["properties"].as_object()?.iter().map(argument).collect();
    arguments.sort_by_key(|argument| place(&argument.name).unwrap_or(usize::MAX));
    Some(arguments)
}

pub(crate) struct PromptEntry {
    listing: Arc<Listing<PromptInfo>>,
    pub(super) handler: Erased<String, PromptResult>,
    pub(super) input: Checker,
    pub(super) completers: Completers,
}

impl Entry for PromptEntry {
    type Info = PromptInfo;
    const NOUN: &str = "prompt";
    const FIELD: &str = "prompts";

    fn listing(&self) -> &Arc<Listing<PromptInfo>> {
        &self.listing
    }

    fn key(info: &PromptInfo) -> &str {
        &info.name
    }

    fn item(info: &PromptInfo) -> Item {
        Item::Prompt(info.name.clone())
    }

    fn completes(&self) -> bool {
        self.completers.any()
    }
}
