//! Refuses deep nesting before any recursive parser meets it.

use crate::diagnostics::MAX_NESTING;

/// The offset at which brackets and dotted names, taken together, pass the limit. Dots count because
/// `option (a).b.c = { … }` nests its value as deeply as brackets would.
pub(super) fn first_too_deep(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let skip_to =
        |from: usize, end: &str| text[from..].find(end).map_or(bytes.len(), |found| from + found + end.len() - 1);
    let mut outer = Vec::new();
    let mut depth = 0;
    let mut dots = 0;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match (byte, bytes.get(at + 1)) {
            (b'/', Some(b'/')) | (b'#', _) => at = skip_to(at, "\n"),
            (b'/', Some(b'*')) => at = skip_to(at + 2, "*/"),
            (b'"' | b'\'', _) => {
                at += 1;
                while bytes.get(at).is_some_and(|inner| inner != byte && *inner != b'\n') {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                dots = 0;
            }
            (b'{' | b'[' | b'<', _) => {
                outer.push(depth);
                depth = depth + dots + 1;
                dots = 0;
            }
            (b'}' | b']' | b'>', _) => (depth, dots) = (outer.pop().unwrap_or(0), 0),
            (b';' | b',' | b':', _) => dots = 0,
            (b'.', _) => dots += 1,
            _ => {}
        }
        if depth + dots > MAX_NESTING {
            return Some(at);
        }
        at += 1;
    }
    None
}
