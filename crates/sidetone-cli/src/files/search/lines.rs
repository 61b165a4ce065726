//! Finds the lines of one file that match a pattern.

use std::io::{self, ErrorKind, Read};
use std::ops::ControlFlow;

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use sidetone::{Error, Result};

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_COMPILED_BYTES: usize = 10 << 20;
/// A longer line ends the search of its file, with an error.
const MAX_LINE_BYTES: usize = 64 << 20;
/// How much of a line is returned.
const EXCERPT_BYTES: usize = 500;

pub struct LineFinder {
    matcher: RegexMatcher,
    searcher: Searcher,
}

/// What a file turned out to be. A binary one may have had matches before its first NUL byte.
pub enum Kind {
    Text,
    Binary,
}

impl LineFinder {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::tool(format!("Invalid pattern: it is longer than {MAX_PATTERN_BYTES} bytes")));
        }
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true)
            .size_limit(MAX_COMPILED_BYTES)
            .build(pattern)
            .map_err(|error| Error::tool(format!("Invalid pattern: {error}")))?;
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        Ok(Self { matcher, searcher })
    }

    /// Calls `found` for each matching line. `is_cancelled` is asked before each read, so a huge file holds nobody up.
    pub fn find(
        &mut self,
        file: impl Read,
        is_cancelled: impl Fn() -> bool,
        found: impl FnMut(Line) -> ControlFlow<()>,
    ) -> io::Result<Kind> {
        let mut sink = Lines { matcher: &self.matcher, found, kind: Kind::Text };
        match self.searcher.search_reader(&self.matcher, Cancellable { file, is_cancelled }, &mut sink) {
            // The searcher's own error, which speaks of allocation.
            Err(error) if error.kind() == ErrorKind::Other => {
                Err(io::Error::other(format!("it has a line of over {MAX_LINE_BYTES} bytes")))
            }
            outcome => outcome.map(|()| sink.kind),
        }
    }
}

pub struct Line<'a> {
    pub number: u64,
    bytes: &'a [u8],
    matcher: &'a RegexMatcher,
}

impl Line<'_> {
    /// The line, or if it is long the part around its first match, with `…` at each cut.
    pub fn excerpt(&self) -> String {
        let line = self.bytes.strip_suffix(b"\n").unwrap_or(self.bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() <= EXCERPT_BYTES {
            return String::from_utf8_lossy(line).into();
        }
        let found_at = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let start = found_at.saturating_sub(EXCERPT_BYTES / 4).min(line.len() - EXCERPT_BYTES);
        let end = start + EXCERPT_BYTES;
        let mark = |is_cut| if is_cut { "…" } else { "" };
        // A cut may fall inside a character.
        let text = String::from_utf8_lossy(&line[start..end]);
        [mark(start > 0), text.trim_matches(char::REPLACEMENT_CHARACTER), mark(end < line.len())].concat()
    }
}

struct Lines<'a, F> {
    matcher: &'a RegexMatcher,
    found: F,
    kind: Kind,
}

impl<F: FnMut(Line) -> ControlFlow<()>> Sink for Lines<'_, F> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let line = Line { number: line.line_number().unwrap_or_default(), bytes: line.bytes(), matcher: self.matcher };
        Ok((self.found)(line).is_continue())
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.kind = Kind::Binary;
        Ok(false)
    }
}

struct Cancellable<R, F> {
    file: R,
    is_cancelled: F,
}

impl<R: Read, F: Fn() -> bool> Read for Cancellable<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.is_cancelled)() { Err(ErrorKind::ConnectionAborted.into()) } else { self.file.read(buffer) }
    }
}
