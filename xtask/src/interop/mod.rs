//! Runs Sidetone against the official SDKs.

mod clients;
mod review;
mod scenarios;

use anyhow::Result;

pub fn run() -> Result<()> {
    clients::run()?;
    review::run()
}
