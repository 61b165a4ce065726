//! Keeps the later pieces of a result, and serves them through the tool `result_page`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cursor::Position;
use super::cut::{Piece, cut, is_text_copy, length};
use crate::protocol::error::{Error, Fault, Result};
use crate::protocol::model::{Content, ToolResult};
use crate::request::{Body, Context, RequestState, Response};
use crate::support::random::random;
use crate::utilities::tasks::Tasks;

pub(crate) const RESULT_PAGE: &str = "result_page";
const NEXT_CURSOR_KEY: &str = "sidetone/nextCursor";

/// The room that is left for the block which names the cursor, under a limit that is at least twice this.
const NOTE_CHARS: usize = 400;
/// Short pieces share a row of the store, up to about this size.
const ROW_BYTES: usize = 64 << 10;

/// In the slots of a call whose tool has `max_result`. It is `None` where the result is cut in the run of a task.
pub(crate) struct MaxResult(pub Option<usize>);

/// Stored as JSON. A field that is added needs a default, so that old rows still open.
#[derive(Default, Serialize, Deserialize)]
struct Row {
    /// The key of its result's cursors.
    key: [u8; 32],
    pieces: Vec<Piece>,
    /// The length of the pieces in later rows, if there are any.
    later: Option<usize>,
}

/// Whether a tool's outcome is longer than `limit` characters, as text or as structured data.
pub(crate) fn is_too_long(outcome: &Result<Response>, limit: usize) -> bool {
    match outcome {
        Ok(Response(Body::Tool(result))) => length(&result.content) > limit || data_length(result) > limit,
        Ok(_) => false,
        Err(error) => matches!(&*error.0, Fault::Tool(message) if message.chars().count() > limit),
    }
}

fn data_length(result: &ToolResult) -> usize {
    result.structured_content.as_ref().map_or(0, |data| data.to_string().chars().count())
}

/// Keeps all but the first piece of an outcome that is too long, and gives that piece.
pub(crate) async fn first_piece(request: &RequestState, outcome: Result<Response>, limit: usize) -> Result<Response> {
    let mut result = match outcome {
        Ok(Response(Body::Tool(result))) => *result,
        Err(error) if matches!(*error.0, Fault::Tool(_)) => ToolResult::failure(error.to_string()),
        other => return other,
    };
    // Structured data is whole or absent, so what does not fit goes as text.
    let is_data_too_long = data_length(&result) > limit;
    if let Some(data) = result.structured_content.take_if(|_| is_data_too_long)
        && !result.content.iter().any(|block| is_text_copy(block, &data))
    {
        result.content.push(Content::text(data.to_string()));
    }
    let room = if limit >= 2 * NOTE_CHARS { limit - NOTE_CHARS } else { limit };
    let mut pieces = cut(std::mem::take(&mut result.content), room);
    result.content = pieces.remove(0);
    if pieces.is_empty() {
        return Ok(Response::tool(result));
    }

    let left = pieces.iter().map(|piece| length(piece)).sum();
    let first = Position { id: random(), row: 0, index: 0 };
    let key = random();
    let tasks = Tasks::of(&request.head)?;
    let lifetime = tasks.lifetime_for(request).await?;
    tasks.keep(request, into_rows(&first, key, pieces, left)?, lifetime).await?;
    add_note(&mut result, first.seal(key, &request.head), left);
    Ok(Response::tool(result))
}

/// Gives each row's id and JSON. `left` is the length of all the pieces.
fn into_rows(first: &Position, key: [u8; 32], pieces: Vec<Piece>, mut left: usize) -> Result<Vec<(String, String)>> {
    let mut rows = Vec::new();
    let mut row = Row::default();
    let mut bytes = 0;
    let mut pieces = pieces.into_iter().peekable();
    while let Some(piece) = pieces.next() {
        left -= length(&piece);
        bytes += serde_json::to_vec(&piece)?.len();
        row.pieces.push(piece);
        row.later = pieces.peek().map(|_| left);
        if bytes >= ROW_BYTES || row.later.is_none() {
            row.key = key;
            let id = Position { row: rows.len(), ..*first }.row_id();
            rows.push((id, serde_json::to_string(&std::mem::take(&mut row))?));
            bytes = 0;
        }
    }
    Ok(rows)
}

/// Tells the model how much is left, and how to get it.
fn add_note(result: &mut ToolResult, cursor: String, left: usize) {
    result.content.push(Content::text(format!(
        "[This is only a piece of the result: {left} more characters follow. For the next piece, call \
         `{RESULT_PAGE}` with {{\"cursor\":\"{cursor}\"}}. The pieces join without a gap.]"
    )));
    result.meta.get_or_insert_default().insert(NEXT_CURSOR_KEY.into(), cursor.into());
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Cursor {
    /// The cursor at the end of the last piece.
    cursor: String,
}

pub(crate) async fn result_page(cx: Context, args: Cursor) -> Result<ToolResult> {
    let head = &cx.run.head;
    let invalid = || {
        head.environment().counters.cursor_refused(head.method_label());
        Error::tool("Invalid cursor: it was not copied exactly, or its result has expired")
    };
    cx.run.with_request(|request| request.notes().cursor.set(args.cursor.clone()).ok());
    let (position, seal) = Position::parse(args.cursor.trim()).ok_or_else(invalid)?;
    let json = Tasks::of(head)?.kept(&position.row_id()).await?.ok_or_else(invalid)?;
    let Row { key, pieces, later } = serde_json::from_str(&json)?;
    if !position.has_seal(seal, key, head) {
        return Err(invalid());
    }

    let mut pieces = pieces.into_iter().skip(position.index);
    let mut result = ToolResult::new(pieces.next().ok_or_else(invalid)?);
    let next = match later {
        _ if pieces.len() > 0 => Position { index: position.index + 1, ..position },
        Some(_) => Position { row: position.row + 1, index: 0, ..position },
        None => return Ok(result),
    };
    let left = pieces.map(|piece| length(&piece)).sum::<usize>() + later.unwrap_or(0);
    add_note(&mut result, next.seal(key, head), left);
    Ok(result)
}
