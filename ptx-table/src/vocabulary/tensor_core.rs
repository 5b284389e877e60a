//! How each architecture's tensor cores add the products of floating-point numbers.
//!
//! The manual leaves this open. The figures are from Khattak and Mikaitis, "Accurate Models of
//! NVIDIA Tensor Cores", from Xie et al., "MMA-Sim", and from the machine code that ptxas makes.
//! `docs/simulator-numerics.md` has the rules in full, and says what each figure rests on.

use crate::{Modifier, Target};

/// An instruction that multiplies matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiplier {
    /// `mma`, dense or sparse.
    Mma,
    /// `mma.m8n8k4` on `.f16`.
    MmaM8n8k4,
    /// `wmma.mma`.
    Wmma,
    /// `wgmma.mma_async`.
    Wgmma,
    /// `tcgen05.mma`.
    Tcgen05,
}

/// The classes of factors that are added differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    /// `.tf32`.
    Tf32,
    /// `.f16` and `.bf16`.
    Half,
    /// Floats of 8 bits, and narrower ones that have a byte each.
    Byte,
    /// `.e2m1` as `.kind::mxf4` and `.kind::mxf4nvf4` pack it.
    Nibble,
}

/// An adder that aligns a block of terms and the accumulator to their greatest exponent, cuts each
/// toward zero, and adds what is left exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockAdder {
    /// The products of a block. The result of one block is the accumulator of the next.
    pub products: usize,
    /// The products that are added exactly to make one term. A term of more than one product has
    /// the exponent of its two scales.
    pub products_per_term: usize,
    /// The bits that a term keeps below the greatest exponent.
    pub fraction_bits: i32,
    /// The least exponent that terms are aligned to.
    pub least_exponent: i32,
    /// The fraction bits that the result keeps.
    pub result_bits: i32,
    /// Whether the result is rounded to nearest even. Otherwise it is cut toward zero.
    pub rounds_to_nearest: bool,
}

/// How the products of one instruction reach its accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summation {
    /// Block after block, in the order of K.
    Blocks(BlockAdder),
    /// The factors are widened to `.f16`, and go through two blocks that start from zero: first the
    /// products whose index has bit 1 clear, then the others. An ordinary addition follows, which
    /// adds the accumulator.
    Widened(BlockAdder),
    /// No tensor core is used. Each run of this many products is a chain of `fma.rn.f32` that starts
    /// from zero, and an `add.rn.f32` adds it to the accumulator.
    Scalar(usize),
}

/// What differs between generations of tensor cores.
struct Generation {
    /// The products of a block of 16-bit factors.
    products: usize,
    fraction_bits: i32,
    /// The least exponent of alignment, for an `.f32` result.
    least_single_exponent: i32,
    /// The same, for an `.f16` result.
    least_half_exponent: i32,
}

const TURING_TO_ADA: Generation = Generation {
    products: 8,
    fraction_bits: 24,
    least_single_exponent: -132,
    least_half_exponent: -20,
};

const HOPPER_AND_LATER: Generation = Generation {
    products: 16,
    fraction_bits: 25,
    least_single_exponent: -133,
    least_half_exponent: -21,
};

/// The fraction bits of terms and results, in the 8-bit adders of Ada and Hopper.
const SHORT_FRACTION_BITS: i32 = 13;

impl Generation {
    /// Its adder for 16-bit factors.
    fn adder(&self, accumulator: Modifier) -> BlockAdder {
        let is_half = accumulator == Modifier::F16;
        BlockAdder {
            products: self.products,
            products_per_term: 1,
            fraction_bits: self.fraction_bits,
            least_exponent: match is_half {
                true => self.least_half_exponent,
                false => self.least_single_exponent,
            },
            result_bits: if is_half { 10 } else { 23 },
            rounds_to_nearest: is_half,
        }
    }
}

impl Summation {
    /// How a GPU of this architecture adds into an `accumulator` of `.f16` or `.f32`.
    pub fn of(
        gpu: Target,
        multiplier: Multiplier,
        factors: Factors,
        accumulator: Modifier,
    ) -> Self {
        use Multiplier::*;
        let generation = if gpu.number() < 90 { TURING_TO_ADA } else { HOPPER_AND_LATER };
        let half = generation.adder(accumulator);
        let byte = BlockAdder { products: 2 * half.products, ..half };
        match (factors, multiplier, gpu.number()) {
            (Factors::Half, MmaM8n8k4, 80..) if accumulator == Modifier::F16 => Self::Scalar(2),
            (Factors::Half, MmaM8n8k4, 80..) => Self::Scalar(4),
            (Factors::Half, ..) => Self::Blocks(half),
            // ptxas makes two instructions with a K of 4, on every architecture.
            (Factors::Tf32, Wmma, _) => Self::Blocks(BlockAdder { products: 4, ..half }),
            (Factors::Tf32, ..) => Self::Blocks(BlockAdder { products: half.products / 2, ..half }),
            (Factors::Byte, Wgmma, _) | (Factors::Byte, _, ..90) => Self::Blocks(BlockAdder {
                fraction_bits: SHORT_FRACTION_BITS,
                result_bits: byte.result_bits.min(SHORT_FRACTION_BITS),
                ..byte
            }),
            (Factors::Byte, Mma, 90..120) => Self::Widened(half),
            (Factors::Byte, ..) => Self::Blocks(byte),
            (Factors::Nibble, ..) => Self::Blocks(BlockAdder {
                products: 64,
                products_per_term: 16,
                fraction_bits: 35,
                ..half
            }),
        }
    }
}
