//! JSON values as text, and their measures.

use serde_json::Value;

/// Most keys and names are no longer than this.
const SHORT_STRING_BYTES: usize = 128;

/// JSON with its keys in order, whether or not serde_json's `preserve_order` is on.
pub(crate) fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// A string's own text, or any other value's JSON.
pub(crate) fn spelling(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Whether a text is this value as JSON, in any layout.
pub(crate) fn is_json_of(text: &str, value: &Value) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|spelt| spelt == *value)
}

/// How many arrays and objects lie inside each other at the deepest place.
pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(members) => 1 + members.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// About how many bytes this JSON text takes once it has been read into a `Value`. For small objects that is 80 times
/// its length, so a limit on the text alone would bound little.
pub(crate) fn parsed_size(json: &str) -> usize {
    /// A map allocates room for eleven members at a time.
    const OBJECT: usize = 640;
    /// Its share of the further room that a large map allocates.
    const MEMBER: usize = 64;
    /// A `Vec` allocates room for four values at first.
    const ARRAY: usize = 4 * size_of::<Value>();
    /// The allocator's smallest block.
    const STRING: usize = 32;

    let json = json.as_bytes();
    let mut size = json.len();
    let mut at = 0;
    while let Some(byte) = json.get(at) {
        at += 1;
        size += match byte {
            b'{' => OBJECT,
            b'[' => ARRAY,
            b',' => size_of::<Value>(),
            b':' => MEMBER - size_of::<Value>().min(MEMBER),
            b'"' => {
                at = end_of_string(json, at);
                STRING
            }
            _ => 0,
        };
    }
    size
}

/// The position after the quote that closes the string which starts at `at`.
#[inline]
pub(crate) fn end_of_string(json: &[u8], mut at: usize) -> usize {
    at += plain_length(json.get(at..).unwrap_or_default());
    if json.get(at) == Some(&b'"') {
        return at + 1;
    }
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
}

/// How many bytes come before the first quote, backslash or control character. It stops at [`SHORT_STRING_BYTES`].
///
/// It tests eight at a time in one integer, since such strings are too short for `memchr` to pay for its start.
#[inline(always)]
fn plain_length(text: &[u8]) -> usize {
    let in_each_byte = |byte: u8| u64::from_le_bytes([byte; 8]);
    // A byte that is below the limit borrows, which sets its top bit. That can only disturb the bytes after it.
    let marks_below = |word: u64, limit: u8| word.wrapping_sub(in_each_byte(limit)) & !word & in_each_byte(0x80);
    let marks_equal = |word: u64, byte: u8| marks_below(word ^ in_each_byte(byte), 1);

    let text = &text[..text.len().min(SHORT_STRING_BYTES)];
    let mut length = 0;
    while let Some(word) = text[length..].first_chunk().copied().map(u64::from_le_bytes) {
        let marks = marks_equal(word, b'"') | marks_equal(word, b'\\') | marks_below(word, b' ');
        if marks != 0 {
            return length + marks.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + text[length..].iter().take_while(|byte| **byte != b'"' && **byte != b'\\' && **byte >= b' ').count()
}

/// The length of the string at the start of `json`, with its quotes, if it is short and has no escape.
#[inline(always)]
pub(crate) fn plain_string_length(json: &[u8]) -> Option<usize> {
    let inner = json.strip_prefix(b"\"")?;
    let length = plain_length(inner);
    (inner.get(length) == Some(&b'"')).then_some(length + 2)
}

/// The whole number at the start of `json` and its length, if it has no sign and at most 15 digits, and ends a member or
/// an item.
#[inline(always)]
pub(crate) fn plain_integer(json: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0;
    for (length, byte) in json.iter().take(16).enumerate() {
        match byte {
            b'0'..=b'9' => number = number * 10 + u64::from(byte - b'0'),
            b',' | b'}' | b']' if length == 1 || (length > 1 && json[0] != b'0') => return Some((number, length)),
            _ => break,
        }
    }
    None
}

#[inline]
pub(crate) fn skip_space(json: &str) -> &str {
    // Most JSON has none.
    if json.as_bytes().first().is_none_or(|byte| *byte > b' ') {
        return json;
    }
    json.trim_start_matches([' ', '\t', '\r', '\n'])
}

/// Whether JSON text would end a frame early. In JSON, a line break can only stand between tokens.
pub(crate) fn has_line_break(json: &str) -> bool {
    memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some()
}

/// The same JSON, with a space for each line break.
#[cfg(feature = "client-stdio")]
pub(crate) fn on_one_line(json: &str) -> std::borrow::Cow<'_, str> {
    if has_line_break(json) { json.replace(['\n', '\r'], " ").into() } else { json.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_in_every_place_ends_a_plain_run_exactly_when_json_needs_it_escaped() {
        for filler in [b'!', b'#', b']', 0x80, 0xff] {
            for place in 0..19 {
                for byte in u8::MIN..=u8::MAX {
                    let mut text = [filler; 19];
                    text[place] = byte;
                    let expected = if matches!(byte, b'"' | b'\\' | ..b' ') { place } else { text.len() };
                    assert_eq!(plain_length(&text), expected, "{text:?}");
                }
            }
        }
    }

    #[test]
    fn the_end_of_a_string_is_found_at_any_length_and_past_an_escaped_quote() {
        for length in 0..2 * SHORT_STRING_BYTES {
            for escape in ["", r#"\""#, r"\\"] {
                let string = format!("\"{}{escape}\"", "a".repeat(length));
                assert_eq!(end_of_string(format!("{string},\"b\"").as_bytes(), 1), string.len(), "{string}");
            }
        }
    }

    #[test]
    fn only_a_short_whole_number_that_json_allows_is_plain() {
        assert_eq!(plain_integer(b"0}"), Some((0, 1)));
        assert_eq!(plain_integer(b"999999999999999,"), Some((999_999_999_999_999, 15)));
        for other in ["01,", "1.5,", "1e3]", "-1,", "1 ,", "1", ",", "9999999999999999,"] {
            assert_eq!(plain_integer(other.as_bytes()), None, "{other}");
        }
    }
}
