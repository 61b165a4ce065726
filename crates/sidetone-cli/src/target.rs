//! Which server a command talks to.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::config;
use crate::exit::Exit;

/// The environment variable that holds a bearer token. An argument would show in the list of processes.
pub const TOKEN_VARIABLE: &str = "SIDETONE_TOKEN";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Server")]
pub struct TargetArgs {
    /// A server's HTTP endpoint. A bearer token is taken from SIDETONE_TOKEN
    #[arg(long, conflicts_with_all = ["server", "command"])]
    url: Option<String>,

    /// A server in a host's config file
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    server: Option<String>,

    /// The file that defines --server [default: .mcp.json, .vscode/mcp.json, .cursor/mcp.json or Claude Desktop's]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command"])]
    config: Option<PathBuf>,

    /// An HTTP header; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,

    /// A command that serves stdio, and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// A server. It has no `Debug`, since headers and environments hold credentials.
#[derive(Clone)]
pub enum Target {
    Command(Program),
    /// The bearer token is among the headers.
    Url {
        url: String,
        headers: Vec<(String, String)>,
    },
}

#[derive(Clone, Default)]
pub struct Program {
    pub path: OsString,
    pub args: Vec<OsString>,
    /// Added to this process's own environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

impl Program {
    pub fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.path);
        // The token is meant for HTTP servers, so no command inherits it.
        command.args(&self.args).env_remove(TOKEN_VARIABLE).envs(self.env.iter().cloned());
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        command
    }
}

impl TargetArgs {
    /// Every error is a usage error.
    pub fn resolve(&self) -> Result<Target> {
        let mut target = self.chosen()?;
        match &mut target {
            Target::Url { headers, .. } => self.add_headers(headers)?,
            Target::Command(_) if self.headers.is_empty() => {}
            Target::Command(_) => return Err(Exit::Usage.error("--header is for a URL, and this server is a command")),
        }
        Ok(target)
    }

    fn chosen(&self) -> Result<Target> {
        if let Some((path, args)) = self.command.split_first() {
            Ok(Target::Command(Program { path: path.clone(), args: args.to_vec(), ..Program::default() }))
        } else if let Some(url) = &self.url {
            Ok(Target::Url { url: url.trim().to_owned(), headers: Vec::new() })
        } else if self.server.is_some() || self.config.is_some() {
            config::find(self.config.as_deref(), self.server.as_deref())
                .map_err(|error| Exit::Usage.error(format!("{error:#}")))
        } else {
            Err(Exit::Usage.error("name a server: `-- COMMAND...`, `--url URL` or `--server NAME`"))
        }
    }

    /// A header on the command line replaces the config file's, and either replaces the token.
    fn add_headers(&self, headers: &mut Vec<(String, String)>) -> Result<()> {
        let given = self.headers.iter().map(|header| split_header(header)).collect::<Result<Vec<_>>>()?;
        headers.retain(|(name, _)| !has_header(&given, name));
        headers.extend(given);
        add_token(headers, TOKEN_VARIABLE);
        Ok(())
    }
}

/// Adds the bearer token in an environment variable, unless a header already authorizes.
pub fn add_token(headers: &mut Vec<(String, String)>, variable: &str) {
    let token = std::env::var(variable).unwrap_or_default();
    let token = token.trim();
    if !token.is_empty() && !has_header(headers, "authorization") {
        let token = token.strip_prefix("Bearer ").unwrap_or(token);
        headers.push(("Authorization".into(), format!("Bearer {token}")));
    }
}

pub fn has_header(headers: &[(String, String)], wanted: &str) -> bool {
    headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted))
}

pub fn split_header(header: &str) -> Result<(String, String)> {
    // The message leaves the header out, since it may be a credential.
    let (name, value) = header.split_once(':').ok_or_else(|| Exit::Usage.error("--header takes `Name: value`"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
