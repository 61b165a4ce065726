//! `sidetone prompt`.

use anyhow::Result;
use serde_json::{Value, json};
use sidetone::model::{Object, PromptInfo, PromptMessage, Role};

use crate::arguments::Arguments;
use crate::exit::Exit;
use crate::session::{Session, SessionArgs};
use crate::{names, output};

#[derive(clap::Args)]
pub struct Args {
    /// The prompt's name
    name: String,

    #[command(flatten)]
    arguments: Arguments,

    #[command(flatten)]
    session: SessionArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let work = async |session: &Session| {
        let prompt = names::find("prompt", &args.name, session.client.prompts(), |prompt| &prompt.name).await?;
        let arguments = args.arguments.typed_by(&schema(&prompt))?;
        let result = session.show(session.client.get_prompt(&prompt.name, arguments)).await?;
        if args.session.json {
            output::json(&result).await?;
        } else {
            output::text(&result.messages.iter().map(describe).collect::<Vec<_>>().join("\n")).await?;
        }
        Ok(Exit::Success)
    };
    args.session.run(work).await
}

/// A prompt's arguments are all strings.
fn schema(prompt: &PromptInfo) -> Value {
    let arguments = || prompt.arguments.iter().flatten();
    let properties: Object = arguments().map(|each| (each.name.clone(), json!({ "type": "string" }))).collect();
    let required: Vec<_> = arguments().filter(|each| each.required == Some(true)).map(|each| &each.name).collect();
    json!({ "properties": properties, "required": required, "additionalProperties": false })
}

fn describe(message: &PromptMessage) -> String {
    let role = if message.role == Role::User { "user" } else { "assistant" };
    format!("{role}: {}", output::describe(&message.content))
}
