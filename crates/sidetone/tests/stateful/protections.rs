//! Every protection holds in every way of arriving. In each cell of the table the handler also starts only once.

use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use sidetone::{
    Error, ErrorKind, Invocation, Json, Level, Next, Outcome, Page, PageRequest, Progress, Request, Response, Result,
    Server, Tool,
};
use testbed::{BareClient, PATIENCE, text_of, until};
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_local};
use tracing_subscriber::layer::SubscriberExt;

use crate::support::*;
use crate::ways::{Call, Form, Way};

const CARD: &str = "4111";
const SECRET: &str = "marmalade-sandwich";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protection {
    Middleware,
    /// Middleware masks a value that the handler's own text quotes.
    MiddlewareAndOwnText,
    Deadline(Work),
    Cancellation(Work),
    Panic,
    Privacy,
    Scope,
    Trace,
    RepeatedAnswer,
    WriteBesideQuestion,
    OtherListenerStops,
    Surroundings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Awaits,
    NeverAwaits,
}

const PROTECTIONS: [Protection; 14] = [
    Protection::Middleware,
    Protection::MiddlewareAndOwnText,
    Protection::Deadline(Work::Awaits),
    Protection::Deadline(Work::NeverAwaits),
    Protection::Cancellation(Work::Awaits),
    Protection::Cancellation(Work::NeverAwaits),
    Protection::Panic,
    Protection::Privacy,
    Protection::Scope,
    Protection::Trace,
    Protection::RepeatedAnswer,
    Protection::WriteBesideQuestion,
    Protection::OtherListenerStops,
    Protection::Surroundings,
];

#[tokio::test(flavor = "multi_thread", worker_threads = 8)]
async fn every_protection_holds_in_every_way_of_arriving() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(OperatorLog)).unwrap();
    let cells = PROTECTIONS.into_iter().flat_map(|protection| Way::all().into_iter().map(move |way| (protection, way)));
    let broken = stream::iter(cells.enumerate()).map(async |(number, (protection, way))| {
        let checked = spawn_local(check(Cell::new(format!("cell_{number}_"), protection, way))).await;
        checked.err().map(|panic| format!("{protection:?} in {way:?}: {panic}"))
    });
    let broken: Vec<_> =
        LocalSet::new().run_until(broken.buffer_unordered(4).filter_map(std::future::ready).collect()).await;
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

async fn check(cell: Cell) {
    let (protection, way) = (cell.protection, cell.way);
    let server = serve(cell);
    let cell = server.state();
    let site = way.over_http.then(|| Site::new(&server));
    let client_of = async |token: &str| match &site {
        Some(site) => site.client(token, way.era).await,
        None => connect(&server, way.era).await,
    };
    let start = async |client: BareClient| Call::start(client, way, &cell.tool, json!({ "secret": SECRET })).await;

    // A local caller has every scope.
    if protection == Protection::Scope && way.over_http {
        assert_error(&start(client_of("ada+read").await).await.outcome().await, -31403, "read write");
        assert_eq!(cell.starts.load(SeqCst), 0);
    }
    let mut call = start(client_of("ada+read+write").await).await;
    call.repeats_answers = protection == Protection::RepeatedAnswer;
    let is_at_work = |call: &Call| cell.is_at_work() && call.task.is_some() == way.is_task();

    match protection {
        Protection::Middleware | Protection::MiddlewareAndOwnText => {
            let result = call.outcome().await["result"].take();
            assert_eq!((text_of(&result), &result["structuredContent"]["number"]), (r#"{"number":"*"}"#, &json!("*")));
        }
        Protection::Deadline(work) => {
            let result = call.outcome().await["result"].take();
            let told = if work == Work::Awaits { "stopped at its deadline of 100ms" } else { "deadline of 100ms" };
            assert!(text_of(&result).contains(told), "{result}");
            assert_eq!(*cell.errors.lock().unwrap(), [ErrorKind::Deadline]);
            until("the work has stopped", || !cell.is_at_work()).await;
        }
        Protection::Cancellation(_) => {
            assert_eq!(call.go_on(is_at_work).await, None);
            call.cancel().await;
            until("the work has stopped", || !cell.is_at_work()).await;
            until("the end is reported", || cell.ends.lock().unwrap().contains(&Outcome::Cancelled)).await;
        }
        Protection::Panic => {
            assert_error(&call.outcome().await, -32603, "under reference");
            // A call that waits for its task then fails with the stored error.
            let of_waiting_call = (way.form == Form::Polled).then_some(ErrorKind::Rpc);
            assert_eq!(*cell.errors.lock().unwrap(), [&[ErrorKind::Panic], of_waiting_call.as_slice()].concat());
        }
        Protection::Privacy => {
            assert!(text_of(&call.outcome().await["result"]).contains("under reference"));
            let sent = json!(call.client.unclaimed).to_string();
            assert!(sent.contains("admitted [redacted]") && !sent.contains(SECRET), "{sent}");
            assert!(way.is_task() || sent.contains("using [redacted]"), "{sent}");
            until("the operator is told", || cell.has_event("refused [redacted]")).await;
            assert!(!cell.has_event(SECRET));
        }
        Protection::OtherListenerStops => {
            assert_eq!(call.go_on(is_at_work).await, None);
            Site::new(&server).shut_down().await;
            cell.gate.notify_one();
            assert!(text_of(&call.outcome().await["result"]).contains(CARD));
        }
        _ => assert!(text_of(&call.outcome().await["result"]).contains(CARD)),
    }
    match protection {
        Protection::Trace => until("its record is written", || cell.has_event(r#"reason="ok""#)).await,
        Protection::WriteBesideQuestion => assert_eq!(cell.writes.load(SeqCst), 1),
        _ => {}
    }
    // On a busy machine a deadline can pass before the handler has come far.
    if !matches!(protection, Protection::Deadline(_)) {
        assert_eq!((cell.starts.load(SeqCst), call.task.is_some()), (1, way.is_task()));
    }
    until("nothing is in flight", || server.stats().in_flight == 0).await;
}

/// One cell of the table, and what its server has seen.
struct Cell {
    tool: String,
    protection: Protection,
    way: Way,
    starts: AtomicUsize,
    writes: AtomicUsize,
    /// The handler holds a clone while it works.
    at_work: Arc<()>,
    gate: Notify,
    errors: Mutex<Vec<ErrorKind>>,
    ends: Arc<Mutex<Vec<Outcome>>>,
}

type Context = sidetone::Context<Cell>;

impl Cell {
    fn new(tool: String, protection: Protection, way: Way) -> Self {
        Self {
            tool,
            protection,
            way,
            starts: 0.into(),
            writes: 0.into(),
            at_work: Arc::default(),
            gate: Notify::new(),
            errors: Mutex::default(),
            ends: Arc::default(),
        }
    }

    fn is_at_work(&self) -> bool {
        Arc::strong_count(&self.at_work) > 1
    }

    fn has_event(&self, text: &str) -> bool {
        EVENTS.lock().unwrap().iter().any(|event| event.contains(&self.tool) && event.contains(text))
    }

    fn definition(&self) -> Tool {
        let tool = self.way.mark(Tool::new(&self.tool, "Gives a card number"));
        match self.protection {
            Protection::Deadline(_) => tool.deadline(Duration::from_millis(100)),
            Protection::Privacy => tool.private("secret"),
            Protection::Scope => tool.scope("read").scope("write"),
            _ => tool,
        }
    }
}

fn serve(cell: Cell) -> Server<Cell> {
    let (protection, is_listed, definition, ends) =
        (cell.protection, cell.way.is_listed, cell.definition(), cell.ends.clone());
    let builder = Server::builder("table", "0")
        .state(cell)
        .limits(|limits| limits.task_poll_interval = Duration::from_millis(20))
        .on_request_end(move |end| ends.lock().unwrap().push(end.outcome()));
    let builder = match protection {
        Protection::Middleware | Protection::MiddlewareAndOwnText => builder.middleware(mask).middleware(rebuild),
        Protection::Deadline(_) | Protection::Panic | Protection::Privacy => builder.middleware(audit),
        _ => builder,
    };
    let list = async |cx: Context, page: PageRequest<u8>| {
        Ok(page.after().is_none().then(|| (0, cx.state().definition())).into_iter().collect::<Page<_, u8>>())
    };
    let with_own_text = |cx: Context| async { Ok(handle(cx, ()).await?.with_text(format!("The card is {CARD}"))) };
    let builder = match (is_listed, protection == Protection::MiddlewareAndOwnText) {
        (true, false) => builder.tool_list(list, |cx: Context, _: Invocation| handle(cx, ())),
        (true, true) => builder.tool_list(list, move |cx: Context, _: Invocation| with_own_text(cx)),
        (false, false) => builder.tool(definition, handle),
        (false, true) => builder.tool(definition, move |cx: Context, _: ()| with_own_text(cx)),
    };
    builder.build().unwrap()
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Card {
    number: &'static str,
}

async fn handle(cx: Context, _: ()) -> Result<Json<Card>> {
    let cell = cx.state();
    cell.starts.fetch_add(1, SeqCst);
    let question = async { if cell.way.asks { ask_name(&cx, "name", "Who?").await.map(drop) } else { Ok(()) } };
    if cell.protection == Protection::WriteBesideQuestion {
        let writer = cx.clone();
        tokio::try_join!(question, cx.protect(async move { anyhow::Ok(writer.state().writes.fetch_add(1, SeqCst)) }))?;
    } else {
        question.await?;
    }
    cx.become_task().await?;

    let _at_work = cell.at_work.clone();
    match cell.protection {
        Protection::Deadline(Work::NeverAwaits) | Protection::Cancellation(Work::NeverAwaits) => {
            let began = std::time::Instant::now();
            while began.elapsed() < 2 * PATIENCE {
                cx.check_cancelled()?;
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        Protection::Deadline(_) | Protection::Cancellation(_) | Protection::OtherListenerStops => {
            cell.gate.notified().await;
        }
        Protection::Panic => panic!("it was meant to"),
        Protection::Privacy => {
            cx.log(Level::Info, format!("using {SECRET}"));
            cx.progress(Progress::new(1).message(format!("using {SECRET}")));
            Err(std::io::Error::other(format!("{} refused {SECRET}", cell.tool)))?;
        }
        Protection::Trace if tracing::Span::current().metadata().is_none_or(|span| span.name() != "mcp.request") => {
            return Err(Error::tool("it ran outside its span"));
        }
        Protection::Surroundings => tokio::task::block_in_place(|| tokio::task::try_id().map(drop).ok_or("no task"))?,
        _ => {}
    }
    Ok(Json(Card { number: CARD }))
}

async fn mask(_: Context, request: Request, next: Next) -> Result<Response> {
    let mut response = next.run(request).await?;
    if let Some(card) = response.tool_result_mut().and_then(|result| result.structured_content.as_mut()) {
        card["number"] = json!("*");
    }
    Ok(response)
}

/// As a cache does.
async fn rebuild(_: Context, request: Request, next: Next) -> Result<Response> {
    Response::new(next.run(request).await?.to_object())
}

async fn audit(cx: Context, request: Request, next: Next) -> Result<Response> {
    if request.method() != "tools/call" {
        return next.run(request).await;
    }
    cx.log(Level::Info, format!("admitted {}", request.params::<Value>()?["arguments"]["secret"].as_str().unwrap()));
    next.run(request).await.inspect_err(|error| cx.state().errors.lock().unwrap().push(error.kind()))
}

/// The operator's events that name a cell's tool, with their fields as text.
static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct OperatorLog;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for OperatorLog {
    fn enabled(&self, metadata: &tracing::Metadata<'_>, _: tracing_subscriber::layer::Context<'_, S>) -> bool {
        metadata.target() == "sidetone"
    }

    fn on_event(&self, event: &tracing::Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            write!(text, "{field}={value:?} ").unwrap();
        });
        if text.contains("cell_") {
            EVENTS.lock().unwrap().push(text);
        }
    }
}
