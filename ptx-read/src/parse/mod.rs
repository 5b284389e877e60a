//! Reads a module in one pass, resolving names and opcodes as it goes.
//!
//! Each file adds the methods for one part of the grammar to [`Parser`]. A method that cannot go
//! on returns its error, and the loop over statements or directives finds the next one. Only
//! expressions and initialisers recurse, and to a limited depth.

mod body;
mod call;
mod debug;
mod declaration;
mod directive;
mod expression;
mod function;
mod initializer;
mod instruction;
mod lexer;
mod loose;
mod names;
mod operand;
mod sum;

use std::rc::Rc;

use lexer::{Kind, Lexer, Token};
use ptx_program::Requirement;
use ptx_table::{Availability, Target, Version};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Diagnostic, Function, FunctionId, Location, Module, Span, limits};

type Parsed<T = ()> = Result<T, Box<Diagnostic>>;

#[cold]
fn fail<T>(span: Span, message: impl Into<String>) -> Parsed<T> {
    Err(Diagnostic::new(span, message).into())
}

/// Reads as much of a module as can be read.
pub(crate) fn module(text: &str) -> (Module, Vec<Diagnostic>) {
    if text.len() > limits::TEXT_BYTES {
        let parser = Parser::new("");
        let message = format!("the text is longer than the limit of {} bytes", limits::TEXT_BYTES);
        return (parser.module, vec![Diagnostic::new(parser.token.span, message)]);
    }
    let mut parser = Parser::new(text);
    parser.directives();
    (parser.module, parser.errors)
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    /// The next token.
    token: Token<'a>,
    /// Where the last token taken stands.
    previous: Span,
    module: Module,
    errors: Vec<Diagnostic>,
    names: names::Names<'a>,
    instructions: instruction::Workspace<'a>,
    /// The function being read.
    current: Option<FunctionId>,
    /// What each of the module's functions takes and returns.
    prototypes: Vec<Rc<call::Prototype>>,
    /// Equal prototypes are one allocation, so that to compare them takes no time.
    distinct_prototypes: FxHashSet<Rc<call::Prototype>>,
    location: Option<Location>,
    /// Where each file, line and column was inlined at when a `.loc` last named it.
    callers: FxHashMap<[u32; 3], Option<u32>>,
    initializer_bytes: u64,
    /// How many labels each `L<count>` so far has stood for, in all.
    numbered_labels: u64,
    /// Whether `.target` says `texmode_independent`.
    independent_samplers: bool,
}

/// A place to read from again.
type Checkpoint<'a> = (Lexer<'a>, Token<'a>);

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        let mut lexer = Lexer::new(text);
        let token = lexer.next();
        let module = Module::new(Target::ALL[0], Version::LATEST);
        Self {
            text,
            lexer,
            token,
            previous: token.span,
            module,
            errors: Vec::new(),
            names: names::Names::default(),
            instructions: instruction::Workspace::default(),
            current: None,
            prototypes: Vec::new(),
            distinct_prototypes: FxHashSet::default(),
            location: None,
            callers: FxHashMap::default(),
            initializer_bytes: 0,
            numbered_labels: 0,
            independent_samplers: false,
        }
    }

    #[inline]
    fn function(&mut self) -> &mut Function {
        let id = self.current.expect("statements and parameters are read only within a function");
        &mut self.module.functions[id.index()]
    }

    #[inline]
    fn advance(&mut self) -> Token<'a> {
        let token = self.token;
        self.previous = token.span;
        self.lexer.next_into(&mut self.token);
        token
    }

    /// The token after the next.
    fn peek(&self) -> Token<'a> {
        { self.lexer }.next()
    }

    fn checkpoint(&self) -> Checkpoint<'a> {
        (self.lexer, self.token)
    }

    fn rewind(&mut self, checkpoint: Checkpoint<'a>) {
        (self.lexer, self.token) = checkpoint;
    }

    #[inline]
    fn starts_line(&self) -> bool {
        self.token.span.line > self.previous.line
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let found = self.token.is(mark);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.token.text == word;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, mark: u8) -> Parsed {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{}`", char::from(mark))) }
    }

    fn expect_word(&mut self, word: &str) -> Parsed {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    #[inline]
    fn expect_kind(&mut self, kind: Kind, what: &str) -> Parsed<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Takes the `;`. If it was only forgotten at the end of a line, the next line is not lost.
    #[inline]
    fn end_statement(&mut self) -> Parsed {
        if self.eat(b';') {
            return Ok(());
        }
        if !self.starts_line() && !self.token.is(b'}') {
            return self.expected("`;`");
        }
        self.report(self.previous, "expected `;` after this");
        Ok(())
    }

    /// Reads one or more of something, between commas.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a list in parentheses, which may be empty or absent.
    fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat(b'(') || self.eat(b')') {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(b')').map(|()| items)
    }

    #[cold]
    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let Token { kind, text, span, .. } = self.token;
        match kind {
            Kind::End => fail(self.previous, format!("expected {what}, but the text ends here")),
            Kind::UnclosedComment => fail(span, "this comment is never closed"),
            Kind::UnclosedString => fail(span, "this string is not closed on its line"),
            Kind::Stray => {
                let code = text.chars().next().map_or(0, u32::from);
                fail(span, format!("the character U+{code:04X} can stand only in a comment"))
            }
            Kind::String => fail(span, format!("expected {what}, found a string")),
            Kind::Name | Kind::Dotted | Kind::Number | Kind::Mark => {
                fail(span, format!("expected {what}, found `{text}`"))
            }
        }
    }

    /// Records an error after which reading can go on in place.
    #[cold]
    fn report(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(Diagnostic::new(span, message));
    }

    /// Records the error of a step that has left the parser where it can go on.
    fn absorb(&mut self, result: Parsed) {
        self.errors.extend(result.err().map(|error| *error));
    }

    fn require(&mut self, span: Span, what: &'static str, availability: Availability) {
        self.module.requirements.push(Requirement { place: span.into(), what, availability });
    }

    fn require_version(&mut self, span: Span, what: &'static str, major: u8, minor: u8) {
        self.require(span, what, Availability::EVERYWHERE.since(major, minor));
    }

    /// Ends reading, after a limit is passed.
    fn abandon(&mut self) {
        self.lexer = Lexer::new("");
        self.token = self.lexer.next();
    }
}
