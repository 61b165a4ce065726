//! Middleware, custom methods and notifications.

use std::sync::Mutex;

use sidetone::model::{Content, ErrorCode, RpcError};
use sidetone::{Context, Error, Next, Request, Response, Result};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    text: String,
}

#[tokio::test]
async fn middleware_nests_in_order_and_may_change_or_refuse() {
    async fn guard(_: Context, request: Request, next: Next) -> Result<Response> {
        if request.target().as_deref() == Some("forbidden") {
            return Err(Error::rpc(RpcError::new(ErrorCode::new(403), "not today")));
        }
        let mut response = next.run(request).await?;
        response.tool_result_mut().unwrap().content.push(Content::text("outer"));
        Ok(response)
    }
    async fn shout(_: Context, mut request: Request, next: Next) -> Result<Response> {
        let mut params: Value = request.params()?;
        params["arguments"]["text"] = params["arguments"]["text"].as_str().unwrap().to_uppercase().into();
        request.set_params(params)?;
        let mut response = next.run(request).await?;
        response.tool_result_mut().unwrap().content.push(Content::text("inner"));
        Ok(response)
    }
    let echo = async |_: Context, args: Text| Ok(args.text);
    let server = builder().middleware(guard).middleware(shout).tool(tool("echo"), echo).build().unwrap();
    for mut client in everywhere(&server).await {
        assert_eq!(
            client.call("echo", json!({ "text": "hi" })).await.column("content", "text"),
            ["HI", "inner", "outer"]
        );
        assert_eq!(client.call("forbidden", json!({})).await.error(), (403, "not today"));
    }
}

#[tokio::test]
async fn a_custom_method_has_typed_parameters_and_sees_the_meta() {
    let measure =
        async |cx: Context, args: Text| Ok(json!({ "length": args.text.len(), "tag": cx.meta()["acme/tag"] }));
    let server = builder().method("acme/measure", measure).build().unwrap();
    for mut client in everywhere(&server).await {
        let reply = client.request("acme/measure", json!({ "text": "four", "_meta": { "acme/tag": 7 } })).await;
        assert_eq!((&reply.result()["length"], &reply.result()["tag"]), (&json!(4), &json!(7)));
        let reply = client.request("acme/measure", json!({})).await;
        assert!(matches!(reply.error(), (-32602, text) if text.contains("`text`")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_notification_runs_its_handler_and_gets_no_answer() {
    let note = async |cx: Context<Mutex<Vec<String>>>, args: Text| {
        cx.state().lock().unwrap().push(args.text);
        Ok(())
    };
    let server = builder().state(Mutex::default()).notification("acme/note", note).build().unwrap();
    for mut client in everywhere(&server).await {
        client.notify("acme/note", json!({ "text": "heard" })).await;
        client.notify("acme/note", json!({ "text": 5 })).await;
        client.assert_silent().await;
    }
    assert_eq!(*server.state().lock().unwrap(), ["heard"; 4]);
}
