//! The texts that spans point into, and the way from a byte to its line and column.

use std::borrow::Cow;
use std::ops::{Index, Range};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use spmd_syntax::{FileId, Span};

/// A clone shares the texts, also those that are added later. So one report can point into all the programs of a run.
#[derive(Clone, Debug, Default)]
pub struct Sources(Arc<boxcar::Vec<SourceFile>>);

#[derive(Debug)]
pub struct SourceFile {
    /// What reports call it: a path as the user gave it, or one within the standard library.
    pub name: String,
    /// `None` for a text that is in no file, such as the standard library's.
    pub path: Option<PathBuf>,
    /// Without a byte-order mark.
    pub text: Cow<'static, str>,
    /// Most texts are never reported on, so this is worked out when first needed.
    line_starts: OnceLock<Vec<u32>>,
}

/// Both count from 1, and the column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineColumn {
    pub line: usize,
    pub column: usize,
}

impl Sources {
    pub fn iter(&self) -> impl Iterator<Item = &SourceFile> {
        self.0.iter().map(|(_, source)| source)
    }

    pub fn add(&self, name: String, path: Option<PathBuf>, text: impl Into<Cow<'static, str>>) -> FileId {
        FileId(self.0.push(SourceFile { name, path, text: text.into(), line_starts: OnceLock::new() }) as u32)
    }

    /// The line, from 1, on which a span starts.
    pub fn line(&self, span: Span) -> usize {
        self[span.file].line(span.start)
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.0[file.0 as usize]
    }
}

impl SourceFile {
    /// The folder that it is in. It is empty for the current one.
    pub fn folder(&self) -> PathBuf {
        self.path.as_deref().and_then(Path::parent).map(PathBuf::from).unwrap_or_default()
    }

    /// The line, from 1, that holds a byte.
    pub fn line(&self, offset: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= offset)
    }

    pub fn position(&self, offset: u32) -> LineColumn {
        let line = self.line(offset);
        let start = self.line_range(line).start;
        LineColumn { line, column: self.text[start..offset as usize].chars().count() + 1 }
    }

    /// The bytes of a line, counted from 1, without its LF or CRLF.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self.line_starts()[line - 1] as usize;
        start..start + self.text[start..].lines().next().map_or(0, str::len)
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let later = self.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            std::iter::once(0).chain(later).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_lines_leave_out_their_ends() {
        let sources = Sources::default();
        let file = sources.add("a".into(), None, "é = 1\r\n\n日本 x\n");
        let source = &sources[file];
        let at = |offset| (source.position(offset).line, source.position(offset).column);
        assert_eq!([at(0), at(3), at(8), at(16), at(18)], [(1, 1), (1, 3), (2, 1), (3, 4), (4, 1)]);
        assert_eq!([1, 2, 3, 4].map(|line| source.line_range(line)), [0..6, 8..8, 9..17, 18..18]);
    }
}
