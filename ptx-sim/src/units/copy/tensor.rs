//! Copies and reductions through a tensor map.

use std::rc::Rc;

use super::tensor_map::Encoded;
use super::traversal::{Rows, Traversal};
use super::{Interleave, Reduction, Signal, TensorDataType, TensorMap};
use super::{accept_spaces_and_hints, take_operation};
use crate::prelude::*;
use crate::units::{Swizzle, by_each_lane, confine, invalid, locate, memory};

const MAP_ALIGNMENT: usize = 64;
const BOX_ALIGNMENT: usize = 128;

fn malformed(message: impl Into<String>) -> Violation {
    Violation::new(FaultKind::InvalidDescriptor, message)
}

/// The operand `[tensorMap, tensorCoords]`.
struct TensorOperand {
    map: Address,
    rank: usize,
    coordinates: Vec<Operand>,
    /// Whether it lists four rows to gather or scatter.
    by_rows: bool,
}

impl TensorOperand {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        accept_spaces_and_hints(decoder);
        decoder.accept(&[Modifier::Tile]);
        Ok(Self {
            map: decoder.address("tensor_map")?,
            rank: decoder.take_slot("dim").and_then(Modifier::number).map_or(0, usize::from),
            coordinates: decoder.vector("tensor_coords"),
            by_rows: decoder.take_any(&[Modifier::TileGather4, Modifier::TileScatter4]).is_some(),
        })
    }

    fn read_map(&self, warp: &mut Warp) -> Outcome<(TensorMap, u64)> {
        let at = locate(warp, self.map)?.aligned(MAP_ALIGNMENT)?;
        if !matches!(at.region, Region::Global | Region::Parameters) {
            return Err(malformed(format!(
                "a tensor map must be a parameter or in global or constant memory, not at {at}"
            )));
        }
        confine(warp, self.map, 0..TensorMap::BYTES, Verb::Read)?;
        let mut encoded = Encoded([0; TensorMap::BYTES]);
        warp.memory(warp.first_lane()).read(at, &mut encoded.0)?;
        let (map, address) = encoded.decode().map_err(|error| malformed(error.to_string()))?;
        if map.global_dim.len() != self.rank {
            return Err(malformed(format!(
                "a `.{}d` copy has a tensor map of rank {}",
                self.rank,
                map.global_dim.len()
            )));
        }
        if self.by_rows && map.box_dim.get(1) != Some(&1) {
            return Err(malformed("to gather or scatter rows, the box must be one row high"));
        }
        if map.interleave != Interleave::None {
            return Err(Violation::new(
                FaultKind::Unsupported,
                "interleaved tensors are not modelled",
            ));
        }
        Ok((map, address))
    }

    fn read(&self, warp: &mut Warp) -> Outcome<Traversal> {
        let (map, address) = self.read_map(warp)?;
        let read = |&operand: &Operand| {
            warp.read_uniform::<i32>(operand, "a tensor coordinate").map(i64::from)
        };
        let mut outer = self.coordinates.iter().map(read).collect::<Outcome<Vec<_>>>()?;
        let column = outer.remove(0);
        let multiple =
            if map.data_type.is_padded() { 128 } else { 128 / i64::from(map.data_type.bits()) };
        if column % multiple != 0 {
            let message = format!(
                "a box of {} must start at a multiple of {multiple} elements, not at {column}",
                map.data_type
            );
            return Err(Violation::new(FaultKind::Misaligned, message));
        }
        let rows = if self.by_rows { Rows::Listed(outer) } else { Rows::Tile(outer) };
        Ok(Traversal { map, address, column, rows })
    }
}

fn check_store(traversal: &Traversal) -> Outcome {
    let Traversal { map, column, rows: Rows::Tile(outer) | Rows::Listed(outer), .. } = traversal;
    if let Some(negative) = outer.iter().chain([column]).find(|coordinate| **coordinate < 0) {
        return Err(invalid(format!(
            "a store to a tensor cannot start at the negative coordinate {negative}"
        )));
    }
    match (map.data_type, map.swizzle) {
        (TensorDataType::U4Align16, _) => {
            Err(malformed(format!("{} is only for loads", map.data_type)))
        }
        (_, Swizzle::Bytes128Atom32Flip8) => {
            Err(malformed(format!("the swizzle {} is only for loads", map.swizzle)))
        }
        _ => Ok(()),
    }
}

/// The manual's combinations of `operation` and the tensor's type.
fn reduction(operation: Modifier, data_type: TensorDataType) -> Outcome<Reduction> {
    use Modifier::*;
    let ftz = matches!(data_type, TensorDataType::Float32Ftz | TensorDataType::Tfloat32Ftz);
    let ty = match (operation, data_type.ptx_type()) {
        (Add, ty @ (U32 | S32 | U64 | F32 | F16 | Bf16))
        | (Min | Max, ty @ (U32 | S32 | U64 | S64 | F16 | Bf16))
        | (Inc | Dec, ty @ U32) => Some(ty),
        (And | Or | Xor, U32 | S32) => Some(B32),
        (And | Or | Xor, U64 | S64) => Some(B64),
        _ => None,
    };
    let reduction = ty.and_then(|ty| Reduction::new(operation, ty, ftz));
    reduction
        .ok_or_else(|| malformed(format!("`{operation}` cannot reduce a tensor of {data_type}")))
}

pub(in crate::units) fn tensor(decoder: &mut Decoder) -> Decoded {
    let (tensor, operation) = (TensorOperand::take(decoder)?, take_operation(decoder));
    let signal = Signal::take(decoder)?;
    let (name, verb) =
        if signal.is_some() { ("dst_mem", Verb::Write) } else { ("src_mem", Verb::Read) };
    let address = decoder.address(name)?;
    by_each_lane(move |warp| {
        let traversal = tensor.read(warp)?;
        let shared = locate(warp, address)?.aligned(BOX_ALIGNMENT)?;
        confine(warp, address, 0..traversal.shared_bytes(shared), verb)?;
        if let Some(signal) = signal {
            let traversal = Rc::new(traversal);
            return signal
                .start(warp, shared, traversal.bytes(), move |port, at| traversal.load(port, at));
        }
        check_store(&traversal)?;
        let reduction =
            operation.map(|operation| reduction(operation, traversal.map.data_type)).transpose()?;
        warp.defer(Queue::Bulk, move |agent| {
            traversal.store(&mut memory(agent), shared, reduction)
        });
        Ok(())
    })
}

pub(in crate::units) fn prefetch_tensor(decoder: &mut Decoder) -> Decoded {
    let tensor = TensorOperand::take(decoder)?;
    by_each_lane(move |warp| tensor.read(warp).map(drop))
}
