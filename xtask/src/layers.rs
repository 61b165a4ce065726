//! Holds the library's imports to the table of rows in `ARCHITECTURE.md`.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::tools::root;

pub fn check() -> Result<()> {
    let (map, source) = (fs::read_to_string(root().join("ARCHITECTURE.md"))?, root().join("crates/sidetone/src"));
    let (rows, mut faults) = (rows(&map), Vec::new());
    for entry in ignore::Walk::new(&source) {
        let path = entry?.into_path();
        let file = path.strip_prefix(&source)?.to_string_lossy();
        let Some(module) = file.strip_suffix(".rs").filter(|file| *file != "lib").map(first_word) else { continue };
        let row = rows.get(module).with_context(|| format!("`{module}` is in no row"))?;
        let text = fs::read_to_string(&path)?;
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for imported in code.flat_map(|line| line.split("crate::").skip(1)).map(first_word) {
            let crosses = matches!((module, imported), ("server", "client") | ("client", "server"));
            // What is in no row comes through the crate's root, which hides its row.
            if crosses || rows.get(imported).is_none_or(|other| other > row) {
                faults.push(format!("{file} imports crate::{imported}"));
            }
        }
    }
    ensure!(faults.is_empty(), "these go against ARCHITECTURE.md:\n{}", faults.join("\n"));
    Ok(())
}

fn rows(map: &str) -> HashMap<&str, u8> {
    let row = |line| {
        let mut cells = str::split(line, '|').skip(1);
        let number = cells.next()?.trim().parse().ok()?;
        Some(cells.next()?.split('`').skip(1).step_by(2).map(move |module| (module, number)))
    };
    map.lines().filter_map(row).flatten().collect()
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
