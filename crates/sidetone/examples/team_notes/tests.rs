use serde_json::json;
use testbed::{BareClient, Database, LEGACY, MODERN, accept, eventually, text_of};

use super::*;

#[tokio::test]
async fn two_users_share_only_what_they_choose_to() -> anyhow::Result<()> {
    let (database, listener) = (Database::sqlite(), TcpListener::bind("127.0.0.1:0").await?);
    let (db, address, url) = (open(&database.url).await?, listener.local_addr()?, database.url.clone());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = tokio::spawn(async move { serve(&url, listener, async { _ = stopped.await }).await });
    let capabilities = json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let sign_in = async |name, revision| {
        let headers = vec![("Authorization", format!("Bearer {}", users::add(&db, name).await.unwrap()))];
        BareClient::http(address, headers, revision, capabilities.clone()).await
    };
    let (mut ada, mut bo) = (sign_in("ada", LEGACY).await, sign_in("bo", MODERN).await);
    assert_eq!(testbed::http::send(address, &Vec::new(), None).await?.status, 401);

    for (title, body, shared) in [("Diary", "#secret", false), ("Plan", "# Plan\n#Launch, then #launch.", true)] {
        let note = json!({ "title": title, "body": body, "shared": shared });
        ada.result("tools/call", json!({ "name": "add_note", "arguments": note })).await;
    }
    let listed = bo.result("resources/list", json!({})).await;
    assert_eq!(listed["resources"], json!([{ "uri": "notes://team/2", "name": "Plan" }]));
    assert_eq!(text_of(&ada.result("resources/read", json!({ "uri": "notes://ada/1" })).await), "#secret");
    for uri in ["notes://ada/1", "notes://team/1"] {
        assert_eq!(bo.request("resources/read", json!({ "uri": uri })).await["error"]["code"], -32602);
    }

    let task = json!({ "taskId": bo.result("tools/call", json!({ "name": "count_tags" })).await["taskId"] });
    let result = eventually("it ends", async || bo.result("tasks/get", task.clone()).await.get("result").cloned());
    assert_eq!(result.await["structuredContent"], json!({ "tags": { "launch": 2 } }));

    let delete = json!({ "name": "delete_note", "arguments": { "id": 2 } });
    assert_eq!(bo.result("tools/call", delete.clone()).await["isError"], true);
    bo.start("subscriptions/listen", json!({ "notifications": { "resourcesListChanged": true } })).await;
    bo.expect("notifications/subscriptions/acknowledged").await;
    let call = ada.start("tools/call", delete).await;
    let question = ada.expect("elicitation/create").await;
    ada.answer(&question, "result", accept(json!({ "confirm": true }))).await;
    assert_eq!(text_of(&ada.response(call).await["result"]), r#"Deleted "Plan""#);
    bo.expect("notifications/resources/list_changed").await;

    drop(stop);
    serving.await?
}
