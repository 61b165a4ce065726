//! The config files in which hosts define their servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::target::{Program, Target};

#[derive(Deserialize)]
struct File {
    #[serde(alias = "mcpServers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// The server of this name.
pub fn find(path: Option<&Path>, name: Option<&str>) -> Result<Target> {
    let (path, name) = (path.unwrap_or(Path::new(".mcp.json")), name.context("name a server with --server")?);
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut file: File = jsonc_parser::parse_to_serde_value(&text, &Default::default())?;
    let entry = file.servers.remove(name).with_context(|| format!("{} has no server `{name}`", path.display()))?;
    match (entry.command, entry.url) {
        (Some(command), None) => Ok(Target::Command(Program {
            path: command.into(),
            args: entry.args.into_iter().map(Into::into).collect(),
            env: entry.env.into_iter().collect(),
            cwd: entry.cwd,
        })),
        (None, Some(url)) => Ok(Target::Url { url, headers: entry.headers.into_iter().collect() }),
        _ => bail!("the server `{name}` needs either `command` or `url`"),
    }
}
