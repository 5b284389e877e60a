//! Nested scopes, and what each name means in them.

use std::borrow::Cow;
use std::sync::LazyLock;

use ptx_table::{SpecialRegister, Type};
use rustc_hash::FxHashMap;

use super::call::Prototype;
use super::lexer::Token;
use super::{Parsed, Parser};
use crate::{Diagnostic, FunctionId, Register, RegisterId, Span, Variable, VariableId};

/// What a declaration says that a name is.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// A register, or a vector of `lanes` registers.
    Register {
        ty: Type,
        lanes: u8,
    },
    Variable(VariableId),
    /// One of `name<count>` in memory: an index into [`Names::templates`].
    Template(u32),
    Function(FunctionId),
    /// The index of the statement after it.
    Label(u32),
    BranchTargets(u32),
    /// A `.calltargets`, by its first function.
    CallTargets(FunctionId),
    /// A `.callprototype`: an index into [`Names::prototypes`].
    Prototype(u32),
}

/// A name in use: its declaration, and its number if that is `name<count>`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub meaning: Meaning,
    binding: u32,
    number: u32,
}

struct Binding<'a> {
    name: Token<'a>,
    meaning: Meaning,
    count: Option<u32>,
    /// Differs from that of every other binding, closed scopes included.
    serial: u32,
    hides: Option<u32>,
}

/// A use of a label, which may be defined later.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub span: Span,
    pub site: JumpSite,
}

#[derive(Clone, Copy)]
pub(super) enum JumpSite {
    Operand(usize),
    Table { list: usize, at: usize },
}

#[derive(Default)]
pub(super) struct Names<'a> {
    /// The declarations of all open scopes, outermost first.
    bindings: Vec<Binding<'a>>,
    /// For each open scope but the module's, its first binding and its opening token.
    scopes: Vec<(usize, Span)>,
    single: FxHashMap<&'a str, u32>,
    numbered: FxHashMap<&'a str, u32>,
    /// By stem and scope, the lowest number among registers such as `%r3`, and its binding.
    lowest_numbered: FxHashMap<(&'a str, u32), (u32, u32)>,
    /// Whether a name of each [`shape`] has been in `single`. `%r1` can then skip that lookup.
    shapes: [bool; 4],
    serials: u32,
    /// The registers used so far, by serial and number. Only these cost anything.
    registers: FxHashMap<(u32, u32), RegisterId>,
    instances: FxHashMap<(u32, u32), VariableId>,
    jumps: FxHashMap<Cow<'a, str>, Vec<Jump>>,
    pub templates: Vec<Variable>,
    pub prototypes: Vec<Prototype>,
}

impl<'a> Names<'a> {
    pub fn depth(&self) -> usize {
        self.scopes.len()
    }

    fn scope_start(&self) -> u32 {
        self.scopes.last().map_or(0, |scope| scope.1.start)
    }

    pub fn open(&mut self, at: Span) {
        self.scopes.push((self.bindings.len(), at));
    }

    /// Closes a scope, and gives `resolve` each jump from within it to one of its labels.
    pub fn close(&mut self, mut resolve: impl FnMut(Jump, Meaning)) {
        let Some((first, opening)) = self.scopes.pop() else { return };
        for Binding { name, meaning, count, hides, .. } in self.bindings.drain(first..).rev() {
            let map = if count.is_some() { &mut self.numbered } else { &mut self.single };
            match hides {
                Some(outer) => map.insert(name.text, outer),
                None => map.remove(name.text),
            };
            if let Meaning::Label(_) | Meaning::BranchTargets(_) = meaning
                && let Some(jumps) = self.jumps.get_mut(name.text)
            {
                while let Some(jump) = jumps.pop_if(|jump| jump.span.start >= opening.start) {
                    resolve(jump, meaning);
                }
            }
        }
    }

    /// Forgets a function's registers, and returns its jumps that found no label.
    pub fn end_function(&mut self) -> FxHashMap<Cow<'a, str>, Vec<Jump>> {
        // Clearing would cost each small function the capacity that a large one left.
        self.registers = FxHashMap::default();
        self.lowest_numbered = FxHashMap::default();
        std::mem::take(&mut self.jumps)
    }

    pub fn jump(&mut self, label: Cow<'a, str>, jump: Jump) {
        self.jumps.entry(label).or_default().push(jump);
    }

    /// Declares `name`, or `name<count>`, in the innermost scope.
    pub fn declare(&mut self, name: Token<'a>, count: Option<u32>, meaning: Meaning) -> Parsed {
        let earlier = match count {
            Some(count) => {
                let lowest = self.lowest_numbered.get(&(name.text, self.scope_start()));
                let single =
                    lowest.filter(|(number, _)| *number < count).map(|(_, binding)| *binding);
                single.max(self.numbered.get(name.text).copied())
            }
            None => self.find(name.text).map(|found| found.binding),
        };
        let first = self.scopes.last().map_or(0, |scope| scope.0);
        if let Some(earlier) = earlier.filter(|&earlier| earlier as usize >= first) {
            let earlier = self.bindings[earlier as usize].name.span;
            let error = Diagnostic::new(name.span, format!("`{}` is declared twice", name.text));
            return Err(error.with_related(earlier, "first declared here").into());
        }
        if let (Meaning::Register { .. }, None, Some((stem, number))) =
            (meaning, count, split_number(name.text))
        {
            let this = (number, self.bindings.len() as u32);
            let lowest = self.lowest_numbered.entry((stem, self.scope_start())).or_insert(this);
            *lowest = this.min(*lowest);
        }
        let map = if count.is_some() { &mut self.numbered } else { &mut self.single };
        let hides = map.insert(name.text, self.bindings.len() as u32);
        self.shapes[shape(name.text)] |= count.is_none();
        self.serials += 1;
        self.bindings.push(Binding { name, meaning, count, serial: self.serials, hides });
        Ok(())
    }

    /// The innermost declaration of `name`.
    #[inline(always)]
    pub fn find(&self, name: &str) -> Option<Found> {
        let mut single = None;
        let mut numbered = None;
        if self.shapes[shape(name)] {
            single = self.single.get(name).map(|&binding| (binding, 0));
        }
        if let Some((stem, number)) = split_number(name) {
            let covers = |&at: &u32| self.bindings[at as usize].count > Some(number);
            numbered = self.ranges(stem).find(covers).map(|binding| (binding, number));
        }
        let (binding, number) = single.max(numbered)?;
        Some(Found { meaning: self.bindings[binding as usize].meaning, binding, number })
    }

    /// The declarations `stem<count>`, innermost first.
    #[inline(always)]
    fn ranges(&self, stem: &str) -> impl Iterator<Item = u32> {
        let innermost = self.numbered.get(stem).copied();
        std::iter::successors(innermost, |&at| self.bindings[at as usize].hides)
    }

    fn key(&self, found: Found) -> (u32, u32) {
        (self.bindings[found.binding as usize].serial, found.number)
    }

    #[cold]
    pub fn undeclared(&self, name: Token<'_>) -> Box<Diagnostic> {
        let error = Diagnostic::new(name.span, format!("`{}` is not declared", name.text));
        let range = split_number(name.text).and_then(|(stem, _)| self.ranges(stem).next());
        if let Some(Binding { name, count: Some(count @ 1..), .. }) =
            range.map(|at| &self.bindings[at as usize])
        {
            let stem = name.text;
            let last = count - 1;
            let how = format!("this declares `{stem}0` to `{stem}{last}`");
            return error.with_related(name.span, how).into();
        }
        let comparable = |special: &&String| special.len().abs_diff(name.text.len()) <= 1;
        let near = |special: &&String| strsim::osa_distance(special, name.text) == 1;
        match SPECIALS.keys().filter(comparable).filter(near).min() {
            Some(special) => error.with_help(format!("there is a special register `{special}`")),
            None => error,
        }
        .into()
    }
}

#[inline]
fn shape(name: &str) -> usize {
    let ends_in_digit = name.as_bytes().last().is_some_and(u8::is_ascii_digit);
    usize::from(name.starts_with('%')) * 2 + usize::from(ends_in_digit)
}

/// Splits `%r12` into `%r` and 12.
#[inline]
fn split_number(name: &str) -> Option<(&str, u32)> {
    let mut stem = name.as_bytes();
    let mut number = 0;
    let mut scale = 1_u64;
    while let [rest @ .., digit @ b'0'..=b'9'] = stem {
        if scale > u32::MAX.into() {
            return None;
        }
        (stem, number, scale) = (rest, number + scale * u64::from(digit - b'0'), scale * 10);
    }
    (scale > 1).then_some((&name[..stem.len()], number.try_into().ok()?))
}

static SPECIALS: LazyLock<FxHashMap<String, SpecialRegister>> = LazyLock::new(|| {
    SpecialRegister::all().map(|register| (register.to_string(), register)).collect()
});

pub(super) fn special_register(name: &str) -> Option<SpecialRegister> {
    SPECIALS.get(name).copied()
}

impl Parser<'_> {
    /// The number of a register, or of a vector's first, which is given on first use.
    #[inline]
    pub(super) fn register(&mut self, name: &str, found: Found, ty: Type, lanes: u8) -> RegisterId {
        let key = self.names.key(found);
        if let Some(&known) = self.names.registers.get(&key) {
            return known;
        }
        let id = self.new_registers(name, ty, lanes);
        self.names.registers.insert(key, id);
        id
    }

    pub(super) fn new_registers(&mut self, name: &str, ty: Type, lanes: u8) -> RegisterId {
        let registers = &mut self.function().registers;
        let first = RegisterId(registers.len() as u32);
        registers.extend((0..lanes).map(|lane| match "xyzw".chars().nth(lane.into()) {
            _ if lanes == 1 => Register { name: name.to_owned(), ty },
            Some(letter) => Register { name: format!("{name}.{letter}"), ty },
            None => Register { name: format!("{name}.{lane}"), ty },
        }));
        first
    }

    /// The variable that `found` is, if it is one. One of `name<count>` is made on first use.
    pub(super) fn variable(&mut self, name: &str, found: Found) -> Option<VariableId> {
        if let Meaning::Variable(id) = found.meaning {
            return Some(id);
        }
        let Meaning::Template(template) = found.meaning else { return None };
        let key = self.names.key(found);
        if !self.names.instances.contains_key(&key) {
            let template = self.names.templates[template as usize].clone();
            let id = self.add_local_or_global(Variable { name: name.to_owned(), ..template });
            self.names.instances.insert(key, id);
        }
        Some(self.names.instances[&key])
    }
}
