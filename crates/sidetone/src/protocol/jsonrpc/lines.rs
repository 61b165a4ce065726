//! Cuts a byte stream into lines, without holding one that is too long.

use super::envelope::{Malformed, oversized};

/// How much of each end of an oversized line is kept, to find its id.
const KEPT: usize = 8_192;

pub(crate) enum Line<'a> {
    Whole(&'a [u8]),
    Oversized(Malformed),
}

pub(crate) struct Lines {
    limit: usize,
    /// The line so far; or, once it has passed the limit, its latest bytes.
    partial: Vec<u8>,
    /// The start of a line that has passed the limit.
    head: Option<Vec<u8>>,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), head: None }
    }

    /// Passes on each line that `bytes` completes, except blank ones.
    pub fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(Line<'_>)) {
        while !bytes.is_empty() {
            bytes = &bytes[self.feed_one(bytes, &mut each)..];
        }
    }

    /// As `feed`, up to the first line break. It says how many bytes it took.
    #[inline]
    pub fn feed_one(&mut self, bytes: &[u8], mut each: impl FnMut(Line<'_>)) -> usize {
        let Some(end) = memchr::memchr(b'\n', bytes) else {
            self.hold(bytes);
            return bytes.len();
        };
        if self.partial.is_empty() && self.head.is_none() && end <= self.limit {
            emit(&bytes[..end], &mut each);
        } else {
            self.hold(&bytes[..end]);
            self.finish(each);
        }
        end + 1
    }

    /// Passes on a last line that has no line break.
    pub fn finish(&mut self, mut each: impl FnMut(Line<'_>)) {
        let line = std::mem::take(&mut self.partial);
        match self.head.take() {
            Some(head) => each(Line::Oversized(oversized(&head, &line, self.limit))),
            None => emit(&line, &mut each),
        }
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(bytes);
        let length = self.partial.len() - usize::from(self.partial.ends_with(b"\r"));
        if self.head.is_none() && length > self.limit {
            self.head = Some(self.partial[..KEPT.min(length)].to_vec());
        }
        if self.head.is_some() && length > KEPT {
            self.partial = self.partial[length - KEPT..].to_vec();
        }
    }
}

#[inline]
fn emit(line: &[u8], each: &mut impl FnMut(Line<'_>)) {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if !line.is_empty() {
        each(Line::Whole(line));
    }
}
