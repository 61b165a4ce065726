//! `sidetone task`.

use anyhow::Result;
use serde_json::json;
use sidetone::model::TaskInfo;

use crate::exit::Exit;
use crate::session::{Session, SessionArgs};
use crate::{output, text};

#[derive(clap::Args)]
pub struct Args {
    action: Action,

    /// The id that `call --detach` printed
    id: String,

    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Print its status
    Get,
    /// Wait for it, and print its result. Ctrl-C leaves it running
    Wait,
    /// Ask the server to stop it, and print its status
    Cancel,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (id, as_json) = (args.id.trim(), args.session.json);
    let work = async |session: &Session| {
        let client = &session.client;
        match args.action {
            Action::Wait => return Ok(output::tool_result(&session.show(client.wait_task(id)).await?, as_json).await?),
            Action::Cancel => client.cancel_task(id).await?,
            Action::Get => {}
        }
        let task = client.task(id).await?;
        if as_json {
            output::json(&task).await?;
        } else {
            output::text(&describe(&task)).await?;
        }
        Ok(Exit::Success)
    };
    args.session.run(work).await
}

fn describe(task: &TaskInfo) -> String {
    let status = json!(task.status);
    let status = status.as_str().unwrap_or_default();
    match task.status_message.as_ref().or(task.error.as_ref().map(|error| &error.message)) {
        Some(message) => format!("{status}: {}", text::line(message)),
        None => status.to_owned(),
    }
}
