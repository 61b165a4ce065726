//! However progress, logs, completion, cancellation and disconnects fall, a request has one end and nothing after it.

use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use sidetone::{Context, Level, Progress, Result, Server};

use crate::support::*;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Step {
    Report,
    Flood,
    Log,
    Wait,
    Yield,
    /// Leaves a task behind, which keeps on reporting and logging.
    Haunt,
    Fail,
    Panic,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Script {
    call: usize,
    steps: Vec<Step>,
}

async fn act(cx: Context, Script { call, steps }: Script) -> Result<&'static str> {
    for (at, step) in steps.into_iter().enumerate() {
        match step {
            Step::Report => cx.progress(Progress::new(at * 100)),
            Step::Flood => (0..20).for_each(|more| cx.progress(Progress::new(at * 100 + more))),
            Step::Log => cx.log(Level::Info, call),
            Step::Wait => sleep(ms(40)).await,
            Step::Yield => tokio::task::yield_now().await,
            Step::Haunt => drop(tokio::spawn(haunt(cx.clone(), call))),
            Step::Fail => Err(sidetone::Error::tool("it failed"))?,
            Step::Panic => std::panic::resume_unwind(Box::new("as scripted")),
        }
    }
    Ok("ok")
}

async fn haunt(cx: Context, call: usize) {
    for more in 0..10 {
        sleep(ms(25)).await;
        cx.progress(Progress::new(10_000 + more));
        cx.log(Level::Info, call);
    }
}

/// The steps, and the tick of 10 ms at which the client cancels, if that is before the last.
type Plan = (Vec<Step>, usize);

const TICKS: usize = 40;

#[derive(Default)]
struct Seen {
    answered: bool,
    cancelled: bool,
    highest: Option<f64>,
}

async fn play(server: &Server, mut client: Connection, plans: &[Plan], disconnect_at: usize) {
    client.want_logs("info").await;
    let (before, mut ids) = (server.stats(), Vec::new());
    for (call, (steps, _)) in plans.iter().enumerate() {
        ids.push(client.start_call("act", json!({ "call": call, "steps": steps })).await);
    }
    let mut seen: Vec<Seen> = plans.iter().map(|_| Seen::default()).collect();
    for tick in 0..TICKS.min(disconnect_at) {
        let due: Vec<_> = (0..plans.len()).filter(|call| plans[*call].1 == tick).collect();
        for call in &due {
            client.cancel(&ids[*call]).await;
        }
        // What was on its way as the cancellation left may still come. Nothing may once time has passed.
        observe(client.listen(ms(1)).await, &ids, &mut seen);
        due.iter().for_each(|call| seen[*call].cancelled = true);
        observe(client.listen(ms(9)).await, &ids, &mut seen);
    }
    if disconnect_at >= TICKS {
        observe(client.listen(ms(5_000)).await, &ids, &mut seen);
        assert!(seen.iter().all(|seen| seen.answered || seen.cancelled), "a request has no end");
    }
    client.disconnect().await;
    sleep(ms(5_000)).await;
    let after = server.stats();
    let ends = (after.answered + after.failed + after.cancelled) - (before.answered + before.failed + before.cancelled);
    assert_eq!((ends, after.in_flight), (plans.len() as u64, 0));
}

fn observe(messages: Vec<Value>, ids: &[Value], seen: &mut [Seen]) {
    for message in messages {
        let params = &message["params"];
        let by_id = ids.iter().position(|id| *id == message["id"] || *id == params["progressToken"]);
        let call = &mut seen[by_id.unwrap_or_else(|| params["data"].as_u64().unwrap() as usize)];
        assert!(!call.answered && !call.cancelled, "{message} came after the end");
        call.answered = message.get("id").is_some();
        if let Some(value) = params["progress"].as_f64() {
            assert!(call.highest.replace(value) < Some(value), "{message} does not rise");
        }
    }
}

fn plans() -> impl Strategy<Value = Vec<Plan>> {
    let usual = prop::sample::select(vec![Step::Report, Step::Flood, Step::Log, Step::Wait, Step::Wait, Step::Yield]);
    let step = prop_oneof![9 => usual, 1 => prop::sample::select(vec![Step::Haunt, Step::Fail, Step::Panic])];
    prop::collection::vec((prop::collection::vec(step, 0..14), prop_oneof![0..12_usize, Just(TICKS)]), 1..6)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_request_has_one_end_and_nothing_after_it(plans in plans(), disconnect_at in prop_oneof![0..15_usize, Just(TICKS)]) {
        on_paused_clock(async {
            let server = builder().tool(tool("act"), act).build().unwrap();
            for client in everywhere(&server).await {
                play(&server, client, &plans, disconnect_at).await;
            }
        });
    }
}
