//! A tensor map in memory: how a copy reads it, and how a kernel changes it.
//! Its fields are checked when a copy uses it.

use ptx_table::tensor_map::{Field, TensorMap};

use crate::instructions::take_semantics;
use crate::machine::Semantics;
use crate::matrix::Tile;
use crate::prelude::*;
use crate::race::Proxy;
use crate::units::{by_each_lane, locate_object, memory};

impl Warp<'_> {
    /// Fills `bytes` with the map at `at`, for an operation that one lane issues.
    pub(super) fn read_tensor_map(&mut self, at: Location, bytes: &mut [u8]) -> Outcome {
        let lane = self.first_lane();
        // This finds what is wrong with earlier writes before their bytes are taken for a map.
        let mut memory = self.memory(lane).through(Proxy::TensorMap);
        let holes = memory.read(at, bytes)?;
        memory.require_defined(&holes, "a tensor map")?;
        let found = self.launch.heap.find(at.offset, bytes.len());
        let is_writable = found.is_some_and(|(_, allocation, _)| !allocation.is_constant);
        if !self.launch.checks || !is_writable || self.has_acquired_tensor_map(lane, at.offset) {
            return Ok(());
        }
        let message = format!(
            "the tensor map at {} may be stale, since a kernel's start does not acquire one in \
             global memory: put `fence.proxy.tensormap::generic.acquire` for it before its first \
             use in each block",
            self.launch.describe(at)
        );
        self.warn(Violation::new(FaultKind::MissingFence, message))
    }
}

/// A copy may read its map at any time until it completes.
pub(super) fn use_map(agent: &mut Agent, at: Location) -> Outcome {
    memory(agent).through(Proxy::TensorMap).touch(at, TensorMap::BYTES)
}

pub(in crate::units) fn replace(decoder: &mut Decoder) -> Decoded {
    decoder.accept(&[Modifier::Tile, Modifier::B1024, Modifier::B32, Modifier::B64]);
    decoder.take_space();
    let field = decoder.take_map(|field| {
        Some(match field {
            Modifier::GlobalAddress => Field::GlobalAddress,
            Modifier::Rank => Field::Rank,
            Modifier::Elemtype => Field::Elemtype,
            Modifier::InterleaveLayout => Field::InterleaveLayout,
            Modifier::SwizzleMode => Field::SwizzleMode,
            Modifier::SwizzleAtomicity => Field::SwizzleAtomicity,
            Modifier::FillMode => Field::FillMode,
            Modifier::GlobalDim => Field::GlobalDim,
            Modifier::GlobalStride => Field::GlobalStride,
            Modifier::BoxDim => Field::BoxDim,
            Modifier::ElementStride => Field::ElementStride,
            _ => return None,
        })
    });
    let field = field.ok_or_else(|| decoder.unmodelled("a change of the allocation class"))?;
    let bytes = field.bytes(decoder.constant("ord").map_or(0, |ord| ord.min(4) as usize));
    let map = decoder.address("addr")?;
    let value = decoder.operand("new_val")?;
    by_each_lane(move |warp| {
        let at = locate_object(warp, map, TensorMap::BYTES, Verb::Write)?.plus(bytes.start as u64);
        let value = warp.read_uniform::<u64>(value, "a tensor map")?.to_le_bytes();
        warp.memory(warp.first_lane()).write(at, &value[..bytes.len()], &Holes::NONE)
    })
}

pub(in crate::units) fn cp_fenceproxy(decoder: &mut Decoder) -> Decoded {
    use Modifier::*;
    decoder.accept(&[Global, SharedCta, TensormapGeneric]);
    let scope = take_semantics(decoder, Semantics::WEAK).scope;
    let [destination, source] = decoder.addresses()?;
    Ok(Instruction::new(move |warp| {
        let whole = 0..TensorMap::BYTES;
        let source = locate_object(warp, source, whole.len(), Verb::Read)?;
        let destination = locate_object(warp, destination, whole.len(), Verb::Write)?;
        let mut map = self::Tile::zeros(whole.len());
        let mut port = warp.memory(warp.first_lane());
        map.read(whole.clone(), &mut port, source)?;
        map.write(whole, &mut port, destination)?;
        warp.release_tensor_maps(scope);
        Ok(())
    }))
}
