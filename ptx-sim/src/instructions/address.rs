//! Conversions of addresses, and questions about them.

use super::integer::long_sum;
use crate::memory::{Heap, window};
use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[
    Model::new("cvta", cvta),
    Model::new("isspacep", isspacep),
    Model::new("mapa", mapa),
    Model::new("getctarank", getctarank),
];

const RANK: u64 = 0xff << window::RANK_SHIFT;

fn window_of(space: Space) -> u64 {
    match space {
        Space::Shared | Space::SharedCluster => window::SHARED,
        Space::Local => window::LOCAL,
        Space::Param => window::PARAM,
        Space::Generic | Space::Global | Space::Const | Space::Tensor => 0,
    }
}

fn cvta(d: &mut Decoder) -> Decoded {
    let is_to = d.take(Modifier::To);
    let space = d.take_space();
    let _ = d.take_type()?;
    let operands = d.operands()?;
    let start = window_of(space);
    Ok(match (space, is_to) {
        (Space::Const, true) => Instruction::map1(operands, Heap::generic_to_constant),
        (Space::Const, false) => Instruction::map1(operands, Heap::constant_to_generic),
        _ if start == 0 => Instruction::map1(operands, |address: [u32; 2]| address),
        _ => {
            let shift = if is_to { start.wrapping_neg() } else { start };
            Instruction::map1(operands, move |address| {
                long_sum(address, [shift.word(0), shift.word(1)])
            })
        }
    })
}

fn isspacep(d: &mut Decoder) -> Decoded {
    let space = d.take_space();
    let [destination, a] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        let a = warp.read::<u64>(a);
        let is_inside = |lane| {
            let Ok(at) = warp.locate(Space::Generic, a[lane]) else { return false };
            let allocation = warp.launch.heap.slot(Heap::split(at.offset).0);
            match at.region {
                Region::Global if allocation.is_some_and(|own| own.is_constant) => {
                    space == Space::Const
                }
                Region::Global => space == Space::Global,
                Region::Shared(rank) => {
                    space == Space::SharedCluster || (space == Space::Shared && rank == warp.rank())
                }
                Region::Local => space == Space::Local,
                // The manual puts the parameters' window inside the global one.
                Region::Parameters => matches!(space, Space::Param | Space::Global),
                Region::Tensor(_) => false,
            }
        };
        let result = Lanes::from_fn(a.undefined, is_inside);
        warp.write(destination, &result);
        Ok(())
    }))
}

fn mapa(d: &mut Decoder) -> Decoded {
    let _ = d.take_space();
    let _ = d.take_type()?;
    let [destination, a, b] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        let a = warp.read::<u64>(a);
        let rank = warp.read::<u32>(b);
        // Compilers may map an address under no guard, and use it under one.
        let ranked = |lane| a[lane] & !RANK | u64::from(rank[lane].min(0xff)) << window::RANK_SHIFT;
        warp.write(destination, &Lanes::from_fn(a.undefined | rank.undefined, ranked));
        Ok(())
    }))
}

fn getctarank(d: &mut Decoder) -> Decoded {
    let _ = d.take_space();
    let _ = d.take_type()?;
    let operands = d.operands()?;
    Ok(Instruction::map1(operands, |address: u32| address >> window::RANK_SHIFT))
}
