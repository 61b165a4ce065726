//! Each way in which a call can reach a handler, and a client that sees a call through in any of them.

use std::time::Duration;

use serde_json::{Value, json};
use sidetone::Tool;
use testbed::{BareClient, PATIENCE};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;
use crate::workshop::{get, task_in};

/// How long one step waits for the server.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub era: &'static str,
    pub over_http: bool,
    pub form: Form,
    /// The handler asks a question before its work.
    pub asks: bool,
    /// The tool comes from a list handler.
    pub is_listed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Call,
    Task,
    /// It becomes a task after its question.
    DeferredTask,
    /// It runs as a task, for a client without tasks whose call waits for that.
    Polled,
}

impl Way {
    pub fn all() -> Vec<Self> {
        let mut ways = Vec::new();
        for era in ERAS {
            for over_http in [false, true] {
                for form in [Form::Call, Form::Task, Form::DeferredTask, Form::Polled] {
                    for (asks, is_listed) in [(false, false), (false, true), (true, false), (true, true)] {
                        ways.push(Self { era, over_http, form, asks, is_listed });
                    }
                }
            }
        }
        ways
    }

    /// Whether the client gets a task.
    pub fn is_task(self) -> bool {
        matches!(self.form, Form::Task | Form::DeferredTask)
    }

    pub fn mark(self, tool: Tool) -> Tool {
        match self.form {
            Form::Call => tool,
            Form::Task => tool.task(),
            Form::DeferredTask => tool.task_deferred(),
            Form::Polled => tool.task().poll_after(PATIENCE),
        }
    }
}

/// A call in progress. It answers each question, and follows its task if it gets one.
pub struct Call {
    pub client: BareClient,
    pub task: Option<Value>,
    /// Every answer is sent a second time.
    pub repeats_answers: bool,
    params: Value,
    /// The request whose response is awaited.
    request: u64,
    /// The second copy of a retry, which is sent once the first has been answered.
    repeat: Option<Value>,
}

impl Call {
    pub async fn start(mut client: BareClient, way: Way, name: &str, arguments: Value) -> Self {
        let mut params = json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": 1 } });
        if way.form == Form::Polled {
            client.capabilities["extensions"] = json!({});
        }
        if client.is_modern() {
            params["_meta"]["io.modelcontextprotocol/logLevel"] = "debug".into();
        } else {
            client.result("logging/setLevel", json!({ "level": "debug" })).await;
            if way.is_task() {
                params["task"] = json!({});
            }
        }
        let request = client.start("tools/call", params.clone()).await;
        Self { client, task: None, repeats_answers: false, params, request, repeat: None }
    }

    /// Goes on to the end, and gives what has its `result` or its `error`.
    pub async fn outcome(&mut self) -> Value {
        self.go_on(|_| false).await.expect("only an outcome ends it")
    }

    /// Goes on until `is_far_enough`, unless the call ends first.
    pub async fn go_on(&mut self, is_far_enough: impl Fn(&Self) -> bool) -> Option<Value> {
        let began = Instant::now();
        while !is_far_enough(self) {
            assert!(began.elapsed() < PATIENCE, "the call is stuck");
            // Unlike a real client, this one shares its timers with a handler that may block the worker that has them.
            tokio::task::spawn_blocking(|| {
                std::thread::sleep(2 * TICK);
                tokio::spawn(async {});
            });
            let outcome = match self.task.clone() {
                Some(task) if self.client.is_modern() => self.poll(&task).await,
                _ => self.receive().await,
            };
            if outcome.is_some() {
                return outcome;
            }
        }
        None
    }

    pub async fn cancel(&mut self) {
        match self.task.clone() {
            Some(task) => drop(self.client.result("tasks/cancel", task).await),
            None => self.client.cancel(self.request).await,
        }
    }

    fn copies(&self) -> usize {
        1 + usize::from(self.repeats_answers)
    }

    async fn poll(&mut self, task: &Value) -> Option<Value> {
        let state = get(&mut self.client, task).await;
        match state["status"].as_str().unwrap() {
            "working" => sleep(TICK).await,
            "input_required" => {
                let update = json!({ "taskId": task["taskId"], "inputResponses": answers_to(&state) });
                for _ in 0..self.copies() {
                    self.client.request("tasks/update", update.clone()).await;
                }
            }
            _ => return Some(state),
        }
        None
    }

    async fn receive(&mut self) -> Option<Value> {
        let id = self.request;
        let is_for_us = |message: &Value| message["id"] == id || message["method"] == "elicitation/create";
        let message = timeout(TICK, self.client.take(is_for_us)).await.ok()?;
        if let Some(repeat) = self.repeat.take() {
            assert_error(&self.client.request("tools/call", repeat).await, -32602, "nothing was done again");
        }
        let result = &message["result"];
        if message["method"].is_string() {
            for _ in 0..self.copies() {
                self.client.answer(&message, "result", named("Ada")).await;
            }
        } else if result["resultType"] == "input_required" {
            let retry = retry(&self.params, result, answers_to(result));
            self.repeat = self.repeats_answers.then(|| retry.clone());
            self.request = self.client.start("tools/call", retry).await;
        } else if self.task.is_none() && (result["resultType"] == "task" || result["task"].is_object()) {
            let task = task_in(result);
            if !self.client.is_modern() {
                self.request = self.client.start("tasks/result", task.clone()).await;
            }
            self.task = Some(task);
        } else {
            return Some(message);
        }
        None
    }
}

fn answers_to(round: &Value) -> Value {
    keys(&round["inputRequests"]).into_iter().map(|key| (key.to_owned(), named("Ada"))).collect()
}
