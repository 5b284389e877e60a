//! Arguments as the bytes of a PTX kernel's parameters.

use ptx_table::Type;

use crate::ir::size_of_type;
use crate::runtime::argument::Given;
use crate::runtime::driver::{Driver, Facts, TensorMapBytes};
use crate::runtime::{Argument, Arguments, Result};

/// Several arguments as one parameter of a [`PtxKernel`](super::PtxKernel), laid out as C lays out a
/// struct. A slice in a kernel that rustc compiled is `Aggregate((&buffer, len as u64))`.
///
/// A struct that derives [`Parameters`](trait@crate::Parameters) counts as its fields, one by one. So a
/// struct within a struct needs an `Aggregate` of its own, to get its padding.
#[derive(Clone, Copy, Debug)]
pub struct Aggregate<A>(pub A);

impl<A: Arguments> Argument for Aggregate<A> {
    fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
        given.push(Given::Aggregate(self.0.give_all(stream)));
    }
}

/// One argument, as a kernel receives it.
pub(super) struct Value {
    /// Untyped bits, unless it is one number or address.
    pub ty: Type,
    pub bytes: Vec<u8>,
    align: usize,
}

impl Value {
    /// `what` names the parameter, for the error if `given` is not of this `device`.
    pub fn of(given: &Given, device: &Facts, what: &str) -> Result<Self> {
        Ok(match given {
            Given::Scalar { ty, bits, .. } => Self::number(*ty, *bits),
            Given::Memory(memory) => {
                device.require_own(memory.device, what)?;
                Self::number(Type::U64, memory.address)
            }
            Given::TensorMap(map) => {
                device.require_own(map.device, what)?;
                let align = align_of::<TensorMapBytes>();
                Self { ty: Type::B8, bytes: map.bytes.0.to_vec(), align }
            }
            Given::Aggregate(fields) => {
                let mut whole = Self { ty: Type::B8, bytes: Vec::new(), align: 1 };
                for field in fields {
                    let field = Self::of(field, device, what)?;
                    whole.pad_to(field.align);
                    whole.bytes.extend(field.bytes);
                    whole.align = whole.align.max(field.align);
                }
                whole.pad_to(whole.align);
                whole
            }
        })
    }

    fn number(ty: Type, bits: u64) -> Self {
        let size = size_of_type(ty) as usize;
        Self { ty, bytes: u128::from(bits).to_le_bytes()[..size].to_vec(), align: size }
    }

    fn pad_to(&mut self, align: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
    }
}
