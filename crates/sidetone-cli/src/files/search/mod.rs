//! The tool `search`.

mod glob;
mod lines;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use sidetone::model::{Content, Object, ToolResult};
use sidetone::{Error, Level, Progress, Result};

use super::{Context, uri, walk};
use glob::Glob;
use lines::{Line, LineFinder};

pub const DESCRIPTION: &str = "Searches the text of files with a regular expression. Returns one `path:line:text` line \
    for each matching line, in the order of paths. Ignored, hidden and binary files are skipped.";

const DEFAULT_LIMIT: usize = 200;
/// A page ends at this size, whatever its limit.
const MAX_PAGE_BYTES: usize = 2 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// A regular expression in Rust's syntax, matched against each line.
    pattern: String,
    /// Search only the files that match this glob, such as `*.rs` or `src/**/*.{ts,tsx}`. A leading `!` leaves them out.
    glob: Option<String>,
    /// Match upper and lower case alike.
    ignore_case: Option<bool>,
    /// The most lines to return. The default is 200.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    /// Where to go on from: the cursor that a search with the same pattern, glob and ignore_case returned.
    cursor: Option<String>,
}

/// A line of a file.
#[derive(Default)]
struct Position {
    path: PathBuf,
    line: u64,
}

pub async fn search(cx: Context, args: Search) -> Result<ToolResult> {
    let (glob, ignore_case) = (args.glob.unwrap_or_default(), args.ignore_case.unwrap_or(false));
    let query = (&args.pattern, &glob, ignore_case);
    let (finder, glob) = (LineFinder::new(&args.pattern, ignore_case)?, Glob::new(&glob)?);

    let mut from = Position::default();
    if let Some(cursor) = args.cursor.filter(|cursor| !cursor.is_empty()) {
        let (path, line): (String, u64) = cx.open_cursor(&query, cursor.trim())?;
        from = Position { path: uri::decode(&path).ok_or("the cursor holds no path")?, line };
    }
    let limit = args.limit.unwrap_or(DEFAULT_LIMIT);
    let page = cx.blocking(move |cx| fill(cx, Matches::up_to(limit), finder, &glob, &from)).await?;

    let count = page.lines.len();
    let lines = Content::text(if count == 0 { "No matches.".into() } else { page.lines.join("\n") });
    let Some(next) = page.next else { return Ok(ToolResult::new(vec![lines])) };
    let cursor = cx.seal_cursor(&query, &(uri::encode(&next.path), next.line))?;
    let reached = if count == limit { format!("{limit} matches") } else { format!("{MAX_PAGE_BYTES} bytes") };
    let note = format!("Stopped at the limit of {reached}. For more, search again with cursor: {cursor}");
    let meta = Object::from_iter([("nextCursor".into(), cursor.into())]);
    Ok(ToolResult::new(vec![lines, Content::text(note)]).meta(meta))
}

fn fill(cx: &Context, mut page: Matches, mut finder: LineFinder, glob: &Glob, from: &Position) -> Result<Matches> {
    // A directory that has gone must not pass for one without matches.
    cx.state().tree.root().read_dir().map_err(|error| Error::tool(format!("Cannot read the directory: {error}")))?;
    let mut searched = 0_u64;
    for path in walk::files(cx, &from.path, |_| true).filter(|path| glob.admits(path)) {
        let (first_line, before) = (if path == from.path { from.line } else { 0 }, page.lines.len());
        let found =
            |line: Line| if line.number < first_line { ControlFlow::Continue(()) } else { page.add(&path, line) };
        match cx.state().tree.open(&path).and_then(|file| finder.find(file, || cx.is_cancelled(), found)) {
            Ok(lines::Kind::Text) => {}
            Ok(lines::Kind::Binary) => page.lines.truncate(before),
            Err(error) => walk::log_unreadable(cx, &path, &error),
        }
        searched += 1;
        cx.progress(Progress::new(searched).message(format_args!("files: {searched}, matches: {}", page.lines.len())));
        if page.next.is_some() {
            break;
        }
    }
    cx.check_cancelled()?;
    cx.log(Level::Info, format_args!("files searched: {searched}, matches: {}", page.lines.len()));
    Ok(page)
}

/// One page of results.
struct Matches {
    limit: usize,
    bytes: usize,
    lines: Vec<String>,
    /// The first match that did not fit.
    next: Option<Position>,
}

impl Matches {
    fn up_to(limit: usize) -> Self {
        Self { limit, bytes: 0, lines: Vec::new(), next: None }
    }

    fn add(&mut self, path: &Path, line: Line) -> ControlFlow<()> {
        if self.lines.len() == self.limit || self.bytes >= MAX_PAGE_BYTES {
            self.next = Some(Position { path: path.into(), line: line.number });
            return ControlFlow::Break(());
        }
        let text = on_one_line(&format!("{}:{}:{}", uri::display(path), line.number, line.excerpt()));
        self.bytes += text.len();
        self.lines.push(text);
        ControlFlow::Continue(())
    }
}

/// Escapes control characters, so that neither a name nor a line can pass for a second match or drive a terminal.
fn on_one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
