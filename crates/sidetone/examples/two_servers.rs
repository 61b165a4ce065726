//! A host that searches two directories at once, each through a server of its own. It needs `sidetone` on the `PATH`.
//!
//!     cargo run --example two_servers --features client-stdio -- TODO crates docs

use std::process::Command;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use sidetone::client::Client;

async fn start(directory: &str) -> Result<Client> {
    let builder = Client::builder("two-servers", "1.0.0");
    Ok(builder.connect_command(Command::new("sidetone").args(["files", directory])).await?)
}

async fn search(name: &str, server: &Client, pattern: &str) -> Result<String> {
    let result = server
        .call_tool("search", json!({ "pattern": pattern, "limit": 10 }))
        .on_progress(|update| eprintln!("{name}: {}", update.message.unwrap_or_default()))
        .on_log(|message| eprintln!("{name}: {message}"))
        .await?;
    ensure!(!result.failed(), "the search of {name} failed: {}", result.text());
    Ok(result.text())
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [pattern, left, right] = &arguments[..] else { bail!("usage: two_servers PATTERN DIRECTORY DIRECTORY") };
    let (first, second) = tokio::try_join!(start(left), start(right))?;

    // If one search fails, or at Ctrl-C, whatever still runs is dropped. That cancels it on its server.
    let both = async { tokio::try_join!(search(left, &first, pattern), search(right, &second, pattern)) };
    let (in_left, in_right) = tokio::select! {
        found = both => found?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
    };
    println!("{left}:\n{in_left}\n\n{right}:\n{in_right}");

    tokio::join!(first.close(), second.close());
    Ok(())
}
