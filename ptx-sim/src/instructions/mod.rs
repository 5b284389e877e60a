//! The meaning of each instruction, but for floating-point, matrix and bulk ones.

mod address;
mod atomic;
mod atomic_tracing;
mod bits;
mod compare;
mod control;
mod copy;
mod exact;
mod integer;
mod load_store;
mod malloc;
mod mbarrier;
mod movement;
mod operand;
mod printf;
mod special;
mod synchronization;
mod system;
mod tracing;
mod video;
mod warp;

pub(crate) use atomic::reduction;
pub(crate) use load_store::take_semantics;
pub(crate) use operand::{element_address, sum};
pub(crate) use special::read_special;
pub(crate) use system::system_call;
pub(crate) use tracing::{Bits, traced3, write_traced};

use crate::prelude::*;

pub(crate) static FAMILIES: &[&[Model]] = &[
    integer::MODELS,
    bits::MODELS,
    compare::MODELS,
    video::MODELS,
    movement::MODELS,
    address::MODELS,
    load_store::MODELS,
    atomic::MODELS,
    copy::MODELS,
    warp::MODELS,
    synchronization::MODELS,
    mbarrier::MODELS,
    control::MODELS,
];

/// The model of an instruction that changes nothing a kernel can see, whatever its modifiers.
const fn hint(name: &'static str) -> Model {
    let decode = |d: &mut Decoder| {
        while d.take_map(Some).is_some() {}
        Ok(Instruction::nothing())
    };
    Model::new(name, decode).note("no effect")
}

fn invalid(message: impl Into<String>) -> Violation {
    Violation::new(FaultKind::InvalidOperand, message)
}
