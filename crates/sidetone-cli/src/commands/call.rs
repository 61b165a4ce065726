//! `sidetone call`.

use anyhow::Result;
use sidetone::client::{Call, Started};
use sidetone::model::ToolResult;

use crate::arguments::Arguments;
use crate::exit::Exit;
use crate::session::{Session, SessionArgs};
use crate::target::Target;
use crate::{names, output};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name
    tool: String,

    #[command(flatten)]
    arguments: Arguments,

    /// Start the call as a task, print the task's id, and leave it running (HTTP servers only)
    #[arg(long)]
    detach: bool,

    #[command(flatten)]
    session: SessionArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    if args.detach && matches!(args.session.target.resolve()?, Target::Command(_)) {
        return Err(Exit::Usage.error("--detach needs an HTTP server, since a command ends when this program does"));
    }
    let work = async |session: &Session| {
        let tool = names::find("tool", &args.tool, session.client.tools(), |tool| &tool.name).await?;
        let call = session.client.call_tool(&tool.name, args.arguments.typed_by(&tool.input_schema)?);
        if args.detach {
            return detach(session, call, args.session.json).await;
        }
        Ok(output::tool_result(&session.show(call).await?, args.session.json).await?)
    };
    args.session.run(work).await
}

async fn detach(session: &Session, call: Call<'_, ToolResult>, as_json: bool) -> Result<Exit> {
    match call.detach().await? {
        Started::Task(task) if as_json => output::json(&task).await?,
        Started::Task(task) => output::text(&task.task_id).await?,
        Started::Finished(result) => {
            session.screen.note("the server made no task of this call, so this is its result");
            return Ok(output::tool_result(&result, as_json).await?);
        }
    }
    Ok(Exit::Success)
}
