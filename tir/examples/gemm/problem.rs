//! The host's side: sizes, operands, tensor maps and the reference.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use tir::bf16;
use tir::library::TileShape;
use tir::runtime::{
    Arguments, Buffer, BufferElement, Device, EncodedTensorMap, Prepared, Program, Result,
};

use super::super::common::{Output, Workload, random};

/// The default sizes divide no tile, so that every edge has a tail.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    /// The rows of A and of C.
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..=16384))]
    pub m: u32,
    /// The rows of B and the columns of C: a multiple of 8.
    #[arg(long, default_value_t = 328, value_parser = value_parser!(u32).range(1..=16384))]
    pub n: u32,
    /// The columns of A and of B, which must fill a multiple of 16 bytes.
    #[arg(long, default_value_t = 352, value_parser = value_parser!(u32).range(1..=16384))]
    pub k: u32,
}

/// The size of a persistent kernel's grid.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Blocks {
    /// The most blocks to launch [default: one for each multiprocessor, or 4 on the simulator]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    blocks: Option<u32>,
}

impl Blocks {
    pub fn on(self, device: &Device) -> u32 {
        self.blocks.or(device.multiprocessors()).unwrap_or(4)
    }
}

/// Parses a flag that takes one of a few numbers.
pub fn one_of(choices: &'static [&'static str]) -> impl TypedValueParser<Value = u32> {
    PossibleValuesParser::new(choices).try_map(|choice| choice.parse::<u32>())
}

/// A map of a row-major matrix with `columns` columns, whose box is `box_rows` rows of 128 bytes.
pub fn swizzled_map<T: BufferElement>(
    matrix: &Buffer<T>,
    columns: u32,
    box_rows: u32,
) -> Result<EncodedTensorMap> {
    let extents = [u64::from(columns), matrix.len() as u64 / u64::from(columns.max(1))];
    matrix.tensor_map(&TileShape::<T>::widest_panel(box_rows).tensor_map(&extents, &[]))
}

/// A product to compute: the values that A and B stand for, and the buffer for C.
pub struct Problem {
    size: Size,
    values: [Vec<f32>; 2],
    pub c: Buffer<bf16>,
}

/// A problem, and the call that solves it.
pub struct Call(Problem, Prepared);

impl Problem {
    pub fn new(device: &Device, size: Size, values: [Vec<f32>; 2]) -> Result<Self> {
        // An element that the kernel misses stays NaN, which matches nothing.
        let c = device.upload(&vec![bf16::NAN; (size.m * size.n) as usize])?;
        Ok(Self { size, values, c })
    }

    /// A problem with random `bf16` operands, and their buffers.
    pub fn random(device: &Device, size: Size) -> Result<(Self, [Buffer<bf16>; 2])> {
        let [a, b]: [Vec<bf16>; 2] = [(1, size.m), (2, size.n)].map(|(seed, rows)| {
            random(seed, (rows * size.k) as usize).into_iter().map(bf16::from_f32).collect()
        });
        let buffers = [device.upload(&a)?, device.upload(&b)?];
        let values = [a, b].map(|matrix| matrix.into_iter().map(bf16::to_f32).collect());
        Ok((Self::new(device, size, values)?, buffers))
    }

    pub fn solved_by(
        self,
        program: &Program,
        name: &str,
        arguments: impl Arguments,
    ) -> Result<Call> {
        Ok(Call(self, program.function(name)?.prepare(arguments)?))
    }
}

impl Call {
    /// Runs it, and gives C with its reference.
    pub fn run(self) -> Result<Vec<Output>> {
        let Self(Problem { size, values: [a, b], c }, call) = self;
        call.launch()?;
        let dot =
            |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(&x, &y)| f64::from(x * y)).sum::<f64>();
        let depth = size.k as usize;
        let expected = a.chunks(depth).flat_map(|x| b.chunks(depth).map(move |y| dot(x, y)));
        // Rounding to `bf16` errs by up to 2^-8.
        Ok(vec![Output::exact("c", c.read()?, expected).within(0.005)])
    }

    /// The call, for timing; an element of A or of B has `bits` bits.
    pub fn workload(self, bits: u64) -> Workload {
        let Self(Problem { size: Size { m, n, k }, .. }, call) = self;
        let bytes = u64::from(m + n) * u64::from(k) * bits / 8 + 2 * u64::from(m * n);
        Workload { call, bytes, gemm: Some([m, n, k]) }
    }
}
