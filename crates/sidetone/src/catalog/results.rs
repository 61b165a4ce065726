//! What each kind of handler may return.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::protocol::error::Result;
use crate::protocol::model::{Content, PromptMessage, PromptResult, ReadResult, ResourceContents, ToolResult};
use crate::protocol::schema::output_schema_for;
use crate::request::{Body, Response};

/// Makes a handler's return value a structured result, which is JSON that a program can read as data.
///
/// A tool that returns `Json<T>` lists an output schema that is generated from `T`, and also sends the JSON as text for
/// the model. A resource that returns it is sent as `application/json`.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_structs, reason = "it is made and matched as `Json(value)`")]
pub struct Json<T>(pub T);

impl<T> Json<T> {
    /// Sends this text for the model to read, in the place of the JSON. The structured result stays whole.
    ///
    /// If middleware takes a value out of the structured result and this text quotes it, the edited JSON is sent instead.
    pub fn with_text(self, text: impl Into<String>) -> JsonWithText<T> {
        JsonWithText { json: self, text: text.into() }
    }
}

/// A structured result with a text of its own, from [`Json::with_text`].
#[derive(Clone, Debug)]
pub struct JsonWithText<T> {
    json: Json<T>,
    text: String,
}

/// What a tool may return: text, [`Json`], [`JsonWithText`], [`Content`] or a `Vec` of it, a whole [`ToolResult`], `()`,
/// or a type of your own that implements this.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return a `String`, `Json(value)` for structured data, `Content`, `Vec<Content>`, `ToolResult` or `()`",
    note = "or implement `sidetone::IntoToolResult` for your own type"
)]
pub trait IntoToolResult: 'static {
    /// Converts the value into a result. An error is treated as if the handler had returned it.
    fn into_tool_result(self) -> Result<ToolResult>;

    /// Lets text and `Json` stay as they are, until something has to look into them.
    #[doc(hidden)]
    fn into_response(self) -> Result<Response>
    where
        Self: Sized,
    {
        Ok(Response::tool(self.into_tool_result()?))
    }

    /// The schema that the tool lists, and that its structured results are checked against. The default is none.
    fn output_schema() -> Option<Value> {
        None
    }
}

/// What a prompt may return: text, which becomes one message from the user; a [`PromptMessage`] or a `Vec` of them; or
/// a whole [`PromptResult`].
#[diagnostic::on_unimplemented(
    message = "a prompt cannot return `{Self}`",
    note = "return a `String`, `PromptMessage`, `Vec<PromptMessage>` or `PromptResult`"
)]
pub trait IntoPromptResult: sealed::Convert<PromptResult> {}

/// What a resource's handler may return: text, bytes, [`Json`], [`ResourceContents`], or a whole [`ReadResult`].
///
/// Text and bytes are sent with the URI that was read, and the media type that the resource or template declares.
#[diagnostic::on_unimplemented(
    message = "a resource cannot return `{Self}`",
    note = "return a `String`, `Vec<u8>`, `Json(value)`, `ResourceContents` or `ReadResult`"
)]
pub trait IntoReadResult: sealed::Convert<ReadResult> {}

pub(crate) mod sealed {
    use super::Result;

    pub trait Convert<T>: 'static {
        fn convert(self) -> Result<T>;
    }
}

macro_rules! conversions {
    ($public:ident -> $target:ty { $( $value:pat_param = $source:ty => $converted:expr, )+ }) => {$(
        impl $public for $source {}
        impl sealed::Convert<$target> for $source {
            fn convert(self) -> Result<$target> {
                let $value = self;
                Ok($converted)
            }
        }
    )+};
}

macro_rules! tool_results {
    ($( $value:pat_param = $source:ty => $converted:expr, )+) => {$(
        impl IntoToolResult for $source {
            fn into_tool_result(self) -> Result<ToolResult> {
                let $value = self;
                Ok($converted)
            }
        }
    )+};
}

tool_results! {
    result = ToolResult => result,
    blocks = Vec<Content> => ToolResult::new(blocks),
    block = Content => ToolResult::new(vec![block]),
    () = () => ToolResult::new(Vec::new()),
}

macro_rules! text_results {
    ($( $source:ty ),+) => {$(
        impl IntoToolResult for $source {
            fn into_tool_result(self) -> Result<ToolResult> {
                Ok(ToolResult::new(vec![self.into()]))
            }

            #[inline]
            fn into_response(self) -> Result<Response> {
                Ok(Response(Body::Text(self.into())))
            }
        }
    )+};
}

text_results!(String, &'static str);

conversions!(IntoPromptResult -> PromptResult {
    result = PromptResult => result,
    messages = Vec<PromptMessage> => PromptResult::new(messages),
    message = PromptMessage => PromptResult::new(vec![message]),
    text = String => PromptResult::new(vec![PromptMessage::user(text)]),
    text = &'static str => PromptResult::new(vec![PromptMessage::user(text)]),
});

// The empty URIs are filled in by the read.
conversions!(IntoReadResult -> ReadResult {
    result = ReadResult => result,
    contents = ResourceContents => ReadResult::new(vec![contents]),
    text = String => ReadResult::new(vec![ResourceContents::new("").text(text)]),
    text = &'static str => ReadResult::new(vec![ResourceContents::new("").text(text)]),
    bytes = Vec<u8> => ReadResult::new(vec![ResourceContents::new("").bytes(bytes)]),
});

impl<T: Serialize + JsonSchema + 'static> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> Result<ToolResult> {
        // The text comes first, since a `Value` would sort the fields and widen an `f32`.
        Ok(ToolResult::of_json(serde_json::to_string(&self.0)?)?)
    }

    fn into_response(self) -> Result<Response> {
        Ok(Response(Body::Json(serde_json::to_string(&self.0)?)))
    }

    fn output_schema() -> Option<Value> {
        Some(output_schema_for::<T>())
    }
}

impl<T: Serialize + JsonSchema + 'static> IntoToolResult for JsonWithText<T> {
    fn into_tool_result(self) -> Result<ToolResult> {
        Ok(ToolResult { content: vec![Content::text(self.text)], ..self.json.into_tool_result()? })
    }

    fn output_schema() -> Option<Value> {
        Json::<T>::output_schema()
    }
}

impl<T: Serialize + 'static> IntoReadResult for Json<T> {}

impl<T: Serialize + 'static> sealed::Convert<ReadResult> for Json<T> {
    fn convert(self) -> Result<ReadResult> {
        let contents = ResourceContents::new("").mime_type("application/json").text(serde_json::to_string(&self.0)?);
        Ok(ReadResult::new(vec![contents]))
    }
}
