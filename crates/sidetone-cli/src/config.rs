//! The config files in which hosts define their servers. Only the chosen entry is read, so a broken one spoils no other.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use crate::names;
use crate::target::{Program, Target};

/// The server of this name, in this file or else in the first of the usual files that has it.
///
/// A file with one server needs no name.
pub fn find(path: Option<&Path>, name: Option<&str>) -> Result<Target> {
    let paths = path.map_or_else(usual_files, |path| vec![path.to_owned()]);
    if paths.is_empty() {
        bail!(
            "found no .mcp.json, .vscode/mcp.json, .cursor/mcp.json or Claude Desktop config; name one with --config"
        );
    }
    let mut known = Vec::new();
    for path in &paths {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let file = File { path, text: text.trim_start_matches('\u{feff}') };
        // An editor leaves such a file behind, and it should not hide the next.
        if paths.len() > 1 && text.chars().all(|c| c.is_whitespace() || "\u{feff}{}".contains(c)) {
            continue;
        }
        let root = file.parse()?;
        let servers = file.servers(&root)?;
        let is_chosen = |server: &ObjectProp| name.map_or(servers.len() == 1, |name| server.name.as_str() == name);
        match servers.iter().filter(|server| is_chosen(server)).collect::<Vec<_>>()[..] {
            [] => known.extend(servers.iter().map(|server| server.name.as_str().to_owned())),
            [server] => return file.target(server),
            [_, again, ..] => return Err(file.error(*again, format!("`{}` is defined twice", again.name.as_str()))),
        }
    }
    let files = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    Err(match name {
        Some(name) => names::unknown("server", name, &known).context(files),
        None if known.is_empty() => anyhow!("{files} defines no server"),
        None => anyhow!("{files}: choose a server with --server: {}", names::quoted(&known, ", ")),
    })
}

/// Hosts start a server without a shell, so nothing else expands the `~` that people write in their configs.
pub fn from_home(path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    path.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or(path)
}

fn usual_files() -> Vec<PathBuf> {
    let in_project = [".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"].map(PathBuf::from);
    let claude_desktop = dirs::config_dir().map(|directory| directory.join("Claude/claude_desktop_config.json"));
    in_project.into_iter().chain(claude_desktop).filter(|path| path.exists()).collect()
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> File<'a> {
    fn error(&self, at: &impl Ranged, cause: impl Display) -> anyhow::Error {
        let line = 1 + self.text[..at.start()].matches('\n').count();
        anyhow!("{}: {cause} on line {line}", self.path.display())
    }

    fn parse(&self) -> Result<Value<'a>> {
        // Hosts allow comments and trailing commas, but not these. The person should hear of them.
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_loose_object_property_names: false,
            allow_single_quoted_strings: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(self.text, &CollectOptions::default(), &options);
        let root = parsed.with_context(|| self.path.display().to_string())?.value;
        root.with_context(|| format!("{} is empty", self.path.display()))
    }

    fn servers<'v>(&self, root: &'v Value<'a>) -> Result<Vec<&'v ObjectProp<'a>>> {
        let root = self.object(root, "the file")?;
        // VS Code's settings.json has them one level down.
        let in_settings = root.get_object("mcp").and_then(|mcp| mcp.get("servers"));
        let tables: Vec<_> = [root.get("mcpServers"), root.get("servers"), in_settings].into_iter().flatten().collect();
        if tables.is_empty() {
            return Err(self.error(root, "neither `mcpServers` nor `servers` is in the object"));
        }
        let mut servers = Vec::new();
        for table in tables {
            servers.extend(&self.object(&table.value, &format!("`{}`", table.name.as_str()))?.properties);
        }
        Ok(servers)
    }

    fn target(&self, server: &ObjectProp<'a>) -> Result<Target> {
        let name = format!("the server `{}`", server.name.as_str());
        let entry = self.object(&server.value, &name)?;
        if let Some(kind) = entry.get_string("type").filter(|kind| kind.value == "sse") {
            return Err(self.error(kind, "only stdio and Streamable HTTP are supported, not the old `sse` transport"));
        }
        let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| field(entry, key));
        match (field(entry, "command"), url) {
            (Some(command), None) => self.program(command, entry).map(Target::Command),
            (None, Some(url)) => Ok(Target::Url { url: self.text(url)?, headers: self.table(entry, "headers")? }),
            _ => Err(self.error(server, format!("either `command` or `url` is needed by {name}"))),
        }
    }

    fn program(&self, command: &Value<'a>, entry: &Object<'a>) -> Result<Program> {
        if let Some(file) = field(entry, "envFile") {
            return Err(self.error(file, "export its variables instead: there is no support for `envFile`"));
        }
        let args = match field(entry, "args") {
            Some(Value::Array(args)) => args.elements.iter().map(|arg| Ok(self.text(arg)?.into())).collect(),
            Some(other) => Err(self.error(other, "`args` must be an array")),
            None => Ok(Vec::new()),
        };
        let cwd = field(entry, "cwd").map(|cwd| match from_home(self.text(cwd)?) {
            directory if directory.is_dir() => Ok(directory),
            other => Err(self.error(cwd, format!("there is no directory {}", other.display()))),
        });
        Ok(Program {
            path: from_home(self.text(command)?.trim()).into(),
            args: args?,
            env: self.table(entry, "env")?,
            cwd: cwd.transpose()?,
        })
    }

    fn object<'v>(&self, value: &'v Value<'a>, what: &str) -> Result<&'v Object<'a>> {
        value.as_object().ok_or_else(|| self.error(value, format!("{what} must be an object")))
    }

    fn table(&self, entry: &Object<'a>, key: &str) -> Result<Vec<(String, String)>> {
        let Some(table) = field(entry, key) else { return Ok(Vec::new()) };
        let rows = self.object(table, &format!("`{key}`"))?.properties.iter();
        let rows = rows.filter(|row| row.value.as_null_keyword().is_none());
        rows.map(|row| Ok((row.name.as_str().to_owned(), self.text(&row.value)?))).collect()
    }

    /// People leave the quotes off ports and switches.
    fn text(&self, value: &Value<'a>) -> Result<String> {
        match value {
            Value::StringLit(text) => self.expand(&text.value).map_err(|cause| self.error(value, cause)),
            Value::NumberLit(number) => Ok(number.value.to_owned()),
            Value::BooleanLit(switch) => Ok(switch.value.to_string()),
            _ => Err(self.error(value, "expected a string")),
        }
    }

    fn expand(&self, mut rest: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, (variable, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            expanded.extend([before, &self.variable(variable)?]);
            rest = after;
        }
        Ok(expanded + rest)
    }

    /// `${NAME}` and `${NAME:-default}` are Claude Code's; the others are VS Code's and Cursor's.
    fn variable(&self, variable: &str) -> Result<String, String> {
        let (name, default) = variable.split_once(":-").map_or((variable, None), |(name, text)| (name, Some(text)));
        let path = |path: Option<PathBuf>| path.map(|path| path.display().to_string());
        let value = match name {
            "workspaceFolder" => path(self.workspace()),
            "userHome" => path(dirs::home_dir()),
            _ if name.starts_with("input:") => return Err(format!("only an editor can ask for `${{{name}}}`")),
            _ => std::env::var(name.strip_prefix("env:").unwrap_or(name)).ok(),
        };
        let value = value.filter(|value| !value.is_empty() || default.is_none());
        value.or(default.map(String::from)).ok_or_else(|| format!("the environment has no value for `${{{name}}}`"))
    }

    fn workspace(&self) -> Option<PathBuf> {
        let path = std::path::absolute(self.path).ok()?;
        let directory = path.parent()?;
        let is_editors = directory.ends_with(".vscode") || directory.ends_with(".cursor");
        Some(if is_editors { directory.parent()? } else { directory }.to_owned())
    }
}

/// `null` counts as absent.
fn field<'v, 'a>(entry: &'v Object<'a>, key: &str) -> Option<&'v Value<'a>> {
    entry.get(key).map(|field| &field.value).filter(|value| value.as_null_keyword().is_none())
}
