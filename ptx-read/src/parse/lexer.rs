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
    /// The character, if this is a mark of one; else 0.
    pub mark: u8,
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    #[inline]
    pub fn is(&self, mark: u8) -> bool {
        self.mark == mark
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
    let mut follows = [false; 256];
    let mut byte = 0_u8;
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
    fn follows(&self, at: usize) -> bool {
        FOLLOWS[self.byte(at) as usize]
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
        let mut token = self.take(Kind::End, self.at);
        self.next_into(&mut token);
        token
    }

    /// Writes the next token in place, which is much faster than to return and copy it.
    ///
    /// Only what makes up most of a module is handled here.
    pub fn next_into(&mut self, token: &mut Token<'a>) {
        let mut start = self.at;
        let (kind, mark, end) = loop {
            break match self.byte(start) {
                b' ' | b'\t' => {
                    start += 1;
                    continue;
                }
                b'\n' => {
                    start += 1;
                    (self.line, self.line_start) = (self.line + 1, start);
                    continue;
                }
                mark @ (b',' | b';' | b'[' | b']' | b'{' | b'}' | b'+') => {
                    (Kind::Mark, mark, start + 1)
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => {
                    (Kind::Name, 0, self.end_of_word(start + 1))
                }
                b'%' if self.follows(start + 1) => (Kind::Name, 0, self.end_of_word(start + 2)),
                b'.' if self.follows(start + 1) => (Kind::Dotted, 0, self.end_of_dotted(start)),
                b'0'..=b'9' => (Kind::Number, 0, self.end_of_number(start)),
                _ => {
                    self.at = start;
                    if let Some(rare) = self.rare_token() {
                        return *token = rare;
                    }
                    start = self.at;
                    continue;
                }
            };
        };
        self.at = start;
        *token = Token { mark, ..self.take(kind, end) };
    }

    /// Takes any other token, or skips a comment or a blank and returns `None`.
    #[inline(never)]
    fn rare_token(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        match (self.byte(start), self.byte(start + 1)) {
            (b'\r' | 0x0B | 0x0C | 0x1A, _) => self.pass(start + 1),
            // `#` starts what a C preprocessor leaves behind.
            (b'/', b'/') | (b'#', b' ') => self.skip_line(),
            (b'#', _) if self.text[start..].starts_with("#line") => self.skip_line(),
            (b'/', b'*') => match self.text[start + 2..].find("*/") {
                Some(length) => self.pass(start + length + 4),
                None => {
                    let token = self.take(Kind::UnclosedComment, start + 2);
                    self.pass(self.text.len());
                    return Some(token);
                }
            },
            (b'"', _) => return Some(self.string()),
            (b'<', b'<')
            | (b'>', b'>')
            | (b'&', b'&')
            | (b'|', b'|')
            | (b'<' | b'>' | b'=' | b'!', b'=') => {
                return Some(self.take(Kind::Mark, start + 2));
            }
            (mark @ b'!'..=b'~', _) => {
                return Some(Token { mark, ..self.take(Kind::Mark, start + 1) });
            }
            _ => {
                return Some(match self.text[start..].chars().next() {
                    Some(stray) => self.take_wide(Kind::Stray, start + stray.len_utf8()),
                    None => self.take(Kind::End, start),
                });
            }
        }
        None
    }

    /// Passes the dotted words that touch the last token, and returns where they end.
    #[inline]
    pub fn pass_dotted(&mut self) -> u32 {
        while self.byte(self.at) == b'.' && self.follows(self.at + 1) {
            self.at = self.end_of_dotted(self.at);
        }
        self.at as u32
    }

    /// Whether an operand ends right after the last token.
    #[inline]
    pub fn at_separator(&self) -> bool {
        matches!(self.byte(self.at), b',' | b';' | b']' | b'}')
    }

    /// Reads `token` again as a number. Only the parser can tell `.5e-3` from `.5d`.
    pub fn reread_as_number(&mut self, token: Token<'a>) -> Token<'a> {
        self.at = token.span.start as usize;
        self.take(Kind::Number, self.end_of_number(self.at))
    }

    /// Passes text of another language, up to `marker` or else to the end.
    pub fn pass_until(&mut self, marker: &str) {
        self.pass(
            self.text[self.at..].find(marker).map_or(self.text.len(), |length| self.at + length),
        );
    }

    /// Goes to the end of the line.
    fn skip_line(&mut self) {
        let rest = &self.text.as_bytes()[self.at..];
        let length = rest.iter().position(|&byte| byte == b'\n' || byte == b'\r');
        self.at += length.unwrap_or(rest.len());
    }

    #[inline(always)]
    fn take(&mut self, kind: Kind, end: usize) -> Token<'a> {
        let start = std::mem::replace(&mut self.at, end);
        let column = (start - self.line_start + 1) as u32;
        let span = Span::new(self.line, column, start..end);
        Token { kind, mark: 0, text: &self.text[start..end], span }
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

    #[inline]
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
