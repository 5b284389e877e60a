//! A helper's identity: its form, how each operand is passed, and its name.

use std::fmt::Write;

use ptx_table::{Allows, Argument, Decoration, Form, Leaf, SpecialRegister, Traits, Type, Value};

use crate::{CudaType, Predication, PredicationError};

/// How one element of the operand list reaches the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// A function parameter, by reference if it is written.
    Parameter(CudaType),
    /// A template argument, for an operand that must be a constant.
    Template,
    /// `_`, in the helper's text.
    Sink,
    /// A special register, in the helper's text.
    Special(SpecialRegister),
}

/// One element of a helper's operand list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// How it is passed.
    pub binding: Binding,
    /// Its sign or selector. An offset is never part of a helper's identity.
    pub decoration: Decoration,
}

impl Place {
    /// The plainest way to fill `leaf`.
    pub fn usual(leaf: &Leaf) -> Self {
        let binding = if leaf.allows.contains(Allows::REGISTER) {
            let first = leaf.registers.iter().next();
            let ty = first.filter(|_| !leaf.registers.contains(leaf.ty)).unwrap_or(leaf.ty);
            Binding::Parameter(CudaType::of(ty))
        } else if leaf.allows.contains(Allows::IMMEDIATE) {
            Binding::Template
        } else {
            let special =
                SpecialRegister::all().find(|&special| leaf.takes(Value::Special(special)));
            special.map_or(Binding::Sink, Binding::Special)
        };
        let selectors = ["b0", "h0", "h10", "b3210"].into_iter();
        let selector = (selectors.filter(|_| leaf.needs_selector))
            .filter_map(ptx_table::Selector::from_text)
            .find(|selector| selector.is_in(leaf.selectors));
        Self { binding, decoration: Decoration { selector, ..Decoration::NONE } }
    }

    /// The way to pass `argument`. A constant is passed as a register would be, and a register of
    /// the operand's width as the operand's type, so that neither needs a helper of its own.
    pub fn of(leaf: &Leaf, argument: &Argument) -> Self {
        let register = |ty: Type| match ty.bits() == leaf.ty.bits() {
            true => Self::usual(leaf).binding,
            false => Binding::Parameter(CudaType::of(ty)),
        };
        let binding = match argument.value {
            Value::Register(ty) => register(ty),
            Value::Pointer(space) => register(space.address_type()),
            Value::Sink => Binding::Sink,
            Value::Special(special) => Binding::Special(special),
            Value::Integer(_) | Value::Float(_) | Value::Symbol(_) | Value::Label => {
                Self::usual(leaf).binding
            }
        };
        Self { binding, decoration: Decoration { offset: false, ..argument.decoration } }
    }
}

/// A C++ or Rust function that holds one instruction.
///
/// Its template arguments are the [`Binding::Template`] operands, then an offset, 0 by default, for
/// each address that [takes one](Leaf::takes_offset). Its parameters are the
/// [`Binding::Parameter`] operands, then the guard, if there is one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Helper<'a> {
    pub(crate) form: &'a Form,
    signature: usize,
    pub(crate) places: Vec<Place>,
    pub(crate) predication: Predication,
}

impl<'a> Helper<'a> {
    /// Whether the signature at this index can have a helper. A branch cannot leave an `asm` block,
    /// and an operand that must be a PTX variable's name has no C++ value to stand for it.
    pub fn exists(form: &Form, signature: usize) -> bool {
        let is_name = |leaf: &Leaf| {
            !leaf.allows.contains(Allows::SINK) && Place::usual(leaf).binding == Binding::Sink
        };
        !form.traits().contains(Traits::BRANCHES)
            && !form.signatures()[signature].leaves.iter().any(is_name)
    }

    /// The helper for the signature at this index, with a register wherever one may stand.
    pub fn new(
        form: &'a Form,
        signature: usize,
        guarded: bool,
        preserve_dst: bool,
    ) -> Result<Self, PredicationError> {
        let places = form.signatures()[signature].leaves.iter().map(Place::usual).collect();
        Self::with_places(form, signature, places, guarded, preserve_dst)
    }

    /// The helper for the signature at this index, with one of `places` for each of its leaves.
    pub fn with_places(
        form: &'a Form,
        signature: usize,
        places: Vec<Place>,
        guarded: bool,
        preserve_dst: bool,
    ) -> Result<Self, PredicationError> {
        let filled = form.signatures()[signature].leaves.iter().zip(&places);
        let roles = filled.filter(|(_, place)| place.binding != Binding::Sink);
        let predication =
            Predication::new(roles.map(|(leaf, _)| leaf.role), guarded, preserve_dst)?;
        Ok(Self { form, signature, places, predication })
    }

    /// The signature's leaves.
    pub fn leaves(&self) -> &'a [Leaf] {
        &self.form.signatures()[self.signature].leaves
    }

    /// How each leaf is passed.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// How it is guarded.
    pub fn predication(&self) -> Predication {
        self.predication
    }

    /// Whether its definition needs [`CUDA_PRELUDE`](crate::CUDA_PRELUDE).
    pub fn needs_prelude(&self) -> bool {
        self.places.iter().any(|place| place.binding == Binding::Parameter(CudaType::B128))
    }

    /// The function's name: the opcode, what is unusual about the operands, and the predication.
    pub fn name(&self) -> String {
        let mut name = format!("ptx_{}", self.form.opcode());
        if self.signature > 0 {
            _ = write!(name, "_shape{}", self.signature);
        }
        for (at, (leaf, place)) in self.leaves().iter().zip(&self.places).enumerate() {
            let usual = Place::usual(leaf);
            if *place == usual {
                continue;
            }
            _ = write!(name, "_op{at}");
            _ = match place.binding {
                binding if binding == usual.binding => Ok(()),
                Binding::Parameter(ty) => write!(name, "_{}", format!("{ty:?}").to_lowercase()),
                Binding::Template => write!(name, "_constant"),
                Binding::Sink => write!(name, "_sink"),
                Binding::Special(special) => write!(name, "{special}"),
            };
            let Decoration { not, minus, unified, offset: _, selector } = place.decoration;
            for (present, word) in [(not, "_not"), (minus, "_minus"), (unified, "_unified")] {
                name.push_str(if present { word } else { "" });
            }
            name.extend(selector.map(|selector| selector.to_string()));
        }
        identifier(&name.replace("::", "_")) + self.predication.suffix()
    }
}

pub(crate) fn identifier(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
