//! Loads and stores of several neighbouring elements.

use ptx_stubs::{B32, Data, Element, OperandList, Scalar, StateSpace};
use ptx_table::Type;

use super::memory::{bits_modifier, space_modifier};
use super::{Kernel, Ptr, Reg, Value};
use crate::ir::size_of_type;

/// The widest access that every target and state space has.
const WIDEST_BYTES: usize = 16;
/// The most registers that one access names.
const MOST_REGISTERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Load,
    Store,
}

impl<T: Data, S: StateSpace> Ptr<T, S> {
    /// `N` neighbouring elements, by the widest loads that fit: one for every 16 bytes.
    ///
    /// The pointer must be aligned as those loads are, which is to the greatest power of two, up to
    /// 16, that divides the vector's size in bytes.
    #[track_caller]
    pub fn load_vector<const N: usize>(self) -> [Reg<T>; N] {
        let values = Kernel::current().regs();
        self.load_vector_into(&values);
        values
    }

    /// As [`load_vector`](Self::load_vector), into these registers.
    #[track_caller]
    pub fn load_vector_into(self, values: &[Reg<T>]) {
        Kernel::current().attributed(|| self.whole(Direction::Load, values));
    }

    /// Stores neighbouring elements. The pointer must be aligned as for
    /// [`load_vector`](Self::load_vector).
    #[track_caller]
    pub fn store_vector(self, values: &[Reg<T>]) {
        Kernel::current().attributed(|| self.whole(Direction::Store, values));
    }

    /// The `N` elements from index `start` on, with `fill` for each whose index is not below `end`.
    ///
    /// Where all `N` exist this is a [`load_vector`](Self::load_vector), so `self + start` must be
    /// aligned for one. Nothing from `end` on is read, even if `start` is past it.
    #[track_caller]
    pub fn load_masked<const N: usize>(
        self,
        start: impl Value<u32>,
        end: impl Value<u32>,
        fill: impl Value<T>,
    ) -> [Reg<T>; N] {
        let values = Kernel::current().vars(fill);
        self.load_masked_into(&values, start, end);
        values
    }

    /// As [`load_masked`](Self::load_masked), into these registers. Those whose elements do not
    /// exist keep their values.
    #[track_caller]
    pub fn load_masked_into(self, values: &[Reg<T>], start: impl Value<u32>, end: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| self.masked(Direction::Load, values, k.var(start), k.var(end)));
    }

    /// Stores `values` from index `start` on, leaving out each whose index is not below `end`.
    /// `self + start` must be aligned as for [`load_masked`](Self::load_masked).
    #[track_caller]
    pub fn store_masked(self, values: &[Reg<T>], start: impl Value<u32>, end: impl Value<u32>) {
        let k = Kernel::current();
        k.attributed(|| self.masked(Direction::Store, values, k.var(start), k.var(end)));
    }

    fn masked(self, direction: Direction, values: &[Reg<T>], start: Reg<u32>, end: Reg<u32>) {
        let k = Kernel::current();
        let Some((_, all_but_last)) = values.split_last() else { return };
        let first = self + start;
        let existing = end.saturating_sub(start);
        let is_whole = existing.ge(values.len() as u32);
        let whole = || first.whole(direction, values);
        if all_but_last.is_empty() {
            return k.if_(is_whole, whole);
        }
        k.if_else(is_whole, whole, || {
            for (at, &value) in (0_u32..).zip(all_but_last) {
                k.if_(existing.gt(at), || (first + at).one(direction, value));
            }
        });
    }

    fn one(self, direction: Direction, value: Reg<T>) {
        match direction {
            Direction::Load => value.set(self.load()),
            Direction::Store => self.store(value),
        }
    }

    fn whole(self, direction: Direction, values: &[Reg<T>]) {
        // A predicate has no bytes of its own to move.
        if T::TYPE == Type::Pred {
            return (0_u32..).zip(values).for_each(|(at, &it)| (self + at).one(direction, it));
        }
        let size = size_of_type(T::TYPE) as usize;
        let bytes = 1 << ((values.len() * size) | WIDEST_BYTES).trailing_zeros();
        let count = bytes / size;
        let space = space_modifier(S::SPACE).map(|space| space.to_string()).unwrap_or_default();
        for (at, part) in values.chunks(count).enumerate() {
            let access =
                Access { direction, space: &space, address: self.at(at * count).element() };
            access.emit(T::TYPE, &part.iter().map(Scalar::element).collect::<Vec<_>>());
        }
    }
}

/// One `ld` or `st`.
struct Access<'a> {
    direction: Direction,
    space: &'a str,
    address: Element,
}

impl Access<'_> {
    fn emit(&self, ty: Type, values: &[Element]) {
        if values.len() > MOST_REGISTERS {
            return self.emit_packed(ty, values);
        }
        let mut operands = OperandList::new();
        if self.direction == Direction::Store {
            operands.push(self.address);
        }
        let vector = match values {
            &[value] => {
                operands.push(value);
                String::new()
            }
            _ => {
                operands.push(values);
                format!(".v{}", values.len())
            }
        };
        if self.direction == Direction::Load {
            operands.push(self.address);
        }
        let name = if self.direction == Direction::Load { "ld" } else { "st" };
        let opcode = format!("{name}{}{vector}{}", self.space, bits_modifier(ty));
        Kernel::current().instruction(&opcode, &operands);
    }

    /// Moves narrow elements in words of 32 bits.
    fn emit_packed(&self, ty: Type, values: &[Element]) {
        let k = Kernel::current();
        let groups = values.chunks(32 / usize::from(ty.bits()));
        let words: Vec<Element> = groups.clone().map(|_| k.reg::<B32>().element()).collect();
        if self.direction == Direction::Load {
            self.emit(Type::B32, &words);
            groups.zip(words).for_each(|(group, word)| k.instruction("mov.b32", (group, word)));
        } else {
            groups.zip(&words).for_each(|(group, &word)| k.instruction("mov.b32", (word, group)));
            self.emit(Type::B32, &words);
        }
    }
}
