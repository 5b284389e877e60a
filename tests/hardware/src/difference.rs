//! How a buffer from the GPU differs from the simulator's.

use std::fmt;

use half::{bf16, f16};
use ptx_sim::launch_file::ElementType;
use serde::Deserialize;

/// What a case says of a buffer.
#[derive(Deserialize)]
pub struct Comparison {
    name: String,
    #[serde(rename = "type")]
    ty: ElementType,
    tolerance: Option<Tolerance>,
}

#[derive(Clone, Copy, Deserialize)]
struct Tolerance {
    abs: f64,
    rel: f64,
}

/// The elements of a buffer whose bits differ.
pub struct Difference<'a> {
    name: &'a str,
    count: usize,
    elements: usize,
    /// The first of them that is not tolerated, or else the first of all.
    example: Pair,
    /// Whether the case's tolerance covers them all.
    pub is_tolerated: bool,
}

#[derive(Clone, Copy)]
struct Pair {
    index: usize,
    real: u64,
    simulated: u64,
}

impl Comparison {
    /// The value of an element, for the types that can have a tolerance.
    fn float(&self, bits: u64) -> Option<f64> {
        match self.ty {
            ElementType::F64 => Some(f64::from_bits(bits)),
            ElementType::F32 => Some(f32::from_bits(bits as u32).into()),
            ElementType::F16 => Some(f16::from_bits(bits as u16).into()),
            ElementType::Bf16 => Some(bf16::from_bits(bits as u16).into()),
            _ => None,
        }
    }

    fn tolerates(&self, pair: Pair) -> bool {
        let values = self.float(pair.real).zip(self.float(pair.simulated));
        values.zip(self.tolerance).is_some_and(|((real, simulated), Tolerance { abs, rel })| {
            (real.is_nan() && simulated.is_nan())
                || (simulated.is_finite()
                    && (real - simulated).abs() <= abs + rel * simulated.abs())
        })
    }

    /// `None` if every bit is the same.
    pub fn compare(&self, real: &[u8], simulated: &[u8]) -> Option<Difference<'_>> {
        let size = self.ty.size();
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let pairs = real.chunks(size).map(bits).zip(simulated.chunks(size).map(bits)).enumerate();
        let different = pairs
            .map(|(index, (real, simulated))| Pair { index, real, simulated })
            .filter(|pair| pair.real != pair.simulated);
        let refused = different.clone().find(|&pair| !self.tolerates(pair));
        Some(Difference {
            name: &self.name,
            example: refused.or_else(|| different.clone().next())?,
            count: different.count(),
            elements: real.len() / size,
            is_tolerated: refused.is_none(),
        })
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, count, elements, example: Pair { index, real, simulated }, .. } = self;
        write!(
            f,
            "{count} of {elements} elements of `{name}` differ; element {index} is {real:#x} on the \
             GPU and {simulated:#x} on the simulator"
        )
    }
}
