//! The suite's client scenarios outside `auth/`, against `conformance-client`.

use std::fs::{self, File};

use anyhow::Result;

use super::{Suite, read_results, results_dir};
use crate::tools::program;

/// The suite runs this one in both eras without scoring it.
const UNSCORED: &str = "json-schema-2020-12-preservation";

/// The suite's mock servers would otherwise listen on every interface. Giving `listen` a host would make it
/// asynchronous, and some scenarios read their port at once, so the host goes in one level down.
const LOOPBACK_ONLY: &str = r#"
const { Server } = require("node:net");
const listen = Server.prototype._listen2;
if (!listen) throw new Error("this Node cannot be kept to loopback");
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return listen.call(this, "127.0.0.1", port, 4, ...rest);
};
"#;

/// Returns the scenarios that failed.
pub fn run(suite: &Suite) -> Result<Vec<String>> {
    let (program, mut failed) = (program("conformance-client")?, Vec::new());
    for revision in ["2026-07-28", "2025-11-25"] {
        let directory = results_dir(&format!("client-{revision}"))?;
        let (checks, log) = (directory.join("scenarios"), File::create(directory.join("suite.log"))?);
        fs::create_dir(&checks)?;
        fs::write(directory.join("loopback.cjs"), LOOPBACK_ONLY)?;

        let mut scenarios = suite.scored(revision, "client")?;
        scenarios.retain(|scenario| !scenario.starts_with("auth/"));
        scenarios.push(UNSCORED.into());
        let failed_before = failed.len();
        for scenario in &scenarios {
            let mut command = suite.command();
            command.current_dir(&directory).env("NODE_OPTIONS", "--require ./loopback.cjs");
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
