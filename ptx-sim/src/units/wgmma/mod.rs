//! `wgmma`. Each warp multiplies its own 16 rows.
//!
//! The result is computed at the issue, and [`registers`] sees to it that nothing uses it before
//! the wait. Only then do the reads of shared memory count, so a write to an operand in between is
//! a race.

mod registers;
mod uses;

pub(super) use registers::Progress;
pub(crate) use uses::RegisterUses;

use ptx_table::tensor_core::Multiplier;

use super::descriptor::{Major, MatrixDescriptor};
use super::shared_matrix::{SharedMatrix, read_descriptor};
use crate::matrix::{Element, Fragment, Matrix, Metadata, Product, Sparsity, take_shape};
use crate::prelude::*;

const ROWS: usize = 16;
const WARPS: usize = 4;

/// A or B.
struct Multiplicand {
    element: Element,
    /// Its descriptor, or for A perhaps its registers.
    operands: Vec<Operand>,
    major: Major,
    sign: f64,
}

impl Multiplicand {
    fn take(decoder: &mut Decoder, name: &str) -> Decoded<Self> {
        let immediate =
            |prefix| decoder.constant(&format!("{prefix}_{name}")).map_or(0, |value| value as i32);
        let major = Major::transposed(immediate("imm_trans") == 1);
        let sign = if immediate("imm_scale") < 0 { -1.0 } else { 1.0 };
        let operands = [decoder.vector(name), decoder.vector(&format!("{name}_desc"))].concat();
        Ok(Self { element: Element::take(decoder)?, operands, major, sign })
    }

    /// Reads it through its descriptor, and notes in `reads` where.
    fn load(
        &self,
        warp: &mut Warp,
        (rows, columns): (std::ops::Range<usize>, usize),
        reads: &mut Vec<SharedMatrix>,
    ) -> Outcome<Matrix> {
        let Self { element, major, .. } = *self;
        let descriptor = read_descriptor(warp, self.operands[0], MatrixDescriptor::wgmma)?;
        let shared = SharedMatrix {
            descriptor,
            major,
            element,
            per_chunk: 128 / element.bits as usize,
            rows,
            columns,
        };
        let rank = warp.rank();
        let mut port = warp.memory(0);
        let matrix = shared.load(rank, |at, bytes| port.peek(at, bytes));
        reads.push(shared);
        matrix
    }
}

pub(super) fn fence(_: &mut Decoder) -> Decoded {
    Ok(Instruction::new(|warp| {
        warp.state.units.wgmma.fence();
        Ok(())
    }))
}

pub(super) fn commit_group(_: &mut Decoder) -> Decoded {
    Ok(Instruction::new(|warp| {
        warp.commit(Queue::Warpgroup);
        warp.state.units.wgmma.commit();
        Ok(())
    }))
}

pub(super) fn mma_async(decoder: &mut Decoder) -> Decoded {
    let shape @ [_, n, k] = take_shape(decoder)?;
    let dtype = Element::take(decoder)?;
    let d = decoder.vector("d");
    let (a, b) = (Multiplicand::take(decoder, "a")?, Multiplicand::take(decoder, "b")?);
    let saturate = decoder.take(Modifier::Satfinite);
    let scale_d = decoder.operand("scale_d")?;
    decoder.accept(&[Modifier::And, Modifier::Popc]);
    let metadata = match decoder.take(Modifier::Sp) {
        false => None,
        true => Some(Metadata {
            sparsity: Sparsity { bits: a.element.bits, ordered: false },
            register: decoder.operand("sp_meta")?,
            selector: decoder.constant("sp_sel")? as usize % 4,
        }),
    };
    let stored = if metadata.is_some() { k / 2 } else { k };
    let a_fragment =
        decoder.position("a").map(|_| Fragment::multiplicand(ROWS, stored, a.element.bits));
    let d_fragment = Fragment::accumulator(ROWS, n);
    Ok(Instruction::new(move |warp| {
        warp.require_full()?;
        if warp.launch.checks {
            warp.claim_wgmma_registers(shape)?;
        }
        warp.inspect(|it, warp| it.multiply(warp, [ROWS, n, k]));
        let first = warp.index_in_block() % WARPS * ROWS;
        let mut reads = Vec::new();
        let mut left = match &a_fragment {
            Some(fragment) => Matrix::gather(
                fragment,
                a.element,
                a.operands.iter().map(|&register| warp.read::<u32>(register)),
            ),
            None => a.load(warp, (first..first + ROWS, stored), &mut reads)?,
        };
        left.scale(a.sign * b.sign);
        if let Some(metadata) = &metadata {
            left = metadata.expand(warp, &left)?;
        }
        let right = b.load(warp, (0..n, k), &mut reads)?;
        let mut sums = match warp.read_uniform_predicate(scale_d, "`scale-d`")? {
            true => Matrix::gather(
                &d_fragment,
                dtype,
                d.iter().map(|&register| warp.read::<u32>(register)),
            ),
            false => Matrix::zeros(ROWS, n),
        };
        let product = Product::new(Multiplier::Wgmma, [dtype, a.element, b.element], None);
        sums.accumulate(&left, &right, product, warp.launch.architecture);
        let rank = warp.rank();
        warp.defer(Queue::Warpgroup, move |agent| {
            reads.iter().try_for_each(|matrix| matrix.touch(rank, &mut agent.memory(0)))
        });
        sums.scatter(warp, &d, (&d_fragment, dtype), saturate);
        Ok(())
    }))
}
