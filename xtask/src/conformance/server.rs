//! The suite's server scenarios, against `conformance-server`.

use std::fs::File;
use std::process::Command;

use anyhow::Result;

use super::{Suite, read_results, results_dir};
use crate::tools::{HttpServer, program};

/// Returns the scenarios that failed. Those that the suite runs without scoring, as for tasks, count too.
pub fn run(suite: &Suite) -> Result<Vec<String>> {
    let (program, mut failed) = (program("conformance-server")?, Vec::new());
    for revision in ["2026-07-28", "2025-11-25"] {
        let directory = results_dir(&format!("server-{revision}"))?;
        let server = HttpServer::start(Command::new(&program).stderr(File::create(directory.join("server.log"))?))?;
        let arguments = ["server", "--url", &server.url(), "--requirements", revision, "-o"];
        let log = File::create(directory.join("suite.log"))?;
        let status = suite.command().args(arguments).arg(&directory).stderr(log.try_clone()?).stdout(log).status()?;
        if !status.success() {
            failed.push(format!("the suite itself on {revision} ({status})"));
        }

        let (scored, mut results) = (suite.scored(revision, "server")?, read_results(&directory, "server-")?);
        for scenario in &scored {
            results.entry(scenario.clone()).or_default();
        }
        let mut passed = 0;
        for (scenario, checks) in &results {
            let is_scored = scored.contains(scenario);
            if checks.report(scenario, is_scored) {
                passed += usize::from(is_scored);
            } else {
                failed.push(format!("{scenario} on {revision}"));
            }
        }
        let (total, unscored) = (scored.len(), results.len() - scored.len());
        println!("server, {revision}: {passed} of {total} scored scenarios pass; {unscored} more ran unscored");
        println!("results are in {}\n", directory.display());
    }
    Ok(failed)
}
