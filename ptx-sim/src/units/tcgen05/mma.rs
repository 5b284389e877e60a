//! `tcgen05.mma`.
//!
//! Each quarter of a block's lanes computes a part of D from what is in those lanes: its rows of
//! A, their metadata, and its own copy of the scales.

use std::ops::Range;

use ptx_table::Target;
use ptx_table::tensor_core::Multiplier;

use super::instruction_descriptor::{InstructionDescriptor, Multiplicand, Variant};
use super::{CELL, Cell, Group, Kind, LANES, Operation, QUARTER, Signature, Strip};
use crate::matrix::{Element, Matrix, Product, Sparsity, Tile};
use crate::numeric::power_of_two;
use crate::prelude::*;
use crate::units::descriptor::{Major, MatrixDescriptor};
use crate::units::shared_matrix::{SharedMatrix, read_descriptor};
use crate::units::{Swizzle, by_each_lane, invalid};

/// CUTLASS leaves the byte of a scale in the top two bits of its address, above this many lanes.
const SCALE_LANES: usize = 1 << 14;

/// The operands of a statement.
struct Operands {
    variant: Variant,
    d: Address,
    a: Left<Operand, Address>,
    b: Operand,
    metadata: Option<Address>,
    descriptor: Operand,
    scales: Option<(Address, Address)>,
    disabled_lanes: Vec<Operand>,
    enable_input: Operand,
    input_shift: i32,
    zero_columns: Option<Operand>,
}

/// A, in either of the memories that can hold it.
#[derive(Clone, Copy)]
enum Left<S, T> {
    Shared(S),
    Tensor(T),
}

/// A multiply that has been issued.
struct Multiply {
    variant: Variant,
    shape: InstructionDescriptor,
    architecture: Target,
    ranks: Range<u8>,
    d: Cell,
    /// In tensor memory, it is its first column.
    a: Left<SharedMatrix, usize>,
    b: SharedMatrix,
    /// The first columns of the metadata, and of the scales of A and of B.
    metadata: Option<usize>,
    scales: Option<[usize; 2]>,
    /// A word for each quarter of each block; empty if no lane is disabled.
    disabled_lanes: Vec<u32>,
    /// What the old D is multiplied by, if it is used.
    input_factor: Option<f64>,
}

/// The share of D in a quarter of one block's lanes.
struct Part {
    rank: u8,
    lanes: Range<usize>,
    /// Its first row among the block's.
    row: usize,
    columns: Range<usize>,
}

fn take_variant(decoder: &mut Decoder) -> Decoded<Variant> {
    let kind = match decoder.take_slot("kind") {
        Some(kind) if Variant::KINDS.contains(&kind) => kind,
        Some(kind) => return Err(decoder.unmodelled(format_args!("`{kind}`"))),
        None => return Err(decoder.unmodelled("a multiply without a kind")),
    };
    let size = decoder.take_slot("scale_vectorsize");
    let scales = match kind {
        _ if !decoder.take(Modifier::BlockScale) => 0,
        Modifier::KindMxf8f6f4 => 1,
        _ if matches!(size, Some(Modifier::Block16 | Modifier::ScaleVec4X)) => 4,
        _ => 2,
    };
    // Collectors only let the hardware skip a read.
    decoder.take_slot("collector_a");
    decoder.take_slot("collector_b");
    let paired = Group::take(decoder).paired;
    let sparse = decoder.take(Modifier::Sp);
    Ok(Variant { kind, paired, sparse, weight_stationary: decoder.name().ends_with(".ws"), scales })
}

pub(in crate::units) fn mma(decoder: &mut Decoder) -> Decoded {
    let operands = Operands {
        variant: take_variant(decoder)?,
        d: decoder.address("d_tmem")?,
        a: match decoder.optional("a_desc") {
            Some(descriptor) => Left::Shared(descriptor),
            None => Left::Tensor(decoder.address("a_tmem")?),
        },
        b: decoder.operand("b_desc")?,
        metadata: decoder.address("sp_meta_tmem").ok(),
        descriptor: decoder.operand("idesc")?,
        scales: decoder.address("scale_a_tmem").ok().zip(decoder.address("scale_b_tmem").ok()),
        disabled_lanes: decoder.vector("disable_output_lane"),
        enable_input: decoder.operand("enable_input_d")?,
        input_shift: decoder.constant("scale_input_d").map_or(0, |shift| shift.min(15) as i32),
        zero_columns: decoder.optional("zero_column_mask_desc"),
    };
    by_each_lane(move |warp| {
        let multiply = operands.read(warp)?;
        let InstructionDescriptor { m, n, k, .. } = multiply.shape;
        warp.inspect(|it, warp| it.multiply(warp, [m, n, k]));
        warp.operate(Kind::Multiply(multiply.signature()), |operation| multiply.run(operation))
    })
}

/// The rows of A in each block.
fn block_rows(variant: Variant, shape: &InstructionDescriptor) -> usize {
    shape.m >> usize::from(variant.paired)
}

/// Whether only half of the lanes of each quarter are used.
fn is_half_used(variant: Variant, shape: &InstructionDescriptor) -> bool {
    block_rows(variant, shape) < LANES
        && !variant.weight_stationary
        && (!variant.paired || variant.sparse)
}

fn shared_matrix(
    warp: &Warp,
    operand: Operand,
    of: Multiplicand,
    rows: usize,
    columns: usize,
) -> Outcome<SharedMatrix> {
    let descriptor = read_descriptor(warp, operand, |word| {
        MatrixDescriptor::tcgen05(word, warp.launch.program.module.target)
    })?;
    if of.major == Major::Mn
        && (of.held.bits == 32) != (descriptor.swizzle == Swizzle::Bytes128Atom32)
    {
        let message =
            "a transposed matrix has a swizzle of 32-byte atoms if and only if it is `.tf32`";
        return Err(Violation::new(FaultKind::InvalidDescriptor, message));
    }
    let per_chunk = 128 / of.held.bits as usize;
    Ok(SharedMatrix {
        descriptor,
        major: of.major,
        element: of.packed,
        per_chunk,
        rows: 0..rows,
        columns,
    })
}

impl Operands {
    fn read(&self, warp: &Warp) -> Outcome<Multiply> {
        let variant = self.variant;
        let word = warp.read_uniform(self.descriptor, "an instruction descriptor")?;
        let shape = InstructionDescriptor::read(word, variant, warp.launch.program.module.target)?;
        if self
            .zero_columns
            .map_or(Ok(0), |mask| warp.read_uniform::<u64>(mask, "a zero-column mask"))?
            != 0
        {
            return Err(Violation::new(
                FaultKind::Unsupported,
                "a zero-column mask is not modelled",
            ));
        }
        let d = Cell::read(warp, self.d)?;
        if d.lane != 0 && !(d.lane == QUARTER / 2 && is_half_used(variant, &shape)) {
            return Err(invalid(format!(
                "with M = {}, D cannot start at lane {} of tensor memory",
                shape.m, d.lane
            )));
        }
        let column_at = |address, lane| Cell::read(warp, address)?.column_in(lane);
        let scales_at = |address| {
            let cell = Cell::read(warp, address)?;
            Cell { lane: cell.lane % SCALE_LANES, ..cell }.column_in(0)
        };
        let stored = shape.k >> usize::from(variant.sparse);
        let a = match self.a {
            Left::Tensor(_) if shape.a.major == Major::Mn => {
                return Err(Violation::new(
                    FaultKind::InvalidDescriptor,
                    "an A in tensor memory cannot be transposed",
                ));
            }
            Left::Tensor(address) => Left::Tensor(column_at(address, d.lane)?),
            Left::Shared(descriptor) => Left::Shared(shared_matrix(
                warp,
                descriptor,
                shape.a,
                block_rows(variant, &shape),
                stored,
            )?),
        };
        let disabled_lanes =
            self.disabled_lanes.iter().map(|&word| warp.read_uniform(word, "a mask of lanes"));
        let uses_input = warp.read_uniform_predicate(self.enable_input, "`enable-input-d`")?;
        Ok(Multiply {
            variant,
            shape,
            architecture: warp.launch.architecture,
            ranks: Group { paired: variant.paired }.ranks(warp)?,
            d,
            a,
            b: shared_matrix(
                warp,
                self.b,
                shape.b,
                shape.n >> usize::from(variant.paired),
                shape.k,
            )?,
            metadata: self.metadata.map(|address| column_at(address, d.lane)).transpose()?,
            scales: self.scales.map(|(a, b)| Ok([scales_at(a)?, scales_at(b)?])).transpose()?,
            disabled_lanes: disabled_lanes.collect::<Outcome<_>>()?,
            input_factor: uses_input.then(|| power_of_two(-self.input_shift)),
        })
    }
}

/// A matrix with a row from each strip: `columns` elements, from bit `start` on and `pitch` apart.
fn read_rows(
    operation: &mut Operation,
    strips: impl ExactSizeIterator<Item = Strip>,
    element: Element,
    columns: usize,
    (start, pitch): (usize, usize),
) -> Outcome<Matrix> {
    let mut matrix = Matrix::zeros(strips.len(), columns);
    for (row, strip) in strips.enumerate() {
        let tile = strip.read(operation)?;
        (0..columns).for_each(|column| {
            matrix.set(row, column, tile.decode(start + column * pitch, element))
        });
    }
    Ok(matrix)
}

impl Multiply {
    fn signature(&self) -> Signature {
        let InstructionDescriptor { m, n, k, .. } = self.shape;
        Signature {
            accumulator: [self.d.lane, self.d.column],
            shape: [m, n, k],
            kind: self.variant.kind,
        }
    }

    fn run(&self, operation: &mut Operation) -> Outcome {
        // Each block of a pair supplies half of B, and both use all of it.
        let mut b = Matrix::zeros(0, self.shape.k);
        for rank in self.ranks.clone() {
            b.append(&self.b.load(rank, |at, bytes| operation.port.read(at, bytes))?);
        }
        for rank in self.ranks.clone() {
            let a = match &self.a {
                Left::Shared(a) => {
                    Left::Shared(a.load(rank, |at, bytes| operation.port.read(at, bytes))?)
                }
                Left::Tensor(column) => Left::Tensor(*column),
            };
            for part in (0..LANES).step_by(QUARTER).map(|lane| self.part(rank, lane)) {
                let rows = match &a {
                    Left::Shared(a) => a.part([part.row, 0], [part.lanes.len(), a.columns]),
                    Left::Tensor(column) => self.tensor_rows(operation, &part, *column)?,
                };
                self.multiply(
                    operation,
                    &part,
                    rows,
                    b.part([part.columns.start, 0], [part.columns.len(), b.columns]),
                )?;
            }
        }
        Ok(())
    }

    /// The part in the quarter that starts at `lane`. Fewer rows than lanes either leave half of
    /// each quarter unused, or repeat for further columns.
    fn part(&self, rank: u8, lane: usize) -> Part {
        if is_half_used(self.variant, &self.shape) {
            let first = lane + self.d.lane;
            return Part {
                rank,
                lanes: first..first + QUARTER / 2,
                row: lane / 2,
                columns: 0..self.shape.n,
            };
        }
        let rows = block_rows(self.variant, &self.shape);
        let width = self.shape.n * rows / LANES;
        Part {
            rank,
            lanes: lane..lane + QUARTER,
            row: lane % rows,
            columns: lane / rows * width..(lane / rows + 1) * width,
        }
    }

    fn tensor_rows(
        &self,
        operation: &mut Operation,
        part: &Part,
        column: usize,
    ) -> Outcome<Matrix> {
        let element = self.shape.a.held;
        let stored = self.shape.k >> usize::from(self.variant.sparse);
        let pitch = element.bits as usize;
        let strips =
            part.lanes.clone().map(|lane| Strip::new(part.rank, lane, column, stored * pitch / 32));
        read_rows(operation, strips, element, stored, (0, pitch))
    }

    /// Rows of 16 bits or more share two lanes of one column, as they share two lanes of a warp in
    /// `mma`; narrower rows have two columns of their own lane.
    fn expand(
        &self,
        operation: &mut Operation,
        part: &Part,
        packed: &Matrix,
        column: usize,
    ) -> Outcome<Matrix> {
        let bits = self.shape.a.held.bits;
        let strip = |lane| {
            Strip::new(
                part.rank,
                lane,
                column + self.shape.selector,
                if bits >= 16 { 1 } else { 2 },
            )
        };
        let words = part
            .lanes
            .clone()
            .map(|lane| strip(lane).read(operation))
            .collect::<Outcome<Vec<_>>>()?;
        Sparsity { bits, ordered: false }.expand(packed, |row, chunk| {
            let (lane, code) = match bits {
                16.. => (row & !8 | (chunk / 4 * 8), (row & 8) / 2 + chunk % 4),
                ..16 => (row, chunk),
            };
            operation.port.require_defined(
                &words[lane].holes_in(code / 2..code / 2 + 1),
                "sparsity metadata",
            )?;
            Ok(words[lane].get(4 * code, 4).0 as u32)
        })
    }

    /// The scales of `rows`. Every 32 rows have a column, which each quarter holds for itself.
    fn read_scales(
        &self,
        operation: &mut Operation,
        part: &Part,
        of: Multiplicand,
        column: usize,
        rows: Range<usize>,
    ) -> Outcome<Matrix> {
        let strips = rows.map(|row| {
            Strip::new(part.rank, part.lanes.start + row % QUARTER, column + row / QUARTER, 1)
        });
        read_rows(operation, strips, self.shape.scale, self.variant.scales, (8 * of.scale_id, 8))
    }

    fn multiply(
        &self,
        operation: &mut Operation,
        part: &Part,
        mut a: Matrix,
        mut b: Matrix,
    ) -> Outcome {
        let InstructionDescriptor { d: element, saturate, negated, .. } = self.shape;
        a.scale(if negated { -1.0 } else { 1.0 });
        if let Some(column) = self.metadata {
            a = self.expand(operation, part, &a, column)?;
        }
        if let Some([a_column, b_column]) = self.scales {
            a.scale_blocks(&self.read_scales(
                operation,
                part,
                self.shape.a,
                a_column,
                part.row..part.row + a.rows,
            )?);
            b.scale_blocks(&self.read_scales(
                operation,
                part,
                self.shape.b,
                b_column,
                0..b.rows,
            )?);
        }
        let strips =
            part.lanes.clone().map(|lane| Strip::new(part.rank, lane, self.d.column, b.rows));
        let mut sums = match self.input_factor {
            Some(_) => read_rows(operation, strips.clone(), element, b.rows, (0, 8 * CELL))?,
            None => Matrix::zeros(a.rows, b.rows),
        };
        sums.scale(self.input_factor.unwrap_or(1.0));
        let types = [element, self.shape.a.held, self.shape.b.held];
        let product =
            Product::new(Multiplier::Tcgen05, types, self.scales.map(|_| self.shape.scale));
        sums.accumulate(&a, &b, product, self.architecture);
        let quarter =
            (usize::from(part.rank - self.ranks.start) * LANES + part.lanes.start) / QUARTER;
        let disabled = self.disabled_lanes.get(quarter).copied().unwrap_or(0);
        for (row, strip) in
            strips.enumerate().filter(|(_, strip)| disabled >> (strip.lane % QUARTER) & 1 == 0)
        {
            let mut tile = Tile::zeros(strip.bytes());
            for column in 0..sums.columns {
                let (value, reason) = sums.get(row, column);
                tile.set(
                    8 * CELL * column,
                    32,
                    (element.encode(value, saturate), reason.map(|reason| reason.cause)),
                );
            }
            strip.write(operation, &tile, 0)?;
        }
        Ok(())
    }
}
