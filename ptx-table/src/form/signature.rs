//! A shape with the modifiers applied: a flat list of places, ready to match and to print.

use std::fmt;

use super::clash::clashes;
use super::{Argument, Decoration, Punctuation, Spelling, Value};
use crate::{Allows, Availability, Operand, Range, Role, Scalar, Selectors, Shape, Space};
use crate::{Structure, Type, TypeSet};

/// One place of a [`Signature`]. Its fields are those of [`Scalar`], for one form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leaf {
    /// The manual's name for the operand that it is, or is an element of.
    pub name: &'static str,
    /// What the instruction does with it.
    pub role: Role,
    /// The brackets and braces printed around it.
    pub punctuation: Punctuation,
    /// Its type; for an address, that of the narrowest register that holds one.
    pub ty: Type,
    /// What may stand there.
    pub allows: Allows,
    /// The register types that may stand there.
    pub registers: TypeSet,
    /// Whether ptxas wants a register here to be declared `.bN`.
    pub untyped: bool,
    /// The state space, if it is an address or holds one.
    pub space: Option<Space>,
    /// The spaces in which a generic address may fall.
    pub windows: &'static [Space],
    /// Whether it is an address.
    pub is_address: bool,
    /// The bytes accessed through an address, which is also its alignment; 0 if unknown.
    pub access: u16,
    /// The constants that ptxas takes.
    pub range: Range,
    /// The constants that make sense.
    pub sensible: Range,
    /// Whether a constant here must not exceed the constant just before it.
    pub at_most_previous: bool,
    /// The selectors that it takes.
    pub selectors: Selectors,
    /// Whether a selector must be there.
    pub needs_selector: bool,
    /// Whether a false value makes the instruction ignore its accumulator's old contents.
    pub enables_accumulator: bool,
}

impl Scalar {
    /// This place, given the values that its decision trees yield.
    pub fn leaf(&self, ty: Type, allows: Allows, space: Option<Space>) -> Leaf {
        let ty = space.filter(|_| self.is_address).map_or(ty, Space::address_type);
        let mut registers = ty.registers(allows.contains(Allows::WIDER));
        if self.is_address && !matches!(space, Some(Space::Tensor | Space::Generic | Space::Global))
        {
            // ptxas truncates or extends an address register to fit a small space.
            registers = Type::U32.registers(false).union(Type::U64.registers(false));
        }
        registers = registers.union(self.also).without(self.except);
        let holds = |bits| registers.iter().any(|register| register.bits() == bits);
        let ty = if self.is_address && !holds(ty.bits()) { Type::U64 } else { ty };
        Leaf {
            name: self.name,
            role: self.role,
            punctuation: Punctuation::empty(),
            ty,
            allows,
            registers: if allows.contains(Allows::REGISTER) {
                registers
            } else {
                TypeSet::default()
            },
            untyped: false,
            space,
            windows: Space::ALL,
            is_address: self.is_address,
            access: 0,
            range: Range::Any,
            sensible: self.sensible,
            at_most_previous: self.at_most_previous,
            selectors: self.selectors,
            needs_selector: self.needs_selector,
            enables_accumulator: self.enables_accumulator,
        }
    }

    fn leaf_of(&self, spelling: &Spelling) -> Leaf {
        let space = self.space.map(|space| space.get(spelling));
        let leaf = self.leaf(self.ty.get(spelling), self.allows.get(spelling), space);
        Leaf {
            registers: leaf.registers.without(self.except_in_form.get(spelling)),
            untyped: self.untyped.holds(spelling),
            windows: self.windows.get(spelling),
            access: self.access.get(spelling),
            range: self.range.get(spelling),
            ..leaf
        }
    }
}

impl Leaf {
    /// Whether `value` may stand here.
    #[inline]
    pub fn takes(&self, value: Value) -> bool {
        let allows = |what| self.allows.contains(what);
        let points_into = |space| self.space.is_none_or(|own| own.includes(space));
        match value {
            Value::Register(ty) => self.registers.contains(ty),
            // A pointer is as wide as its owner makes it, where an address needs it so.
            Value::Pointer(space) => points_into(space) && (self.is_address || self.holds(space)),
            Value::Integer(_) if self.is_address => {
                allows(Allows::ABSOLUTE) && self.space == Some(Space::Local)
            }
            Value::Integer(value) => {
                allows(Allows::IMMEDIATE) && !self.ty.is_float() && self.range.contains(value)
            }
            Value::Float(written) => {
                let exact_bits = self.ty.is_bits() && self.ty.bits() == written.bits();
                allows(Allows::IMMEDIATE)
                    && (written == Type::F32 || !allows(Allows::ONLY_SINGLE_CONSTANT))
                    && (exact_bits || matches!(self.ty, Type::F32 | Type::F64))
            }
            Value::Sink => allows(Allows::SINK),
            Value::Special(special) => {
                let vector = Allows::SPECIAL_VECTOR;
                let scalar = Allows::SPECIAL;
                allows(if special.is_vector() { vector } else { scalar })
                    && (special.reads_as(self.ty) || self.registers.contains(special.ty()))
            }
            Value::Symbol(space) => allows(Allows::SYMBOL) && self.takes_symbol(space),
            Value::Label => allows(Allows::LABEL),
        }
    }

    /// Like [`takes`](Self::takes), where a register's type is the one that PTX text declares.
    pub fn takes_declared(&self, value: Value) -> bool {
        self.takes(value) && !self.wants_untyped(value)
    }

    pub(super) fn wants_untyped(&self, value: Value) -> bool {
        self.untyped && matches!(value, Value::Register(ty) if !ty.is_bits())
    }

    fn takes_symbol(&self, space: Space) -> bool {
        match (self.is_address, self.space) {
            (true, Some(Space::Generic)) if !self.windows.contains(&space) => false,
            // ptxas converts a variable's address itself, but not among other parts in brackets.
            (true, Some(Space::Generic)) => match space {
                Space::Global => true,
                Space::Shared | Space::SharedCluster | Space::Local => self.takes_offset(),
                Space::Generic | Space::Const | Space::Param | Space::Tensor => false,
            },
            (false, _) if space == Space::Global && self.ty.bits() < 64 => false,
            (_, own) => own.is_none_or(|own| own.includes(space)),
        }
    }

    /// Whether it takes the narrowest register that holds an address in `space`.
    #[inline]
    pub fn holds(&self, space: Space) -> bool {
        let ty = space.address_type();
        let untyped = if ty == Type::U32 { Type::B32 } else { Type::B64 };
        self.registers.contains(ty) || self.registers.contains(untyped)
    }

    /// Whether an offset may be added to a register here.
    #[inline]
    pub fn takes_offset(&self) -> bool {
        self.is_address && self.punctuation == Punctuation::BRACKETS
    }

    #[inline]
    pub(super) fn takes_punctuation(&self, argument: &Argument) -> bool {
        let difference = self.punctuation ^ argument.punctuation;
        difference.is_empty()
            || (difference == Punctuation::BRACES && self.allows.contains(Allows::EITHER_BRACING))
            // A typed pointer says that it is an address without brackets.
            || (self.takes_offset()
                && argument.punctuation.is_empty()
                && matches!(argument.value, Value::Pointer(_)))
    }

    /// What is wrong with the argument's decoration, if anything.
    #[inline]
    pub(super) fn decoration_fault(&self, argument: &Argument) -> Option<&'static str> {
        if argument.decoration == Decoration::NONE {
            return self.needs_selector.then_some("needs a selector, such as `.b0`");
        }
        let Decoration { not, minus, unified, offset, selector } = argument.decoration;
        let lacks = |what| !self.allows.contains(what);
        Some(match selector {
            _ if not && lacks(Allows::NOT) => "cannot be negated with `!`",
            _ if minus && lacks(Allows::MINUS) => "cannot be negated with `-`",
            _ if unified && lacks(Allows::UNIFIED) => "cannot be `.unified`",
            _ if offset && !self.takes_offset() && !matches!(argument.value, Value::Symbol(_)) => {
                "cannot have an offset"
            }
            Some(selector) if !selector.is_in(self.selectors) => "cannot have this selector",
            None if self.needs_selector => "needs a selector, such as `.b0`",
            Some(_) | None => return None,
        })
    }
}

/// One operand list that a form takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Its places, in order.
    pub leaves: Vec<Leaf>,
    /// Where a statement with these operands runs.
    pub availability: Availability,
    /// How many places are written. They come first, and the rest are only read.
    pub written: u16,
    /// Whether some place takes only certain constants, or makes sense with only some.
    pub limits_constants: bool,
    /// Whether arguments that each suit their place can still clash.
    can_clash: bool,
}

impl Signature {
    pub(super) fn new(shape: &Shape, spelling: &Spelling, availability: Availability) -> Self {
        let mut signature = Self {
            leaves: Vec::new(),
            availability,
            written: 0,
            limits_constants: false,
            can_clash: false,
        };
        shape.operands.iter().for_each(|operand| signature.add(operand, spelling));
        for leaf in &signature.leaves {
            signature.written += u16::from(leaf.role != Role::Source);
            signature.limits_constants |= (leaf.range, leaf.sensible) != (Range::Any, Range::Any);
            signature.can_clash |= leaf.at_most_previous
                || leaf.allows.contains(Allows::MINUS)
                || leaf.punctuation.intersects(Punctuation::OPENS_BRACE | Punctuation::AFTER_BAR);
        }
        signature
    }

    fn add(&mut self, operand: &Operand, spelling: &Spelling) {
        if !operand.when.holds(spelling) {
            return;
        }
        self.availability = self.availability.and(operand.needs);
        let start = self.leaves.len();
        match &operand.structure {
            Structure::Scalar(scalar) => {
                self.leaves.push(scalar.leaf_of(spelling));
                if scalar.is_address {
                    self.enclose(start, Punctuation::OPENS_BRACKET, Punctuation::CLOSES_BRACKET);
                }
            }
            Structure::Vector { first, element, length, bare_single } => {
                let length = usize::from(length.get(spelling));
                self.leaves.extend(first.iter().map(|first| first.leaf_of(spelling)));
                self.leaves.resize(start + length, element.leaf_of(spelling));
                if length > 1 {
                    let elements = self.leaves[start..].iter_mut();
                    elements.for_each(|leaf| leaf.allows -= Allows::EITHER_BRACING);
                }
                if length > 1 || !bare_single {
                    self.enclose(start, Punctuation::OPENS_BRACE, Punctuation::CLOSES_BRACE);
                }
            }
            Structure::Bracket(parts) => {
                parts.iter().for_each(|part| self.add(part, spelling));
                let inside = self.leaves[start..].iter_mut();
                inside.for_each(|leaf| leaf.punctuation -= Punctuation::BRACKETS);
                self.enclose(start, Punctuation::OPENS_BRACKET, Punctuation::CLOSES_BRACKET);
            }
            Structure::Pair(parts) => {
                self.add(&parts[0], spelling);
                let second = self.leaves.len();
                self.add(&parts[1], spelling);
                self.enclose(second, Punctuation::AFTER_BAR, Punctuation::empty());
            }
        }
    }

    fn enclose(&mut self, start: usize, opening: Punctuation, closing: Punctuation) {
        if let Some(last) = self.leaves[start..].last_mut() {
            last.punctuation |= closing;
            self.leaves[start].punctuation |= opening;
        }
    }

    /// Whether some place has this role and can hold a register.
    pub fn has(&self, role: Role) -> bool {
        self.leaves.iter().any(|leaf| leaf.role == role && leaf.allows.contains(Allows::REGISTER))
    }

    /// Whether `arguments` are an operand list of this signature.
    #[inline]
    pub fn fits(&self, arguments: &[Argument]) -> bool {
        let suits = |(leaf, argument): (&Leaf, &Argument)| {
            leaf.takes(argument.value)
                && leaf.takes_punctuation(argument)
                && leaf.decoration_fault(argument).is_none()
        };
        self.leaves.len() == arguments.len()
            && self.leaves.iter().zip(arguments).all(suits)
            && (!self.can_clash || !clashes(&self.leaves, arguments))
    }
}

/// Prints the operands by name, as in `{d x 4}, [a], cache_policy`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let same_vector = |a: &Leaf, b: &Leaf| a.name == b.name && a.punctuation.after().is_empty();
        for (at, run) in self.leaves.chunk_by(same_vector).enumerate() {
            let before = run[0].punctuation.before(at == 0);
            write!(f, "{}{}", if at == 0 { before.trim_start() } else { &before }, run[0].name)?;
            if run.len() > 1 {
                write!(f, " x {}", run.len())?;
            }
            f.write_str(&run[run.len() - 1].punctuation.after())?;
        }
        Ok(())
    }
}
