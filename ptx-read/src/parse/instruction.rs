//! Instructions: the opcode names a form, and the table judges the operands.

use std::borrow::Cow;
use std::ops::Range;

use ptx_table::{Argument, Decoration, Form, Punctuation, Value};

use super::lexer::{Kind, Token};
use super::names::{Jump, JumpSite};
use super::{Parsed, Parser, fail};
use crate::{Diagnostic, Operand, Operation, Span, Term};

/// The operands of the statement being read.
#[derive(Default)]
pub(super) struct Workspace<'a> {
    /// The form of the statement, unless it is a call.
    form: Option<&'static Form>,
    /// Each operand as the table judges it, as the module keeps it, and as it was written.
    pub arguments: Vec<Argument>,
    pub operands: Vec<Operand>,
    pub spans: Vec<Span>,
    /// The operands that can only be labels, with their indices.
    pub labels: Vec<(usize, Token<'a>)>,
    /// The indices of the operands written `name + constant`, and of the names of functions.
    pub sums: Vec<usize>,
}

impl Workspace<'_> {
    pub fn clear(&mut self) {
        self.form = None;
        self.arguments.clear();
        self.operands.clear();
        self.spans.clear();
        self.labels.clear();
        self.sums.clear();
    }

    #[inline]
    pub fn push(&mut self, term: Term, value: Value, span: Span) {
        let decoration = Decoration::NONE;
        self.arguments.push(Argument { value, punctuation: Punctuation::empty(), decoration });
        self.operands.push(Operand { term, offset: 0, decoration });
        self.spans.push(span);
    }

    /// Puts marks around the operands from `first` on, of which there is at least one.
    #[inline]
    pub fn enclose(&mut self, first: usize, marks: Punctuation) {
        let closing = Punctuation::CLOSES_BRACE | Punctuation::CLOSES_BRACKET;
        let last = self.arguments.len() - 1;
        self.arguments[first].punctuation |= marks - closing;
        self.arguments[last].punctuation |= marks & closing;
    }

    pub fn decorate(&mut self, at: usize, change: impl Fn(&mut Decoration)) {
        change(&mut self.arguments[at].decoration);
        change(&mut self.operands[at].decoration);
    }

    pub fn form_has(&self, test: impl Fn(&ptx_table::Leaf) -> bool) -> bool {
        let signatures = self.form.map_or(&[][..], Form::signatures);
        signatures.iter().flat_map(|signature| &signature.leaves).any(test)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self, name: Token<'a>) -> Parsed<(Operation, Span)> {
        let (form, span) = self.opcode(name)?;
        self.instructions.clear();
        self.instructions.form = Some(form);
        let forgot_semicolon = self.starts_line() && !self.instructions.form_has(|_| true);
        if !self.token.is(b';') && !self.token.is(b'}') && !forgot_semicolon {
            self.operands()?;
        }
        if !self.token.is(b';') && !self.token.is(b'}') && !self.starts_line() {
            return self.expected("`,` or `;`");
        }
        self.instructions.type_sums(form);
        let mut matched = form.match_declared(&self.instructions.arguments);
        if matched.is_err() {
            matched = self.instructions.match_loosely(form).map_or(matched, Ok);
        }
        let signature = matched.map_err(|error| {
            let at = error.argument.map_or(span, |at| self.instructions.spans[at]);
            Diagnostic::new(at, error.message)
        })?;
        self.check_labels(form)?;
        self.end_statement()?;
        Ok((Operation::Instruction { form, signature }, span))
    }

    /// An instruction that takes a label and an index jumps through a list; others to one label.
    fn check_labels(&self, form: &Form) -> Parsed {
        let Workspace { arguments, operands, spans, .. } = &self.instructions;
        let Some(Argument { value: Value::Label, .. }) = arguments.last() else { return Ok(()) };
        let last = arguments.len() - 1;
        match (matches!(operands[last].term, Term::BranchTargets(_)), last > 0) {
            (true, false) => fail(spans[last], format!("`{form}` takes a label, not a list")),
            (false, true) => fail(
                spans[last],
                format!("`{form}` takes a `.branchtargets` list declared before it"),
            ),
            (true, true) | (false, false) => Ok(()),
        }
    }

    /// Moves the operands into the function, and returns their place there.
    pub(super) fn keep_operands(&mut self) -> Range<u32> {
        let Some(id) = self.current else { return 0..0 };
        let operands = &mut self.module.functions[id.index()].operands;
        let first = operands.len();
        for &(at, label) in &self.instructions.labels {
            let jump = Jump { span: label.span, site: JumpSite::Operand(first + at) };
            self.names.jump(label.text.into(), jump);
        }
        operands.extend_from_slice(&self.instructions.operands);
        first as u32..operands.len() as u32
    }

    fn opcode(&mut self, name: Token<'a>) -> Parsed<(&'static Form, Span)> {
        let mut span = name.span;
        if self.token.kind == Kind::Dotted && self.token.span.start == span.end {
            span.end = self.lexer.pass_dotted();
            self.advance();
            self.previous = span;
        }
        let mut text = Cow::Borrowed(&self.text[span.range()]);
        // An opcode may have blanks between its words.
        while self.token.kind == Kind::Dotted {
            text.to_mut().push_str(self.token.text);
            span = span.to(self.advance().span);
        }
        match Form::parse(&text) {
            Ok(form) => Ok((form, span)),
            Err(why) => Err(Diagnostic::new(span, why.to_string()).with_nearest_to(&text).into()),
        }
    }
}
