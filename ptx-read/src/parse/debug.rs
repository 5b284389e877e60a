//! Debugging directives. Files and lines are kept; DWARF data is only checked for its syntax.

use super::lexer::Kind;
use super::{Parsed, Parser, fail};
use crate::Location;

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed {
        self.advance();
        let number = self.literal("a file number")?;
        let number_span = self.previous;
        let quoted = self.expect_kind(Kind::String, "a path in quotes")?.text;
        let path = unescape(&quoted[1..quoted.len() - 1]);
        while self.eat(b',') {
            self.literal::<u64>("a time stamp or a size")?;
        }
        match self.module.files.insert(number, path) {
            Some(_) => fail(number_span, format!("file {number} is declared twice")),
            None => Ok(()),
        }
    }

    pub(super) fn source_location(&mut self) -> Parsed {
        self.advance();
        let key = |place: Location| [place.file, place.line, place.column];
        let mut location = self.place()?;
        if self.eat(b',') {
            self.expect_word("function_name")?;
            self.require_version(self.previous, "`function_name`", 7, 2);
            self.section_value()?;
            self.expect(b',')?;
            self.expect_word("inlined_at")?;
            let caller = self.place()?;
            let inlined_at = self.callers.get(&key(caller)).copied().flatten();
            location.inlined_at = Some(self.module.call_sites.len() as u32);
            self.module.call_sites.push(Location { inlined_at, ..caller });
        }
        self.callers.insert(key(location), location.inlined_at);
        self.location = Some(location);
        Ok(())
    }

    pub(super) fn intermediate_location(&mut self) -> Parsed {
        let span = self.advance().span;
        self.require_version(span, "`.loc_intermediate`", 9, 4);
        self.place().map(drop)
    }

    pub(super) fn intermediate_source(&mut self) -> Parsed {
        let span = self.advance().span;
        self.require_version(span, "`.nv_intermediate_source_section`", 9, 4);
        self.expect(b'{')?;
        while !self.eat(b'}') {
            for word in [".code_block", "{", ".ir_name", ":"] {
                self.expect_word(word)?;
            }
            self.expect_kind(Kind::String, "a language in quotes")?;
            self.expect_word(".sourceFileName")?;
            self.expect(b':')?;
            self.literal::<u32>("a file number")?;
            if self.token.text != ".source_begin" {
                return self.expected("`.source_begin`");
            }
            self.lexer.pass_until(".source_end");
            self.advance();
            self.expect_word(".source_end")?;
            self.expect(b'}')?;
        }
        Ok(())
    }

    /// Reads the names or numbers of the languages that a function was written in.
    pub(super) fn language(&mut self) -> Parsed {
        let span = self.advance().span;
        self.require_version(span, "`.language`", 9, 3);
        let one = |this: &mut Self| match this.token.kind {
            Kind::Number => this.literal::<u8>("a language").map(drop),
            _ => this.expect_kind(Kind::String, "a language").map(drop),
        };
        self.list(one).map(drop)
    }

    fn place(&mut self) -> Parsed<Location> {
        Ok(Location {
            file: self.literal("a file number")?,
            line: self.literal("a line number")?,
            column: self.literal("a column number")?,
            inlined_at: None,
        })
    }

    pub(super) fn section(&mut self) -> Parsed {
        self.advance();
        self.expect_kind(Kind::Dotted, "a section's name, such as `.debug_info`")?;
        self.expect(b'{')?;
        while !self.eat(b'}') {
            if let ".b8" | ".b16" | ".b32" | ".b64" = self.token.text {
                self.advance();
                self.list(Self::section_value)?;
            } else {
                self.expect_kind(Kind::Name, "data such as `.b8 1`, a label or `}`")?;
                self.expect(b':')?;
            }
        }
        Ok(())
    }

    /// Reads an integer, `label`, `label+offset` or `label-label`.
    fn section_value(&mut self) -> Parsed {
        if !matches!(self.token.kind, Kind::Name | Kind::Dotted) {
            return self.integer().map(drop);
        }
        self.advance();
        if self.eat(b'-') {
            return self.expect_kind(Kind::Name, "a label").map(drop);
        }
        self.offset().map(drop)
    }
}

/// Undoes the `\\` and octal escapes that compilers write in paths.
fn unescape(text: &str) -> String {
    let mut rest = text.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
