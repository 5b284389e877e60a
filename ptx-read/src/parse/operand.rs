//! Operands. One grammar serves every instruction, and gives a flat list.

use ptx_table::{
    Allows, Argument, Decoration, Form, Punctuation, Selector, Space, SpecialRegister, Type, Value,
};

use super::expression::is_name;
use super::lexer::{Kind, Token};
use super::names::{Found, Meaning, special_register};
use super::{Parsed, Parser, fail};
use crate::{Constant, Operand, Operation, RegisterId, Span, Statement, Term};

/// The index that `.x` or `.r` and their like pick from a vector.
fn component(suffix: &str) -> Option<u8> {
    Some(match suffix {
        ".x" | ".r" => 0,
        ".y" | ".g" => 1,
        ".z" | ".b" => 2,
        ".w" | ".a" => 3,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn operands(&mut self) -> Parsed {
        let mut after_bar = false;
        loop {
            let first = self.instructions.arguments.len();
            if self.eat(b'[') {
                self.list(Self::vector_or_value)?;
                self.expect(b']')?;
                if self.instructions.arguments[first].punctuation.contains(Punctuation::BRACKETS) {
                    let message = "an element of an array is written without brackets around it";
                    return fail(self.instructions.spans[first], message);
                }
                self.instructions.enclose(first, Punctuation::BRACKETS);
                if self.eat_word(".unified") {
                    self.instructions.decorate(first, |decoration| decoration.unified = true);
                }
            } else {
                self.vector_or_value()?;
            }
            if after_bar {
                self.instructions.enclose(first, Punctuation::AFTER_BAR);
            }
            after_bar = self.eat(b'|');
            if !after_bar && !self.eat(b',') {
                return Ok(());
            }
        }
    }

    #[inline]
    fn vector_or_value(&mut self) -> Parsed {
        if !self.eat(b'{') {
            return self.value();
        }
        let first = self.instructions.arguments.len();
        self.list(|this| {
            this.value()?;
            match this.instructions.arguments.last() {
                Some(last) if last.punctuation.is_empty() => Ok(()),
                _ => fail(this.previous, "an element of a vector must be a scalar"),
            }
        })?;
        self.expect(b'}')?;
        self.instructions.enclose(first, Punctuation::BRACES);
        Ok(())
    }

    /// Reads a constant, or a name with its sign, suffix and offset.
    #[inline]
    pub(super) fn value(&mut self) -> Parsed {
        // Most operands are a bare register.
        if self.token.kind == Kind::Name
            && self.lexer.at_separator()
            && let Some(found) = self.names.find(self.token.text)
            && let Meaning::Register { ty, lanes: 1 } = found.meaning
        {
            let id = self.register(self.token.text, found, ty, 1);
            self.instructions.push(Term::Register(id), Value::Register(ty), self.token.span);
            self.advance();
            return Ok(());
        }
        self.any_value()
    }

    fn any_value(&mut self) -> Parsed {
        let start = self.token;
        let not = start.is(b'!');
        let minus = start.is(b'-');
        if (not || minus) && is_name(self.peek()) {
            self.advance();
        } else if !is_name(start) {
            if matches!(start.mark, b',' | b';' | b']' | b'}' | b'[' | b'{') {
                return self.expected("an operand");
            }
            let constant = self.constant()?;
            let value = match constant {
                Constant::Integer(value) => Value::Integer(value),
                Constant::F32(_) => Value::Float(Type::F32),
                Constant::F64(_) => Value::Float(Type::F64),
            };
            self.instructions.push(Term::Constant(constant), value, start.span.to(self.previous));
            return Ok(());
        }
        let first = self.instructions.arguments.len();
        let name = self.advance();
        self.named(name)?;
        let is_bare = self.previous == name.span && !not && !minus;
        if let Some(offset) = self.offset()? {
            let span = start.span.to(self.previous);
            if !is_bare {
                return fail(span, "a constant can be added only to a bare name");
            }
            if let Term::Function(_) = self.instructions.operands[first].term {
                return fail(span, "a constant cannot be added to the address of a function");
            }
            self.instructions.operands[first].offset = offset;
            self.instructions.decorate(first, |decoration| decoration.offset = true);
            self.instructions.sums.push(first);
        } else if let Term::Function(_) = self.instructions.operands[first].term {
            self.instructions.sums.push(first);
        }
        if not || minus {
            self.instructions.decorate(first, |marks| (marks.not, marks.minus) = (not, minus));
        }
        self.instructions.spans[first] = start.span.to(self.previous);
        Ok(())
    }

    fn named(&mut self, name: Token<'a>) -> Parsed {
        let found = self.names.find(name.text);
        let (term, value) = match found.map(|found| (found, found.meaning)) {
            Some((found, Meaning::Register { ty, lanes })) => {
                return self.register_operand(name, found, ty, lanes);
            }
            Some((_, Meaning::BranchTargets(list))) => (Term::BranchTargets(list), Value::Label),
            None if name.text == "_" => (Term::Sink, Value::Sink),
            // A label of an inner scope, still to come, may hide whatever else has this name.
            _ if self.instructions.form_has(|leaf| leaf.allows.contains(Allows::LABEL)) => {
                self.instructions.labels.push((self.instructions.operands.len(), name));
                (Term::Label(0), Value::Label)
            }
            Some((found, Meaning::Variable(_) | Meaning::Template(_))) => {
                return self.variable_operand(name, found);
            }
            Some((_, Meaning::Function(id))) => (Term::Function(id), Value::Symbol(Space::Generic)),
            Some((_, Meaning::Label(_) | Meaning::CallTargets(_) | Meaning::Prototype(_))) => {
                return fail(name.span, format!("the label `{}` cannot stand here", name.text));
            }
            None => {
                let special = self.special(name)?;
                (Term::Special(special), Value::Special(special))
            }
        };
        self.instructions.push(term, value, name.span);
        Ok(())
    }

    #[inline]
    fn register_operand(&mut self, name: Token<'a>, found: Found, ty: Type, lanes: u8) -> Parsed {
        let RegisterId(base) = self.register(name.text, found, ty, lanes);
        let first = self.instructions.arguments.len();
        let mut picked = 0..lanes;
        if lanes > 1 && self.token.kind == Kind::Dotted {
            let lane = self.component(name, lanes)?;
            picked = lane..lane + 1;
        }
        for lane in picked.clone() {
            let term = Term::Register(RegisterId(base + u32::from(lane)));
            self.instructions.push(term, Value::Register(ty), name.span);
        }
        if picked.len() > 1 {
            self.instructions.enclose(first, Punctuation::BRACES);
        } else if self.token.kind == Kind::Dotted && !self.starts_line() {
            let Token { text, span, .. } = self.advance();
            let Some(selector) = Selector::from_text(&text[1..]) else {
                return fail(
                    span,
                    format!("the scalar register `{}` has no part `{text}`", name.text),
                );
            };
            self.instructions.decorate(first, |decoration| decoration.selector = Some(selector));
        }
        Ok(())
    }

    fn component(&mut self, vector: Token<'_>, lanes: u8) -> Parsed<u8> {
        let Token { text, span, .. } = self.advance();
        let lane = component(text).filter(|&lane| lane < lanes);
        lane.map_or_else(|| fail(span, format!("`{}` has no element `{text}`", vector.text)), Ok)
    }

    fn special(&mut self, name: Token<'_>) -> Parsed<SpecialRegister> {
        let mut special = special_register(name.text).ok_or_else(|| self.names.undeclared(name))?;
        if special.is_vector() && self.token.kind == Kind::Dotted {
            special.part = Some(self.component(name, 4)?);
        }
        Ok(special)
    }

    fn index_register(&mut self) -> Parsed<RegisterId> {
        let name = self.advance();
        let index = match self.names.find(name.text).map(|found| (found, found.meaning)) {
            Some((found, Meaning::Register { ty, lanes: 1 }))
                if ty.is_integer() || ty.is_bits() =>
            {
                Some(self.register(name.text, found, ty, 1))
            }
            Some(_) => None,
            None => {
                let special =
                    special_register(name.text).ok_or_else(|| self.names.undeclared(name))?;
                self.copy_special(special, name.span)
            }
        };
        index.map_or_else(
            || fail(name.span, "an index must be a constant or an integer register"),
            Ok,
        )
    }

    /// Puts a `mov` of a special register before the statement, and returns its destination. There
    /// is none for a vector or a predicate.
    fn copy_special(&mut self, special: SpecialRegister, span: Span) -> Option<RegisterId> {
        let (opcode, ty) = match special.ty().bits() {
            32 if !special.is_vector() => ("mov.u32", Type::U32),
            64 => ("mov.u64", Type::U64),
            _ => return None,
        };
        let form = Form::parse(opcode).ok()?;
        let arguments = [Value::Register(ty), Value::Special(special)].map(|value| Argument {
            value,
            punctuation: Punctuation::empty(),
            decoration: Decoration::NONE,
        });
        let operation =
            Operation::Instruction { form, signature: form.match_declared(&arguments).ok()? };
        let copy = self.new_registers("%index", ty, 1);
        let location = self.location;
        let function = self.function();
        let first = function.operands.len() as u32;
        function.operands.extend([Term::Register(copy), Term::Special(special)].map(Operand::from));
        function.statements.push(Statement {
            operation,
            guard: None,
            span,
            location,
            operands: first..first + 2,
        });
        Some(copy)
    }

    fn variable_operand(&mut self, name: Token<'a>, found: Found) -> Parsed {
        let id = self.variable(name.text, found).ok_or_else(|| self.names.undeclared(name))?;
        let at = self.instructions.arguments.len();
        let is_handle = self.module[id].opaque.is_some()
            && self.instructions.form_has(|leaf| leaf.allows.contains(Allows::HANDLE));
        let value = if is_handle {
            Value::Register(Type::U64)
        } else {
            Value::Symbol(self.module[id].space)
        };
        self.instructions.push(Term::Variable(id), value, name.span);
        if self.eat(b'[') {
            let constant = if is_name(self.token) {
                let index = self.index_register()?;
                self.instructions.operands[at].term = Term::Element { array: id, index };
                self.offset()?.unwrap_or(0)
            } else {
                self.integer()?
            };
            let size = i64::from(self.module[id].ty.bits() / 8);
            self.instructions.operands[at].offset = constant.wrapping_mul(size);
            self.instructions.decorate(at, |decoration| decoration.offset = true);
            self.expect(b']')?;
            // `array[1]` is the element to a load, and its address to a move.
            if self.instructions.form_has(|leaf| leaf.is_address) {
                self.instructions.enclose(at, Punctuation::BRACKETS);
            }
        }
        Ok(())
    }
}
