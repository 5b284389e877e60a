//! Copies and reductions through a tensor map.

use std::rc::Rc;

use ptx_table::tensor_map::{self, BOX_ALIGNMENT, DecodedMap, MAP_ALIGNMENT};
use ptx_table::tensor_map::{Im2colMap, Im2colMode, Interleave, TensorDataType, TensorMap};

use super::editing::use_map;
use super::traversal::{Position, Rows, Traversal};
use super::{Reduction, Signal, accept_spaces_and_hints, im2col, take_operation};
use crate::prelude::*;
use crate::units::{Swizzle, by_each_lane, confine, invalid, locate, memory};

fn malformed(message: impl Into<String>) -> Violation {
    Violation::new(FaultKind::InvalidDescriptor, message)
}

/// Which rows of a tensor an instruction copies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Tile,
    /// The four that it lists, to gather or scatter.
    FourRows,
    Im2col(Im2colMode),
}

impl Mode {
    fn of(modifier: Modifier) -> Option<Self> {
        Some(match modifier {
            Modifier::Tile => Self::Tile,
            Modifier::TileGather4 | Modifier::TileScatter4 => Self::FourRows,
            Modifier::Im2col | Modifier::Im2colNoOffs => Self::Im2col(Im2colMode::Spatial),
            Modifier::Im2colW | Modifier::Im2colNoOffsW => Self::Im2col(Im2colMode::W),
            Modifier::Im2colW128 => Self::Im2col(Im2colMode::W128),
            _ => return None,
        })
    }
}

/// The operand `[tensorMap, tensorCoords]`, and what says how to read it.
struct TensorOperand {
    map: Address,
    rank: usize,
    coordinates: Vec<Operand>,
    mode: Mode,
    im2col_info: Vec<Operand>,
    is_store: bool,
}

fn position(coordinates: &[i64]) -> Position {
    tabulate(|axis| coordinates.get(axis).copied().unwrap_or(0))
}

impl TensorOperand {
    fn take(decoder: &mut Decoder) -> Decoded<Self> {
        accept_spaces_and_hints(decoder);
        Ok(Self {
            map: decoder.address("tensor_map")?,
            rank: decoder.take_slot("dim").and_then(Modifier::number).map_or(0, usize::from),
            coordinates: decoder.vector("tensor_coords"),
            mode: decoder.take_map(Mode::of).unwrap_or(Mode::Tile),
            im2col_info: decoder.vector("im2col_info"),
            is_store: decoder.position("src_mem").is_some(),
        })
    }

    fn read_map(&self, warp: &mut Warp) -> Outcome<(DecodedMap, u64)> {
        let at = locate(warp, self.map)?.aligned(MAP_ALIGNMENT)?;
        if !matches!(at.region, Region::Global | Region::Parameters) {
            return Err(malformed(format!(
                "a tensor map must be a parameter or in global or constant memory, not at {at}"
            )));
        }
        confine(warp, self.map, 0..TensorMap::BYTES, Verb::Read)?;
        let mut encoded = [0; TensorMap::BYTES];
        warp.read_tensor_map(at, &mut encoded)?;
        tensor_map::decode(encoded).map_err(|error| malformed(error.to_string()))
    }

    fn read(&self, warp: &mut Warp) -> Outcome<Traversal> {
        let (decoded, address) = self.read_map(warp)?;
        let (map, im2col) = match decoded {
            DecodedMap::Tiled(map) => (map, None),
            DecodedMap::Im2col(map) => (map.pixel(), Some(map)),
        };
        if map.global_dim.len() != self.rank {
            return Err(malformed(format!(
                "a `.{}d` copy has a tensor map of rank {}",
                self.rank,
                map.global_dim.len()
            )));
        }
        if map.interleave != Interleave::None {
            let message = "interleaved tensors are not modelled";
            return Err(Violation::new(FaultKind::Unsupported, message));
        }
        let read = |&operand: &Operand| {
            warp.read_uniform::<i32>(operand, "a tensor coordinate").map(i64::from)
        };
        let coordinates = self.coordinates.iter().map(read).collect::<Outcome<Vec<_>>>()?;
        check_column(map.data_type, coordinates[0])?;
        if self.is_store {
            check_store(&map, &coordinates)?;
        }
        let outer = &coordinates[1..];
        let rows = match (self.mode, im2col) {
            (Mode::Tile, None) => Rows::Tile(position(outer)),
            (Mode::FourRows, None) if map.box_dim.get(1) != Some(&1) => {
                return Err(malformed("to gather or scatter rows, the box must be one row high"));
            }
            (Mode::FourRows, None) => Rows::Listed(outer.chunks(1).map(position).collect()),
            (Mode::Im2col(mode), Some(map)) => {
                Rows::Listed(self.pixels(warp, mode, map, position(outer))?)
            }
            (Mode::Im2col(_), None) => {
                return Err(malformed("an im2col copy has a tiled tensor map"));
            }
            (Mode::Tile | Mode::FourRows, Some(_)) => {
                return Err(malformed("a tiled copy has an im2col tensor map"));
            }
        };
        Ok(Traversal { map, address, column: coordinates[0], rows })
    }

    fn pixels(
        &self,
        warp: &Warp,
        mode: Im2colMode,
        mut map: Im2colMap,
        start: Position,
    ) -> Outcome<Vec<Position>> {
        // `.im2col::w::128` ignores the one field in which the two wide maps differ.
        if mode == Im2colMode::W128 && map.mode == Im2colMode::W {
            map.mode = mode;
        }
        if map.mode != mode {
            return Err(malformed(format!(
                "the copy needs an im2col map of the mode {mode}, not {}",
                map.mode
            )));
        }
        let is_padded = map.lower_corner.iter().any(|corner| *corner < 0)
            || map.upper_corner.iter().any(|corner| *corner > 0);
        if self.is_store && is_padded {
            return Err(malformed("the bounding box of a store must be inside the tensor"));
        }
        let read = |&operand: &Operand| {
            warp.read_uniform::<u16>(operand, "an im2col offset").map(u32::from)
        };
        let info = self.im2col_info.iter().map(read).collect::<Outcome<Vec<_>>>()?;
        im2col::pixels(&map, start, &info)
    }
}

/// A box starts at a multiple of 16 bytes, or of 128 elements if they are padded.
fn check_column(data_type: TensorDataType, column: i64) -> Outcome {
    let multiple = if data_type.is_padded() { 128 } else { 128 / i64::from(data_type.bits()) };
    if column % multiple != 0 {
        let message = format!(
            "a box of {data_type} must start at a multiple of {multiple} elements, not at {column}"
        );
        return Err(Violation::new(FaultKind::Misaligned, message));
    }
    Ok(())
}

fn check_store(map: &TensorMap, coordinates: &[i64]) -> Outcome {
    if let Some(negative) = coordinates.iter().find(|coordinate| **coordinate < 0) {
        return Err(invalid(format!(
            "a store to a tensor cannot start at the negative coordinate {negative}"
        )));
    }
    if map.data_type == TensorDataType::U4Align16 {
        return Err(malformed(format!("{} is only for loads", map.data_type)));
    }
    if map.swizzle == Swizzle::Bytes128Atom32Flip8 {
        return Err(malformed(format!("the swizzle {} is only for loads", map.swizzle)));
    }
    Ok(())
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
    let tensor = TensorOperand::take(decoder)?;
    let operation = take_operation(decoder);
    let signal = Signal::take(decoder)?;
    let (name, verb) =
        if signal.is_some() { ("dst_mem", Verb::Write) } else { ("src_mem", Verb::Read) };
    let address = decoder.address(name)?;
    by_each_lane(move |warp| {
        let traversal = tensor.read(warp)?;
        let map = locate(warp, tensor.map)?;
        let shared = locate(warp, address)?.aligned(BOX_ALIGNMENT)?;
        confine(warp, address, 0..traversal.shared_bytes(shared), verb)?;
        warp.inspect(|it, warp| {
            it.copy(warp, traversal.bytes().into(), &mut traversal.in_tensor())
        });
        if let Some(signal) = signal {
            let traversal = Rc::new(traversal);
            return signal.start(warp, shared, traversal.bytes(), move |agent, at| {
                use_map(agent, map)?;
                traversal.load(&mut memory(agent), at)
            });
        }
        let reduction =
            operation.map(|operation| reduction(operation, traversal.map.data_type)).transpose()?;
        warp.defer(Queue::Bulk, move |agent| {
            use_map(agent, map)?;
            traversal.store(&mut memory(agent), shared, reduction)
        });
        Ok(())
    })
}

pub(in crate::units) fn prefetch_tensor(decoder: &mut Decoder) -> Decoded {
    let tensor = TensorOperand::take(decoder)?;
    by_each_lane(move |warp| tensor.read(warp).map(drop))
}
