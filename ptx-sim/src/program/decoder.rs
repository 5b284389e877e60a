//! A statement as the model of its instruction sees it.
//!
//! A model takes each modifier that it gives a meaning to. One that is left over is an error.

use std::ops::Range;
use std::sync::LazyLock;

use ptx_table::{Decoration, Form, Leaf, Modifier, ModifierClass, Punctuation, Space};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Address, Instruction, Operand};
use crate::{instructions, matrix, numeric, units};

/// What is not modelled, as in "`.oob`" or "a third operand".
pub(crate) struct Unmodelled(pub(crate) String);

pub(crate) type Decoded<T = Instruction> = Result<T, Unmodelled>;

/// The meaning of an entry of the table, or of some of its forms.
pub(crate) struct Model {
    /// The entry's name.
    pub(crate) name: &'static str,
    pub(crate) applies: fn(&Form) -> bool,
    pub(crate) decode: fn(&mut Decoder) -> Decoded,
    /// What the coverage page says of it.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test generates the page"))]
    pub(crate) note: &'static str,
}

impl Model {
    pub(crate) const fn new(name: &'static str, decode: fn(&mut Decoder) -> Decoded) -> Self {
        Self { name, applies: |_| true, decode, note: "" }
    }

    /// Leaves the entry's other forms to a later model. Floating-point models come first.
    pub(crate) const fn when(self, applies: fn(&Form) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub(crate) const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }
}

/// One element of a statement's flat operand list.
#[derive(Clone, Copy)]
pub(crate) struct Argument {
    pub(crate) operand: Operand,
    /// What is added to an address.
    pub(crate) offset: i64,
    /// Its bits, if it is a constant.
    pub(crate) constant: Option<u64>,
    /// The address of the variable that it names, if that is the same for all threads.
    pub(crate) address: Option<u64>,
    pub(crate) decoration: Decoration,
}

pub(crate) struct Decoder<'a> {
    pub(crate) form: &'static Form,
    /// The places of the signature that the operands fit.
    pub(crate) leaves: &'static [Leaf],
    /// One for each leaf.
    pub(crate) arguments: &'a [Argument],
    /// The modifiers that nothing has taken.
    left: SmallVec<[Modifier; 8]>,
}

pub(super) fn all_models() -> impl Iterator<Item = &'static Model> {
    let folders = [numeric::MODELS, matrix::MODELS, units::MODELS];
    folders.into_iter().chain(instructions::FAMILIES.iter().copied()).flatten()
}

/// Every model of the entry called `name`, in the order in which they are tried.
pub(super) fn models(name: &str) -> &'static [&'static Model] {
    static BY_NAME: LazyLock<FxHashMap<&str, Vec<&Model>>> = LazyLock::new(|| {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for model in all_models() {
            by_name.entry(model.name).or_default().push(model);
        }
        by_name
    });
    BY_NAME.get(name).map_or(&[], Vec::as_slice)
}

pub(super) fn decode(
    form: &'static Form,
    leaves: &'static [Leaf],
    arguments: &[Argument],
) -> Decoded {
    let models = models(form.entry().name);
    let missing = if models.is_empty() { "the instruction" } else { "some types" };
    let model = models.iter().find(|model| (model.applies)(form));
    let model = model.ok_or_else(|| Unmodelled(missing.to_owned()))?;
    let left = form.spelling().modifiers().collect();
    let mut decoder = Decoder { form, leaves, arguments, left };
    let instruction = (model.decode)(&mut decoder)?;
    // The scheduler gives these their meaning.
    decoder.accept(&[Modifier::Sync, Modifier::Aligned]);
    match decoder.left.first() {
        Some(modifier) => Err(Unmodelled(format!("`{modifier}`"))),
        None => Ok(instruction),
    }
}

impl Decoder<'_> {
    pub(crate) fn name(&self) -> &'static str {
        self.form.entry().name
    }

    /// Takes the first modifier left for which `meaning` has one.
    pub(crate) fn take_map<T>(&mut self, meaning: impl Fn(Modifier) -> Option<T>) -> Option<T> {
        for at in 0..self.left.len() {
            if let Some(meant) = meaning(self.left[at]) {
                self.left.remove(at);
                return Some(meant);
            }
        }
        None
    }

    /// Takes the first modifier left that is one of `choices`.
    pub(crate) fn take_any(&mut self, choices: &[Modifier]) -> Option<Modifier> {
        self.take_map(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    pub(crate) fn take(&mut self, modifier: Modifier) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes whatever fills the entry's slot of this name.
    pub(crate) fn take_slot(&mut self, name: &str) -> Option<Modifier> {
        let slot = self.form.entry().slots.iter().find(|slot| slot.name == name)?;
        self.take_any(&[self.form.spelling().get(slot.index)?])
    }

    /// Takes modifiers that change no result here, such as `.sync` and cache hints.
    pub(crate) fn accept(&mut self, modifiers: &[Modifier]) {
        self.left.retain(|modifier| !modifiers.contains(modifier));
    }

    /// Takes the next type: the destination's, then the source's.
    pub(crate) fn take_type(&mut self) -> Decoded<Modifier> {
        let is_type = |modifier: &Modifier| modifier.class() == Some(ModifierClass::Type);
        self.take_map(|modifier| Some(modifier).filter(is_type))
            .ok_or_else(|| self.unmodelled("a form without a type"))
    }

    /// Takes the next state space.
    pub(crate) fn take_space(&mut self) -> Space {
        self.take_map(Modifier::space).unwrap_or(Space::Generic)
    }

    pub(crate) fn unmodelled(&self, what: impl std::fmt::Display) -> Unmodelled {
        Unmodelled(what.to_string())
    }

    /// The whole flat list, which must have `N` elements.
    pub(crate) fn operands<const N: usize>(&self) -> Decoded<[Operand; N]> {
        let all = self.slice(0..self.arguments.len()).try_into();
        all.map_err(|_| self.unmodelled(format_args!("{} operands", self.arguments.len())))
    }

    /// The elements at `indices` of the flat list.
    pub(crate) fn slice(&self, indices: Range<usize>) -> Vec<Operand> {
        self.arguments[indices].iter().map(|argument| argument.operand).collect()
    }

    /// Where each comma-separated operand is in the flat list.
    pub(crate) fn groups(&self) -> Vec<Range<usize>> {
        Punctuation::operands(self.leaves.iter().map(|leaf| leaf.punctuation))
    }

    /// Where the first leaf of this name is.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.leaves.iter().position(|leaf| leaf.name == name)
    }

    /// The elements of the operand of this name; none if it is absent.
    pub(crate) fn vector(&self, name: &str) -> Vec<Operand> {
        let named = self.leaves.iter().zip(self.arguments).filter(|(leaf, _)| leaf.name == name);
        named.map(|(_, argument)| argument.operand).collect()
    }

    pub(crate) fn optional(&self, name: &str) -> Option<Operand> {
        self.position(name).map(|at| self.arguments[at].operand)
    }

    pub(crate) fn operand(&self, name: &str) -> Decoded<Operand> {
        self.optional(name).ok_or_else(|| self.lacks(name))
    }

    /// The value of the operand of this name, which must be a constant.
    pub(crate) fn constant(&self, name: &str) -> Decoded<u64> {
        let at = self.position(name).ok_or_else(|| self.lacks(name))?;
        let variable = || self.unmodelled(format_args!("a register as `{name}`"));
        self.arguments[at].constant.ok_or_else(variable)
    }

    /// The statement's addresses, in order; there must be `N`.
    pub(crate) fn addresses<const N: usize>(&self) -> Decoded<[Address; N]> {
        let places = (0..self.leaves.len()).filter(|&at| self.leaves[at].is_address);
        let all: Vec<Address> = places.map(|at| self.address_at(at)).collect();
        all.try_into().map_err(|_| self.unmodelled("this number of addresses"))
    }

    pub(crate) fn address(&self, name: &str) -> Decoded<Address> {
        self.position(name).map(|at| self.address_at(at)).ok_or_else(|| self.lacks(name))
    }

    pub(crate) fn address_at(&self, at: usize) -> Address {
        let Argument { operand: base, offset, .. } = self.arguments[at];
        let space = self.leaves[at].space.unwrap_or(Space::Generic);
        Address { base, offset, space, place: at as u16 }
    }

    fn lacks(&self, name: &str) -> Unmodelled {
        self.unmodelled(format_args!("a form without `{name}`"))
    }
}
