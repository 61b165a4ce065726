//! HTTP/1.0, whose bodies end with their connection. Nothing is read until it is asked for.

use std::io;
use std::net::SocketAddr;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::TcpStream;

/// Names and values of headers.
pub type Headers = Vec<(&'static str, String)>;

/// A response whose head has been read. Dropping it cuts the connection.
pub struct Response {
    /// Its status code.
    pub status: u16,
    headers: Vec<String>,
    body: Lines<BufReader<TcpStream>>,
}

/// An event of a stream, or a whole JSON body.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// Its id, if it has one.
    pub id: Option<String>,
    /// Its data, or `null` if that is empty.
    pub message: Value,
}

/// Sends a request to `/mcp`: a POST of `message` with the headers that mirror it, or else a GET.
pub async fn send(address: SocketAddr, headers: &Headers, message: Option<&Value>) -> io::Result<Response> {
    let (verb, body) = message.map_or(("GET", String::new()), |message| ("POST", message.to_string()));
    let mut request = format!("{verb} /mcp HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}\r\n", body.len());
    request += "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n";
    for (name, value) in headers.iter().chain(&message.map(mirrors).unwrap_or_default()) {
        request += &format!("{name}: {value}\r\n");
    }
    let mut socket = TcpStream::connect(address).await?;
    socket.write_all(format!("{request}\r\n{body}").as_bytes()).await?;

    let (mut lines, mut headers) = (BufReader::with_capacity(1_024, socket).lines(), Vec::new());
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        headers.push(line);
    }
    let status = headers.first().and_then(|line| line.split(' ').nth(1)?.parse().ok());
    Ok(Response { status: status.ok_or(io::ErrorKind::UnexpectedEof)?, headers, body: lines })
}

fn mirrors(message: &Value) -> Headers {
    let params = &message["params"];
    let Some(revision) = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str() else { return Vec::new() };
    let name = ["name", "uri", "taskId"].iter().find_map(|field| params[field].as_str());
    let mirrors =
        [("MCP-Protocol-Version", Some(revision)), ("Mcp-Method", message["method"].as_str()), ("Mcp-Name", name)];
    mirrors.into_iter().filter_map(|(header, value)| Some((header, value?.to_owned()))).collect()
}

impl Response {
    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(':'));
        headers.find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// The next event, or `None` once the body has ended or been cut.
    pub async fn next(&mut self) -> Option<Event> {
        let mut id = None;
        loop {
            let line = self.body.next_line().await.ok()??;
            if let Some(given) = line.strip_prefix("id: ") {
                id = Some(given.to_owned());
            } else if let Some(data) = line.strip_prefix("data: ").or(line.starts_with('{').then_some(&line)) {
                return Some(Event { id, message: serde_json::from_str(data).unwrap_or_default() });
            }
        }
    }

    /// The events up to the body's end.
    pub async fn rest(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}
