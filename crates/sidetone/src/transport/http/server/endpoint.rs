//! Takes an HTTP request to the connection that serves it: the one for modern requests, or its session's.

use std::sync::Arc;

use bytes::Bytes;
use http::header::ALLOW;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method as Verb, Request, Response, StatusCode};

use super::answer::{self, Answer, Recipient};
use super::attachment::Attachment;
use super::body::Body;
use super::delivery::Deliveries;
use super::guard::{Accepts, Guard, check_content_type};
use super::headers::{LAST_EVENT_ID, PROTOCOL_VERSION, SESSION_ID, check_mirrors, header, param_headers, received};
use super::refusal::{Refusal, empty, json};
use super::sessions::{HttpSession, Sessions};
use super::socket::Socket;
use super::{cors, upload};
use crate::protocol::caller::Caller;
use crate::protocol::jsonrpc::{self, Message, Method, Params, RequestId};
use crate::protocol::limits::Limits;
use crate::protocol::model::RpcError;
use crate::protocol::revision::Revision;
use crate::request::{Account, Budget, Frame, FrameKind, FrameReader, Principal, RequestState};
use crate::server::{Admitted, Arrival, Carrier, Connection, Core};
use crate::support::random::random_id;
use crate::telemetry::CancelCause;
use crate::transport::http::auth::Auth;
use crate::transport::serving_call::{Drain, ServingCall};

pub(super) type NameCaller = Box<dyn Fn(&Parts) -> Option<String> + Send + Sync>;

/// What decides whether a request is looked at, and whose it is.
#[derive(Default)]
pub(super) struct Access {
    pub guard: Guard,
    pub auth: Option<Auth>,
    pub name_caller: Option<NameCaller>,
}

pub(super) struct Endpoint {
    pub call: ServingCall,
    access: Access,
    modern: Arc<Connection>,
    sessions: Arc<Sessions>,
    deliveries: Arc<Deliveries>,
}

enum Step<'a> {
    Done(Response<Body>),
    Wait(Answer, Recipient<'a>),
    /// An `initialize`, which opens a session.
    Open(RequestId, Params, Arrival, Accepts),
}

impl Endpoint {
    pub fn new(core: &Arc<Core>, access: Access, is_mounted: bool) -> Arc<Self> {
        let call = ServingCall::begin(core, is_mounted);
        let modern = call.connect(Carrier::Unrelated);
        Arc::new(Self {
            call,
            access,
            modern,
            sessions: Arc::default(),
            deliveries: Deliveries::new(core.environment.clone()),
        })
    }

    pub fn limits(&self) -> &Limits {
        self.modern.limits()
    }

    pub fn budget(&self) -> &Budget {
        &self.call.core.environment.budget
    }

    pub fn serves_metadata_at(&self, path: &str) -> bool {
        self.access.auth.as_ref().is_some_and(|auth| auth.is_metadata_path(path))
    }

    pub async fn wind_down(&self) {
        let drain = Drain { requests: self.limits().http_drain, tasks: Some(self.limits().http_drain) };
        let sessions = self.sessions.all();
        let cancel = || {
            self.modern.cancel_running(CancelCause::Shutdown);
            for session in &sessions {
                session.connection.cancel_running(CancelCause::Shutdown);
            }
        };
        self.call.wind_down(drain, std::future::pending(), cancel).await;
        for session in &sessions {
            session.state.close();
        }
    }

    pub async fn handle<B>(&self, request: Request<B>, socket: &Socket) -> Response<Body>
    where
        B: http_body::Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let origin = self.access.guard.cors_origin(request.headers());
        // The request is let go of before the wait, which may be long.
        let mut response = match self.accept(request, socket).await {
            Ok(Step::Wait(answer, recipient)) => answer.respond(recipient, self.access.auth.as_ref()).await,
            Ok(Step::Open(id, params, arrival, accepts)) => {
                Box::pin(self.initialize(id, params, arrival, accepts, socket))
                    .await
                    .unwrap_or_else(Refusal::into_response)
            }
            Ok(Step::Done(response)) => response,
            Err(refusal) => refusal.into_response(),
        };
        if let Some(origin) = origin {
            cors::share_with(origin, response.headers_mut());
        }
        response
    }

    async fn accept<'a, B>(&'a self, request: Request<B>, socket: &'a Socket) -> Result<Step<'a>, Refusal>
    where
        B: http_body::Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let (mut request, body) = request.into_parts();
        self.access.guard.check(&request)?;
        // A browser sends no token with a preflight.
        if cors::is_preflight(&request) {
            if self.access.guard.cors_origin(&request.headers).is_none() {
                return Err(Refusal::new(StatusCode::FORBIDDEN, "A web page needs its origin named in `allow_origin`"));
            }
            return Ok(Step::Done(cors::preflight(&request.headers)));
        }
        if let Some(auth) = &self.access.auth
            && request.method == Verb::GET
            && auth.is_metadata_path(request.uri.path())
        {
            return Ok(Step::Done(json(StatusCode::OK, Body::whole(auth.metadata()))));
        }
        let principal = self.identify(&request, socket).await?;
        if self.budget().is_short() {
            self.sessions.release_replays();
        }
        let headers = &request.headers;
        match request.method {
            Verb::POST => {
                check_content_type(headers)?;
                let accepts = Accepts::of(headers)?;
                let body = upload::read(body, self.limits(), &principal.account).await?;
                let arrival = Arrival::new(principal, accepts.events, Some(received(headers, request.extensions)));
                let mut step = self.post(headers, &body, arrival, accepts, socket)?;
                if let Step::Wait(_, recipient) = &mut step {
                    request.headers.clear();
                    recipient.headers = request.headers;
                }
                Ok(step)
            }
            Verb::GET if self.names_session(headers) => self.get(headers, principal, socket).map(Step::Done),
            Verb::DELETE if self.names_session(headers) => self.delete(headers, principal, socket).map(Step::Done),
            _ => {
                let cause = "MCP messages are sent with POST; GET and DELETE need a session";
                Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, cause).header(ALLOW, HeaderValue::from_static("POST")))
            }
        }
    }

    async fn identify(&self, request: &Parts, socket: &Socket) -> Result<Arc<Principal>, Refusal> {
        let caller = match &self.access.auth {
            Some(auth) => Some(Box::pin(auth.authenticate(&request.headers, &self.call.serving.runtime)).await?),
            None => request.extensions.get::<Caller>().cloned(),
        };
        if let Some(caller) = caller {
            return Ok(self.budget().principal(caller, &socket.anonymous.account));
        }
        let Some(name) = self.access.name_caller.as_ref().and_then(|name_caller| name_caller(request)) else {
            return Ok(socket.anonymous.clone());
        };
        let account = self.budget().named_account(format!("named:{name:.200}"));
        Ok(Arc::new(Principal { caller: Caller::anonymous(), account }))
    }

    fn names_session(&self, headers: &HeaderMap) -> bool {
        self.call.core.settings.serves_legacy && headers.contains_key(SESSION_ID)
    }

    fn recipient<'a>(&'a self, accepts: Accepts, account: &Arc<Account>, socket: &'a Socket) -> Recipient<'a> {
        let connection = socket.own.as_ref();
        Recipient {
            accepts,
            account: account.clone(),
            connection,
            deliveries: &self.deliveries,
            headers: HeaderMap::new(),
        }
    }

    fn post<'a>(
        &'a self,
        headers: &HeaderMap,
        body: &[u8],
        arrival: Arrival,
        accepts: Accepts,
        socket: &'a Socket,
    ) -> Result<Step<'a>, Refusal> {
        let message = jsonrpc::parse(body, self.limits().nesting)?;
        let says_modern = header(headers, &PROTOCOL_VERSION).and_then(Revision::named).is_some_and(Revision::is_modern);
        let is_in_session = !says_modern && self.names_session(headers);
        let mut recipient = self.recipient(accepts, &arrival.principal.account, socket);

        let (admitted, attachment) = match message {
            Message::Request { id, method, params } if !is_in_session || method == "initialize" => {
                let method = Method::new(&method);
                match params {
                    Ok(params) if method == Method::Initialize && params.protocol_version().is_none() => {
                        return Ok(Step::Open(id, params, arrival, accepts));
                    }
                    Ok(params) => (self.modern_request(headers, id, method, params, arrival), None),
                    Err(error) => (self.modern.refuse(&id, &method, None, &arrival.principal, &error), None),
                }
            }
            message if is_in_session => {
                let (session, principal) = self.enter_session(headers, arrival.principal, socket)?;
                // Answers that nobody has come back for must not lock the caller out.
                if principal.account.unread() >= self.limits().unread_bytes / 2 {
                    session.streams.lock().forget_detached(0);
                }
                recipient.account = principal.account.clone();
                let attachment = Attachment::new(&session);
                let arrival = Arrival::new(principal, accepts.events, arrival.received);
                (session.connection.receive(message, &arrival), Some(attachment))
            }
            message @ Message::Notification { .. } if says_modern || !headers.contains_key(PROTOCOL_VERSION) => {
                (self.modern.receive(message, &Arrival::new(arrival.principal, false, arrival.received)), None)
            }
            _ => {
                let cause = "Outside a session (Mcp-Session-Id), a POST holds one modern request or notification";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, cause));
            }
        };
        Ok(match admitted {
            Admitted::Accepted => Step::Done(empty(StatusCode::ACCEPTED)),
            Admitted::Answered(frame) => Step::Done(answer::immediate(frame, attachment.is_none(), accepts)),
            Admitted::ToRun(task) => Step::Wait(Answer::of_request(socket.start(task), attachment), recipient),
            Admitted::Batch(outbox) => Step::Wait(Answer::new(outbox, attachment, self.limits().keep_alive), recipient),
        })
    }

    fn modern_request(
        &self,
        headers: &HeaderMap,
        id: RequestId,
        method: Method,
        params: Params,
        mut arrival: Arrival,
    ) -> Admitted {
        if let Err(error) = check_mirrors(headers, &method, &params) {
            return self.modern.refuse(&id, &method, Some(&params), &arrival.principal, &error);
        }
        arrival.param_headers = Some(param_headers(headers));
        self.modern.request(id, method, params, arrival)
    }

    async fn initialize(
        &self,
        id: RequestId,
        params: Params,
        arrival: Arrival,
        accepts: Accepts,
        socket: &Socket,
    ) -> Result<Response<Body>, Refusal> {
        let session_id = random_id();
        let principal = arrival.principal;
        let is_named = !socket.is_anonymous(&principal);
        let account = self.budget().new_account();
        let is_anyones = !is_named && socket.own.is_none();
        let opener = if is_anyones { account.clone() } else { principal.account.clone() };
        let connection = self.call.connect(Carrier::Session { id: session_id.clone(), opener: opener.clone() });
        let arrival = Arrival::new(in_session(principal, &account, socket), accepts.events, arrival.received);
        let frame = match connection.request(id.clone(), Method::Initialize, params, arrival) {
            Admitted::Answered(frame) => frame,
            Admitted::ToRun(task) => opening_response(&connection, &task.spawn()).await?,
            Admitted::Batch(_) | Admitted::Accepted => return Ok(empty(StatusCode::ACCEPTED)),
        };
        let Some(state) = connection.session().filter(|_| frame.kind == FrameKind::Result).cloned() else {
            connection.close(CancelCause::Disconnected);
            return Ok(answer::immediate(frame, true, accepts));
        };

        let inserted = match self.call.serving.activity.closing.is_raised() {
            true => Err(RpcError::limit("The server is shutting down")),
            false => self.sessions.insert(
                session_id.clone(),
                HttpSession::new(connection.clone(), state, account, opener),
                is_named,
            ),
        };
        if let Err(error) = inserted {
            connection.close(CancelCause::Shutdown);
            return Err(Refusal::rpc(StatusCode::SERVICE_UNAVAILABLE, Some(&id), &error));
        }
        let mut response = answer::immediate(frame, false, accepts);
        response.headers_mut().extend(HeaderValue::try_from(session_id).map(|value| (SESSION_ID, value)));
        Ok(response)
    }

    /// Finds the request's session, which from now on stands for the caller as this request's token describes it.
    fn enter_session(
        &self,
        headers: &HeaderMap,
        principal: Arc<Principal>,
        socket: &Socket,
    ) -> Result<(Arc<HttpSession>, Arc<Principal>), Refusal> {
        if let Some(name) = header(headers, &PROTOCOL_VERSION).filter(|name| Revision::named(name).is_none()) {
            let error = Revision::unsupported(name, &self.call.core.revisions());
            return Err(Refusal::rpc(StatusCode::BAD_REQUEST, None, &error));
        }
        let session = header(headers, &SESSION_ID).and_then(|id| self.sessions.get(id, &principal.caller));
        let session = session
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "Unknown session; send `initialize` for a new one"))?;
        let principal = in_session(principal, &session.account, socket);
        session.state.set_principal(principal.clone());
        Ok((session, principal))
    }

    fn get(&self, headers: &HeaderMap, principal: Arc<Principal>, socket: &Socket) -> Result<Response<Body>, Refusal> {
        let (session, principal) = self.enter_session(headers, principal, socket)?;
        let accepts = Accepts::of(headers)?;
        if !accepts.events {
            return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "A GET must accept text/event-stream"));
        }
        let recipient = self.recipient(accepts, &principal.account, socket);
        let mut attachment = Attachment::new(&session);
        let (first, source) = match header(headers, &LAST_EVENT_ID).filter(|id| !id.is_empty()) {
            Some(last_event_id) => {
                let gone = || Refusal::new(StatusCode::GONE, "The stream cannot be resumed from this Last-Event-ID");
                attachment.resume(last_event_id).ok_or_else(gone)?
            }
            None => {
                session.connection.start_session();
                let mut first = Vec::new();
                let channel = attachment.open_standalone(&mut first);
                (first, Some(channel))
            }
        };
        Ok(match source {
            Some(source) => {
                let answer = Answer::new(source, Some(attachment), self.limits().keep_alive);
                answer.until_expiry(principal.caller.time_to_expiry()).into_stream(first, recipient)
            }
            // This is how an event source is told not to come back.
            None if first.is_empty() => empty(StatusCode::NO_CONTENT),
            None => recipient.events(first, None),
        })
    }

    fn delete(
        &self,
        headers: &HeaderMap,
        principal: Arc<Principal>,
        socket: &Socket,
    ) -> Result<Response<Body>, Refusal> {
        let (session, _) = self.enter_session(headers, principal, socket)?;
        session.connection.close(CancelCause::Disconnected);
        session.state.id.as_deref().and_then(|id| self.sessions.remove(id));
        Ok(empty(StatusCode::OK))
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        for session in self.sessions.all() {
            session.connection.close(CancelCause::Shutdown);
        }
    }
}

/// Waits for the answer to an `initialize` that had to ask another server. A client that hangs up leaves no session.
async fn opening_response(connection: &Connection, request: &RequestState) -> Result<Frame, Refusal> {
    let close_if_dropped = scopeguard::guard((), |()| connection.close(CancelCause::Disconnected));
    let mut reader = FrameReader::new(request.outbox.clone());
    let mut frames = Vec::new();
    while !reader.next(&mut frames).await {}
    let ended = || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "The server is shutting down");
    let response = frames.pop().filter(|frame| frame.kind.is_response()).ok_or_else(ended)?;
    scopeguard::ScopeGuard::into_inner(close_if_dropped);
    Ok(response)
}

/// In a session, a caller who is neither authenticated nor named is the session, whichever connection it uses.
fn in_session(principal: Arc<Principal>, session_account: &Arc<Account>, socket: &Socket) -> Arc<Principal> {
    if !socket.is_anonymous(&principal) {
        return principal;
    }
    Arc::new(Principal { caller: principal.caller.clone(), account: session_account.clone() })
}
