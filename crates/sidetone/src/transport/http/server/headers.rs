//! MCP's own headers, and their agreement with the body.

use std::sync::Arc;

use http::{Extensions, HeaderMap, HeaderName, HeaderValue};

use crate::protocol::jsonrpc::headers::{PARAM_PREFIX, agree};
use crate::protocol::jsonrpc::{Method, Params, text};
use crate::protocol::model::RpcError;
use crate::protocol::revision::Revision;
use crate::request::{ParamHeaders, Received};

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(super) const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let value = headers.get(name)?.to_str().unwrap_or("?");
    Some(if value.bytes().any(|byte| byte == b',') { without_repeats(value) } else { value.trim_ascii() })
}

/// `fetch` joins a header that was set twice, in two spellings, with a comma.
fn without_repeats(value: &str) -> &str {
    let mut copies = value.split(',').map(str::trim);
    copies.next().filter(|first| copies.all(|copy| copy == *first)).unwrap_or(value)
}

/// What handlers get of the HTTP request.
pub(super) fn received(headers: &HeaderMap, extensions: Extensions) -> Arc<Received> {
    let all = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    let mut received =
        Received::with_headers(all.filter(|(_, value)| value.is_ascii() || str::from_utf8(value).is_ok()));
    received.http_extensions = extensions;
    Arc::new(received)
}

/// The headers that mirror a tool's arguments. They are checked once the tool is known.
pub(super) fn param_headers(headers: &HeaderMap) -> ParamHeaders {
    let mirrored = headers.iter().filter(|(name, _)| name.as_str().starts_with(PARAM_PREFIX));
    mirrored.map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect()
}

/// Checks the headers that mirror a modern request's version, method and name.
pub(super) fn check_mirrors(headers: &HeaderMap, method: &Method, params: &Params) -> Result<(), RpcError> {
    // With no version in the body, pass the request on: the connection reports what is missing.
    let Some(version) = params.protocol_version().and_then(text) else { return Ok(()) };
    let check = |name: &HeaderName, body: &str| {
        let values = headers.get_all(name).iter().map(HeaderValue::as_bytes);
        agree(name.as_str(), values, |sent| sent == body || without_repeats(sent) == body)
    };
    check(&PROTOCOL_VERSION, &version)?;
    // Another revision may have other headers.
    if !Revision::named(&version).is_some_and(Revision::is_modern) {
        return Ok(());
    }
    check(&METHOD, method.as_str())?;
    method.name_field().and_then(|_| params.target(method)).map_or(Ok(()), |target| check(&NAME, &target))
}
