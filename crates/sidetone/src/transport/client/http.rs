//! A client on Streamable HTTP.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method as Verb, StatusCode};
use reqwest::{Response, Url};
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::events::{self, Position};
use super::stream::finish;
use crate::cancel::{Gauge, Signal};
use crate::client::{
    Challenge, Client, ClientBuilder, ClientError, Connection, Direction, INITIALIZED, Inbox, Outgoing, Transport,
};
use crate::era::Revision;
use crate::model::Object;
use crate::redact::Redactor;
use crate::transport::requester::{describe, parse_url, read_body, requester};
use crate::util::{BoxFuture, OnDrop, lock};
use crate::wire::{self, Message, Method, RequestId, encode, headers};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// The wait before a cut stream is resumed, unless the server has named one.
const RETRY: Duration = Duration::from_millis(500);
/// Attempts in a row to resume a call's stream that bring nothing.
const RESUME_ATTEMPTS: u32 = 4;
/// How long a stream is still read after its call has ended, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(2);
/// A legacy cancellation travels apart from its request, and must not overtake it.
const HEAD_START: Duration = Duration::from_millis(50);

impl ClientBuilder {
    /// Connects to a Streamable HTTP endpoint. Redirects are followed only within its origin.
    pub async fn connect_url(self, url: &str) -> Result<Client, ClientError> {
        let (url, settings) = (parse_url(url).map_err(ClientError::Invalid)?, self.into_settings());
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.http.headers {
            let header = HeaderName::try_from(name.trim()).ok().zip(secret_value(value.expose_secret()));
            let (name, value) = header.ok_or_else(|| {
                ClientError::Invalid(format!("the header `{name}` has a character that HTTP does not allow"))
            })?;
            headers.append(name, value);
        }
        let (token, session, opening, renewing, unsent, listening) = Default::default();
        let http = Arc::new(Http {
            client: requester(&url).map_err(ClientError::Connection)?,
            url,
            headers,
            token,
            session,
            opening,
            renewing,
            unsent,
            listening,
        });
        let connection = Connection::new(&settings, http.clone());
        tokio::spawn(http.wind_down(connection.clone()));
        connection.open().await
    }
}

struct Http {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    token: tokio::sync::Mutex<Option<HeaderValue>>,
    session: Mutex<Session>,
    /// The `initialize` frame, for opening another session if the server forgets this one.
    opening: Mutex<Bytes>,
    renewing: tokio::sync::Mutex<()>,
    /// Messages that closing waits for: notifications, and requests that may yet need a cancellation.
    unsent: Gauge,
    /// Raised once the first attempt to open the session's own stream is over.
    listening: Signal,
}

#[derive(Clone, Default)]
struct Session {
    id: Option<HeaderValue>,
    revision: Option<Revision>,
}

impl Transport for Http {
    fn request(
        self: Arc<Self>,
        connection: &Arc<Connection>,
        id: i64,
        inbox: &Arc<Inbox>,
        request: Outgoing,
    ) -> Result<(), ClientError> {
        let (connection, inbox, revision, sent) = (connection.clone(), inbox.clone(), request.revision, Instant::now());
        connection.tap(Direction::Sent, &request.frame);
        self.unsent.enter();
        connection.runtime.clone().spawn(async move {
            let settled = OnDrop(|| self.unsent.leave());
            let mut exchange = std::pin::pin!(self.exchange(&connection, id, &inbox, request));
            tokio::select! {
                biased;
                // Dropping the exchange closes its connection, which is how a modern request is cancelled.
                () = inbox.abandoned.raised() => if revision.is_modern() { return },
                () = connection.closing.raised() => return,
                outcome = &mut exchange => {
                    let error = outcome.err().unwrap_or(ClientError::Connection("the stream was cut before the response came".into()));
                    return connection.fail(id, error);
                }
            }
            let cancel = async {
                sleep_until(sent + HEAD_START).await;
                let cancellation = Outgoing::plain(encode::cancelled(&RequestId::Number(id), "it is no longer needed"), None, revision);
                let _nothing_more_to_do = self.clone().post(&connection, cancellation).await;
                drop(settled);
            };
            let _ended_or_given_up = tokio::join!(cancel, timeout(LINGER, exchange));
        });
        Ok(())
    }

    fn post(
        self: Arc<Self>,
        connection: &Arc<Connection>,
        message: Outgoing,
    ) -> BoxFuture<'static, Result<(), ClientError>> {
        let connection = connection.clone();
        connection.tap(Direction::Sent, &message.frame);
        self.unsent.enter();
        let task = connection.runtime.clone().spawn(async move {
            let (_settled, patience) = (OnDrop(|| self.unsent.leave()), connection.settings.timeout);
            let opens_session = message.method.as_ref().is_some_and(|method| method.as_str() == INITIALIZED);
            if opens_session {
                lock(&self.session).revision = Some(message.revision);
            }
            let sent =
                timeout(patience, self.send(&connection, Verb::POST, message_headers(&message), message.frame.into()))
                    .await;
            let response =
                sent.map_err(|_| ClientError::Timeout("the server did not accept a notification in time".into()))??;
            if !response.status().is_success() {
                return Err(refusal(response).await);
            }
            if opens_session {
                // Waiting for the stream means that no notice is missed, but some servers hold its headers back.
                tokio::spawn(self.clone().listen(connection));
                let _goes_on = timeout(RETRY, self.listening.raised()).await;
            }
            Ok(())
        });
        Box::pin(async { task.await.unwrap_or(Err(ClientError::Closed)) })
    }

    fn is_http(&self) -> bool {
        true
    }
}

impl Http {
    async fn exchange(
        &self,
        connection: &Arc<Connection>,
        id: i64,
        inbox: &Inbox,
        request: Outgoing,
    ) -> Result<(), ClientError> {
        let (headers, body, session) =
            (message_headers(&request), Bytes::from(request.frame), lock(&self.session).id.clone());
        let mut response = self.send(connection, Verb::POST, headers.clone(), body.clone()).await?;
        // The server did not know the session, so the request did not run.
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            self.renew_session(connection, session).await?;
            response = self.send(connection, Verb::POST, headers, body.clone()).await?;
        }
        if request.method == Some(Method::Initialize) {
            *lock(&self.opening) = body;
            lock(&self.session).id = response.headers().get(SESSION_ID).cloned();
        }
        if !is_event_stream(&response) {
            return receive_whole(connection, id, response).await;
        }

        let (mut position, mut attempts) = (Position::default(), 0);
        let mut opened = Ok(response);
        loop {
            let had = position.events;
            let outcome = match opened {
                Ok(response) => {
                    until_lingered(inbox, events::read(connection, response, Some(id), &mut position)).await
                }
                Err(error) => Err(error),
            };
            attempts = if position.events > had { 1 } else { attempts + 1 };
            let is_resumable =
                !request.revision.is_modern() && position.last_event_id.is_some() && attempts <= RESUME_ATTEMPTS;
            if inbox.has_ended()
                || inbox.abandoned.is_raised()
                || !is_resumable
                || !matches!(outcome, Ok(()) | Err(ClientError::Connection(_)))
            {
                return outcome;
            }
            sleep(position.retry.unwrap_or(RETRY)).await;
            opened = self.open_stream(connection, &position).await.map_err(|error| {
                ClientError::Connection(format!(
                    "the stream was cut before the response came, and could not be resumed: {error}"
                ))
            });
        }
    }

    async fn open_stream(&self, connection: &Connection, position: &Position) -> Result<Response, ClientError> {
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("text/event-stream"))]);
        let last_event_id = position.last_event_id.as_ref().and_then(|id| HeaderValue::try_from(id).ok());
        headers.extend(last_event_id.map(|id| (HeaderName::from_static("last-event-id"), id)));
        let response = self.send(connection, Verb::GET, headers, Bytes::new()).await?;
        if is_event_stream(&response) { Ok(response) } else { Err(refusal(response).await) }
    }

    /// Keeps a legacy session's own stream open, if the server offers one.
    async fn listen(self: Arc<Self>, connection: Arc<Connection>) {
        let listen = async {
            let (mut position, mut failures) = (Position::default(), 0);
            loop {
                let (session, opened) = (lock(&self.session).id.clone(), self.open_stream(&connection, &position));
                let opened = opened.await;
                self.listening.raise();
                failures = (failures + 1).min(6);
                match opened {
                    Ok(response) => {
                        failures = 0;
                        let _opened_again = events::read(&connection, response, None, &mut position).await;
                    }
                    Err(ClientError::Status { status: 404, .. }) if session.is_some() && position.events > 0 => {
                        position = Position::default();
                        let _tried_again = self.renew_session(&connection, session).await;
                    }
                    Err(ClientError::Connection(_) | ClientError::Status { status: 409 | 429 | 500.., .. }) => {}
                    Err(_) if position.last_event_id.take().is_some() => {}
                    Err(_) => return,
                }
                sleep(position.retry.unwrap_or(RETRY).max(RETRY / 10).saturating_mul(1 << failures)).await;
            }
        };
        tokio::select! {
            () = listen => {}
            () = connection.closing.raised() => {}
        }
    }

    async fn renew_session(&self, connection: &Connection, lost: Option<HeaderValue>) -> Result<(), ClientError> {
        let _one_at_a_time = self.renewing.lock().await;
        if lock(&self.session).id != lost {
            return Ok(());
        }
        let (opening, headers) = (lock(&self.opening).clone(), json_headers());
        let response = self.send_in(&Session::default(), connection, Verb::POST, headers.clone(), opening).await?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let session = Session { id: response.headers().get(SESSION_ID).cloned(), ..lock(&self.session).clone() };
        let _already_known = timeout(LINGER, read_body(response, connection.settings.message_bytes)).await;
        self.send_in(
            &session,
            connection,
            Verb::POST,
            headers,
            encode::notification(INITIALIZED, &Object::new()).into(),
        )
        .await?;
        *lock(&self.session) = session;
        connection.session_was_lost();
        Ok(())
    }

    async fn send(
        &self,
        connection: &Connection,
        verb: Verb,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, ClientError> {
        let session = lock(&self.session).clone();
        self.send_in(&session, connection, verb, headers, body).await
    }

    /// A 401 or 403 is an error, once a new token has been tried.
    async fn send_in(
        &self,
        session: &Session,
        connection: &Connection,
        verb: Verb,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, ClientError> {
        headers.extend(self.headers.clone());
        headers.extend(session.id.clone().map(|id| (SESSION_ID, id)));
        headers.extend(session.revision.map(version_header));
        let mut refused = None;
        loop {
            let is_retry = refused.is_some();
            let token = self.token(connection, refused).await?;
            headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));
            let request =
                self.client.request(verb.clone(), self.url.clone()).headers(headers.clone()).body(body.clone());
            let response = request.send().await.map_err(|error| {
                let doing = if error.is_connect() { "cannot connect to" } else { "lost the connection to" };
                ClientError::Connection(format!(
                    "{doing} {}: {}",
                    self.url.origin().ascii_serialization(),
                    describe(error)
                ))
            })?;
            if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                return Ok(response);
            }
            let challenge = challenge(response).await;
            match token.filter(|_| !is_retry && (challenge.status == 401 || challenge.header.is_some())) {
                Some(token) => refused = Some((token, challenge)),
                None => return Err(ClientError::Unauthorized(Box::new(challenge))),
            }
        }
    }

    /// Calls that are refused together get one new token between them.
    async fn token(
        &self,
        connection: &Connection,
        refused: Option<(HeaderValue, Challenge)>,
    ) -> Result<Option<HeaderValue>, ClientError> {
        let Some(source) = &connection.settings.http.token_source else { return Ok(None) };
        let (mut token, (refused, challenge)) = (self.token.lock().await, refused.unzip());
        if token.is_none() || *token == refused {
            let new = source(challenge.clone()).await.map_err(|error| match challenge {
                Some(challenge) => ClientError::Unauthorized(Box::new(Challenge {
                    message: format!("no new token could be had: {error}"),
                    ..challenge
                })),
                None => ClientError::Invalid(format!("no token could be had: {error}")),
            })?;
            let value = secret_value(&format!("Bearer {}", new.trim()));
            *token =
                Some(value.ok_or_else(|| {
                    ClientError::Invalid("the token has a character that HTTP does not allow".into())
                })?);
        }
        Ok(token.clone())
    }

    async fn wind_down(self: Arc<Self>, connection: Arc<Connection>) {
        let _closed = OnDrop(|| finish(&connection));
        connection.closing.raised().await;
        let farewell = async {
            self.unsent.emptied().await;
            if lock(&self.session).id.is_some() {
                let _it_will_expire = self.send(&connection, Verb::DELETE, HeaderMap::new(), Bytes::new()).await;
            }
        };
        let _unreachable = timeout(LINGER, farewell).await;
    }
}

/// Reads a call's stream to its end, or until it has stayed open for a while after the call has ended.
async fn until_lingered(inbox: &Inbox, read: impl Future<Output = Result<(), ClientError>>) -> Result<(), ClientError> {
    let (mut read, mut had_ended) = (std::pin::pin!(read), false);
    loop {
        match timeout(LINGER, &mut read).await {
            Ok(outcome) => return outcome,
            Err(_) if had_ended => return Ok(()),
            Err(_) => had_ended = inbox.has_ended(),
        }
    }
}

async fn receive_whole(connection: &Arc<Connection>, id: i64, response: Response) -> Result<(), ClientError> {
    let (status, limit, redirect) = (response.status(), connection.settings.message_bytes, redirect(&response));
    let body = read_body(response, limit)
        .await
        .map_err(|cause| ClientError::Connection(format!("the response was cut: {cause}")))?;
    let body = body.ok_or_else(|| {
        ClientError::Protocol(format!("the server sent a message larger than the limit of {limit} bytes"))
    })?;
    if !body.is_empty() {
        connection.receive(&body, Some(id));
    }
    // This is seen only if the body did not end the call.
    Err(match wire::parse(&body, usize::MAX) {
        Ok(Message::Response { outcome: Err(error), .. }) => ClientError::Rpc(error),
        _ if status.is_success() => ClientError::Protocol(format!(
            "the server answered HTTP {status} without an MCP response: {}",
            excerpt(&body)
        )),
        _ => ClientError::Status { status: status.as_u16(), body: redirect.unwrap_or_else(|| excerpt(&body)) },
    })
}

fn json_headers() -> HeaderMap {
    let accepted = HeaderValue::from_static("application/json, text/event-stream");
    HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json")), (ACCEPT, accepted)])
}

fn version_header(revision: Revision) -> (HeaderName, HeaderValue) {
    (HeaderName::from_static("mcp-protocol-version"), HeaderValue::from_static(revision.as_str()))
}

fn message_headers(message: &Outgoing) -> HeaderMap {
    let mut map = json_headers();
    if message.revision.is_modern() {
        let method = message.method.as_ref().map(|method| ("mcp-method".into(), method.as_str().into()));
        let header = |(name, value): &(String, _)| {
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(headers::encode(value)).ok())
        };
        map.extend(method.iter().chain(&message.mirrored).filter_map(header).chain([version_header(message.revision)]));
    }
    map
}

fn secret_value(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn is_event_stream(response: &Response) -> bool {
    let essence = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    response.status().is_success()
        && essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("text/event-stream"))
}

fn excerpt(body: &[u8]) -> String {
    match wire::parse(body, usize::MAX) {
        Ok(Message::Response { outcome: Err(error), .. }) => Redactor::new().line(&error.message, 300),
        _ => Redactor::new().line(String::from_utf8_lossy(&body[..body.len().min(4_096)]).trim(), 300),
    }
}

fn redirect(response: &Response) -> Option<String> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    Some(format!("a redirect to {}, which is not followed", excerpt(location.as_bytes())))
}

async fn error_text(response: Response) -> String {
    let redirect = redirect(&response);
    let body = timeout(LINGER, read_body(response, 64 << 10)).await.ok().and_then(Result::ok).flatten();
    redirect.unwrap_or_else(|| excerpt(&body.unwrap_or_default()))
}

async fn refusal(response: Response) -> ClientError {
    ClientError::Status { status: response.status().as_u16(), body: error_text(response).await }
}

async fn challenge(response: Response) -> Challenge {
    let values: Vec<_> =
        response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok()).collect();
    let (status, header) = (response.status().as_u16(), values.join(", "));
    let message = error_text(response).await;
    let challenges = http_auth::parse_challenges(&header).unwrap_or_default();
    let bearer = challenges
        .iter()
        .filter(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        .flat_map(|challenge| &challenge.params);
    let parameter = |wanted: &str| {
        bearer.clone().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_unescaped())
    };
    Challenge {
        status,
        error: parameter("error"),
        scope: parameter("scope"),
        resource_metadata: parameter("resource_metadata"),
        header: (!header.is_empty()).then(|| header.clone()),
        message,
    }
}
