//! The server that the task tests share, the three stores, and a client's steps in either form of tasks.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::{Value, json};
use sidetone::model::{ErrorCode, RpcError};
use sidetone::{Context, Error, Limits, Progress, Result, Server, ServerBuilder, TaskStore, Tool};
use testbed::{BareClient, Database, Postgres, eventually, text_of, until};
use tokio::sync::Semaphore;

use crate::support::ask_name;

/// Makes a test of each `async fn(Store)` for each kind of store that is named.
macro_rules! on_stores {
    ([$($kind:ident),+] $tests:tt) => { $( mod $kind { $crate::workshop::on_stores!($kind $tests); } )+ };
    ($kind:ident { $($test:ident),+ $(,)? }) => {$(
        #[tokio::test]
        async fn $test() {
            if let Some(store) = $crate::workshop::Store::$kind().await {
                super::$test(store).await;
            }
        }
    )+};
}
pub(crate) use on_stores;

pub enum Store {
    Memory(TaskStore),
    Sql(Database),
}

impl Store {
    pub async fn memory() -> Option<Self> {
        Some(Self::Memory(TaskStore::open("memory:").await.unwrap()))
    }

    pub async fn sqlite() -> Option<Self> {
        Some(Self::Sql(Database::sqlite()))
    }

    pub async fn postgres() -> Option<Self> {
        static CLUSTER: LazyLock<Option<Postgres>> = LazyLock::new(Postgres::start);
        CLUSTER.as_ref().map(|cluster| Self::Sql(cluster.database()))
    }

    /// Opens it as another process would.
    pub async fn open(&self) -> TaskStore {
        match self {
            Self::Memory(store) => store.clone(),
            Self::Sql(database) => TaskStore::open(&database.url).await.unwrap(),
        }
    }

    pub fn database(&self) -> &Database {
        let Self::Sql(database) = self else { panic!("memory is no database") };
        database
    }

    /// While the table is away, every read and write fails at once.
    pub async fn set_table_away(&self, is_away: bool) {
        let (from, to) = if is_away { ("sidetone_tasks", "away") } else { ("away", "sidetone_tasks") };
        self.database().run(&format!("ALTER TABLE {from} RENAME TO {to}")).await;
    }

    pub async fn server(&self) -> Server<Shop> {
        self.server_with(|_| {}).await
    }

    pub async fn server_with(&self, limits: impl FnOnce(&mut Limits)) -> Server<Shop> {
        builder().task_store(self.open().await).limits(limits).build().unwrap()
    }
}

pub struct Shop {
    started: AtomicUsize,
    /// Each run of `work` holds a clone.
    running: Arc<()>,
    gate: Semaphore,
    /// While it is set, a run that passes the gate blocks its thread.
    pub frozen: AtomicBool,
}

impl Shop {
    pub fn started(&self) -> usize {
        self.started.load(Ordering::SeqCst)
    }

    pub fn let_through(&self, runs: usize) {
        self.gate.add_permits(runs);
    }

    pub async fn until_running(&self, runs: usize) {
        until(&format!("{runs} are running"), || Arc::strong_count(&self.running) == runs + 1).await;
    }
}

async fn work(cx: Context<Shop>, _: ()) -> Result<&'static str> {
    cx.state().started.fetch_add(1, Ordering::SeqCst);
    let _running = cx.state().running.clone();
    cx.progress(Progress::new(1).total(2).message("halfway"));
    cx.state().gate.acquire().await?.forget();
    let was_frozen = cx.state().frozen.load(Ordering::SeqCst);
    while cx.state().frozen.load(Ordering::SeqCst) {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(if was_frozen { "thawed" } else { "done" })
}

async fn echo(_: Context<Shop>, arguments: Value) -> Result<String> {
    match arguments["text"].as_str().unwrap_or_default() {
        "tool error" => Err(Error::tool("it went wrong")),
        "protocol error" => Err(Error::rpc(RpcError::new(ErrorCode::INTERNAL_ERROR, "it went very wrong"))),
        "panic" => panic!("it was asked to"),
        text => Ok(text.into()),
    }
}

async fn ask_twice(cx: Context<Shop>, _: ()) -> Result<String> {
    let first = ask_name(&cx, "first", "Who is first?").await?;
    cx.become_task().await?;
    Ok(format!("{first} and {}", ask_name(&cx, "second", "Who is second?").await?))
}

pub fn builder() -> ServerBuilder<Shop> {
    let shop = Shop { started: 0.into(), running: Arc::default(), gate: Semaphore::new(0), frozen: false.into() };
    let echo_tool = |name| Tool::new(name, "Sends text back").input_schema(json!({ "type": "object" }));
    Server::builder("workshop", "0")
        .state(shop)
        .limits(|limits| limits.task_poll_interval = Duration::from_millis(20))
        .tool(Tool::new("work", "Waits at the gate").task_rerunnable(), work)
        .tool(Tool::new("work_once", "Waits at the gate").task(), work)
        .tool(echo_tool("echo").task(), echo)
        .tool(echo_tool("only_task").task_required(), echo)
        .tool(echo_tool("never_task"), echo)
        .tool(Tool::new("ask", "Asks twice in its task").task_rerunnable(), ask_twice)
        .tool(Tool::new("ask_first", "Asks before its task, and in it").task_deferred(), ask_twice)
}

/// The parameters of a call that asks for a task in both forms.
pub fn task_call(tool: &str, text: &str) -> Value {
    json!({ "name": tool, "arguments": { "text": text }, "task": {} })
}

/// The parameters that name the task which a call created.
pub fn task_in(created: &Value) -> Value {
    let task = if created["resultType"] == "task" { created } else { &created["task"] };
    json!({ "taskId": task["taskId"].as_str().unwrap_or_else(|| panic!("there is no task in {created}")) })
}

pub async fn create(client: &mut BareClient, tool: &str) -> Value {
    task_in(&client.result("tools/call", task_call(tool, "hello")).await)
}

pub async fn get(client: &mut BareClient, task: &Value) -> Value {
    client.result("tasks/get", task.clone()).await
}

pub async fn poll_until(client: &mut BareClient, task: &Value, holds: impl Fn(&Value) -> bool) -> Value {
    eventually("the task changes", async || Some(get(client, task).await).filter(&holds)).await
}

/// Waits for the task's end, and returns its last state with its `result` or `error`.
pub async fn outcome(client: &mut BareClient, task: &Value) -> Value {
    let has_ended = |state: &Value| state["status"] != "working" && state["status"] != "input_required";
    let mut state = poll_until(client, task, has_ended).await;
    if !client.is_modern() {
        let mut response = client.request("tasks/result", task.clone()).await;
        (state["result"], state["error"]) = (response["result"].take(), response["error"].take());
    }
    state
}

pub async fn text(client: &mut BareClient, task: &Value) -> String {
    text_of(&outcome(client, task).await["result"]).into()
}

/// Waits until the question with this key is the only one that is open.
pub async fn asked(client: &mut BareClient, task: &Value, key: &str) {
    poll_until(client, task, |state| crate::support::keys(&state["inputRequests"]) == [key]).await;
}

pub async fn update(client: &mut BareClient, task: &Value, key: &str, answer: Value) {
    client.result("tasks/update", json!({ "taskId": task["taskId"], "inputResponses": { key: answer } })).await;
}
