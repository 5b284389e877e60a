//! The body of a function: blocks, labels, and the way on after an error.

use std::borrow::Cow;

use ptx_table::Type;

use super::directive::is_one_line;
use super::lexer::{Kind, Token};
use super::names::{Jump, JumpSite, Meaning};
use super::{Checkpoint, Parsed, Parser, fail};
use crate::{Diagnostic, Guard, Linkage, Span, Statement, Term, limits};

/// The most labels that all of a module's `L<count>` may stand for.
const NUMBERED_LABELS: u64 = 1 << 16;

impl<'a> Parser<'a> {
    /// Reads from `{` to its `}`. The scope of the parameters is open, and serves as the body's.
    pub(super) fn body(&mut self) {
        let opening = self.advance().span;
        loop {
            if self.token.is(b'{') {
                if self.names.depth() > limits::NESTING {
                    let message =
                        format!("blocks are nested deeper than the limit of {}", limits::NESTING);
                    self.report(self.token.span, message);
                    // The labels still to come would only be reported as missing.
                    self.names.end_function();
                    return self.abandon();
                }
                self.names.open(self.token.span);
                self.advance();
            } else if self.eat(b'}') {
                if self.names.depth() == 1 {
                    return;
                }
                self.close_scope();
            } else if self.token.kind == Kind::End || self.at_function() {
                return self.report(opening, "this `{` is never closed");
            } else {
                let start = self.checkpoint();
                if let Err(error) = self.statement() {
                    self.errors.push(*error);
                    self.skip_statement(start);
                }
            }
        }
    }

    fn at_function(&self) -> bool {
        self.token.kind == Kind::Dotted
            && match self.token.text {
                ".visible" | ".weak" => matches!(self.peek().text, ".entry" | ".func"),
                word => matches!(word, ".entry" | ".func"),
            }
    }

    pub(super) fn end_function(&mut self) {
        while self.names.depth() > 0 {
            self.close_scope();
        }
        for (label, jumps) in self.names.end_function() {
            for jump in jumps {
                self.report(jump.span, format!("there is no label `{label}` in scope"));
            }
        }
    }

    fn close_scope(&mut self) {
        let Some(id) = self.current else { return };
        let function = &mut self.module.functions[id.index()];
        let errors = &mut self.errors;
        self.names.close(|jump, meaning| match (jump.site, meaning) {
            (JumpSite::Operand(at), Meaning::Label(target))
                if matches!(function.operands[at].term, Term::Label(_)) =>
            {
                function.operands[at].term = Term::Label(target);
            }
            (JumpSite::Table { list, at }, Meaning::Label(target)) => {
                function.branch_targets[list][at] = target;
            }
            _ => {
                errors.push(Diagnostic::new(jump.span, "this list must be declared before its use"))
            }
        });
    }

    fn statement(&mut self) -> Parsed {
        if self.token.kind == Kind::Dotted {
            return match self.token.text {
                ".loc" => self.source_location(),
                ".loc_intermediate" => self.intermediate_location(),
                ".pragma" => self.pragma(),
                ".extern" if self.peek().text == ".func" => {
                    let linkage = self.linkage();
                    self.function_directive(linkage)
                }
                _ if self.at_declaration() => self.declarations(Linkage::Internal),
                _ => self.expected("an instruction or a declaration"),
            };
        }
        let guard = if self.eat(b'@') { Some(self.guard()?) } else { None };
        let name = self.expect_kind(Kind::Name, "an instruction")?;
        if guard.is_none() && self.eat(b':') {
            return self.label(name);
        }
        let (operation, span) = match name.text {
            "call" => self.call(name)?,
            _ => self.instruction(name)?,
        };
        let operands = self.keep_operands();
        let statement = Statement { operation, guard, span, location: self.location, operands };
        self.function().statements.push(statement);
        Ok(())
    }

    fn guard(&mut self) -> Parsed<Guard> {
        let negated = self.eat(b'!');
        let name = self.expect_kind(Kind::Name, "a predicate")?;
        let found = self.names.find(name.text).ok_or_else(|| self.names.undeclared(name))?;
        let Meaning::Register { ty: ty @ Type::Pred, lanes } = found.meaning else {
            return fail(name.span, format!("the guard `{}` is not a `.pred` register", name.text));
        };
        Ok(Guard { register: self.register(name.text, found, ty, lanes), negated })
    }

    fn label(&mut self, name: Token<'a>) -> Parsed {
        let meaning = match self.token.text {
            ".branchtargets" => self.branch_targets()?,
            ".calltargets" => self.call_targets()?,
            ".callprototype" => self.call_prototype()?,
            _ => Meaning::Label(self.function().statements.len() as u32),
        };
        let declared = self.names.declare(name, None, meaning);
        self.absorb(declared);
        Ok(())
    }

    fn branch_targets(&mut self) -> Parsed<Meaning> {
        self.advance();
        let labels = self.list(Self::labels)?.concat();
        self.end_statement()?;
        let list = self.function().branch_targets.len();
        self.function().branch_targets.push(vec![0; labels.len()]);
        for (at, (label, span)) in labels.into_iter().enumerate() {
            self.names.jump(label, Jump { span, site: JumpSite::Table { list, at } });
        }
        Ok(Meaning::BranchTargets(list as u32))
    }

    /// Reads a label, or `L<3>`, which stands for `L0, L1, L2`.
    fn labels(&mut self) -> Parsed<Vec<(Cow<'a, str>, Span)>> {
        let Token { text, span, .. } = self.expect_kind(Kind::Name, "a label")?;
        if !self.eat(b'<') {
            return Ok(vec![(text.into(), span)]);
        }
        let count = self.positive()?;
        self.expect(b'>')?;
        self.numbered_labels += u64::from(count);
        if self.numbered_labels > NUMBERED_LABELS {
            return fail(
                span,
                format!("the ranges of labels are past the limit of {NUMBERED_LABELS}"),
            );
        }
        Ok((0..count).map(|number| (format!("{text}{number}").into(), span)).collect())
    }

    /// Goes from the start of a bad statement to the next one, or to the `}` that ends the block.
    fn skip_statement(&mut self, start: Checkpoint<'a>) {
        self.rewind(start);
        let mut depth = 0_usize;
        loop {
            let passed = self.advance();
            depth = (depth + usize::from(passed.is(b'{'))).saturating_sub(passed.is(b'}').into());
            let ends_block = self.token.is(b'}')
                && depth == 0
                && !matches!(self.peek().text, "," | ";" | "]" | "|");
            let ends_line = self.starts_line() && (is_one_line(start.1) || self.at_function());
            if passed.is(b';') || ends_block || ends_line || self.token.kind == Kind::End {
                return;
            }
        }
    }
}
