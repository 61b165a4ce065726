//! Bad and untidy messages on a stream.

use crate::support::requests::modern_request;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn each_bad_message_gets_its_error_and_the_connection_goes_on() {
    let mut client = Connection::stream(&serving(ok), LEGACY).await;
    for (line, code, id, cause) in [
        (&b"{oops"[..], -32700, None, "not valid JSON"),
        (b"\xff\xfe", -32700, None, "utf-8"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping"} x"#, -32700, None, "trailing"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping",}"#, -32700, None, "not valid JSON"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a" 1}}"#, -32700, None, "expected `:`"),
        (br#"{"jsonrpc":"2.0","id":1"method":"ping"}"#, -32700, None, "expected `,`"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":7}}"#, -32602, Some(1), "`_meta`"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"name":"a","name":"b"}}"#, -32602, Some(1), "twice"),
        (b"42", -32600, None, "object"),
        (b"[]", -32600, None, "object"),
        (br#"[{"jsonrpc":"2.0","id":1,"method":"ping"}]"#, -32600, None, "batches"),
        (br#"{"id":1,"method":"ping"}"#, -32600, Some(1), "jsonrpc"),
        (br#"{"jsonrpc":"2.0","id":1}"#, -32600, Some(1), "needs a method"),
        (br#"{"jsonrpc":"2.0","id":1,"method":7}"#, -32600, Some(1), "must be a string"),
        (br#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, -32600, None, "id must be"),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, -32600, None, "id must be"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/dance"}"#, -32601, Some(1), "tools/dance"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[1]}"#, -32602, Some(1), "object"),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{}}"#, -32602, Some(1), "`name`"),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"x"}}"#,
            -32602,
            Some(1),
            "Unknown tool: x",
        ),
        (
            br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"progressToken":{}}}}"#,
            -32602,
            Some(1),
            "progressToken",
        ),
    ] {
        client.send_bytes([line, b"\n"].concat()).await;
        let answer = client.next().await;
        assert_eq!((answer["error"]["code"].as_i64(), answer["id"].as_i64()), (Some(code), id), "{answer}");
        assert!(answer["error"]["message"].as_str().unwrap().contains(cause), "{answer}");
    }
    assert_eq!(client.work().await.text(), "ok");
}

#[tokio::test(start_paused = true)]
async fn an_untidy_message_is_served_like_a_clean_one() {
    let mut client = Connection::stream(&serving(ok), LEGACY).await;
    let call = |params: &str| format!(r#"{{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{params}}}"#);
    let clean = call(r#"{"name":"work"}"#);
    for line in [
        format!("\u{feff}{clean}\r\n"),
        format!("\n \r\n\t{clean} \n"),
        call(r#"{"name":"w\u006frk","arguments":null,"_meta":null}"#) + "\n",
        call(r#"{"name":"work","arguments":[],"unknown":1}"#) + "\n",
        call(r#"{"name":"work","arguments":"{}"}"#) + "\n",
        clean.replace(":9", ":9.0").replace("tools/call", r"tools\/call") + "\n",
    ] {
        client.send_bytes(&line).await;
        assert_eq!(client.reply_to(&json!(9)).await.text(), "ok", "{line}");
    }
    for params in ["", r#","params":null"#, r#","params":[]"#, r#","params":{"cursor":null}"#] {
        client.send_bytes(format!("{{\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"tools/list\"{params}}}\n")).await;
        assert_eq!(client.reply_to(&json!(9)).await.column("tools", "name"), ["work"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_may_come_a_byte_at_a_time_and_lack_its_last_line_break() {
    let mut client = Connection::stream(&serving(ok), MODERN).await;
    for byte in modern_request("tools/call", json!({ "name": "work", "note": "é" })).to_string().bytes() {
        client.send_bytes([byte]).await;
        sleep(ms(1)).await;
    }
    client.end_input().await;
    assert_eq!(client.reply_to(&json!(1)).await.text(), "ok");
}

#[tokio::test(start_paused = true)]
async fn an_id_in_flight_is_refused_and_is_free_again_afterwards() {
    let server = serving(async |_: sidetone::Context, _: ()| {
        sleep(ms(100)).await;
        Ok("ok")
    });
    let (mut client, id) = (Connection::stream(&server, MODERN).await, json!("same"));
    for _ in 0..2 {
        client.start_as(id.clone(), "tools/call", json!({ "name": "work" })).await;
        client.start_as(id.clone(), "tools/call", json!({ "name": "work" })).await;
        assert!(matches!(client.reply_to(&id).await.error(), (-32600, text) if text.contains("in flight")));
        assert_eq!(client.reply_to(&id).await.text(), "ok");
    }
}

#[tokio::test(start_paused = true)]
async fn errors_responses_and_unknown_notifications_are_never_answered() {
    let mut client = Connection::stream(&serving(ok), LEGACY).await;
    for line in [
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
        r#"{"id":4,"error":"no"}"#,
        r#"{"jsonrpc":"2.0","id":4,"result":{}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/unheard_of","params":7}"#,
    ] {
        client.send_bytes(format!("{line}\n")).await;
    }
    client.assert_silent().await;
}

#[tokio::test(start_paused = true)]
async fn answers_to_junk_are_rate_limited() {
    let mut client = Connection::stream(&serving(ok), MODERN).await;
    client.send_bytes("junk\n".repeat(5_000)).await;
    assert_eq!(client.listen(ms(10)).await.len(), 100);
    assert_eq!(client.work().await.text(), "ok");
}

#[tokio::test(start_paused = true)]
async fn the_parameters_arrive_whole_wherever_they_are_in_the_message() {
    let server = builder().method("x/echo", async |_: sidetone::Context, params: Value| Ok(params)).build().unwrap();
    let (mut client, mut random) = (Connection::stream(&server, LEGACY).await, fastrand::Rng::with_seed(1));
    for _ in 0..200 {
        let params = [r#""params":"#, "\"params\"\t: ", r#""p\u0061rams":"#][random.usize(..3)].to_owned()
            + r#"{ "name": "}", "a": { "b": [{}] } }"#;
        let extra = [r#""}": { "params": {} }"#, r#""\u007d": "}""#, r#""z": 1"#][random.usize(..3)];
        let mut members = [r#""jsonrpc":"2.0""#, r#""id":"}""#, r#""method":"x/echo""#, &params, extra];
        random.shuffle(&mut members);
        let line = format!("{{{} }}\n", members.join([",", " , "][random.usize(..2)]));
        client.send_bytes(&line).await;
        assert_eq!(*client.reply_to(&json!("}")).await.result(), json!({ "name": "}", "a": { "b": [{}] } }), "{line}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_never_gets_the_meta_of_the_one_before() {
    let server = serving(async |cx: sidetone::Context, _: ()| {
        cx.progress(sidetone::Progress::new(1));
        Ok("ok")
    });
    let mut client = Connection::stream(&server, LEGACY).await;
    for (pad, token) in [("", "1"), ("a", "1"), ("a", "12"), ("", "null"), ("", "1")] {
        let params = format!(r#"{{"name":"work","pad":"{pad}","_meta":{{"progressToken":{token}}}}}"#);
        client
            .send_bytes(format!(r#"{{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{params}}}"#) + "\n")
            .await;
        let reply = client.reply_to(&json!(9)).await;
        let sent = reply.notices("notifications/progress").first().map(|update| update["progressToken"].to_string());
        assert_eq!(sent.as_deref().unwrap_or("null"), token);
    }
}
