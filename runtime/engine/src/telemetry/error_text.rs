//! Keeping an error's text short.

/// The longest error text that is logged or stored.
const MAX_ERROR_BYTES: usize = 1000;

/// An error's text, cut to 1,000 bytes.
pub fn truncated(error: &impl ToString) -> String {
    let mut text = error.to_string();
    if text.len() > MAX_ERROR_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ERROR_BYTES));
        text.push('…');
    }
    text
}
