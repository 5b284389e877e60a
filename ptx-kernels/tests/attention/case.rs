//! Problems with random operands, and their check against plain Rust.

use ptx_kernels::attention::Attention;
use ptx_kernels::{Calls, Kernels};
use tir::runtime::Buffer;
use tir::{Half, Target};

use crate::reference::{Shape, offsets};
use crate::support::{Host, Output, random, runs};

/// The tokens before and after the sequences of a ragged case.
const PADDING: u32 = 3;
/// What the output holds before the call.
const UNWRITTEN: f32 = 9.0;

#[derive(Clone, Debug)]
pub struct Case {
    pub shape: Shape,
    is_ragged: bool,
}

impl Case {
    /// `batches` sequences with one head.
    pub fn even(batches: usize, queries: u32, keys: u32, head_size: u32) -> Self {
        let shape = Shape {
            query_offsets: offsets(&vec![queries; batches]),
            key_offsets: offsets(&vec![keys; batches]),
            heads: 1,
            key_heads: 1,
            head_size,
            is_causal: false,
            scale: 0.3,
        };
        Self { shape, is_ragged: false }
    }

    /// Sequences of these queries and keys, between tokens that are all NaN.
    pub fn ragged(queries: &[u32], keys: &[u32], head_size: u32) -> Self {
        let [query_offsets, key_offsets] = [queries, keys]
            .map(|lengths| offsets(lengths).iter().map(|offset| offset + PADDING).collect());
        let shape = Shape { query_offsets, key_offsets, ..Self::even(1, 0, 0, head_size).shape };
        Self { shape, is_ragged: true }
    }

    pub fn heads(self, heads: u32, key_heads: u32) -> Self {
        Self { shape: Shape { heads, key_heads, ..self.shape }, ..self }
    }

    pub fn causal(self) -> Self {
        Self { shape: Shape { is_causal: true, ..self.shape }, ..self }
    }

    pub fn scale(self, scale: f32) -> Self {
        Self { shape: Shape { scale, ..self.shape }, ..self }
    }

    fn tokens(&self, offsets: &[u32]) -> u32 {
        offsets[offsets.len() - 1] + if self.is_ragged { PADDING } else { 0 }
    }

    /// Q, K and V.
    pub fn operands<T: Host + Half>(&self) -> [Vec<T>; 3] {
        let Shape { query_offsets, key_offsets, heads, key_heads, head_size, .. } = &self.shape;
        let operand = |seed, offsets: &[u32], heads: u32, size: f32| {
            let width = (heads * head_size) as usize;
            let inside = offsets[0] as usize * width..offsets[offsets.len() - 1] as usize * width;
            let values = random(seed, self.tokens(offsets) as usize * width).into_iter();
            let padded = |(at, value)| if inside.contains(&at) { size * value } else { f32::NAN };
            values.enumerate().map(padded).map(T::of).collect()
        };
        [
            operand(1, query_offsets, *heads, 2.0),
            operand(2, key_offsets, *key_heads, 2.0),
            operand(3, key_offsets, *key_heads, 1.0),
        ]
    }

    /// The call, and the buffer that it writes.
    pub fn prepare<T: Host + Half>(
        &self,
        kernels: &Kernels,
        operands: &[Vec<T>; 3],
    ) -> (Calls, Buffer<T>) {
        let Shape { query_offsets, key_offsets, heads, key_heads, head_size, is_causal, scale } =
            &self.shape;
        let device = kernels.device();
        let output = device.upload(&vec![T::of(UNWRITTEN); operands[0].len()]).unwrap();
        let [q, k, v] = operands.each_ref().map(|values| device.upload(values).unwrap());
        let ragged = [query_offsets, key_offsets].map(|offsets| device.upload(offsets).unwrap());
        let problem = if self.is_ragged {
            Attention::new(self.tokens(query_offsets), self.tokens(key_offsets), *heads, *head_size)
                .ragged(&ragged[0], &ragged[1])
        } else {
            Attention::new(query_offsets[1], key_offsets[1], *heads, *head_size)
                .batches(query_offsets.len() as u32 - 1)
        };
        let problem = problem.key_heads(*key_heads).causal(*is_causal).scale(*scale);
        let calls = kernels.prepare(|kernels| kernels.attention(problem, &q, &k, &v, &output));
        (calls.unwrap_or_else(|error| panic!("{error}")), output)
    }

    /// The result of these operands.
    pub fn run<T: Host + Half>(&self, kernels: &Kernels, operands: &[Vec<T>; 3]) -> Vec<f64> {
        let (calls, output) = self.prepare(kernels, operands);
        let result = calls.launch().and_then(|()| output.read());
        let result = result.unwrap_or_else(|error| panic!("{kernels:?}, {self:?}: {error}"));
        result.into_iter().map(T::value).collect()
    }

    /// Checks it from both back ends and under several seeds.
    pub fn check<T: Host + Half>(&self, target: Target) {
        self.check_on::<T>(runs(target));
    }

    /// Checks it with each of `runs`, on two blocks, so that a persistent one has several pieces.
    /// All of them must give the same bits.
    pub fn check_on<T: Host + Half>(&self, runs: impl IntoIterator<Item = Kernels>) {
        let operands = self.operands::<T>();
        let [q, k, v] =
            operands.clone().map(|values| Vec::from_iter(values.into_iter().map(T::value)));
        let mut expected = vec![f64::from(UNWRITTEN); q.len()];
        self.shape.attend([&q, &k, &v], &mut expected);
        // Both the weights and the result are rounded.
        let mut tolerance = 2.0 * T::ROUNDING;
        for kernels in runs {
            let kernels = kernels.with_multiprocessors(2);
            let output = Output::exact("output", self.run(&kernels, &operands), expected);
            let output = output.within(tolerance);
            output.check().unwrap_or_else(|error| panic!("{kernels:?}, {self:?}: {error}"));
            expected = output.actual;
            tolerance = 0.0;
        }
    }
}
