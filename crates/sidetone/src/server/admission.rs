//! Admits what a connection sends, or refuses it.
//!
//! Nothing here waits or runs a handler, so a reader can hand over each frame as it comes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;

use super::connection::{Carrier, Connection};
use super::multiplexer::Cork;
use super::pipeline::RequestTask;
use super::rates::check_rate;
use super::record::{ImmediateEnd, record_immediate};
use super::{batch, lifecycle};
use crate::protocol::jsonrpc::{self, Message, Method, Params, RequestId, meta, text};
use crate::protocol::model::RpcError;
use crate::protocol::model::level::Level;
use crate::protocol::revision::Revision;
use crate::request::{
    Charge, Frame, Origin, Outbox, ParamHeaders, Principal, Received, RequestData, RequestHead, RequestState, Work,
    size_in_memory,
};
use crate::telemetry::{CancelCause, Disposition};
use crate::utilities::cancellation::parse_cancellation;
use crate::utilities::logging::parse_level;

/// Margin on the gap before a legacy response, which is timed from the pull and not from the write.
const WRITE_MARGIN: Duration = Duration::from_millis(1);

/// What the transport knows of a message besides its text.
#[derive(Clone)]
pub(crate) struct Arrival {
    pub principal: Arc<Principal>,
    /// Whether anything but a response can get back.
    pub can_stream: bool,
    pub param_headers: Option<ParamHeaders>,
    pub received: Option<Arc<Received>>,
    is_in_batch: bool,
}

impl Arrival {
    pub fn new(principal: Arc<Principal>, can_stream: bool, received: Option<Arc<Received>>) -> Self {
        Self { principal, can_stream, param_headers: None, received, is_in_batch: false }
    }
}

pub(crate) enum Admitted {
    Answered(Frame),
    ToRun(RequestTask),
    /// A batch, whose members all speak through this outbox.
    Batch(#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "a stream carries it already"))] Arc<Outbox>),
    /// A notification or a response, which gets no answer.
    Accepted,
}

impl Connection {
    pub fn receive(self: &Arc<Self>, message: Message<'_>, arrival: &Arrival) -> Admitted {
        match message {
            Message::Request { id, method, params: Ok(params) } => {
                self.request(id, Method::new(&method), params, arrival.clone())
            }
            Message::Request { id, method, params: Err(error) } => {
                self.refuse(&id, &Method::new(&method), None, &arrival.principal, &error)
            }
            Message::Batch(members) => self.batch(&members, arrival),
            Message::Notification { method, params } => {
                self.notification(&method, params, arrival);
                Admitted::Accepted
            }
            Message::Response { id, outcome } => {
                let was_awaited =
                    self.session().zip(id).is_some_and(|(session, id)| session.receive_reply(&id, outcome));
                if !was_awaited {
                    self.core.environment.counters.late_response();
                }
                Admitted::Accepted
            }
        }
    }

    pub fn request(self: &Arc<Self>, id: RequestId, method: Method, params: Params, arrival: Arrival) -> Admitted {
        let (revision, log_level) = match self.era_of(&method, &params) {
            Ok(era) => era,
            Err(error) => return self.refuse(&id, &method, Some(&params), &arrival.principal, &error),
        };
        let mut head =
            RequestHead::new(Origin::Request, method, params, revision, arrival.principal, self.serving.clone());
        head.session = self.session().filter(|_| !revision.is_modern()).cloned();
        head.can_stream = arrival.can_stream;
        head.log_level = log_level;
        head.param_headers = arrival.param_headers;
        head.data = RequestData::new(arrival.received, self.session_states.clone());
        if head.method.is_lifecycle()
            && let Some(answer) = lifecycle::answer(self, &id, &head)
        {
            return Admitted::Answered(answer);
        }
        if head.method == Method::Initialize {
            head.session = self.session().cloned();
        } else if head.session.is_some() {
            self.start_session();
        }

        head.id = Some(id.clone());
        let request = RequestState::new(head);
        let charge = match self.admit(&request) {
            Ok(charge) => charge,
            Err(error) => {
                let head = &request.head;
                return self.refuse(&id, &head.method, Some(&head.params), &head.principal, &error);
            }
        };
        let mut cork = Cork::default();
        if let Carrier::Stream(multiplexer) = &self.carrier
            && !arrival.is_in_batch
        {
            multiplexer.carry(&request.outbox, self.response_gap(&request));
            cork = multiplexer.cork();
        }
        Admitted::ToRun(RequestTask::new(Work::new(request, charge), cork))
    }

    #[cold]
    pub fn refuse(
        &self,
        id: &RequestId,
        method: &Method,
        params: Option<&Params>,
        principal: &Principal,
        error: &RpcError,
    ) -> Admitted {
        let disposition = Disposition::Error(error.code);
        record_immediate(self, ImmediateEnd { id, method, params, caller: &principal.caller, disposition });
        Admitted::Answered(Frame::error(Some(id), error))
    }

    /// Checks a request against its caller's limits, charges it, and enters it in the table.
    fn admit(self: &Arc<Self>, request: &Arc<RequestState>) -> Result<Charge, RpcError> {
        let head = &request.head;
        if self.serving.activity.closing.is_raised() {
            return Err(RpcError::limit("The server is shutting down"));
        }
        self.check_unread(&head.principal)?;
        check_rate(head)?;
        let bytes = size_in_memory(&head.params) + head.data.bytes();
        let charge = head.principal.account.charge_request(bytes, head.is_retry())?;
        if !self.register(request) {
            return Err(RpcError::invalid_request("A request with this id is still in flight"));
        }
        Ok(charge)
    }

    fn check_unread(&self, principal: &Principal) -> Result<(), RpcError> {
        if principal.account.has_output_capacity() {
            return Ok(());
        }
        Err(RpcError::limit(format!("Over {} bytes of answers are waiting to be read", self.limits().unread_bytes)))
    }

    /// The official TypeScript client loses progress that it reads together with the response.
    fn response_gap(&self, request: &RequestState) -> Option<Duration> {
        let needs_gap = request.wants_progress && !request.head.revision.is_modern();
        needs_gap.then(|| self.limits().legacy_progress_gap.saturating_add(WRITE_MARGIN))
    }

    /// A request is modern if its `_meta` says so, and otherwise belongs to the session.
    fn era_of(&self, method: &Method, params: &Params) -> Result<(Revision, Option<Level>), RpcError> {
        let lacks =
            |key: &str, hint: &str| RpcError::invalid_params(format!("The request's `_meta` lacks {key}{hint}"));
        let named = params.protocol_version().map(|json| text(json).unwrap_or(json.into()));
        let is_sessions = |name: &str| self.session().is_some_and(|session| session.revision.as_str() == name);
        let (revision, log_level) = match named.filter(|name| !is_sessions(name)) {
            Some(name) => {
                let revision = Revision::named(&name).filter(|revision| revision.is_modern());
                let revision = revision.ok_or_else(|| Revision::unsupported(&name, &self.core.revisions()))?;
                // PHP and Lua write an empty object as `[]`.
                if !params.client_capabilities().is_some_and(|json| json.starts_with('{') || json == "[]") {
                    return Err(lacks(meta::CLIENT_CAPABILITIES, ", which must be an object"));
                }
                (revision, params.log_level().map(parse_level).transpose()?)
            }
            None => match (self.session(), method) {
                (Some(session), _) => (session.revision, None),
                (None, Method::Initialize) => (Revision::NEWEST_LEGACY, None),
                (None, Method::Ping) if self.core.settings.serves_legacy => (Revision::NEWEST_LEGACY, None),
                (None, _) => return Err(lacks(meta::PROTOCOL_VERSION, ", and no `initialize` came before it")),
            },
        };
        if revision.defines(method) {
            Ok((revision, log_level))
        } else {
            Err(RpcError::method_not_found(method.as_str()))
        }
    }

    fn notification(self: &Arc<Self>, method: &str, params: Option<&str>, arrival: &Arrival) {
        let is_lifecycle = match method {
            "notifications/cancelled" => return self.cancel_named(params),
            "notifications/initialized" => {
                self.start_session();
                true
            }
            _ => false,
        };
        let takes_any = !self.core.middleware.is_empty() || !self.core.catalog.mounts.is_empty();
        if (is_lifecycle || !takes_any) && !self.core.custom.handles_notification(method) {
            return;
        }
        let Ok(params) = Params::parse(params) else { return };
        let revision = self.session().map_or(Revision::NEWEST, |session| session.revision);
        // A notification with the name of a request must not act as that request.
        let method = Method::Other(method.into());
        let mut head = RequestHead::new(
            Origin::Notification,
            method,
            params,
            revision,
            arrival.principal.clone(),
            self.serving.clone(),
        );
        head.session = self.session().cloned();
        head.data = RequestData::new(arrival.received.clone(), self.session_states.clone());
        let request = RequestState::new(head);
        request.outbox.mute();
        // There is no way to tell a client that its notification was over a limit.
        if let Ok(charge) = self.admit(&request) {
            RequestTask::new(Work::new(request, charge), Cork::default()).spawn();
        }
    }

    /// A cancellation that is malformed or matches nothing is ignored.
    fn cancel_named(&self, params: Option<&str>) {
        if let Some((id, reason)) = parse_cancellation(params)
            && let Some(request) = self.request_with_id(id).filter(|request| request.head.method != Method::Initialize)
        {
            request.cancel(CancelCause::Client, reason.as_deref());
        }
    }

    /// Each member of a batch is admitted as a request of its own.
    #[cold]
    fn batch(self: &Arc<Self>, members: &[&RawValue], arrival: &Arrival) -> Admitted {
        if let Err(error) = self.check_batch(members, arrival) {
            return Admitted::Answered(Frame::error(None, &error));
        }
        let arrival = Arrival { is_in_batch: true, ..arrival.clone() };
        let mut answers = Vec::new();
        let mut running = Vec::new();
        for member in members {
            match jsonrpc::parse(member.get().as_bytes(), self.limits().nesting)
                .map(|message| self.receive(message, &arrival))
            {
                Ok(Admitted::Answered(frame)) => answers.push(frame),
                Ok(Admitted::ToRun(task)) => running.push(task.spawn()),
                Ok(Admitted::Batch(_) | Admitted::Accepted) => {}
                Err(malformed) if malformed.is_response => {}
                Err(malformed) => answers.push(Frame::error(malformed.id.as_ref(), &malformed.error)),
            }
        }
        if answers.is_empty() && running.is_empty() {
            return Admitted::Accepted;
        }
        let outbox = Outbox::new(arrival.principal.account.clone());
        if let Carrier::Stream(multiplexer) = &self.carrier {
            multiplexer.carry(&outbox, running.iter().find_map(|request| self.response_gap(request)));
        }
        batch::collect(&self.serving, &outbox, answers, running);
        Admitted::Batch(outbox)
    }

    fn check_batch(&self, members: &[&RawValue], arrival: &Arrival) -> Result<(), RpcError> {
        let limit = self.limits().caller_requests;
        if !self.session().is_some_and(|session| session.revision.has().batches) {
            return Err(RpcError::invalid_request("A message must be a JSON object; only 2025-03-26 has batches"));
        }
        if arrival.is_in_batch {
            return Err(RpcError::invalid_request("A batch cannot hold a batch"));
        }
        if members.len() > limit {
            return Err(RpcError::invalid_request(format!("A batch may have at most {limit} members")));
        }
        self.check_unread(&arrival.principal)
    }
}
