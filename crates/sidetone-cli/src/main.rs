//! The `sidetone` program.

mod commands;
mod config;
mod exit;
mod files;
mod target;
mod text;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

/// Call, watch and review any Model Context Protocol server.
#[derive(Parser)]
#[command(name = "sidetone", version, max_term_width = 100)]
enum Command {
    /// Serve a directory, read-only: search it, and list, read and watch its files
    Files(files::Args),
    /// Print a script that completes this program's arguments in a shell
    Completions(commands::completions::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Files(args) => files::run(args).await,
            Self::Completions(args) => commands::completions::run(args),
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A read from the terminal cannot be interrupted, so it is not waited for.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| exit::report(&error)).into()
}
