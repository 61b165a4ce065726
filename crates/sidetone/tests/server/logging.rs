use serde::{Serialize, Serializer};
use sidetone::model::Resource;
use sidetone::{Context, Level, Progress, Redactor, Result};

use crate::support::*;

async fn each_level(cx: Context, _: ()) -> Result<&'static str> {
    for level in [Level::Debug, Level::Info, Level::Warning, Level::Emergency] {
        cx.log(level, "text");
    }
    Ok("ok")
}

fn levels(reply: &Reply) -> Vec<&str> {
    reply.logs().iter().map(|log| log["level"].as_str().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn logs_are_opt_in_and_filtered_by_level() {
    for mut client in everywhere(&serving(each_level)).await {
        assert_eq!(levels(&client.work().await), [""; 0]);
        client.want_logs("warning").await;
        assert_eq!(levels(&client.work().await), ["warning", "emergency"]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_filtered_is_never_serialized() {
    struct MustNotBeSerialized;
    impl Serialize for MustNotBeSerialized {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("it was serialized")
        }
    }
    let server = serving(async |cx: Context, _: ()| {
        cx.log(Level::Debug, MustNotBeSerialized);
        Ok(format!("{} {}", cx.log_enabled(Level::Debug), cx.log_enabled(Level::Info)))
    });
    let mut client = Connection::stream(&server, MODERN).await;
    client.want_logs("info").await;
    assert_eq!(client.work().await.text(), "false true");
}

#[tokio::test(start_paused = true)]
async fn one_sessions_level_is_not_anothers() {
    let service = serving(each_level).http().into_service();
    let mut loud = Connection::service(&service, LEGACY, None).await;
    let mut quiet = Connection::service(&service, LEGACY, None).await;
    loud.want_logs("debug").await;
    assert_eq!((loud.work().await.logs().len(), quiet.work().await.logs().len()), (4, 0));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_level_is_invalid_in_both_eras() {
    for mut client in everywhere(&serving(each_level)).await {
        let meta = json!({ "io.modelcontextprotocol/logLevel": "loud" });
        let reply = match client.revision.is_modern() {
            true => client.request("tools/call", json!({ "name": "work", "_meta": meta })).await,
            false => client.request("logging/setLevel", json!({ "level": "loud" })).await,
        };
        assert!(matches!(reply.error(), (-32602, text) if text.contains("loud") && text.contains("debug, info")));
    }
}

#[tokio::test(start_paused = true)]
async fn logs_and_progress_keep_their_order_and_end_with_the_response() {
    let server = serving(async |cx: Context, _: ()| {
        cx.logger("db").log(Level::Info, json!({ "retries": 3 }));
        cx.progress(Progress::new(1));
        cx.log(Level::Info, format_args!("{} rows", 2));
        tokio::spawn(async move {
            sleep(ms(1)).await;
            cx.log(Level::Error, "late");
            cx.progress(Progress::new(2));
        });
        Ok("ok")
    });
    for mut client in everywhere(&server).await {
        client.want_logs("debug").await;
        let reply = client.work().await;
        let said: Vec<_> = reply.notifications.iter().map(|(_, note)| note["params"].clone()).collect();
        let progress = json!({ "progressToken": reply.response["id"], "progress": 1 });
        let first = json!({ "level": "info", "logger": "db", "data": { "retries": 3 } });
        assert_eq!(said, [first, progress, json!({ "level": "info", "data": "2 rows" })]);
        client.assert_silent().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_cut_at_the_burst_keeps_its_errors_and_is_counted() {
    let server = serving(async |cx: Context, _: ()| {
        (0..5_000).for_each(|line| cx.log(Level::Info, line));
        cx.log(Level::Error, "it failed");
        sleep(ms(1_000)).await;
        (0..500).for_each(|line| cx.log(Level::Info, line));
        Ok("ok")
    });
    let mut client = Connection::stream(&server, MODERN).await;
    client.want_logs("info").await;
    let reply = client.work().await;
    let logs = reply.logs();
    assert_eq!((&logs[999]["data"], &logs[1_000]["data"]), (&json!(999), &json!("it failed")));
    assert_eq!(logs.len(), 1_000 + 1 + 99 + 1, "the burst, the error, the rest of a second's rate, and the count");
    assert!(logs[1_100]["data"].as_str().unwrap().starts_with("4401 log messages were dropped"));
    assert_eq!(server.stats().logs_dropped, 4_401);
}

#[tokio::test(start_paused = true)]
async fn past_the_bytes_that_may_wait_the_least_severe_go_first() {
    let server = serving(async |cx: Context, _: ()| {
        let text = "word ".repeat(60_000);
        for level in [Level::Info, Level::Debug, Level::Info, Level::Error, Level::Debug, Level::Error] {
            cx.log(level, &text);
        }
        cx.log(Level::Alert, text.repeat(4));
        Ok("ok")
    });
    let mut client = Connection::stream(&server, MODERN).await;
    client.want_logs("debug").await;
    assert_eq!(levels(&client.work().await), ["info", "error", "error", "warning"]);
}

#[tokio::test(start_paused = true)]
async fn the_authors_rules_and_private_arguments_are_masked() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Login {
        answer: String,
    }
    let login = async |cx: Context, args: Login| {
        cx.log(Level::Info, json!({ "iban": "DE89", "note": format!("CARD-1234 swordfish {:?}", args.answer) }));
        cx.progress(Progress::new(1).message(&args.answer));
        Ok("ok")
    };
    let redactor = Redactor::new().key("iban").value("swordfish").pattern(r"CARD-\d+").unwrap();
    let server = builder().redactor(redactor).tool(tool("login").private("answer"), login).build().unwrap();
    let mut client = Connection::stream(&server, MODERN).await;
    client.want_logs("info").await;
    let reply = client.call("login", json!({ "answer": "my \"first\" pet" })).await;
    let masked = json!({ "iban": "[redacted]", "note": "[redacted] [redacted] \"[redacted]\"" });
    assert_eq!(reply.logs()[0]["data"], masked);
    assert_eq!(reply.notices("notifications/progress")[0]["message"], "[redacted]");
}

#[tokio::test(start_paused = true)]
async fn an_unexpected_error_or_a_panic_reaches_the_client_as_a_reference() {
    let fail = async |_: Context, _: ()| -> Result<String> { Err(anyhow::anyhow!("table `salaries` is locked"))? };
    let panic = async |_: Context, _: ()| -> Result<String> { panic!("table `salaries` is gone") };
    let server = builder()
        .tool(tool("fail"), fail)
        .tool(tool("panic"), panic)
        .tool(tool("panic_on_a_thread"), async |cx: Context, _: ()| {
            cx.blocking(|_| -> Result<()> { panic!("salaries") }).await
        })
        .resource(Resource::new("test:fail", "fail"), fail)
        .build()
        .unwrap();
    let is_masked = |text: &str| text.contains("reference") && !text.contains("salaries");
    for mut client in everywhere(&server).await {
        assert!(is_masked(client.call("fail", json!({})).await.tool_error()));
        assert!(matches!(client.read("test:fail").await.error(), (-32603, text) if is_masked(text)));
        for name in ["panic", "panic_on_a_thread"] {
            assert!(matches!(client.call(name, json!({})).await.error(), (-32603, text) if is_masked(text)));
        }
    }
}
