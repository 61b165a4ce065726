//! Defining a resource template.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::catalog::arguments::arguments_decoder;
use crate::catalog::registry::{Entry, invalid};
use crate::catalog::results::IntoReadResult;
use crate::protocol::caller::Item;
use crate::protocol::error::ConfigError;
use crate::protocol::model::{ReadResult, TemplateInfo};
use crate::protocol::schema::Checker;
use crate::protocol::uri_template::UriTemplate;
use crate::request::{Erased, Handler, Listing, erase};
use crate::utilities::completion::{Completers, CompletionRequest, UnboundCompleters};

/// The definition of a resource template, which stands for all the resources whose URIs fit a pattern (RFC 6570).
///
/// Add it with [`ServerBuilder::template`](crate::ServerBuilder::template).
///
/// `{name}` matches within one path segment, and `{+path}` across several. Where several templates match a URI, the one
/// with the most fixed text serves it.
#[must_use]
pub struct Template<S = ()> {
    info: TemplateInfo,
    completers: UnboundCompleters<S>,
}

impl<S: Send + Sync + 'static> Template<S> {
    /// A template, such as `notes://{id}`, with a short name.
    pub fn new(uri_template: impl Into<String>, name: impl Into<String>) -> Self {
        Self { info: TemplateInfo::new(uri_template, name), completers: UnboundCompleters::default() }
    }

    /// Describes what its resources hold.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { info: self.info.description(description), ..self }
    }

    /// Sets the media type of all its resources, such as `text/plain`.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        Self { info: self.info.mime_type(mime_type), ..self }
    }

    /// Changes anything else in its listing, such as its title or icons.
    pub fn info(mut self, change: impl FnOnce(&mut TemplateInfo)) -> Self {
        change(&mut self.info);
        self
    }

    /// Sets the function that suggests values for a variable while the user types it.
    ///
    /// `completer` returns the values that fit the typed text, best first and without percent-encoding. The library
    /// drops those that the visibility policy hides, and sends at most 100. A variable that is an enum gets suggestions
    /// without a completer.
    pub fn complete(
        mut self,
        variable: impl Into<String>,
        completer: impl Handler<S, CompletionRequest, Vec<String>>,
    ) -> Self {
        self.completers.add(variable.into(), completer);
        self
    }

    pub(crate) fn into_entry<A, R>(
        self,
        state: &Arc<S>,
        handler: impl Handler<S, A, R>,
    ) -> Result<TemplateEntry, ConfigError>
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: IntoReadResult,
    {
        let Self { info, completers } = self;
        let fault = |cause: String| invalid::<TemplateEntry>(&info, cause);
        let template = UriTemplate::parse(&info.uri_template).map_err(fault)?;
        let input = Checker::for_arguments::<A>().map_err(fault)?;
        let variables: Vec<String> = template.variables().map(String::from).collect();
        if input.schema()["type"] != "object" {
            return Err(fault("its variables must be a struct, or `()`".into()));
        }
        input.check_names(&variables).map_err(fault)?;
        let completers = completers.bind(state, variables, &input).map_err(fault)?;
        let handler = erase(state, handler, arguments_decoder::<_, A>(), R::convert);
        Ok(TemplateEntry { listing: Listing::new(info), handler, template, input, completers })
    }
}

impl<S> std::fmt::Debug for Template<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Template").field("info", &self.info).finish_non_exhaustive()
    }
}

pub(crate) struct TemplateEntry {
    listing: Arc<Listing<TemplateInfo>>,
    pub(super) handler: Erased<String, ReadResult>,
    pub(super) input: Checker,
    pub(super) template: UriTemplate,
    pub(super) completers: Completers,
}

impl Entry for TemplateEntry {
    type Info = TemplateInfo;
    const NOUN: &str = "template";
    const FIELD: &str = "resourceTemplates";

    fn listing(&self) -> &Arc<Listing<TemplateInfo>> {
        &self.listing
    }

    fn key(info: &TemplateInfo) -> &str {
        &info.uri_template
    }

    fn item(info: &TemplateInfo) -> Item {
        Item::Template(info.uri_template.clone())
    }

    fn completes(&self) -> bool {
        self.completers.any()
    }
}
