//! Lints and type-checks the repository's Python, TypeScript and JavaScript.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::peers;
use crate::tools::{root, run, target_dir};

pub fn lint() -> Result<()> {
    let (bin, python) = (peers::python()?.join("bin"), files(&["*.py"])?);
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

const NODE_SCRIPTS: [&str; 6] = ["*.ts", "*.mts", "*.cts", "*.js", "*.mjs", "*.cjs"];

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

/// Those that match and are not ignored, relative to the root.
fn files(patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
    let output = Command::new("git").args(list).args(patterns).current_dir(root()).output()?;
    ensure!(output.status.success(), "git ls-files failed: {}", String::from_utf8_lossy(&output.stderr));
    let paths = str::from_utf8(&output.stdout)?.split_terminator('\0').map(PathBuf::from);
    Ok(paths.filter(|path| root().join(path).exists()).collect())
}
