//! What the official clients are asked to do, and what they must have seen.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::clients::{Case, Era};
use crate::tools::program;

pub trait Scenario {
    fn name(&self) -> &'static str;

    /// The program and its arguments, for stdio.
    fn server(&self) -> (&Path, Vec<String>);

    /// The driver's parameters.
    fn job(&self) -> Value;

    /// `events` is the server's JSON log. It returns a summary.
    fn judge(&self, case: &Case, seen: Value, events: &[Value]) -> Result<String>;
}

/// `sidetone files` on the sources that Cargo has downloaded.
pub struct Files {
    program: PathBuf,
    tree: PathBuf,
    /// Names each package, since another build may download more meanwhile.
    glob: String,
    /// The lines that the search must find, found here without it.
    expected: Vec<String>,
}

const MAX_PACKAGES: usize = 250;
const SEARCH_PAGE: usize = 100;
const TYPED: &str = "serde_json-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SeenOfFiles {
    tools: Vec<String>,
    whole: String,
    progress: Vec<f64>,
    logs: Vec<String>,
    cancelled: bool,
    completions: Vec<String>,
    read: String,
    search_pages: Vec<String>,
    resource_pages: Vec<Vec<String>>,
}

impl Files {
    pub fn on_the_registry() -> Result<Self> {
        let program = program("sidetone")?;
        let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        let registries = sorted_entries(&home.context("Cargo has no home")?.join("registry/src"))?;
        let tree = registries.into_iter().max_by_key(|registry| registry.read_dir().map_or(0, Iterator::count));
        let tree = tree.context("Cargo has downloaded no sources")?;

        let (mut packages, mut expected) = (Vec::new(), Vec::new());
        for package in sorted_entries(&tree)?.iter().take(MAX_PACKAGES).filter_map(|path| path.file_name()?.to_str()) {
            packages.push(package.to_owned());
            let path = Path::new(package).join("Cargo.toml");
            let manifest = fs::read_to_string(tree.join(&path)).unwrap_or_default();
            let found = (1..).zip(manifest.lines()).filter(|(_, line)| line.starts_with("edition = "));
            expected.extend(found.map(|(number, line)| format!("{}:{number}:{line}", path.display())));
        }
        ensure!(expected.len() > SEARCH_PAGE, "{} holds too few packages to page through", tree.display());
        Ok(Self { program, tree, glob: format!("/{{{}}}/Cargo.toml", packages.join(",")), expected })
    }

    fn judge_search(&self, seen: &SeenOfFiles) -> Result<()> {
        ensure!(seen.tools == ["search"], "the tools were {:?}", seen.tools);
        ensure!(seen.whole == self.expected.join("\n"), "the search found other lines: {:.300}", seen.whole);
        let pages = self.expected.chunks(SEARCH_PAGE).map(|page| page.join("\n"));
        ensure!(pages.eq(seen.search_pages.iter().cloned()), "the search's pages do not add up to its lines");
        let rises = seen.progress.is_sorted_by(|earlier, later| earlier < later);
        ensure!(seen.progress.len() > 1 && rises, "the progress was {:?}", seen.progress);
        let summary = format!("matches: {}", self.expected.len());
        ensure!(seen.logs.iter().any(|log| log.ends_with(&summary)), "the logs were {:?}", seen.logs);
        Ok(())
    }

    /// Returns how many were listed.
    fn judge_resources(&self, seen: &SeenOfFiles) -> Result<usize> {
        let names: HashSet<&str> = seen.resource_pages.iter().flatten().map(String::as_str).collect();
        ensure!(seen.resource_pages.len() > 1, "the list had one page");
        ensure!(names.len() == seen.resource_pages.iter().map(Vec::len).sum::<usize>(), "a file was listed twice");
        for line in &self.expected {
            ensure!(line.split(':').next().is_some_and(|path| names.contains(path)), "{line} is of no listed file");
        }
        let fits = |path: &String| path.starts_with(TYPED) && names.contains(path.as_str());
        let first = seen.completions.first().filter(|_| seen.completions.iter().all(fits));
        let first = first.with_context(|| format!("the completions were {:?}", seen.completions))?;
        ensure!(seen.read == fs::read_to_string(self.tree.join(first))?, "{first} was read as something else");
        Ok(names.len())
    }
}

impl Scenario for Files {
    fn name(&self) -> &'static str {
        "files"
    }

    fn server(&self) -> (&Path, Vec<String>) {
        (&self.program, vec!["files".into(), self.tree.display().to_string(), "--log-format=json".into()])
    }

    fn job(&self) -> Value {
        let search = |limit| json!({ "pattern": "^edition = ", "glob": self.glob, "limit": limit });
        json!({
            "search": search(self.expected.len()),
            "pagedSearch": search(SEARCH_PAGE),
            // It has no literal to skip ahead to, and matches next to nothing.
            "slowSearch": { "pattern": r"\b\w{30}\s\w{30}\s\w{30}\b" },
            "typed": TYPED,
        })
    }

    fn judge(&self, case: &Case, seen: Value, events: &[Value]) -> Result<String> {
        let seen: SeenOfFiles = serde_json::from_value(seen)?;
        self.judge_search(&seen)?;
        let listed = self.judge_resources(&seen)?;

        ensure!(seen.cancelled, "the slow search ended before it was cancelled");
        let mut searches = events.iter().filter(|event| event["method"] == "tools/call");
        let reason = if case.over_http && case.era == Era::Modern { "disconnected" } else { "client" };
        ensure!(searches.clone().any(|event| event["reason"] == reason), "no cancellation reached the server");
        let stopped = searches.find(|event| event["event"] == "cancellation.stopped");
        let latency = &stopped.context("the cancelled search did not stop")?["latency_us"];
        Ok(format!("{} matches, {listed} files listed, stopped {latency} µs after cancelling", self.expected.len()))
    }
}

fn sorted_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = directory.read_dir().with_context(|| format!("cannot read {}", directory.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// One handler that asks two questions, of which the second depends on the first answer.
pub struct Questions(PathBuf);

const QUESTIONS: [&str; 2] = ["What is your name?", "Go on as Zoë?"];

impl Questions {
    pub fn new() -> Result<Self> {
        program("conformance-server").map(Self)
    }
}

impl Scenario for Questions {
    fn name(&self) -> &'static str {
        "questions"
    }

    fn server(&self) -> (&Path, Vec<String>) {
        (&self.0, Vec::new())
    }

    fn job(&self) -> Value {
        json!({ "answers": { QUESTIONS[0]: { "name": "Zoë" }, QUESTIONS[1]: { "confirm": true } } })
    }

    fn judge(&self, _: &Case, seen: Value, _: &[Value]) -> Result<String> {
        ensure!(seen["questions"] == json!(QUESTIONS), "the questions were {}", seen["questions"]);
        ensure!(seen["result"] == "name=Zoë, confirm=true", "the result was {}", seen["result"]);
        Ok(seen["result"].to_string())
    }
}
