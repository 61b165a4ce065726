//! Reads the headers that decide whether a request is looked at: `Host`, `Origin` and the media types.

use std::net::IpAddr;

use http::header::{ACCEPT, CONTENT_TYPE, HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};

use super::refusal::Refusal;

#[derive(Debug, Default)]
pub(super) struct Guard {
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Guard {
    pub fn allow_host(&mut self, host: &str) {
        self.hosts.push(without_port(host.trim()).into());
    }

    pub fn allow_origin(&mut self, origin: &str) {
        self.origins.push(plain_origin(origin).into());
    }

    /// The request's origin, if it was allowed by name. One that passes only for being on loopback gets no CORS, since
    /// any page that is served from this machine could then read the server's answers.
    pub fn cors_origin(&self, headers: &HeaderMap) -> Option<HeaderValue> {
        if self.origins.is_empty() {
            return None;
        }
        let origin = headers.get(ORIGIN)?;
        listed(&self.origins, plain_origin(origin.to_str().ok()?)).then(|| origin.clone())
    }

    pub fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let host = request.headers.get(HOST).map(|host| host.to_str().unwrap_or("?")).or(request.uri.host());
        // An address cannot be rebound, as a name can.
        if let Some(host) = host.map(without_port)
            && !(address(host).is_some() || is_loopback(host) || listed(&self.hosts, host))
        {
            return Err(Refusal::new(StatusCode::FORBIDDEN, format!("The Host {host:.200} is not allowed")));
        }
        for origin in request.headers.get_all(ORIGIN).iter().map(|origin| plain_origin(origin.to_str().unwrap_or("?")))
        {
            let is_local = origin.split_once("://").is_some_and(|(_, authority)| is_loopback(without_port(authority)));
            if !is_local && !listed(&self.origins, origin) {
                return Err(Refusal::new(StatusCode::FORBIDDEN, format!("The Origin {origin:.200} is not allowed")));
            }
        }
        Ok(())
    }
}

fn listed(allowed: &[String], value: &str) -> bool {
    allowed.iter().any(|other| other == "*" || other.eq_ignore_ascii_case(value))
}

fn without_port(authority: &str) -> &str {
    let split = authority.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    split.map_or(authority, |(host, _)| host).trim_end_matches('.')
}

fn plain_origin(origin: &str) -> &str {
    let origin = origin.trim().trim_end_matches('/');
    origin.strip_suffix(if origin.starts_with("https:") { ":443" } else { ":80" }).unwrap_or(origin)
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}

/// A body without a stated type is taken for JSON.
pub(super) fn check_content_type(headers: &HeaderMap) -> Result<(), Refusal> {
    let Some(stated) = headers.get(CONTENT_TYPE).filter(|stated| *stated != "application/json") else { return Ok(()) };
    let essence = stated.to_str().unwrap_or_default().split([';', ',']).next().unwrap_or_default();
    if essence.trim().eq_ignore_ascii_case("application/json") {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "The Content-Type must be application/json"))
}

/// The forms of answer that a client takes.
#[derive(Clone, Copy)]
pub(super) struct Accepts {
    pub json: bool,
    pub events: bool,
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        let mut values = headers.get_all(ACCEPT).iter();
        // This is what nearly every client sends.
        if values.next().is_some_and(|value| value == "application/json, text/event-stream") && values.next().is_none()
        {
            return Ok(Self { json: true, events: true });
        }
        // For each form, how specific the best matching range is, and whether that allows it.
        let (mut json, mut events, mut is_stated) = ((0, false), (0, false), false);
        for range in
            headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','))
        {
            let mut parts = range.split(';').map(str::trim);
            let essence = parts.next().unwrap_or_default();
            let mut parameters = parts.filter_map(|parameter| parameter.split_once('='));
            let allowed = !parameters
                .any(|(name, value)| name.trim().eq_ignore_ascii_case("q") && value.trim().parse() == Ok(0.0));
            for (best, ranges) in [
                (&mut json, ["*/*", "application/*", "application/json"]),
                (&mut events, ["*/*", "text/*", "text/event-stream"]),
            ] {
                if let Some(rank) = ranges.iter().position(|range| range.eq_ignore_ascii_case(essence)) {
                    *best = (*best).max((rank + 1, allowed));
                }
            }
            is_stated |= !essence.is_empty();
        }
        match (json.1 || !is_stated, events.1 || !is_stated) {
            (false, false) => {
                Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "Accept must allow application/json or text/event-stream"))
            }
            (json, events) => Ok(Self { json, events }),
        }
    }
}
