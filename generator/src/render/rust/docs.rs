//! A contract's comment to a doc comment that shows the same text.
//!
//! Prose is escaped, so that it cannot become a link, HTML or a doctest. Anything laid out by hand,
//! such as a list, a table or code, goes into a `text` fence as it is.

/// The `///` lines of `comment`, each with `indent` before it.
pub(super) fn doc_comment(comment: &str, indent: &str) -> String {
    if comment.is_empty() {
        return String::new();
    }
    let cleaned;
    let comment = if comment.bytes().any(|b| (b < b' ' && b != b'\n') || b >= 0x7f) {
        cleaned = comment.replace(is_invisible, " ");
        &cleaned
    } else {
        comment
    };
    let lines: Vec<&str> = comment.split('\n').map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end()).collect();
    let mut docs = Docs { text: String::with_capacity(comment.len() + lines.len() * (indent.len() + 6)), indent };
    let mut verbatim: Vec<&str> = Vec::new();
    let mut in_fence = false;
    for paragraph in lines.split(|line| line.is_empty()).filter(|paragraph| !paragraph.is_empty()) {
        if in_fence || !paragraph.iter().all(|line| is_prose(line)) {
            in_fence ^= paragraph.iter().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1;
            verbatim.extend((!verbatim.is_empty()).then_some(""));
            verbatim.extend(paragraph);
        } else {
            docs.fence(&mut verbatim);
            docs.prose(paragraph);
        }
    }
    docs.fence(&mut verbatim);
    docs.text
}

/// Control characters, and those that reorder text, which rustc refuses in comments.
pub(crate) fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_prose(line: &str) -> bool {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = after_digits.len() < line.len() && after_digits.starts_with(['.', ')']);
    !numbered && !line.starts_with("```") && !line.starts_with(|c: char| c.is_whitespace() || "-+*#>|=~:_".contains(c))
}

struct Docs<'a> {
    text: String,
    indent: &'a str,
}

impl Docs<'_> {
    fn line(&mut self, line: &str) {
        self.text.extend([self.indent, if line.is_empty() { "///" } else { "/// " }, line, "\n"]);
    }

    fn paragraph_break(&mut self) {
        if !self.text.is_empty() {
            self.line("");
        }
    }

    fn fence(&mut self, lines: &mut Vec<&str>) {
        let Some(fence) = lines.iter().map(|line| crate::markdown::fence(line)).max() else { return };
        self.paragraph_break();
        self.line(&format!("{fence}text"));
        lines.drain(..).for_each(|line| self.line(line));
        self.line(&fence);
    }

    fn prose(&mut self, lines: &[&str]) {
        self.paragraph_break();
        for line in lines {
            self.text.extend([self.indent, "/// "]);
            escape(line, &mut self.text);
            self.text.push('\n');
        }
    }
}

/// Keeps `code spans`, makes links of URLs, and escapes everything else that Markdown would read.
fn escape(line: &str, out: &mut String) {
    let bytes = line.as_bytes();
    let mut copied = 0;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        let before = at.checked_sub(1).map_or(b' ', |before| bytes[before]);
        match byte {
            b'`' if before != b'`' && code_span(&line[at..]) > 0 => at += code_span(&line[at..]) - 1,
            b'_' if before.is_ascii_alphanumeric() => {}
            b'`' | b'_' | b'\\' | b'[' | b']' | b'<' | b'&' | b'*' | b'~' => {
                out.extend([&line[copied..at], "\\"]);
                copied = at;
            }
            b':' if line[at..].starts_with("://") => {
                if let Some(scheme) = ["https", "http"].iter().find(|scheme| line[copied..at].ends_with(**scheme)) {
                    let start = at - scheme.len();
                    let end = line[at..]
                        .find(|c: char| !c.is_ascii_graphic() || "<>\"`[]()".contains(c))
                        .map_or(line.len(), |end| at + end);
                    let url = line[start..end].trim_end_matches(['.', ',', ';', ':']);
                    out.extend([&line[copied..start], "<", url, ">"]);
                    copied = start + url.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    out.push_str(&line[copied..]);
}

/// The length of the single-backtick span with which `text` begins, or 0.
fn code_span(text: &str) -> usize {
    text[1..]
        .find('`')
        .filter(|length| *length > 0 && !text[length + 2..].starts_with('`'))
        .map_or(0, |length| length + 2)
}
