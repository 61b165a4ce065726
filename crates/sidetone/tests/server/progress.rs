use std::fmt;

use sidetone::model::Resource;
use sidetone::{CompletionRequest, Context, Page, PageRequest, Progress, Prompt, Revision};

use crate::support::*;

fn reporting(values: &'static [f64], pause_ms: u64) -> sidetone::Server {
    serving(move |cx: Context, _: ()| async move {
        for value in values {
            cx.progress(Progress::new(*value));
            sleep(ms(pause_ms)).await;
        }
        Ok("ok")
    })
}

struct MustNotBeFormatted;

impl fmt::Display for MustNotBeFormatted {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        panic!("a message was formatted although nobody listens")
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_token_nothing_is_sent_or_formatted() {
    let server = serving(async |cx: Context, _: ()| {
        cx.progress(Progress::new(1).message(MustNotBeFormatted));
        Ok("ok")
    });
    for mut client in everywhere(&server).await {
        let reply = client.request("tools/call", json!({ "name": "work" })).await;
        assert_eq!((reply.text(), reply.notifications.len()), ("ok", 0));
    }
}

#[tokio::test(start_paused = true)]
async fn the_token_returns_with_its_type() {
    for mut client in everywhere(&reporting(&[1.0], 0)).await {
        for token in [json!(0), json!(-7), json!("7"), json!(""), json!("é\"\n"), json!(u64::MAX)] {
            let reply =
                client.request("tools/call", json!({ "name": "work", "_meta": { "progressToken": token } })).await;
            assert_eq!(reply.notices("notifications/progress")[0]["progressToken"], token);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_finite_values_that_rise_are_sent_and_zero_may_be_first() {
    let server = reporting(&[0.0, 0.0, f64::NAN, 2.0, 1.0, f64::INFINITY, 2.0, 2.5], 0);
    for mut client in everywhere(&server).await {
        assert_eq!(client.work().await.progress(), [0.0, 2.0, 2.5]);
    }
    assert_eq!(server.stats().progress_refused, 4 * 5);
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_the_first_eight_and_the_last() {
    let server = serving(async |cx: Context, _: ()| {
        (1..=10_000).for_each(|done| cx.progress(Progress::new(done).total(10_000)));
        Ok("ok")
    });
    for mut client in everywhere(&server).await {
        assert_eq!(client.work().await.progress(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10_000.0]);
    }
}

#[tokio::test(start_paused = true)]
async fn after_the_burst_the_newest_goes_once_an_interval() {
    let server = serving(async |cx: Context, _: ()| {
        for done in 1..=100 {
            cx.progress(Progress::new(done));
            sleep(ms(7)).await;
        }
        sleep(ms(1_000)).await;
        Ok("ok")
    });
    for mut client in everywhere(&server).await {
        let reply = client.work().await;
        let gaps: Vec<_> = reply.notifications[7..].windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        assert_eq!(gaps, [ms(100); 7]);
        assert_eq!(reply.progress()[7..10], [8.0, 22.0, 36.0]);
        assert_eq!(reply.progress().last(), Some(&100.0));
        assert!(reply.at - reply.notifications[14].0 > ms(900), "the last update must not wait for the response");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_is_one_short_line_without_secrets() {
    let server = serving(async |cx: Context, _: ()| {
        cx.progress(Progress::new(1).message("a\u{1b}[2Jb\u{7}\nc \u{202e}pass\u{0}word=hunter2"));
        cx.progress(Progress::new(2).message("é".repeat(1_000_000)));
        Ok("ok")
    });
    let reply = Connection::stream(&server, MODERN).await.work().await;
    let updates = reply.notices("notifications/progress");
    assert_eq!(updates[0]["message"], "ab c password=[redacted]");
    assert_eq!(updates[1]["message"], "é".repeat(999) + "…");
}

#[tokio::test(start_paused = true)]
async fn the_first_revision_gets_no_message() {
    let server = serving(async |cx: Context, _: ()| {
        cx.progress(Progress::new(1).total(f64::NAN).message("half"));
        Ok("ok")
    });
    let reply = Connection::stream(&server, Revision::V2024_11_05).await.work().await;
    assert_eq!(*reply.notices("notifications/progress")[0], json!({ "progressToken": 2, "progress": 1 }));
}

#[tokio::test(start_paused = true)]
async fn a_counter_is_shared_between_threads() {
    let server = serving(async |cx: Context, _: ()| {
        let done = cx.counter(4_000);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (0..1_000).for_each(|_| done.inc(1))))));
        Ok("ok")
    });
    let values = Connection::stream(&server, MODERN).await.work().await.progress();
    assert!(values.is_sorted_by(|a, b| a < b), "{values:?}");
    assert_eq!(values.last(), Some(&4_000.0));
}

#[tokio::test(start_paused = true)]
async fn a_legacy_response_on_a_stream_keeps_its_distance_and_delays_no_other() {
    let server = reporting(&[1.0], 0);
    let mut client = Connection::stream(&server, LEGACY).await;
    let (began, slow) = (Instant::now(), client.start_call("work", json!({})).await);
    let quick = client.request("tools/call", json!({ "name": "work" })).await;
    assert_eq!(quick.at, began);
    assert!(client.reply_to(&slow).await.at - quick.notifications[0].0 >= ms(10));

    let modern = Connection::stream(&server, MODERN).await.work().await;
    assert_eq!(modern.at, modern.notifications[0].0);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_handler_reports() {
    fn report<T>(cx: &Context, outcome: T) -> sidetone::Result<T> {
        cx.progress(Progress::new(1));
        Ok(outcome)
    }
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Topic {
        topic: Option<String>,
    }
    let completer = async |cx: Context, _: CompletionRequest| report(&cx, Vec::new());
    let prompt = async |cx: Context, args: Topic| report(&cx, args.topic.unwrap_or_default());
    let server = builder()
        .prompt(Prompt::new("p", "").complete("topic", completer), prompt)
        .resource(Resource::new("test:r", "r"), async |cx: Context, _: ()| report(&cx, "text"))
        .resource_list(async |cx: Context, _: PageRequest<u8>| report(&cx, Page::from_iter([])))
        .build()
        .unwrap();
    let completion =
        json!({ "ref": { "type": "ref/prompt", "name": "p" }, "argument": { "name": "topic", "value": "" } });
    for mut client in everywhere(&server).await {
        for (method, mut params) in [
            ("prompts/get", json!({ "name": "p" })),
            ("resources/read", json!({ "uri": "test:r" })),
            ("resources/list", json!({})),
            ("completion/complete", completion.clone()),
        ] {
            params["_meta"] = json!({ "progressToken": "t" });
            assert_eq!(client.request(method, params).await.progress(), [1.0], "{method}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_nobody_asked_for_and_what_is_coalesced_allocates_nothing() {
    let server = serving(async |cx: Context, _: ()| {
        let report = |done: u32| {
            cx.progress(Progress::new(done));
            cx.progress(Progress::new(f64::from(done) + 0.5).message(format_args!("row {done}")));
            cx.logger("db").log(sidetone::Level::Info, format_args!("row {done}"));
        };
        (1_000..1_010).for_each(report);
        Ok(allocation_counter::measure(|| (1_010..2_000).for_each(report)).count_total.to_string())
    });
    let mut client = Connection::stream(&server, MODERN).await;
    assert_eq!(client.request("tools/call", json!({ "name": "work" })).await.text(), "0");
    assert_eq!(client.work().await.text(), "0");
}

#[tokio::test(start_paused = true)]
async fn a_coalesced_update_keeps_its_own_total_and_message() {
    let server = serving(async |cx: Context, _: ()| {
        (1..=20).for_each(|done| cx.progress(Progress::new(done).total(50)));
        cx.progress(Progress::new(21).total(60));
        sleep(ms(150)).await;
        (22..=30).for_each(|done| cx.progress(Progress::new(done)));
        cx.progress(Progress::new(25).message("too low"));
        cx.progress(Progress::new(f64::INFINITY));
        Ok("ok")
    });
    let reply = Connection::stream(&server, MODERN).await.work().await;
    let expected =
        [json!({ "progressToken": 1, "progress": 21, "total": 60 }), json!({ "progressToken": 1, "progress": 30 })];
    assert_eq!(reply.notices("notifications/progress")[8..], [&expected[0], &expected[1]]);
    assert_eq!((server.stats().progress_coalesced, server.stats().progress_refused), (20, 2));
}
