//! Runs what needs more than `cargo test`: other SDKs, the official suite, benchmarks and long runs.

mod conformance;
mod interop;
mod peers;
mod scripts;
mod tools;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install the other SDKs that the tasks use, under target/peers
    Peers,
    /// Run the official clients against our servers, and our client against other servers
    Interop {
        /// Run only this part
        part: Option<interop::Part>,
    },
    /// Lint and type-check the Python and TypeScript
    LintScripts,
    /// Run the official conformance suite
    Conformance {
        /// Test only this side
        side: Option<conformance::Side>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Peers => peers::install_all(),
        Task::Interop { part } => interop::run(part),
        Task::LintScripts => scripts::lint(),
        Task::Conformance { side } => conformance::run(side),
    }
}
