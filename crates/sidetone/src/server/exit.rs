//! The one way out: turns a request's outcome into what its client or its store gets.

use super::core::Core;
use crate::protocol::error::{Error, Fault, Result, with_causes};
use crate::protocol::jsonrpc::Method;
use crate::protocol::jsonrpc::encode::Writer;
use crate::protocol::model::{Content, ErrorCode, Object, RpcError, ToolResult};
use crate::protocol::revision::Adapt;
use crate::protocol::spelling::respelled;
use crate::request::{
    Body, Frame, FrameKind, Origin, OriginalText, RequestHead, RequestState, Response, StoreMessage, report_unexpected,
};
use crate::telemetry::{Disposition, Failure};
use crate::utilities::large_results::is_text_copy;
use crate::utilities::tasks::is_requested;

/// A smaller result is sent whatever else the server holds.
const ALWAYS_SENT_BYTES: usize = 64 << 10;

/// What the client is told, and how that counts.
struct Conclusion {
    answer: Result<Response, RpcError>,
    disposition: Disposition,
}

impl Conclusion {
    fn answer(response: Response) -> Self {
        Self { disposition: Disposition::Answered(response.answered()), answer: Ok(response) }
    }

    fn error(error: RpcError) -> Self {
        Self { disposition: Disposition::Error(error.code), answer: Err(error) }
    }
}

/// The last frame of a request, fitted to its client's revision.
#[inline]
pub(super) fn conclude(core: &Core, request: &RequestState, outcome: Result<Response>) -> (Frame, Disposition) {
    let head = &request.head;
    let Some(id) = &head.id else {
        let stored = for_store(head, outcome);
        return (Frame::for_store(StoreMessage::Outcome(stored.outcome, stored.bytes)), stored.disposition);
    };
    // A client that asked for a task can read a task or a JSON-RPC error, and not a tool's result.
    let takes_tool_result = !(is_requested(head) && core.catalog.tools.runs_tasks());
    let Conclusion { answer, disposition } = explain(head, outcome, takes_tool_result);
    let response = match answer {
        Ok(response) => response,
        Err(error) => return (Frame::error(Some(id), &error), disposition),
    };
    let stamp = core.stamp();
    let encode = |response: Response| response.write_fitted(Writer::response(id), head.revision, stamp).end();
    let response = without_copy_if_too_large(head, response, |response| encode(response).len());
    let bytes = match request.slots.get() {
        None => encode(response),
        Some(OriginalText(original)) => {
            let fields = response.into_fitted_fields(head.revision, stamp);
            Writer::response(id).raw(&respelled(&fields.into(), original)).end()
        }
    };
    match check_size(head, bytes.len()).and_then(|()| check_room(head, bytes.len())) {
        Ok(()) => (Frame { bytes, kind: FrameKind::Result }, disposition),
        Err(error) => (Frame::error(Some(id), &error), Disposition::Error(error.code)),
    }
}

/// An outcome as a task keeps it.
pub(super) struct StoredOutcome {
    pub outcome: Result<Object, RpcError>,
    /// Its size as JSON.
    pub bytes: usize,
    disposition: Disposition,
}

pub(super) fn for_store(head: &RequestHead, outcome: Result<Response>) -> StoredOutcome {
    let Conclusion { answer, disposition } = explain(head, outcome, true);
    let fit = |response: Response| response.into_fitted_fields(head.revision, Core::of(head).stamp());
    let size = |response| Writer::new().value(&fit(response)).end().len();
    let outcome = answer.map(|response| fit(without_copy_if_too_large(head, response, size)));
    let bytes = match &outcome {
        Ok(fields) => Writer::new().value(fields).end().len(),
        Err(error) => Writer::new().value(error).end().len(),
    };
    match check_size(head, bytes) {
        Ok(()) => StoredOutcome { outcome, bytes, disposition },
        Err(error) => StoredOutcome {
            bytes: error.message.len(),
            disposition: Disposition::Error(error.code),
            outcome: Err(error),
        },
    }
}

/// A tool's failure is a result for the model to read, and any other failure is a JSON-RPC error.
#[inline]
fn explain(head: &RequestHead, outcome: Result<Response>, takes_tool_result: bool) -> Conclusion {
    match outcome {
        Ok(response) => Conclusion::answer(response),
        Err(Error(fault)) => explain_fault(head, *fault, takes_tool_result),
    }
}

#[cold]
fn explain_fault(head: &RequestHead, fault: Fault, takes_tool_result: bool) -> Conclusion {
    let failed = |code, message| {
        if head.method != Method::CallTool || !takes_tool_result {
            return Conclusion::error(RpcError::new(code, message));
        }
        Conclusion::answer(Response::tool(ToolResult::failure(message)))
    };
    match fault {
        Fault::Rpc(error) => Conclusion::error(error),
        Fault::NotFound => Conclusion::error(not_found(head)),
        Fault::Cancelled => Conclusion::error(RpcError::internal("The request ended before its work did")),
        Fault::Tool(message) => failed(ErrorCode::INVALID_PARAMS, message),
        Fault::Deadline(message) => Conclusion {
            disposition: Disposition::Failed(Failure::Deadline),
            ..failed(ErrorCode::INTERNAL_ERROR, message)
        },
        Fault::Panic { reference } => Conclusion {
            answer: Err(RpcError::internal(masked(&reference))),
            disposition: Disposition::Failed(Failure::Panic),
        },
        Fault::Unexpected(error) => {
            failed(ErrorCode::INTERNAL_ERROR, masked(&report_unexpected(head, &with_causes(&*error))))
        }
    }
}

fn not_found(head: &RequestHead) -> RpcError {
    let name = head.params.target(&head.method).unwrap_or_default();
    match head.method {
        Method::ReadResource => head.revision.resource_not_found(&name),
        Method::CallTool => RpcError::invalid_params(format!("Unknown tool: {name:.200}")),
        Method::GetPrompt => RpcError::invalid_params(format!("Unknown prompt: {name:.200}")),
        _ => RpcError::invalid_params("Not found"),
    }
}

fn masked(reference: &str) -> String {
    format!("Internal error. The server's log has the details, under reference {reference}")
}

/// A structured result is also sent as text, unless that is what makes it too large. `size` measures a whole message.
fn without_copy_if_too_large(head: &RequestHead, mut response: Response, size: impl Fn(Response) -> usize) -> Response {
    let (Body::Tool(result) | Body::Stored(result)) = &mut response.0 else { return response };
    let limit = head.limits().message_bytes;
    // Measuring costs as much as sending, so it is left to results whose blocks come near the limit.
    if result.structured_content.is_none() || result.content.iter().map(payload_bytes).sum::<usize>() < limit / 8 {
        return response;
    }
    // An older client gets no structured result, and then the text is no copy.
    result.adapt(head.revision.has());
    let envelope = size(Response::tool(ToolResult::new(Vec::new())));
    if let Some(data) = &result.structured_content
        && envelope + Writer::new().value(&*result).end().len() > limit
    {
        result.content.retain(|block| !is_text_copy(block, data));
    }
    response
}

fn payload_bytes(block: &Content) -> usize {
    match block {
        Content::Text(block) => block.text.len(),
        other => Writer::new().value(other).end().len(),
    }
}

fn check_size(head: &RequestHead, bytes: usize) -> Result<(), RpcError> {
    let limit = head.limits().message_bytes;
    if bytes <= limit || head.origin == Origin::Notification { Ok(()) } else { Err(too_large(head, bytes, limit)) }
}

#[cold]
fn too_large(head: &RequestHead, bytes: usize, limit: usize) -> RpcError {
    let cause = format!("is {bytes} bytes, which is over the limit of {limit} for a message");
    RpcError::internal(match head.target() {
        Ok(tool) if head.method == Method::CallTool => format!(
            "The result of the tool `{tool:.200}` {cause}. With `Tool::max_result` the server sends long text in pieces"
        ),
        _ => format!("The result {cause}"),
    })
}

/// A result counts against the server until it has been read.
#[inline(always)]
fn check_room(head: &RequestHead, bytes: usize) -> Result<(), RpcError> {
    if bytes <= ALWAYS_SENT_BYTES || head.principal.account.server_has_room_for(bytes) {
        return Ok(());
    }
    let cause = format!(
        "result of {bytes} bytes does not fit in the server's limit of {} bytes held",
        head.limits().server_bytes
    );
    // The code for a limit tells a client that nothing ran, so that it may try again.
    Err(match head.method {
        Method::CallTool | Method::Other(_) => RpcError::internal(format!("The call has run, but its {cause}")),
        _ => RpcError::limit(format!("The {cause}; try again later")),
    })
}
