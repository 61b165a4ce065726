//! Finding what serves a URI, reading it, and completing a template's variables.

use std::sync::Arc;

use serde_json::Value;

use super::resource::ResourceEntry;
use super::template::TemplateEntry;
use crate::catalog::group::Group;
use crate::catalog::mount::Backend;
use crate::catalog::policy::Policy;
use crate::catalog::registry::{Entry, Registry};
use crate::protocol::caller::Item;
use crate::protocol::error::{Error, Result};
use crate::protocol::model::{CacheScope, Object};
use crate::request::{Body, Response, Run};
use crate::utilities::completion::CompletionRequest;
use crate::utilities::input::InputState;

#[derive(Default)]
pub(crate) struct Resources {
    pub fixed: Registry<ResourceEntry>,
    pub templates: Registry<TemplateEntry>,
}

/// What serves a URI.
pub(crate) enum Source {
    Fixed(Arc<ResourceEntry>),
    /// A template, with the values of its variables.
    Template(Arc<TemplateEntry>, Value),
    Mounted(Arc<dyn Backend>, Arc<Group>),
}

pub(crate) enum Lookup {
    Found(Source),
    Missing,
    Hidden,
}

impl Resources {
    pub async fn look_up(&self, policy: &Policy, run: &Arc<Run>, uri: &str) -> Result<Lookup> {
        if !policy.allows(run, || Item::Resource(uri.into())).await? {
            return Ok(Lookup::Hidden);
        }
        if let Some(entry) = self.fixed.get(uri) {
            return Ok(Lookup::Found(Source::Fixed(entry)));
        }
        let mut templates = self.templates.after(None, usize::MAX);
        templates.sort_by_key(|entry| std::cmp::Reverse(entry.template.specificity()));
        let mut otherwise = Lookup::Missing;
        for entry in templates {
            let Some(given) = entry.template.matches(uri) else { continue };
            // Such a URI could pass a policy that goes by its prefix, and then name something else.
            if entry.template.climbs_up(&given) {
                continue;
            }
            let mut variables = Value::Object(given.clone());
            if run.admit(&entry.input, &mut variables).is_err() {
                continue;
            }
            // A hidden template acts as if it were not there.
            let template = TemplateEntry::item(&entry.listing().info);
            let group = policy.group_of(&template);
            if !policy.allows_in(group, run, || template).await? {
                otherwise = Lookup::Hidden;
                continue;
            }
            // Another spelling of a hidden URI is hidden too.
            let usual = entry.template.expand(&usual_spellings(given, &variables));
            let is_visible =
                (usual == uri && group.is_none()) || policy.allows_in(group, run, || Item::Resource(usual)).await?;
            return Ok(if is_visible { Lookup::Found(Source::Template(entry, variables)) } else { Lookup::Hidden });
        }
        Ok(otherwise)
    }

    /// The suggestions for a template's variable that the caller may see.
    pub async fn complete(
        &self,
        policy: &Policy,
        run: &Arc<Run>,
        template: &str,
        name: &str,
        request: CompletionRequest,
    ) -> Result<Vec<String>> {
        let is_visible = policy.allows(run, || Item::Template(template.into())).await?;
        let Some(entry) = self.templates.get(template).filter(|_| is_visible) else {
            return Err(Error::invalid_params(format!("Unknown resource template: {template:.200}")));
        };
        let mut variables: Object =
            request.chosen().iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let group = policy.group_of(&Item::Template(template.into()));
        let mut visible = Vec::new();
        for value in entry.completers.suggest(run, name, request).await? {
            // The policy is asked about the URI that the value would make, with any variable not yet chosen left empty.
            let uri = || {
                variables.insert(name.into(), value.as_str().into());
                Item::Resource(entry.template.expand(&variables))
            };
            if policy.allows_in(group, run, uri).await? {
                visible.push(value);
            }
        }
        Ok(visible)
    }
}

/// The variables with the values that mending gave them. One that is an alias was renamed, and stays as it was given.
fn usual_spellings(mut given: Object, mended: &Value) -> Object {
    given.retain(|name, value| *value != "" || mended.get(name).is_some());
    for (name, value) in &mut given {
        if let Some(usual) = mended.get(name) {
            value.clone_from(usual);
        }
    }
    given
}

impl Source {
    /// The registered resource or template.
    pub fn item(&self) -> Option<Item> {
        match self {
            Self::Fixed(entry) => Some(ResourceEntry::item(&entry.listing().info)),
            Self::Template(entry, _) => Some(TemplateEntry::item(&entry.listing().info)),
            Self::Mounted(..) => None,
        }
    }

    pub async fn read(self, run: Arc<Run>) -> Result<Response> {
        let (running, mime_type) = match self {
            Self::Mounted(backend, _) => return backend.forward(run).await,
            Self::Fixed(entry) => ((entry.handler)(run.clone(), ()), entry.listing().info.mime_type.clone()),
            Self::Template(entry, variables) => {
                ((entry.handler)(run.clone(), variables.to_string()), entry.listing().info.mime_type.clone())
            }
        };
        let mut result = running.await?;
        for contents in &mut result.contents {
            if contents.text.is_some() == contents.blob.is_some() {
                return Err("a resource's contents need either text or a blob".into());
            }
            if contents.uri.is_empty() {
                contents.uri = run.head.target()?.into();
                contents.mime_type = contents.mime_type.take().or(mime_type.clone());
            }
        }
        // Answers are no part of a cache's key.
        if InputState::has_answers(&run) {
            result.ttl_ms = Some(0);
            result.cache_scope = Some(CacheScope::Private);
        }
        Ok(Response(Body::Read(Box::new(result))))
    }
}
