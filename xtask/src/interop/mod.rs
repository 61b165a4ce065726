//! Runs Sidetone against the official SDKs.

mod clients;
mod review;
mod scenarios;
mod servers;

use anyhow::Result;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// The official clients, against our servers
    Clients,
    /// Our commands, against other SDKs' servers
    Servers,
    /// `sidetone check`, on other SDKs' servers
    Review,
}

/// Runs one part, or all of them even if one fails.
pub fn run(only: Option<Part>) -> Result<()> {
    match only {
        Some(Part::Clients) => clients::run(),
        Some(Part::Servers) => servers::run(),
        Some(Part::Review) => review::run(),
        None => clients::run().and(servers::run()).and(review::run()),
    }
}
