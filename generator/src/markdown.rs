//! Other people's text in Markdown, where it must stay text.

/// A fence that `text` cannot close.
pub(crate) fn fence(text: &str) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1)
}

/// One line that is safe in a paragraph, a list or a table's cell. Plain `code spans` are kept.
pub(crate) fn inline(text: &str) -> String {
    let line = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    let parts = line.split('`').collect::<Vec<_>>();
    let mut safe = String::new();
    let is_code = |place: usize| {
        let is_plain = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || " _.:/{}-=,".contains(c))
        };
        // Two spans that touch would read as one delimiter of two backticks.
        place % 2 == 1
            && place + 1 < parts.len()
            && is_plain(parts[place])
            && (place == 1 || !parts[place - 1].is_empty())
            && (place + 2 == parts.len() || !parts[place + 1].is_empty())
    };
    for (place, part) in parts.iter().enumerate() {
        if is_code(place) {
            safe.extend(["`", part, "`"]);
            continue;
        }
        safe.push_str(if place == 0 || is_code(place - 1) { "" } else { "\\`" });
        for (at, c) in part.char_indices() {
            let opens_a_block = place == 0 && "#+-=.)".contains(c) && part[..at].bytes().all(|b| b.is_ascii_digit());
            match c {
                // Neither a mention nor a link.
                '@' => safe.push_str("@&#8203;"),
                ':' if part[at..].starts_with("://") => safe.push_str(":&#8203;"),
                '<' => safe.push_str("&lt;"),
                '_' if part[..at].ends_with(char::is_alphanumeric)
                    && part[at + 1..].starts_with(char::is_alphanumeric) =>
                {
                    safe.push(c)
                }
                _ if opens_a_block || "\\*_[]>&|~!$".contains(c) => safe.extend(['\\', c]),
                _ => safe.push(c),
            }
        }
    }
    safe
}
