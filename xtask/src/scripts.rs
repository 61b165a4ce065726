//! Lints and type-checks the repository's Python, TypeScript and JavaScript.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::peers;
use crate::tools::{root, run, target_dir};

pub fn lint() -> Result<()> {
    let (bin, python) = (peers::python()?.join("bin"), files(&["py"])?);
    let ruff = ["--no-cache", "--config", "interop/ruff.toml"];
    run(Command::new(bin.join("ruff")).arg("check").args(ruff).args(&python).current_dir(root()))?;
    run(Command::new(bin.join("ruff")).args(["format", "--diff"]).args(ruff).args(&python).current_dir(root()))?;
    let cache = target_dir().join("peers/mypy-cache");
    run(Command::new(bin.join("mypy")).args(["--strict", "--cache-dir"]).arg(cache).args(&python).current_dir(root()))?;

    let (modules, staged) = (peers::npm()?.join("node_modules"), beside_node_modules()?);
    let tool = |script: &str| {
        let mut command = Command::new(modules.join(".bin/node"));
        command.arg(modules.join(script)).current_dir(&staged);
        command
    };
    run(tool("oxlint/bin/oxlint").args(["--deny-warnings", "--no-ignore"]).args(files(&NODE_SCRIPTS)?))?;
    run(tool("typescript/bin/tsc").args(["--project", "interop"]))
}

const NODE_SCRIPTS: [&str; 6] = ["ts", "mts", "cts", "js", "mjs", "cjs"];

/// Node looks for packages above a script, so scripts run from a copy. It returns what stands for the repository's root.
pub fn beside_node_modules() -> Result<PathBuf> {
    let staged = peers::npm()?.join("scripts");
    if staged.exists() {
        fs::remove_dir_all(&staged)?;
    }
    for file in files(&NODE_SCRIPTS)?.into_iter().chain(["interop/tsconfig.json".into()]) {
        fs::create_dir_all(staged.join(file.parent().unwrap_or(Path::new(""))))?;
        fs::copy(root().join(&file), staged.join(&file))?;
    }
    Ok(staged)
}

/// Those that have one of these extensions and are not ignored, relative to the root.
fn files(extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(root());
    walk.require_git(false).parents(false).hidden(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut files = Vec::new();
    for entry in walk.build() {
        let path = entry?.into_path();
        if extensions.iter().any(|wanted| path.extension().is_some_and(|extension| extension == *wanted)) {
            files.push(path.strip_prefix(root())?.into());
        }
    }
    Ok(files)
}
