//! Reading checked arguments into a handler's own type.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::protocol::error::{Error, Result};
use crate::protocol::model::Object;
use crate::protocol::schema::decode;

/// Reads the JSON text of checked arguments into a handler's type, for which `()` stands for none.
pub(super) fn arguments_decoder<T: AsRef<str>, A: DeserializeOwned + JsonSchema>()
-> impl Fn(T) -> Result<A> + Send + Sync + use<T, A> {
    let takes_none =
        A::json_schema(&mut schemars::SchemaGenerator::default()).get("type").is_some_and(|kind| kind == "null");
    move |arguments| {
        decode(if takes_none { "null" } else { arguments.as_ref() })
            .map_err(|cause| Error::tool(format!("Invalid arguments: {cause}")))
    }
}

/// A call of a tool or a prompt that comes from [`ServerBuilder::tool_list`](crate::ServerBuilder::tool_list) or
/// [`ServerBuilder::prompt_list`](crate::ServerBuilder::prompt_list).
///
/// A tool's arguments have been checked against the schema that it was listed with. A prompt's have not been checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// The name of the tool or prompt.
    pub name: String,
    /// Its arguments.
    pub arguments: Object,
}
