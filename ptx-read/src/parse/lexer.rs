//! Splits text into tokens, one at a time.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// `add`, `%r1`, `$L__BB0_1`, `_`.
    Name,
    /// A dot and a word: `.reg`, `.shared::cta`, `.32x32b`, `.x`.
    Dotted,
    Number,
    String,
    /// A mark such as `;`, or an operator such as `<<`.
    Mark,
    /// A character that PTX has no use for.
    Stray,
    UnclosedComment,
    UnclosedString,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    #[inline]
    pub fn is(&self, mark: u8) -> bool {
        matches!(self.text.as_bytes(), [only] if *only == mark)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    /// Where the line would start if each character so far were one byte.
    line_start: usize,
}

/// Whether each byte can follow the first of a name.
static FOLLOWS: [bool; 256] = {
    let (mut follows, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        follows[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    follows
};

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let at = text.len() - text.strip_prefix('\u{FEFF}').unwrap_or(text).len();
        Self { text, at, line: 1, line_start: at }
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        match self.text.as_bytes().get(at) {
            Some(&byte) => byte,
            None => 0,
        }
    }

    #[inline]
    fn end_of_word(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        while at < bytes.len() && FOLLOWS[bytes[at] as usize] {
            at += 1;
        }
        at
    }

    pub fn next(&mut self) -> Token<'a> {
        loop {
            let (start, second) = (self.at, self.byte(self.at + 1));
            let (kind, end) = match self.byte(start) {
                b' ' | b'\t' | 0x0B | 0x0C | 0x1A => {
                    self.at += 1;
                    continue;
                }
                b'\n' | b'\r' => {
                    self.pass(start + 1);
                    continue;
                }
                b'/' if second == b'/' => {
                    self.skip_line();
                    continue;
                }
                // What a C preprocessor leaves behind.
                b'#' if second == b' ' || self.text[start..].starts_with("#line") => {
                    self.skip_line();
                    continue;
                }
                b'/' if second == b'*' => match self.text[start + 2..].find("*/") {
                    Some(length) => {
                        self.pass(start + length + 4);
                        continue;
                    }
                    None => {
                        let token = self.take(Kind::UnclosedComment, start + 2);
                        self.pass(self.text.len());
                        return token;
                    }
                },
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => (Kind::Name, self.end_of_word(start)),
                b'%' if FOLLOWS[second as usize] => (Kind::Name, self.end_of_word(start + 1)),
                b'.' if FOLLOWS[second as usize] => (Kind::Dotted, self.end_of_dotted(start)),
                b'0'..=b'9' => (Kind::Number, self.end_of_number(start)),
                b'"' => return self.string(),
                first @ (b'<' | b'>' | b'&' | b'|') if second == first => (Kind::Mark, start + 2),
                b'<' | b'>' | b'=' | b'!' if second == b'=' => (Kind::Mark, start + 2),
                b'!'..=b'~' => (Kind::Mark, start + 1),
                _ => match self.text[start..].chars().next() {
                    Some(stray) => return self.take_wide(Kind::Stray, start + stray.len_utf8()),
                    None => (Kind::End, start),
                },
            };
            return self.take(kind, end);
        }
    }

    /// Reads `token` again as a number. Only the parser can tell `.5e-3` from `.5d`.
    pub fn reread_as_number(&mut self, token: Token<'a>) -> Token<'a> {
        self.at = token.span.start as usize;
        self.take(Kind::Number, self.end_of_number(self.at))
    }

    /// Goes to the end of the line.
    pub fn skip_line(&mut self) {
        let rest = &self.text.as_bytes()[self.at..];
        let length = rest.iter().position(|&byte| byte == b'\n' || byte == b'\r');
        self.at += length.unwrap_or(rest.len());
    }

    #[inline]
    fn take(&mut self, kind: Kind, end: usize) -> Token<'a> {
        let start = std::mem::replace(&mut self.at, end);
        let column = (start - self.line_start + 1) as u32;
        let span = Span { line: self.line, column, start: start as u32, end: end as u32 };
        Token { kind, text: &self.text[start..end], span }
    }

    /// Takes a token that may hold characters beyond ASCII.
    fn take_wide(&mut self, kind: Kind, end: usize) -> Token<'a> {
        let token = self.take(kind, end);
        self.line_start += token.text.len() - token.text.chars().count();
        token
    }

    /// Goes to `end`, counting lines and characters.
    #[inline]
    fn pass(&mut self, end: usize) {
        while self.at < end {
            let byte = self.byte(self.at);
            self.at += 1;
            if byte == b'\n' || (byte == b'\r' && self.byte(self.at) != b'\n') {
                (self.line, self.line_start) = (self.line + 1, self.at);
            } else if byte & 0xC0 == 0x80 {
                self.line_start += 1;
            }
        }
    }

    fn end_of_dotted(&self, start: usize) -> usize {
        let mut end = self.end_of_word(start + 1);
        while self.byte(end) == b':' && self.byte(end + 1) == b':' {
            end = self.end_of_word(end + 2);
            // A ratio, as in `.sp::2:4`.
            if self.byte(end) == b':' && self.byte(end + 1).is_ascii_digit() {
                end = self.end_of_word(end + 1);
            }
        }
        end
    }

    fn end_of_number(&self, start: usize) -> usize {
        let mut end = self.end_of_word(start);
        if self.byte(start) == b'0' && matches!(self.byte(start + 1) | 0x20, b'x' | b'f' | b'd') {
            return end;
        }
        if self.byte(end) == b'.' {
            end = self.end_of_word(end + 1);
        }
        if self.byte(end - 1) | 0x20 == b'e' && matches!(self.byte(end), b'+' | b'-') {
            end = self.end_of_word(end + 1);
        }
        end
    }

    fn string(&mut self) -> Token<'a> {
        let rest = &self.text[self.at + 1..];
        match rest.find(['"', '\n', '\r']).unwrap_or(rest.len()) {
            length if rest[length..].starts_with('"') => {
                self.take_wide(Kind::String, self.at + length + 2)
            }
            length => self.take_wide(Kind::UnclosedString, self.at + length + 1),
        }
    }
}
