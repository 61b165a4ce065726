use std::path::Path;
use std::process::Command;

use sidetone::{Context, Result, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Script {
    script: String,
    #[serde(default)]
    file: String,
}

fn shell() -> Server {
    let run = async |cx: Context, args: Script| {
        let output = cx.run(Command::new("sh").args(["-c", &args.script, &args.file])).await?;
        Ok(format!("{:?} {} {}", output.status.code(), output.stdout.escape_ascii(), output.stderr.escape_ascii()))
    };
    builder().limits(|limits| limits.child_output_bytes = 1_000).tool(tool("sh"), run).build().unwrap()
}

async fn pid_in(file: &Path) -> String {
    eventually(|| std::fs::read_to_string(file).is_ok_and(|text| text.ends_with('\n'))).await;
    std::fs::read_to_string(file).unwrap().trim().into()
}

/// A zombie has ended, though its adoptive parent may be slow to reap it.
fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

async fn cancel_and_see_it_end(script: &str) {
    let (server, directory) = (shell(), tempfile::tempdir().unwrap());
    let (mut client, file) = (Connection::stream(&server, MODERN).await, directory.path().join("pid"));
    let id = client.start_call("sh", json!({ "script": script, "file": file })).await;
    let pid = pid_in(&file).await;
    assert!(is_running(&pid));
    client.cancel(&id).await;
    eventually(|| !is_running(&pid) && server.stats().cancelled_and_stopped == 1).await;
}

#[tokio::test]
async fn a_cancellation_ends_grandchildren() {
    cancel_and_see_it_end(r#"sleep 100 & echo $! > "$0"; wait"#).await;
}

#[tokio::test]
async fn a_tree_that_ignores_term_is_killed() {
    cancel_and_see_it_end(r#"trap '' TERM; sleep 100 & echo $! > "$0"; wait"#).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_descendant_in_another_group_is_ended_too() {
    cancel_and_see_it_end(r#"setsid sleep 100 & echo $! > "$0"; wait"#).await;
}

#[tokio::test]
async fn a_command_gets_no_input_and_gives_its_outputs_and_status() {
    let mut client = Connection::stream(&shell(), MODERN).await;
    let reply = client.call("sh", json!({ "script": "cat; printf out; printf err >&2; exit 3" })).await;
    assert_eq!(reply.text(), "Some(3) out err");
}

#[tokio::test]
async fn a_command_that_leaves_a_child_holding_its_output_still_returns() {
    let mut client = Connection::stream(&shell(), MODERN).await;
    let reply = client.call("sh", json!({ "script": "sleep 1000 & printf done" })).await;
    assert_eq!(reply.text(), "Some(0) done ");
}

#[tokio::test]
async fn output_past_the_limit_ends_the_command() {
    let mut client = Connection::stream(&shell(), MODERN).await;
    assert!(client.call("sh", json!({ "script": "yes" })).await.tool_error().contains("limit of 1000 bytes"));
}

#[tokio::test]
async fn a_spawned_child_can_be_talked_to() {
    async fn shout(cx: Context, _: ()) -> Result<String> {
        use std::process::Stdio;
        let mut child =
            cx.spawn(Command::new("tr").args(["a-z", "A-Z"]).stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        child.stdin().unwrap().write_all(b"quiet").await?;
        let mut text = String::new();
        child.stdout().unwrap().read_to_string(&mut text).await?;
        Ok(format!("{text} {}", child.wait().await?.success()))
    }
    assert_eq!(Connection::stream(&serving(shout), MODERN).await.work().await.text(), "QUIET true");
}
