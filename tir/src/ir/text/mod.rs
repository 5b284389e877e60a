//! The IR as text: a statement a line, in the format that `docs/ir.md` describes.

mod cursor;
mod parse;
mod parse_statement;
mod print;

/// The format's version. Text with no `tir N` line is version 1.
const VERSION: u32 = 1;
