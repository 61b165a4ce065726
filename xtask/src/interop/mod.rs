//! Runs Sidetone against the official SDKs.

mod clients;
mod scenarios;

use anyhow::Result;

pub fn run() -> Result<()> {
    clients::run()
}
