//! Calls, and the prototypes that they are held against.

use std::rc::Rc;

use ptx_table::{Space, Type, Value};

use super::declaration::Declaration;
use super::function::Header;
use super::lexer::{Kind, Token};
use super::names::Meaning;
use super::{Parsed, Parser, fail};
use crate::{Call, Callee, FunctionId, FunctionKind, Operation, Span, Symbol, Term, Variable};

/// What a function returns and takes. A vector in registers is one place for each element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Prototype {
    results: Vec<Place>,
    parameters: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Place {
    is_register: bool,
    ty: Type,
    /// 0 for the open array that takes variadic arguments.
    size: u64,
    align: u32,
}

impl Place {
    fn register(ty: Type) -> Self {
        let size = ty.bits().div_ceil(8);
        Self { is_register: true, ty, size: size.into(), align: size.into() }
    }

    fn is_scalar(self) -> bool {
        self.size == Self::register(self.ty).size
    }

    fn takes(self, given: Self) -> bool {
        let same_type = match (self.is_scalar(), given.is_scalar()) {
            (true, true) => self.ty.registers(false).contains(given.ty),
            (wanted, found) => wanted == found && self.size == given.size,
        };
        let in_memory = !self.is_register && !given.is_register;
        self.size == 0 || (same_type && (!in_memory || self.align == given.align))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.is_scalar() {
            true if u64::from(self.align) == self.size => write!(f, "a `.{}`", self.ty),
            true => write!(f, "a `.{}` aligned to {}", self.ty, self.align),
            false => write!(f, "{} bytes aligned to {}", self.size, self.align),
        }
    }
}

impl Prototype {
    pub fn of(header: &Header<'_>) -> Self {
        let places = |&Declaration { specifiers, size, .. }: &Declaration<'_>| {
            let ty = specifiers.ty;
            let align = specifiers.align();
            match specifiers.space {
                Some(_) => std::iter::repeat_n(Place { is_register: false, ty, size, align }, 1),
                None => std::iter::repeat_n(Place::register(ty), specifiers.lanes.into()),
            }
        };
        Self {
            results: header.results.iter().flat_map(places).collect(),
            parameters: header.parameters.iter().flat_map(places).collect(),
        }
    }
}

/// Where a call's prototype is kept.
#[derive(Clone, Copy)]
enum Listed {
    Function(usize),
    Declared(usize),
}

impl<'a> Parser<'a> {
    pub(super) fn add_prototype(&mut self, prototype: Prototype) {
        let shared =
            self.distinct_prototypes.get(&prototype).cloned().unwrap_or_else(|| Rc::new(prototype));
        self.distinct_prototypes.insert(Rc::clone(&shared));
        self.prototypes.push(shared);
    }

    pub(super) fn have_one_prototype(&self, one: FunctionId, other: FunctionId) -> bool {
        Rc::ptr_eq(&self.prototypes[one.index()], &self.prototypes[other.index()])
    }

    pub(super) fn call_prototype(&mut self) -> Parsed<Meaning> {
        self.advance();
        let prototype = Prototype::of(&self.header(FunctionKind::Func)?);
        self.end_statement()?;
        self.names.prototypes.push(prototype);
        Ok(Meaning::Prototype(self.names.prototypes.len() as u32 - 1))
    }

    pub(super) fn call_targets(&mut self) -> Parsed<Meaning> {
        let directive = self.advance();
        let targets = self.list(Self::callable)?;
        self.end_statement()?;
        if !targets.iter().all(|&target| self.have_one_prototype(target, targets[0])) {
            self.report(directive.span, "these functions differ in their parameters or results");
        }
        Ok(Meaning::CallTargets(targets[0]))
    }

    pub(super) fn call(&mut self, name: Token<'a>) -> Parsed<(Operation, Span)> {
        let uniform = self.eat_word(".uni");
        let span = name.span.to(self.previous);
        if self.token.kind == Kind::Dotted {
            return fail(self.token.span, format!("`call` has no modifier `{}`", self.token.text));
        }
        self.instructions.clear();
        if self.token.is(b'(') {
            self.parenthesized(Self::value)?;
            self.expect(b',')?;
        }
        let results = self.instructions.operands.len();
        let callee_name = self.token;
        let callee = self.callee()?;
        let mut more = self.eat(b',');
        if more && self.token.is(b'(') {
            self.parenthesized(Self::value)?;
            more = self.eat(b',');
        }
        let listed = match (callee, more) {
            (Callee::Direct(id), false) => Listed::Function(id.index()),
            (Callee::Indirect(_), true) => self.indirect_prototype()?,
            (Callee::Direct(_), true) => return self.expected("arguments in parentheses"),
            (Callee::Indirect(_), false) => {
                return fail(
                    callee_name.span,
                    "a call through a register must end with a prototype",
                );
            }
        };
        let prototype = match listed {
            Listed::Function(at) => &*self.prototypes[at],
            Listed::Declared(at) => &self.names.prototypes[at],
        };
        let all = self.instructions.operands.len();
        self.fit(&prototype.results, 0..results, "result", callee_name)?;
        self.fit(&prototype.parameters, results..all, "argument", callee_name)?;
        self.end_statement()?;

        Ok((Operation::Call(Call { callee, results: results as u32, uniform }), span))
    }

    fn callee(&mut self) -> Parsed<Callee> {
        match self.names.find(self.token.text).map(|found| (found, found.meaning)) {
            Some((found, Meaning::Register { ty, lanes: 1 }))
                if ty.bits() >= 32 && !ty.is_float() =>
            {
                let name = self.advance().text;
                Ok(Callee::Indirect(self.register(name, found, ty, 1)))
            }
            _ => self.callable().map(Callee::Direct),
        }
    }

    /// Reads the name of a `.callprototype`, a `.calltargets` or a table of functions.
    fn indirect_prototype(&mut self) -> Parsed<Listed> {
        let name = self.expect_kind(Kind::Name, "a prototype or a list of functions")?;
        let found = self.names.find(name.text).ok_or_else(|| self.names.undeclared(name))?;
        let table = self.variable(name.text, found);
        let first = table.and_then(|table| Some(self.module[table].relocations.first()?.symbol));
        match (found.meaning, first) {
            (Meaning::Prototype(at), _) => Ok(Listed::Declared(at as usize)),
            (Meaning::CallTargets(id), _) | (_, Some(Symbol::Function(id))) => {
                Ok(Listed::Function(id.index()))
            }
            _ => fail(
                name.span,
                format!("`{}` is not a prototype or a list of functions", name.text),
            ),
        }
    }

    /// Holds the operands in `given` against the places of a prototype.
    fn fit(
        &self,
        places: &[Place],
        given: std::ops::Range<usize>,
        what: &str,
        callee: Token<'_>,
    ) -> Parsed {
        let variadic = places.last().is_some_and(|last| last.size == 0);
        if given.len() != places.len() && !(variadic && given.len() + 1 == places.len()) {
            let name = callee.text;
            let wanted = places.len();
            let plural = if wanted == 1 { "" } else { "s" };
            let message =
                format!("`{name}` has {wanted} {what}{plural}, but the call has {}", given.len());
            return fail(callee.span, message);
        }
        for (place, at) in places.iter().zip(given) {
            let operand = self.instructions.operands[at];
            let span = self.instructions.spans[at];
            let written = self.instructions.arguments[at];
            let plain = written.decoration == ptx_table::Decoration::NONE;
            let actual = match (operand.term, written.value) {
                (Term::Variable(id), Value::Symbol(Space::Param)) if plain => {
                    let Variable { ty, size, align, .. } = self.module[id];
                    Place { is_register: false, ty, size, align }
                }
                (_, Value::Register(ty)) if plain => Place::register(ty),
                (Term::Sink, _) if what == "result" => continue,
                (_, Value::Integer(_)) if what != "result" && !place.ty.is_float() => continue,
                (_, Value::Float(_)) if what != "result" && !place.ty.is_integer() => continue,
                (_, value) => return fail(span, format!("{value} cannot be this {what}")),
            };
            if !place.takes(actual) {
                let name = callee.text;
                return fail(
                    span,
                    format!("this {what} of `{name}` must be {place}, not {actual}"),
                );
            }
        }
        Ok(())
    }
}
