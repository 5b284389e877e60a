//! The words, numbers and strings of one line.

use std::str::FromStr;

use crate::FindingKind;
use crate::ir::Site;

/// What is wrong, and where.
pub(super) struct Fault(pub FindingKind, pub Site, pub String);

pub(super) type Parsed<T> = Result<T, Fault>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    number: u32,
    line: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(number: u32, line: &'a str) -> Self {
        Self { number, line, rest: line.trim_start() }
    }

    /// This takes time in proportion to the column, so it is called once a line.
    pub fn site(&self) -> Site {
        let column = self.line[..self.line.len() - self.rest.len()].chars().count() + 1;
        Site::Text { line: self.number, column: column as u32 }
    }

    pub fn fault<T>(&self, message: impl ToString) -> Parsed<T> {
        Err(Fault(FindingKind::Syntax, self.site(), message.to_string()))
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        self.fault(self.expectation(what))
    }

    fn expectation(&self, what: &str) -> String {
        let found: String = self.rest.chars().take_while(|c| !c.is_whitespace()).take(40).collect();
        match self.at_end() {
            true => format!("expected {what} before the end of the line"),
            false => format!("expected {what}, found `{found}`"),
        }
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with("//")
    }

    pub fn end(&self) -> Parsed<()> {
        if self.at_end() { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn next_is(&self, test: impl Fn(char) -> bool) -> bool {
        self.rest.starts_with(test)
    }

    /// Takes a mark if it comes next.
    pub fn eat(&mut self, mark: &str) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    /// Takes letters, digits, underscores and any of `more`.
    pub fn word_with(&mut self, more: &str) -> &'a str {
        let end =
            self.rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || more.contains(c)));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        word
    }

    pub fn word(&mut self) -> &'a str {
        self.word_with("")
    }

    /// Takes a whole word if it comes next.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        (ahead.word() == keyword).then(|| *self = ahead).is_some()
    }

    /// Takes a word that is a `what`.
    pub fn value<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        let start = *self;
        self.word().parse().or_else(|_| start.expected(what))
    }

    /// `(value)`.
    pub fn argument<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        self.expect("(")?;
        let value = self.value(what)?;
        self.expect(")").map(|()| value)
    }

    /// `(item, ...)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn string(&mut self) -> Parsed<String> {
        let Some(inside) = self.rest.strip_prefix('"') else {
            return self.expected("a quoted name or text");
        };
        let mut chars = inside.chars();
        let mut text = String::new();
        loop {
            let c = match chars.next() {
                Some('"') => break,
                Some('\\') => escape(&mut chars),
                other => other,
            };
            let Some(c) = c else { return self.fault("this string has a bad escape, or no end") };
            text.push(c);
        }
        self.rest = chars.as_str().trim_start();
        Ok(text)
    }
}

fn escape(chars: &mut std::str::Chars) -> Option<char> {
    match chars.next()? {
        c @ ('"' | '\\') => Some(c),
        'n' => Some('\n'),
        'u' => {
            let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
            *chars = rest.chars();
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)
        }
        _ => None,
    }
}
