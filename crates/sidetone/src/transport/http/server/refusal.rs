//! The forms of a response, and an HTTP error whose body is a JSON-RPC error that names the cause.

use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Response, StatusCode};

use super::body::Body;
use crate::protocol::jsonrpc::{Malformed, RequestId, encode};
use crate::protocol::model::RpcError;
use crate::transport::http::auth::Denial;

pub(super) struct Refusal(Box<Response<Body>>);

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Into<String>) -> Self {
        Self::rpc(status, None, &RpcError::invalid_request(cause))
    }

    #[cold]
    pub fn rpc(status: StatusCode, id: Option<&RequestId>, error: &RpcError) -> Self {
        Self(Box::new(json(status, Body::whole(encode::error(id, error)))))
    }

    #[must_use]
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers_mut().insert(name, value);
        self
    }

    pub fn into_response(self) -> Response<Body> {
        *self.0
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self::rpc(StatusCode::BAD_REQUEST, malformed.id.as_ref().filter(|_| !malformed.is_response), &malformed.error)
    }
}

impl From<Box<Denial>> for Refusal {
    fn from(denial: Box<Denial>) -> Self {
        let refusal = Self::rpc(denial.status, None, &denial.error);
        match denial.challenge {
            Some(challenge) => refusal.header(WWW_AUTHENTICATE, challenge),
            None => refusal,
        }
    }
}

pub(super) fn json(status: StatusCode, body: Body) -> Response<Body> {
    as_json(status, Response::new(body))
}

pub(super) fn as_json(status: StatusCode, mut response: Response<Body>) -> Response<Body> {
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

pub(super) fn as_events(mut response: Response<Body>) -> Response<Body> {
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert(const { HeaderName::from_static("x-accel-buffering") }, HeaderValue::from_static("no"));
    response
}

pub(super) fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(Body::whole(Vec::new()));
    *response.status_mut() = status;
    response
}
