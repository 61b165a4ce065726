//! An HTTP server on loopback whose every response the test writes.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::script::{LEGACY, discovered, initialized, result};

#[derive(Clone)]
pub struct Seen {
    pub verb: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Seen {
    pub fn is(&self, method: &str) -> bool {
        self.body["method"] == method
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn answer(&self, value: Value) -> Response {
        json(StatusCode::OK, &result(&self.body, value))
    }
}

pub struct HttpScript {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl HttpScript {
    pub async fn serve(respond: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        let (respond, seen) = (Arc::new(respond), Arc::<Mutex<Vec<Seen>>>::default());
        let recorded = seen.clone();
        let handler = move |verb, uri: Uri, headers, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let request = Seen { verb, path: uri.path().into(), headers, body };
            recorded.lock().unwrap().push(request.clone());
            std::future::ready(respond(&request))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url, seen }
    }

    /// Answers discovery, and leaves the rest to `respond`.
    pub async fn modern(respond: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        Self::serve(move |seen| if seen.is("server/discover") { seen.answer(discovered()) } else { respond(seen) })
            .await
    }

    /// Opens the sessions `s1`, `s2` and so on, and leaves requests and resumed streams to `respond`.
    pub async fn legacy(respond: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        let sessions = Mutex::new(1..);
        Self::serve(move |seen| {
            if seen.is("initialize") {
                let id = format!("s{}", sessions.lock().unwrap().next().unwrap());
                ([("mcp-session-id", id)], seen.answer(initialized(LEGACY))).into_response()
            } else if seen.header("mcp-session-id").is_empty() {
                (StatusCode::BAD_REQUEST, "No session").into_response()
            } else if seen.body.get("id").is_some() || !seen.header("last-event-id").is_empty() {
                respond(seen)
            } else if seen.verb == Method::GET {
                StatusCode::METHOD_NOT_ALLOWED.into_response()
            } else {
                StatusCode::ACCEPTED.into_response()
            }
        })
        .await
    }

    pub fn seen(&self, wanted: impl Fn(&Seen) -> bool) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|seen| wanted(seen)).cloned().collect()
    }

    pub fn calls(&self) -> Vec<Seen> {
        self.seen(|seen| seen.is("tools/call"))
    }
}

pub fn json(status: StatusCode, message: &Value) -> Response {
    (status, [("content-type", "application/json")], message.to_string()).into_response()
}

pub fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "Text/Event-Stream; charset=utf-8")], body.into()).into_response()
}

/// A stream that stays open after `start`. It holds `held` until the client has gone.
pub fn endless_events(start: String, held: impl Send + 'static) -> Response {
    let rest = stream::once(async move {
        let _held = held;
        std::future::pending().await
    });
    events(Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(rest)))
}
