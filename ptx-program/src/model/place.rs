//! Where things stand: in the PTX text, and in the source that it was compiled from.

use std::fmt;
use std::iter::successors;
use std::ops::Range;

use super::Module;

/// A stretch of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The line on which it starts, counted from 1.
    pub line: u32,
    /// The character of that line at which it starts, counted from 1.
    pub column: u32,
    /// The offset of its first byte.
    pub start: u32,
    /// The offset after its last byte.
    pub end: u32,
}

impl Span {
    #[doc(hidden)]
    #[inline]
    pub fn new(line: u32, column: u32, bytes: Range<usize>) -> Self {
        Self { line, column, start: bytes.start as u32, end: bytes.end as u32 }
    }

    /// Its bytes.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From its start to the end of `last`.
    #[doc(hidden)]
    #[inline]
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end.max(self.end), ..self }
    }
}

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// A key of [`Module::files`](super::Module::files).
    pub file: u32,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1; 0 if unknown.
    pub column: u32,
    /// The call that it was inlined at, as an index into
    /// [`Module::call_sites`](super::Module::call_sites).
    pub inlined_at: Option<u32>,
}

/// Where something stands. A module that was never text has only locations, and empty spans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// In the PTX text.
    pub span: Span,
    /// In the source, if that is known.
    pub location: Option<Location>,
}

impl From<Span> for Place {
    fn from(span: Span) -> Self {
        Self { span, location: None }
    }
}

/// A [`Location`] with its file looked up. It prints as `FILE:LINE:COLUMN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourcePosition<'a> {
    /// The path that `.file` gives.
    pub file: &'a str,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1; 0 if unknown.
    pub column: u32,
}

impl fmt::Display for SourcePosition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column != 0 {
            write!(f, ":{}", self.column)?;
        }
        Ok(())
    }
}

#[doc(hidden)]
impl Module {
    /// Where `location` is in the source, and then each call that it was inlined at.
    pub fn source_positions(
        &self,
        location: Option<Location>,
    ) -> impl Iterator<Item = SourcePosition<'_>> {
        /// How many inlined calls are followed.
        const DEPTH: usize = 16;
        let caller = |inner: &Location| Some(self.call_sites[inner.inlined_at? as usize]);
        // Line 0 stands for code that the compiler made up.
        let chain = successors(location, caller).take(DEPTH).filter(|location| location.line != 0);
        chain.filter_map(|Location { file, line, column, inlined_at: _ }| {
            Some(SourcePosition { file: self.files.get(&file)?, line, column })
        })
    }
}
