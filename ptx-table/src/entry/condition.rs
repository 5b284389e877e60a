//! Slots, conditions on them, and values that depend on them.

use std::ops::{BitAnd, BitOr, Not};

use crate::vocabulary::gather;
use crate::{Modifier, Space, Spelling, Type};

/// The table lives as long as the program, so its handles can be `Copy`.
pub(super) fn leak<T>(items: impl IntoIterator<Item = T>) -> &'static [T] {
    gather(items).leak()
}

/// A place in an opcode that holds at most one of several modifiers.
///
/// Used as a [`Condition`], a slot means "is filled".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The position among the entry's slots, which is the order of printing.
    pub index: usize,
    /// The manual's name for it.
    pub name: &'static str,
    /// The modifiers that can fill it.
    pub values: &'static [Modifier],
    /// Whether every form fills it.
    pub required: bool,
}

impl Slot {
    /// Holds when the slot is filled with one of `values`.
    pub fn is(self, values: impl IntoIterator<Item = Modifier>) -> Condition {
        Condition::Is(self.index, leak(values))
    }

    /// Holds when the slot is filled with a modifier that passes `test`.
    pub fn matches(self, test: impl Fn(Modifier) -> bool) -> Condition {
        self.passing(&test)
    }

    fn passing(self, test: &dyn Fn(Modifier) -> bool) -> Condition {
        self.is(self.values.iter().copied().filter(|&value| test(value)))
    }

    /// Holds when both slots are filled with the same modifier.
    pub fn equals(self, other: Slot) -> Condition {
        let shared = self.values.iter().filter(|value| other.values.contains(value));
        Condition::Any(leak(shared.map(|&value| self.is([value]) & other.is([value]))))
    }

    /// Tabulates `value` over the slot. An empty slot counts as its first modifier.
    pub fn map<T: Copy>(self, value: impl Fn(Modifier) -> T) -> By<T> {
        self.branch(None, &|modifier| By::Fixed(value(modifier)))
    }

    /// Tabulates `value` over the slot, with `empty` for an empty one.
    pub fn map_or<T: Copy>(self, empty: T, value: impl Fn(Modifier) -> T) -> By<T> {
        self.branch(Some(empty), &|modifier| By::Fixed(value(modifier)))
    }

    /// Like [`map`](Self::map), for a value that depends on further slots.
    pub fn then<T: Copy>(self, value: impl Fn(Modifier) -> By<T>) -> By<T> {
        self.branch(None, &value)
    }

    fn branch<T: Copy>(self, empty: Option<T>, value: &dyn Fn(Modifier) -> By<T>) -> By<T> {
        let mut branches = vec![empty.map_or_else(|| value(self.values[0]), By::Fixed)];
        for &modifier in self.values {
            branches.push(value(modifier));
        }
        By::Slot(self, branches.leak())
    }

    /// The number in the slot's modifier, as 4 in `.v4`; 1 for an empty slot.
    pub fn number(self) -> By<u16> {
        self.map_or(1, |modifier| modifier.number().unwrap_or(1))
    }

    /// `yes` when the slot is filled, else `no`.
    pub fn choose<T: Copy>(self, yes: impl Into<By<T>>, no: impl Into<By<T>>) -> By<T> {
        Condition::from(self).choose(yes, no)
    }
}

/// A statement about an entry's slots, built with `&`, `|` and `!`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The slot at this index holds one of these modifiers.
    Is(usize, &'static [Modifier]),
    /// Every one holds.
    All(&'static [Condition]),
    /// At least one holds.
    Any(&'static [Condition]),
    /// This one does not hold.
    Not(&'static Condition),
}

impl Condition {
    /// Holds for every form.
    pub const ALWAYS: Self = Self::All(&[]);

    /// Holds for no form.
    pub const NEVER: Self = Self::Any(&[]);

    /// Whether the condition holds for `spelling`.
    pub fn holds(&self, spelling: &Spelling) -> bool {
        match *self {
            Self::Is(slot, values) => spelling.get(slot).is_some_and(|m| values.contains(&m)),
            Self::All(parts) => parts.iter().all(|part| part.holds(spelling)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(spelling)),
            Self::Not(inner) => !inner.holds(spelling),
        }
    }

    /// Whether the condition holds, where only the slots with a bit in `decided` are final. If
    /// they do not settle it, the error is a slot that it waits for.
    pub fn holds_so_far(&self, spelling: &Spelling, decided: u32) -> Result<bool, usize> {
        let (parts, decisive) = match *self {
            Self::Is(slot, _) if decided >> slot & 1 == 0 => return Err(slot),
            Self::Is(..) => return Ok(self.holds(spelling)),
            Self::Not(inner) => return inner.holds_so_far(spelling, decided).map(|holds| !holds),
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
        };
        let mut so_far = Ok(!decisive);
        for part in parts {
            match part.holds_so_far(spelling, decided) {
                Ok(holds) if holds == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(slot) => so_far = so_far.and(Err(slot)),
            }
        }
        so_far
    }

    /// Calls `visit` with the slot and modifiers of each [`Is`](Self::Is) inside.
    pub fn for_each_test(&self, visit: &mut impl FnMut(usize, &'static [Modifier])) {
        match *self {
            Self::Is(slot, values) => visit(slot, values),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().for_each(|part| part.for_each_test(visit));
            }
            Self::Not(inner) => inner.for_each_test(visit),
        }
    }

    /// `yes` where the condition holds, else `no`.
    pub fn choose<T: Copy>(self, yes: impl Into<By<T>>, no: impl Into<By<T>>) -> By<T> {
        By::If(self, Box::leak(Box::new([yes.into(), no.into()])))
    }
}

impl From<Slot> for Condition {
    fn from(slot: Slot) -> Self {
        Self::Is(slot.index, slot.values)
    }
}

macro_rules! boolean_operators {
    ($($ty:ty),*) => {$(
        impl<R: Into<Condition>> BitAnd<R> for $ty {
            type Output = Condition;
            fn bitand(self, other: R) -> Condition {
                Condition::All(leak([self.into(), other.into()]))
            }
        }

        impl<R: Into<Condition>> BitOr<R> for $ty {
            type Output = Condition;
            fn bitor(self, other: R) -> Condition {
                Condition::Any(leak([self.into(), other.into()]))
            }
        }

        impl Not for $ty {
            type Output = Condition;
            fn not(self) -> Condition {
                Condition::Not(Box::leak(Box::new(self.into())))
            }
        }
    )*};
}

boolean_operators!(Slot, Condition);

/// A value that may depend on the modifiers, as a decision tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By<T: 'static> {
    /// The same for every form.
    Fixed(T),
    /// One branch for the empty slot, then one for each of its modifiers.
    Slot(Slot, &'static [By<T>]),
    /// The first branch where the condition holds, else the second.
    If(Condition, &'static [By<T>; 2]),
}

impl<T: Copy> By<T> {
    /// The value for `spelling`.
    pub fn get(&self, spelling: &Spelling) -> T {
        match *self {
            Self::Fixed(value) => value,
            Self::Slot(slot, branches) => {
                let chosen = spelling.get(slot.index);
                let at = slot.values.iter().position(|&value| Some(value) == chosen);
                branches[at.map_or(0, |at| at + 1)].get(spelling)
            }
            Self::If(condition, [yes, no]) => {
                if condition.holds(spelling) { yes } else { no }.get(spelling)
            }
        }
    }

    /// Every value that the tree can give, with repeats.
    pub fn values(&self) -> Vec<T> {
        let branches = match *self {
            Self::Fixed(value) => return vec![value],
            Self::Slot(_, branches) => branches,
            Self::If(_, branches) => branches,
        };
        let mut values = Vec::new();
        for branch in branches {
            values.append(&mut branch.values());
        }
        values
    }

    /// Applies `change` to every value.
    pub fn map<U: Copy>(self, change: impl Fn(T) -> U) -> By<U> {
        self.then(&|value| By::Fixed(change(value)))
    }

    /// Combines this value with one that depends on other slots.
    pub fn zip<U: Copy, V: Copy>(self, other: By<U>, combine: impl Fn(T, U) -> V) -> By<V> {
        self.then(&|a| other.map(|b| combine(a, b)))
    }

    fn then<U: Copy>(self, next: &dyn Fn(T) -> By<U>) -> By<U> {
        match self {
            Self::Fixed(value) => next(value),
            Self::Slot(slot, branches) => {
                By::Slot(slot, leak(branches.iter().map(|branch| branch.then(next))))
            }
            Self::If(condition, [yes, no]) => condition.choose(yes.then(next), no.then(next)),
        }
    }
}

impl<T> From<T> for By<T> {
    fn from(value: T) -> Self {
        Self::Fixed(value)
    }
}

impl From<Modifier> for By<Type> {
    fn from(modifier: Modifier) -> Self {
        Self::Fixed(modifier.register_type().expect("an operand's type is a data type"))
    }
}

impl From<Slot> for By<Type> {
    fn from(slot: Slot) -> Self {
        slot.then(By::from)
    }
}

impl From<Modifier> for By<Space> {
    fn from(modifier: Modifier) -> Self {
        Self::Fixed(modifier.space().expect("an address's space is a state space"))
    }
}

/// An empty state-space slot means a generic address.
impl From<Slot> for By<Space> {
    fn from(slot: Slot) -> Self {
        slot.map_or(Space::Generic, |modifier| modifier.space().unwrap_or(Space::Generic))
    }
}
