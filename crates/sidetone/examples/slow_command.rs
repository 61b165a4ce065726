//! A server that wraps a slow command: `make`, with each line of its output as progress.
//!
//! Nothing here handles cancellation. If the client cancels or the deadline passes, `make` and all that it started end.

use std::process::{Command, Stdio};
use std::time::Duration;

use sidetone::{ConfigError, Context, Error, Level, Progress, Server, Tool};
use tokio::io::{AsyncBufReadExt, BufReader};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Make {
    /// The target to build.
    #[schemars(regex(pattern = r"^\w[\w./-]*$"))]
    target: String,
}

/// The state is the directory to build in.
async fn make(cx: Context<String>, args: Make) -> sidetone::Result<String> {
    let mut child = cx.spawn(Command::new("make").arg(&args.target).current_dir(cx.state()).stdout(Stdio::piped()))?;
    let mut lines = BufReader::new(child.stdout().ok_or("stdout is piped")?).lines();
    let mut count = 0;
    while let Some(line) = lines.next_line().await? {
        count += 1;
        cx.progress(Progress::new(count).message(&line));
        cx.logger("make").log(Level::Debug, &line);
    }
    match child.wait().await? {
        status if status.success() => Ok(format!("{} is built", args.target)),
        status => Err(Error::tool(format!("make failed ({status})"))),
    }
}

fn server(directory: String) -> Result<Server<String>, ConfigError> {
    let tool = Tool::new("make", "Builds a target").deadline(Duration::from_secs(600));
    Server::builder("make", "1.0.0").state(directory).tool(tool, make).build()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Ok(server(std::env::args().nth(1).unwrap_or(".".into()))?.serve_stdio().await?)
}

#[cfg(all(test, unix, feature = "testing"))]
#[tokio::test]
async fn output_becomes_progress_and_a_flag_is_no_target() -> anyhow::Result<()> {
    use serde_json::json;
    use sidetone::testing::TestClient;

    if testbed::program_or_skip("make", []).is_none() {
        return Ok(());
    }
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join("Makefile"), "all:\n\t@echo one\n\t@echo token=abc\n")?;
    let server = server(directory.path().display().to_string())?;
    let client = TestClient::connect(&server, sidetone::Revision::V2026_07_28).await?;
    assert_eq!(client.call_tool("make", json!({ "target": "all" })).await?.text(), "all is built");
    let messages: Vec<_> = client.progress().into_iter().filter_map(|update| update.message).collect();
    assert_eq!(messages, ["one", "token=[redacted]"]);
    assert!(client.call_tool("make", json!({ "target": "--version" })).await?.text().contains("`target`"));
    Ok(())
}
