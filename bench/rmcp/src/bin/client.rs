//! Keeps 64 calls of `add` in flight for 2 s with rmcp's client, and prints the calls a second.
//!
//!     client FIXTURE

use std::process::Stdio;
use std::time::{Duration, Instant};

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::{Peer, RoleClient, object};
use tokio::process::Command;
use tokio::task::JoinSet;

async fn keep_calling(server: Peer<RoleClient>, until: Instant) -> u64 {
    let mut calls = 0;
    while Instant::now() < until {
        let request = CallToolRequestParams::new("add").with_arguments(object!({ "a": 1234560, "b": 7 }));
        let result = server.call_tool(request).await.expect("a result");
        assert_eq!(result.content[0].as_text().expect("text").text, "1234567");
        calls += 1;
    }
    calls
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut command = Command::new(std::env::args_os().nth(1).ok_or("name the fixture")?);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("the pipes are missing")?;
    let modern = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let client = ().serve_with_lifecycle(pipes, modern).await?;

    let began = Instant::now();
    let callers: JoinSet<_> =
        (0..64).map(|_| keep_calling(client.peer().clone(), began + Duration::from_secs(2))).collect();
    let calls: u64 = callers.join_all().await.into_iter().sum();
    println!("{}", calls as f64 / began.elapsed().as_secs_f64());
    Ok(())
}
