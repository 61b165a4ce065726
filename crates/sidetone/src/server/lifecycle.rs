//! The requests that are answered as they are read, without a task and without user code.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::connection::{Carrier, Connection};
use super::opening::{describe, own_description};
use super::record::{ImmediateEnd, record_immediate};
use crate::protocol::jsonrpc::encode::Writer;
use crate::protocol::jsonrpc::{Method, RequestId};
use crate::protocol::model::{Object, RpcError};
use crate::protocol::revision::Revision;
use crate::request::{ClientDescription, Frame, FrameKind, RequestHead, Response, Session};
use crate::support::json::parsed_size;
use crate::telemetry::{Answered, Disposition};
use crate::utilities::logging::set_level;
use crate::utilities::subscriptions::session_subscriber;

/// About what a session takes besides its client's description.
const SESSION_BYTES: usize = 4 << 10;

/// It is called only where [`Method::is_lifecycle`] holds, and gives `None` for a request that has to go through the pipeline.
pub(super) fn answer(connection: &Connection, id: &RequestId, head: &RequestHead) -> Option<Frame> {
    let core = &connection.core;
    // What a server says of itself may depend on the servers behind it. It then has to wait, in the pipeline.
    let has_mounts = !core.catalog.mounts.is_empty();
    let result = match (&head.method, &head.session) {
        (Method::Ping, _) => Ok(Object::new()),
        (Method::Discover, _) if !has_mounts => Ok(describe(core, head, head.revision, own_description(core))),
        (Method::Initialize, _) => match initialize(connection, head) {
            Ok(_) if has_mounts => return None,
            opened => opened.map(|revision| describe(core, head, revision, own_description(core))),
        },
        (Method::SetLevel, Some(session)) => set_level(session, &head.params).map(|()| Object::new()),
        _ => return None,
    };
    let (frame, disposition) = match result {
        Ok(fields) => {
            let frame = Response::other(fields).write_fitted(Writer::response(id), head.revision, core.stamp());
            (Frame { bytes: frame.end(), kind: FrameKind::Result }, Disposition::Answered(Answered::Ok))
        }
        Err(error) => (Frame::error(Some(id), &error), Disposition::Error(error.code)),
    };
    record_immediate(
        connection,
        ImmediateEnd { id, method: &head.method, params: None, caller: head.caller(), disposition },
    );
    Some(frame)
}

/// Opens the connection's session, and gives its revision.
fn initialize(connection: &Connection, head: &RequestHead) -> Result<Revision, RpcError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Initialize<'a> {
        protocol_version: String,
        #[serde(borrow)]
        capabilities: Option<&'a RawValue>,
        client_info: Option<&'a RawValue>,
    }
    let core = &connection.core;
    let Initialize { protocol_version, capabilities, client_info } = head.params.decode()?;
    if !core.settings.serves_legacy {
        return Err(Revision::unsupported(&protocol_version, &core.revisions()));
    }
    let revision = Revision::negotiate(&protocol_version);
    match connection.session() {
        None => {
            open_session(connection, head, revision, capabilities.map(RawValue::get), client_info.map(RawValue::get))?
        }
        Some(session) if session.revision == revision => {}
        Some(session) => {
            return Err(RpcError::invalid_request(format!(
                "This connection was already initialized for {}",
                session.revision
            )));
        }
    }
    Ok(revision)
}

fn open_session(
    connection: &Connection,
    head: &RequestHead,
    revision: Revision,
    capabilities: Option<&str>,
    info: Option<&str>,
) -> Result<(), RpcError> {
    let account = match &connection.carrier {
        Carrier::Session { opener, .. } => opener,
        Carrier::Stream(_) | Carrier::Unrelated => &head.principal.account,
    };
    // It is charged before it is parsed, since parsing is what takes the memory.
    let bytes: usize = [capabilities, info].into_iter().flatten().map(parsed_size).sum();
    let charge = account.charge_lasting(SESSION_BYTES + bytes + head.data.bytes())?;
    let client = ClientDescription::read(capabilities, info);
    let id = connection.session_id().map(String::from);
    let session =
        connection.session.get_or_init(|| Arc::new(Session::new(revision, id, client, head.principal.clone(), charge)));

    // The visibility policy gets this with the session's notices, which have no request of their own.
    session.slots.insert(head.data.share());

    if let Carrier::Stream(multiplexer) = &connection.carrier {
        multiplexer.carry(&session.channel, None);
    }
    // Changes are noted from now on, although they are sent only once the session has started.
    session_subscriber(session, &connection.core.hub);
    Ok(())
}
