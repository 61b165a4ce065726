//! Finding a prompt, checking its arguments, and completing them.

use std::sync::Arc;

use serde_json::Value;

use super::definition::PromptEntry;
use crate::catalog::arguments::Invocation;
use crate::catalog::group::Group;
use crate::catalog::mount::Backend;
use crate::catalog::policy::Policy;
use crate::catalog::registry::Registry;
use crate::protocol::caller::Item;
use crate::protocol::error::{Error, Result};
use crate::protocol::model::{PromptResult, to_object};
use crate::protocol::schema::Checker;
use crate::request::{Body, Erased, Response, Run};
use crate::support::json::spelling;
use crate::utilities::completion::CompletionRequest;

type GetListed = Arc<Erased<Invocation, PromptResult>>;

#[derive(Default)]
pub(crate) struct Prompts {
    pub registry: Registry<PromptEntry>,
    /// Serves the prompts that a list handler lists.
    pub get_listed: Option<GetListed>,
}

pub(crate) enum FoundPrompt {
    Registered(Arc<PromptEntry>),
    Listed(GetListed),
    Mounted(Arc<dyn Backend>, Arc<Group>),
}

impl Prompts {
    /// The prompt that the request names. One that is hidden is not found.
    pub async fn find(&self, policy: &Policy, run: &Arc<Run>) -> Result<FoundPrompt> {
        let name = run.head.target()?;
        if !policy.allows(run, || Item::Prompt(name.to_string())).await? {
            return Err(Error::not_found());
        }
        let registered = self.registry.get(&name).map(FoundPrompt::Registered);
        registered.or_else(|| self.get_listed.clone().map(FoundPrompt::Listed)).ok_or_else(Error::not_found)
    }

    /// The suggestions for a prompt's argument that the caller may see.
    pub async fn complete(
        &self,
        policy: &Policy,
        run: &Arc<Run>,
        prompt: &str,
        name: &str,
        request: CompletionRequest,
    ) -> Result<Vec<String>> {
        let is_visible = policy.allows(run, || Item::Prompt(prompt.into())).await?;
        let entry = match self.registry.get(prompt) {
            Some(entry) if is_visible => entry,
            _ if self.get_listed.is_some() => return Ok(Vec::new()),
            _ => return Err(Error::invalid_params(format!("Unknown prompt: {prompt:.200}"))),
        };
        // What follows from a hidden choice is hidden with it.
        for (name, value) in request.chosen() {
            if !policy.allows(run, || argument_item(prompt, name, value)).await? {
                return Ok(Vec::new());
            }
        }
        let mut visible = Vec::new();
        for value in entry.completers.suggest(run, name, request).await? {
            if policy.allows(run, || argument_item(prompt, name, &value)).await? {
                visible.push(value);
            }
        }
        Ok(visible)
    }
}

impl FoundPrompt {
    /// Gives the request's arguments, once they have passed the prompt's schema and the policy.
    pub async fn validate(&self, policy: &Policy, run: &Arc<Run>) -> Result<Value> {
        let mut arguments = run.head.arguments()?;
        let group = match self {
            Self::Mounted(_, group) => Some(group),
            Self::Registered(_) | Self::Listed(_) => policy.group_of(&Item::Prompt(run.head.target()?.into())),
        };
        let Self::Registered(entry) = self else {
            check_values(policy, group, run, &arguments, None).await?;
            return Ok(arguments);
        };
        // Hosts send an argument that was left blank as an empty string, which mending takes out where it does not fit.
        let given = members_where(&arguments, |_, value| *value != "");
        check_values(policy, group, run, &given, Some(&entry.input)).await?;
        run.admit(&entry.input, &mut arguments)
            .map_err(|cause| Error::invalid_params(format!("Invalid arguments: {cause}")))?;
        // An argument has many names and a number many spellings, and the policy must see the ones that it knows.
        check_values(policy, group, run, &members_where(&arguments, |name, value| given[name] != *value), None).await?;
        Ok(arguments)
    }

    pub async fn get(self, run: Arc<Run>, arguments: Value) -> Result<Response> {
        let running = match self {
            Self::Registered(entry) => (entry.handler)(run, arguments.to_string()),
            Self::Mounted(backend, _) => return backend.forward(run).await,
            Self::Listed(get) => {
                let invocation = Invocation { name: run.head.target()?.into(), arguments: to_object(arguments) };
                get(run, invocation)
            }
        };
        Ok(Response(Body::Prompt(Box::new(running.await?))))
    }
}

fn argument_item(prompt: &str, name: &str, value: &str) -> Item {
    Item::PromptArgument { prompt: prompt.into(), name: name.into(), value: value.into() }
}

fn members_where(arguments: &Value, keep: impl Fn(&str, &Value) -> bool) -> Value {
    let members = arguments.as_object().into_iter().flatten();
    members.filter(|(name, value)| keep(name, value)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// A hidden value gets the same answer as one that is not among an enum's, and neither names the others.
async fn check_values(
    policy: &Policy,
    group: Option<&Arc<Group>>,
    run: &Arc<Run>,
    arguments: &Value,
    input: Option<&Checker>,
) -> Result<()> {
    let prompt = run.head.target()?;
    for (name, value) in arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let value = spelling(value);
        let choices = input.map(|input| input.choices_at(name)).unwrap_or_default();
        let is_offered = choices.is_empty() || choices.contains(&value);
        if !is_offered || !policy.allows_in(group, run, || argument_item(&prompt, name, &value)).await? {
            return Err(Error::invalid_params(format!("Invalid arguments: `{name:.200}` has an unknown value")));
        }
    }
    Ok(())
}
