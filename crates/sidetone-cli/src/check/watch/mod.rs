//! Judges each frame as it comes, whichever probe is running. Only counts and a little evidence are kept.

mod call;
mod logs;
mod progress;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use sidetone::{Level, Revision};

pub use call::{Call, Kind, Moment};

use super::ledger::{Ledger, Status};
use super::link::{Event, Failure, Frame, RequestId, STDERR_LINES_SEARCHED};
use super::rules;
use super::secrets::Secrets;
use super::session::Sent;
use super::words::count;

pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

type Response = Result<Arc<Frame>, Failure>;

enum State {
    Open,
    Ended(Response),
    /// A probe has its reply. The flag says whether that was a response.
    Taken(bool),
}

pub struct Watch {
    pub revision: Revision,
    pub capabilities: Value,
    pub ledger: Ledger,
    pub secrets: Secrets,
    pub calls: Vec<Call>,
    /// The latest response that answers no request.
    pub uninvited: Option<Arc<Frame>>,
    /// Whether the server has said that a list changed.
    pub lists_changed: bool,
    is_http: bool,
    requests: HashMap<RequestId, State>,
    /// The latest request other than a liveness probe. On stdio, a log is taken to be about it.
    current: Option<Sent>,
    /// The level that a legacy session has asked for.
    session_level: Option<Level>,
    first_log: Option<Arc<Frame>>,
    /// Whether a legacy server logs long after any request, as it may, so that a log cannot be laid to a call.
    pub logs_by_itself: bool,
    /// The first response that a log followed, and that log.
    pub late_log: Option<[Arc<Frame>; 2]>,
    messages: u64,
    searched: u64,
    stderr_lines: usize,
}

impl Watch {
    pub fn new(revision: Revision, is_http: bool, secrets: Secrets) -> Self {
        Self {
            revision,
            capabilities: Value::Null,
            ledger: Ledger::default(),
            secrets,
            calls: Vec::new(),
            uninvited: None,
            lists_changed: false,
            is_http,
            requests: HashMap::new(),
            current: None,
            session_level: None,
            first_log: None,
            logs_by_itself: false,
            late_log: None,
            messages: 0,
            searched: 0,
            stderr_lines: 0,
        }
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }

    pub fn next_id(&self) -> RequestId {
        self.requests.len() as RequestId + 1
    }

    pub fn sent(&mut self, sent: &Sent, is_probe: bool) {
        self.requests.insert(sent.id, State::Open);
        let level = |name: &Value| name.as_str()?.parse().ok();
        match sent.frame.method() {
            Some("logging/setLevel") => {
                self.session_level = level(&sent.frame.params()["level"]).or(self.session_level)
            }
            Some("tools/call") => {
                let level = level(&sent.frame.params()["_meta"][LOG_LEVEL]).or(self.session_level);
                self.calls.push(Call::new(sent.clone(), level));
            }
            _ => {}
        }
        if !is_probe {
            self.current = Some(sent.clone());
        }
    }

    pub fn cancelled(&mut self, id: RequestId, how: &'static str) {
        if let Some(call) = self.call_mut(id) {
            call.cancel(how);
        }
    }

    pub fn has_reply(&self, id: RequestId) -> bool {
        matches!(self.requests.get(&id), Some(State::Ended(_)))
    }

    pub fn take_reply(&mut self, id: RequestId) -> Option<Response> {
        let state = self.requests.get_mut(&id)?;
        let State::Ended(response) = state else { return None };
        let response = response.clone();
        *state = State::Taken(response.is_ok());
        Some(response)
    }

    pub fn call(&self, id: RequestId) -> Option<&Call> {
        self.calls.iter().find(|call| call.sent.id == id)
    }

    fn call_mut(&mut self, id: RequestId) -> Option<&mut Call> {
        self.calls.iter_mut().find(|call| call.sent.id == id)
    }

    pub fn see(&mut self, event: Event) {
        match event {
            Event::Message(frame) => self.see_message(frame.into()),
            Event::Junk(frame) => {
                let seen = if frame.body == "" { "A blank line" } else { "Text that is no JSON-RPC message" };
                let frame = Arc::new(frame);
                self.secrets.leak_in(&frame.body);
                let during = self.current.as_ref().filter(|sent| sent.id > 1).map(|sent| sent.frame.clone());
                self.ledger.fail(
                    &rules::STDOUT,
                    format!("{seen} came on stdout"),
                    during.into_iter().chain([frame.clone()]),
                );
                if let Some(call) = self.current.as_ref().map(|sent| sent.id).and_then(|id| self.call_mut(id)) {
                    call.note(Kind::Junk, &frame, true);
                }
            }
            Event::Stderr(frame) => {
                self.stderr_lines += 1;
                if self.secrets.leak_in(&frame.body) {
                    self.ledger.fail(
                        &rules::SECRETS_STDERR,
                        "A line on stderr holds a credential, masked here",
                        [frame.into()],
                    );
                }
            }
            Event::Failed(Some(id), failure) => match self.requests.get_mut(&id) {
                Some(state @ State::Open) => *state = State::Ended(Err(failure)),
                None => self.ledger.untested(&rules::SECRETS, failure.to_string()),
                Some(_) => {}
            },
            Event::Failed(None, _) | Event::Delivered => {}
        }
    }

    fn see_message(&mut self, frame: Arc<Frame>) {
        self.messages += 1;
        match frame.method() {
            Some("notifications/progress") => self.see_progress(&frame),
            Some("notifications/message") => self.see_log(&frame),
            Some(method) => self.lists_changed |= method.ends_with("/list_changed"),
            None => self.see_response(frame),
        }
    }

    fn see_response(&mut self, frame: Arc<Frame>) {
        let Some((id, state)) = frame.answers().and_then(|id| Some((id, self.requests.get_mut(&id)?))) else {
            self.uninvited = Some(frame);
            return;
        };
        let is_second = matches!(state, State::Ended(Ok(_)) | State::Taken(true));
        if is_second {
            self.ledger.fail(&rules::ONE_RESPONSE, "A request was answered a second time", [frame.clone()]);
        } else {
            *state = State::Ended(Ok(frame.clone()));
        }
        if let Some(call) = self.call_mut(id) {
            call.note(Kind::Response, &frame, is_second);
            call.response.get_or_insert(frame);
        }
    }

    /// Whether a notification holds a credential.
    fn leaks(&mut self, frame: &Arc<Frame>, what: &str) -> bool {
        self.searched += 1;
        let leaks = self.secrets.leak_in(frame.params());
        if leaks {
            self.ledger.fail(&rules::SECRETS, format!("{what} holds a credential, masked here"), [frame.clone()]);
        }
        leaks
    }

    /// Records what the whole conversation showed of the rules that no one frame can pass.
    pub fn conclude(&mut self, is_complete: bool) {
        let requests = count(self.requests.len(), "request");
        self.ledger.pass(&rules::ONE_RESPONSE, format!("No second response in {requests}"));
        if is_complete {
            self.ledger.pass(&rules::STAYS_UP, format!("Up through {requests}"));
            self.ledger.pass(&rules::ANSWERED, "None was left waiting");
        }
        if self.is_http {
            let on_stdio = [&rules::STDOUT, &rules::SECRETS_STDERR];
            self.ledger.otherwise(&on_stdio, Status::Inapplicable, "The server is reached over HTTP");
        } else {
            self.ledger.pass(&rules::STDOUT, format!("{} and nothing else", count(self.messages, "message")));
            match self.stderr_lines {
                STDERR_LINES_SEARCHED => self.ledger.untested(
                    &rules::SECRETS_STDERR,
                    format!("Only the first {STDERR_LINES_SEARCHED} lines of stderr were searched"),
                ),
                lines => self.ledger.pass(&rules::SECRETS_STDERR, format!("None found in {}", count(lines, "line"))),
            }
        }
        // Progress alone says nothing about the logs of a server that has them.
        let is_sample = |call: &Call| call.logs > 0 || (call.updates > 0 && !self.declares("logging"));
        if self.calls.iter().any(is_sample) {
            self.ledger.pass(&rules::SECRETS, format!("No credential in {}", count(self.searched, "notification")));
        }
        self.conclude_progress();
        self.conclude_logs();
    }
}
