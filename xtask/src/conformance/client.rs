//! The suite's client scenarios outside `auth/`, against `conformance-client`.

use std::fs::{self, File};

use anyhow::Result;

use super::{Suite, read_results, results_dir};
use crate::peers::keep_node_on_loopback;
use crate::tools::program;

/// The suite runs this one in both eras without scoring it.
const UNSCORED: &str = "json-schema-2020-12-preservation";

/// Returns the scenarios that failed.
pub fn run(suite: &Suite) -> Result<Vec<String>> {
    let (program, mut failed) = (program("conformance-client")?, Vec::new());
    for revision in ["2026-07-28", "2025-11-25"] {
        let directory = results_dir(&format!("client-{revision}"))?;
        let (checks, log) = (directory.join("scenarios"), File::create(directory.join("suite.log"))?);
        fs::create_dir(&checks)?;

        let mut scenarios = suite.scored(revision, "client")?;
        scenarios.retain(|scenario| !scenario.starts_with("auth/"));
        scenarios.push(UNSCORED.into());
        let failed_before = failed.len();
        for scenario in &scenarios {
            let mut command = suite.command();
            keep_node_on_loopback(&mut command);
            command.args(["client", "--scenario", scenario, "--spec-version", revision, "--command"]).arg(&program);
            let status = command.arg("-o").arg(&checks).stdout(log.try_clone()?).stderr(log.try_clone()?).status()?;
            let results = read_results(&checks, "")?.remove(scenario).unwrap_or_default();
            if !results.report(scenario, true) || !status.success() {
                failed.push(format!("{scenario} on {revision} ({status})"));
            }
        }
        let (total, passed) = (scenarios.len(), scenarios.len() - (failed.len() - failed_before));
        println!("client, {revision}: {passed} of {total} scenarios outside auth/ pass");
        println!("results are in {}\n", directory.display());
    }
    Ok(failed)
}
