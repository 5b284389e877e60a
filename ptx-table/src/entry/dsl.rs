//! The words in which an entry writes its operands.

use super::{Allows, By, Condition, Operand, Range, Role, Scalar, Selectors, Slot, Structure};
use crate::vocabulary::gather;
use crate::{Availability, Modifier, Space, Type, TypeSet};

fn operand(structure: Structure) -> Operand {
    let needs = Availability::EVERYWHERE;
    Operand { structure, when: Condition::ALWAYS, optional: false, needs }
}

fn scalar(name: &'static str, role: Role, ty: By<Type>, allows: Allows) -> Operand {
    operand(Structure::Scalar(Scalar {
        name,
        role,
        ty,
        allows: allows.into(),
        also: TypeSet::default(),
        except: TypeSet::default(),
        except_in_form: TypeSet::default().into(),
        untyped: Condition::NEVER,
        space: None,
        windows: Space::ALL.into(),
        is_address: false,
        access: 0.into(),
        range: Range::Any.into(),
        sensible: Range::Any,
        at_most_previous: false,
        selectors: Selectors::None,
        needs_selector: false,
        enables_accumulator: false,
    }))
}

/// A register that is written.
pub fn destination(name: &'static str, ty: impl Into<By<Type>>) -> Operand {
    scalar(name, Role::Destination, ty.into(), Allows::REGISTER)
}

/// A register that is read, then written.
pub fn accumulator(name: &'static str, ty: impl Into<By<Type>>) -> Operand {
    scalar(name, Role::Accumulator, ty.into(), Allows::REGISTER)
}

/// A register or constant that is read.
pub fn source(name: &'static str, ty: impl Into<By<Type>>) -> Operand {
    scalar(name, Role::Source, ty.into(), Allows::REGISTER | Allows::IMMEDIATE)
}

/// A [`source`] of the type in `ty`, which is a register where that type has no constants.
pub fn source_of(name: &'static str, ty: Slot) -> Operand {
    let operand = match ty.values.iter().all(|value| value.has_constants()) {
        true => source(name, ty),
        false => {
            register(name, ty).allow_when(ty.matches(Modifier::has_constants), Allows::IMMEDIATE)
        }
    };
    operand.untyped_when(ty.matches(Modifier::is_format))
}

/// A [`destination`] of the type in `ty`, which may be a [format](Modifier::is_format).
pub fn destination_of(name: &'static str, ty: Slot) -> Operand {
    destination(name, ty).untyped_when(ty.matches(Modifier::is_format))
}

/// A register that is read, where no constant may stand.
pub fn register(name: &'static str, ty: impl Into<By<Type>>) -> Operand {
    scalar(name, Role::Source, ty.into(), Allows::REGISTER)
}

/// A constant, where no register may stand.
pub fn immediate(name: &'static str, ty: impl Into<By<Type>>) -> Operand {
    scalar(name, Role::Source, ty.into(), Allows::IMMEDIATE)
}

/// A destination that must be `_`.
pub fn sink(name: &'static str) -> Operand {
    scalar(name, Role::Destination, Type::B32.into(), Allows::SINK)
}

/// A label.
pub fn label(name: &'static str) -> Operand {
    scalar(name, Role::Source, Type::B32.into(), Allows::LABEL)
}

/// `[name + offset]` in `space`; inside [`bracket`], the bare base.
pub fn address(name: &'static str, space: impl Into<By<Space>>) -> Operand {
    let base = scalar(name, Role::Source, Type::U64.into(), Allows::REGISTER | Allows::SYMBOL);
    base.pointing_to(space).change(|scalar| scalar.is_address = true)
}

/// `[a, b, ...]`.
pub fn bracket(parts: impl IntoIterator<Item = Operand>) -> Operand {
    operand(Structure::Bracket(gather(parts)))
}

/// `first|second`. An [optional](Operand::optional) `second` may be left out with its bar.
pub fn pair(first: Operand, second: Operand) -> Operand {
    operand(Structure::Pair(Box::new([first, second])))
}

impl Operand {
    fn change(mut self, change: impl FnOnce(&mut Scalar)) -> Self {
        change(self.scalar_mut());
        self
    }

    fn scalar_mut(&mut self) -> &mut Scalar {
        match &mut self.structure {
            Structure::Scalar(scalar) | Structure::Vector { element: scalar, .. } => scalar,
            Structure::Bracket(_) | Structure::Pair(_) => panic!("describe each part instead"),
        }
    }

    fn into_scalar(self) -> Scalar {
        match self.structure {
            Structure::Scalar(scalar) => scalar,
            other => panic!("a vector's element is a scalar, not {other:?}"),
        }
    }

    fn repeated(self, length: By<u16>, bare_single: bool) -> Self {
        let element = self.clone().into_scalar();
        Self { structure: Structure::Vector { first: None, element, length, bare_single }, ..self }
    }

    /// `{a, b, ...}`, with braces even around one element.
    #[must_use]
    pub fn vector(self, length: impl Into<By<u16>>) -> Self {
        self.repeated(length.into(), false)
    }

    /// `{a, b, ...}`, or plain `a` when the length is 1.
    #[must_use]
    pub fn vector_or_scalar(self, length: impl Into<By<u16>>) -> Self {
        self.allow(Allows::EITHER_BRACING).repeated(length.into(), true)
    }

    /// Gives a vector a first element that differs from the rest. It counts in the length.
    #[must_use]
    pub fn starting_with(mut self, operand: Operand) -> Self {
        let Structure::Vector { first, .. } = &mut self.structure else {
            panic!("only a vector has a first element");
        };
        *first = Some(Box::new(operand.into_scalar()));
        self
    }

    /// Present only in the forms for which `condition` holds.
    #[must_use]
    pub fn when(self, condition: impl Into<Condition>) -> Self {
        Self { when: condition.into(), ..self }
    }

    /// The author may leave it out.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// A statement that has this operand runs only where `needs` says.
    #[must_use]
    pub fn needs(self, needs: Availability) -> Self {
        Self { needs, ..self }
    }

    /// Also takes what `more` names.
    #[must_use]
    pub fn allow(self, more: Allows) -> Self {
        self.change(|scalar| scalar.allows = scalar.allows.map(|allows| allows | more))
    }

    /// Also takes what `more` names, in the forms for which `condition` holds.
    #[must_use]
    pub fn allow_when(self, condition: impl Into<Condition>, more: Allows) -> Self {
        self.change(|scalar| {
            let extended = scalar.allows.map(|allows| allows | more);
            scalar.allows = condition.into().choose(extended, scalar.allows);
        })
    }

    /// Takes only what `allows` names.
    #[must_use]
    pub fn only(self, allows: Allows) -> Self {
        self.change(|scalar| scalar.allows = allows.into())
    }

    /// Also takes whatever registers an operand of type `ty` would.
    #[must_use]
    pub fn or_type(self, ty: Type) -> Self {
        self.change(|scalar| scalar.also = scalar.also.union(ty.registers(false)))
    }

    /// Refuses registers of these types.
    #[must_use]
    pub fn except(self, types: impl IntoIterator<Item = Type>) -> Self {
        self.change(|scalar| scalar.except = types.into_iter().collect())
    }

    /// In the forms for which `condition` holds, PTX text must declare the register `.bN`.
    #[must_use]
    pub fn untyped_when(self, condition: impl Into<Condition>) -> Self {
        self.change(|scalar| scalar.untyped = condition.into())
    }

    /// Refuses registers of these types, in the forms for which `condition` holds.
    #[must_use]
    pub fn except_when(
        self,
        condition: impl Into<Condition>,
        types: impl IntoIterator<Item = Type>,
    ) -> Self {
        let types: TypeSet = types.into_iter().collect();
        self.change(|scalar| {
            scalar.except_in_form = condition.into().choose(types, scalar.except_in_form)
        })
    }

    /// Holds an address in `space`, so that a typed pointer must point there.
    #[must_use]
    pub fn pointing_to(self, space: impl Into<By<Space>>) -> Self {
        self.change(|scalar| scalar.space = Some(space.into()))
    }

    /// Even as a generic address it must fall in one of `spaces`, so it names no variable of another.
    #[must_use]
    pub fn falling_in(self, spaces: &'static [Space]) -> Self {
        self.change(|scalar| scalar.windows = spaces.into())
    }

    /// Like [`falling_in`](Self::falling_in), in the forms for which `condition` holds.
    #[must_use]
    pub fn falling_in_when(
        self,
        condition: impl Into<Condition>,
        spaces: &'static [Space],
    ) -> Self {
        self.change(|scalar| scalar.windows = condition.into().choose(spaces, scalar.windows))
    }

    /// The instruction accesses at least `bytes` at this address, aligned to `bytes`.
    #[must_use]
    pub fn accessing(self, bytes: impl Into<By<u16>>) -> Self {
        self.change(|scalar| scalar.access = bytes.into())
    }

    /// ptxas takes only the constants in `range`.
    #[must_use]
    pub fn within(self, range: impl Into<By<Range>>) -> Self {
        self.change(|scalar| scalar.range = range.into())
    }

    /// ptxas takes more, but a constant outside `range` is a mistake.
    #[must_use]
    pub fn sensibly(self, range: Range) -> Self {
        self.change(|scalar| scalar.sensible = range)
    }

    /// A constant here must not exceed the constant just before it.
    #[must_use]
    pub fn at_most_previous(self) -> Self {
        self.change(|scalar| scalar.at_most_previous = true)
    }

    /// May carry one of `selectors`.
    #[must_use]
    pub fn selecting(self, selectors: Selectors) -> Self {
        self.change(|scalar| scalar.selectors = selectors)
    }

    /// Must carry one of `selectors`.
    #[must_use]
    pub fn always_selecting(self, selectors: Selectors) -> Self {
        self.selecting(selectors).change(|scalar| scalar.needs_selector = true)
    }

    /// When false, the instruction ignores its accumulator's old contents.
    #[must_use]
    pub fn enabling_accumulator(self) -> Self {
        self.change(|scalar| scalar.enables_accumulator = true)
    }
}
