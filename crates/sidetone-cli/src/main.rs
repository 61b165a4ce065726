//! The `sidetone` program.

mod arguments;
mod bar;
mod check;
mod commands;
mod config;
mod exit;
mod files;
mod form;
mod names;
mod output;
mod schema;
mod screen;
mod session;
mod target;
mod text;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use sidetone_otel::Telemetry;

use crate::exit::Exit;

/// Long enough to end a server that was still starting. A blocked read or write is not waited for any longer.
const LAST_WORK: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
Examples:
  sidetone demo
  sidetone list tools -- sidetone files .
  sidetone call search pattern=TODO -- sidetone files .
  sidetone ping --url http://127.0.0.1:8080/mcp
  sidetone list prompts --server notes --config .mcp.json";

/// Call, watch and review any Model Context Protocol server.
#[derive(Parser)]
#[command(name = "sidetone", version, max_term_width = 100, after_help = EXAMPLES)]
enum Command {
    /// Show progress, logs, cancellation, paging and completion on the current directory
    Demo,
    /// List a server's tools, resources, prompts or templates
    List(commands::list::Args),
    /// Call a tool, with its progress and logs on stderr
    Call(commands::call::Args),
    /// Print a resource
    Read(commands::read::Args),
    /// Fill in a prompt
    Prompt(commands::prompt::Args),
    /// Ask for the values that a prompt's or a template's argument could take
    Complete(commands::complete::Args),
    /// Measure round trips to a server
    Ping(commands::ping::Args),
    /// Print a server's changes as they happen
    Watch(commands::watch::Args),
    /// Look at, wait for or cancel a task that `call --detach` started
    Task(commands::task::Args),
    /// Review a server's progress, logs, cancellation, paging and completions
    Check(check::Args),
    /// Serve a directory, read-only: search it, and list, read and watch its files
    Files(files::Args),
    /// Print a script that completes this program's arguments in a shell
    Completions(commands::completions::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<Exit> {
        // `files` sets its own up, from its options.
        let telemetry = (!matches!(self, Self::Files(_))).then(|| Telemetry::new("sidetone").log_filter("warn"));
        let _flushes_when_dropped = telemetry.map(Telemetry::install).transpose()?;
        match self {
            Self::Demo => commands::demo::run().await,
            Self::List(args) => commands::list::run(args).await,
            Self::Call(args) => commands::call::run(args).await,
            Self::Read(args) => commands::read::run(args).await,
            Self::Prompt(args) => commands::prompt::run(args).await,
            Self::Complete(args) => commands::complete::run(args).await,
            Self::Ping(args) => commands::ping::run(args).await,
            Self::Watch(args) => commands::watch::run(args).await,
            Self::Task(args) => commands::task::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Files(args) => files::run(args).await,
            Self::Completions(args) => commands::completions::run(args),
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        runtime.shutdown_timeout(LAST_WORK);
        outcome
    });
    outcome.unwrap_or_else(|error| exit::report(&error)).into()
}
