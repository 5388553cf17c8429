//! Input files, and places in them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{Code, Diagnostic};

pub(crate) const MAX_BYTES: u64 = 16 << 20;
pub(crate) const MAX_NESTING: usize = 64;

/// A file's text, without a byte-order mark and with LF line ends.
#[derive(Debug)]
pub(crate) struct Source {
    /// Relative to the project.
    pub(crate) path: String,
    pub(crate) text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// Without a byte-order mark, and with plain line ends.
pub(crate) fn normalised(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
}

impl Source {
    pub(crate) fn new(path: &str, text: String) -> Arc<Self> {
        Arc::new(Self { path: path.to_owned(), text: normalised(text), line_starts: OnceLock::new() })
    }

    pub(crate) fn read(root: &Path, path: &str) -> Result<Arc<Self>, Diagnostic> {
        Self::decode(path, read_bounded(&root.join(path)))
    }

    /// `None` stands for a file past the limit.
    pub(crate) fn decode(path: &str, read: io::Result<Option<Vec<u8>>>) -> Result<Arc<Self>, Diagnostic> {
        let about_file = |code, message| Diagnostic::new(code, message).at(Span::file(path));
        let bytes = read
            .map_err(|error| about_file(Code::UnreadableFile, format!("cannot read `{path}`: {error}")))?
            .ok_or_else(|| {
            about_file(Code::FileTooLarge, format!("`{path}` is larger than the limit of 16 MiB"))
        })?;
        String::from_utf8(bytes).map(|text| Self::new(path, text)).map_err(|error| {
            let valid =
                Self::new(path, String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]).into());
            Diagnostic::new(Code::NotUtf8, format!("`{path}` is not UTF-8 from here on")).at(valid.end())
        })
    }

    pub(crate) fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.ceil_char_boundary(range.end);
        Span { source: Arc::clone(self), range: start..end.max(start) }
    }

    pub(crate) fn end(self: &Arc<Self>) -> Span {
        let end = self.text.trim_end().len();
        self.span(end..end)
    }

    /// The offset of a line and a byte column, both from 0.
    pub(crate) fn offset(&self, line: usize, column: usize) -> usize {
        self.line_starts().get(line).map_or(self.text.len(), |start| start + column)
    }

    /// The offset of a line from 1 and a column in characters from 0, as Rust's tokens have them.
    pub(crate) fn offset_of_character(&self, line: usize, column: usize) -> usize {
        let start = self.offset(line.saturating_sub(1), 0);
        self.text[start..].char_indices().nth(column).map_or(self.text.len(), |(at, _)| start + at)
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts
            .get_or_init(|| [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect())
    }
}

/// `None` for a file past the limit.
pub(crate) fn read_bounded(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

#[derive(Clone, Debug)]
pub(crate) struct Span {
    source: Arc<Source>,
    range: Range<usize>,
}

/// Where a diagnostic points.
#[derive(Clone, Debug)]
pub struct Position<'a> {
    /// Relative to the project.
    pub file: &'a str,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// The whole line. Empty where the diagnostic is about a file as a whole.
    pub text: &'a str,
    /// The bytes of `text` to underline.
    pub underline: Range<usize>,
}

impl Span {
    /// A file as a whole.
    pub(crate) fn file(path: &str) -> Self {
        Source::new(path, String::new()).end()
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// The first whole `word` in this span, or all of the span.
    pub(crate) fn narrow_to(self, word: &str) -> Self {
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let text = self.text();
        let found = (text.match_indices(word).map(|(at, _)| at))
            .find(|at| !text[..*at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word));
        match found {
            Some(at) if !word.is_empty() => self.source.span(self.range.start + at..self.range.start + at + word.len()),
            _ => self,
        }
    }

    /// The rest of this span after the first whole `word`.
    pub(crate) fn after(self, word: &str) -> Self {
        match self.clone().narrow_to(word).range {
            found if found == self.range => self,
            found => self.source.span(found.end..self.range.end),
        }
    }

    pub(super) fn order(&self) -> (&str, usize) {
        (&self.source.path, self.range.start)
    }

    pub(super) fn position(&self) -> Position<'_> {
        let starts = self.source.line_starts();
        let line = starts.partition_point(|start| *start <= self.range.start);
        let line_start = starts[line - 1];
        let text = &self.source.text[line_start..starts.get(line).map_or(self.source.text.len(), |next| next - 1)];
        let underline = self.range.start - line_start..(self.range.end - line_start).min(text.len());
        Position { file: &self.source.path, line, column: text[..underline.start].chars().count() + 1, text, underline }
    }
}
