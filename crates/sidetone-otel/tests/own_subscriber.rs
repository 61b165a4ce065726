//! The metrics layer in a subscriber of the user's own. That is the process's, so this file has one test.

use std::time::Duration;

use serde_json::{Value, json};
use sidetone::client::Client;
use sidetone_otel::Metrics;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tracing_subscriber::prelude::*;

/// Answers the first ping and no later one, answers `slow` only once it is cancelled, and fails other tools with a code
/// of its own making.
async fn odd_server(stream: DuplexStream) {
    let (input, mut output) = tokio::io::split(stream);
    let (mut lines, mut pings) = (BufReader::new(input).lines(), 0);
    while let Some(line) = lines.next_line().await.unwrap() {
        let request: Value = serde_json::from_str(&line).unwrap();
        let (id, params) = (&request["id"], &request["params"]);
        pings += u32::from(request["method"] == "ping");
        let info = json!({ "name": "odd", "version": "1" });
        let mut answer = match request["method"].as_str().unwrap() {
            "initialize" => {
                json!({ "id": id, "result": { "protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info } })
            }
            "ping" if pings == 1 => json!({ "id": id, "result": {} }),
            "tools/call" if params["name"] != "slow" => json!({ "id": id, "error": { "code": id, "message": "no" } }),
            "notifications/cancelled" => json!({ "id": params["requestId"], "result": {} }),
            _ => continue,
        };
        answer["jsonrpc"] = "2.0".into();
        output.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_layer_measures_a_client_with_bounded_labels_and_keeps_probes_apart() {
    let metrics = Metrics::new();
    tracing_subscriber::registry().with(metrics.layer()).init();
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    tokio::spawn(odd_server(theirs));
    let (input, output) = tokio::io::split(ours);
    let builder = Client::builder("test", "1").revision(sidetone::Revision::V2025_11_25);
    let client = builder.connect_stream(input, output).await.unwrap();

    client.ping().await.unwrap();
    client.ping().await.unwrap_err();
    client.call_tool("slow", ()).timeout(Duration::from_secs(1)).await.unwrap_err();
    for n in 1..300 {
        client.call_tool(&format!("\"tool\\{n}"), ()).await.unwrap_err();
    }

    let (text, stats) = (metrics.encode(), client.stats());
    for line in [
        "sidetone_ping_latency_seconds_count 1".into(),
        "sidetone_ping_failures_total 1".into(),
        format!("sidetone_late_responses_total {}", stats.late_responses),
        r#"error_type="timeout",gen_ai_tool_name="slow"} 1"#.into(),
        r#"error_type="_OTHER",gen_ai_tool_name="\"tool\\1"} 1"#.into(),
        r#"error_type="_OTHER",gen_ai_tool_name="_OTHER"} 44"#.into(),
    ] {
        assert!(text.contains(&format!("{line}\n")), "{line}");
    }
    assert!(stats.late_responses > 0 && (stats.pings, stats.ping_failures) == (1, 1), "{stats:?}");
    assert!(!text.contains(r#""ping""#));
    assert_eq!(
        text.matches(r#"mcp_client_operation_duration_seconds_count{mcp_method_name="tools/call""#).count(),
        257
    );
}
