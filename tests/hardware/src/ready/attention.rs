//! Attention, forward and for decoding. Each row of a result is one head of one query.

use ptx_kernels::Kernels;
use ptx_kernels::attention::{Attention, Variant};
use ptx_kernels::decode::{Decode, PagedCache};
use tir::bf16;

use super::Ready;
use super::problem::{Matrix, Problem, Size, Work, dot, product, reader, result};
use crate::examples::Result;

/// The weights are rounded to `bf16`, and so is the result.
const TOLERANCE: f64 = 0.02;
/// Large enough that the weights differ widely.
const SCALE: f32 = 0.5;
const PAGE_SIZE: u32 = 16;

pub const CASES: &[Ready] = &[
    Ready::new("attention_64", 80, |it, size| forward(it, size, 64, Way::Full)),
    Ready::new("attention_128", 80, |it, size| forward(it, size, 128, Way::Full)),
    Ready::new("attention_causal", 80, |it, size| forward(it, size, 128, Way::Causal)),
    Ready::new("attention_ragged", 80, |it, size| forward(it, size, 128, Way::Ragged)),
    Ready::new("attention_mma", 80, |it, size| forward(it, size, 128, Way::Mma)),
    Ready::new("decode_64", 80, |it, size| decode(it, size.pick([2, 70, 2], [128, 2048, 8]), 64)),
    Ready::new("decode_128", 80, |it, size| decode(it, size.pick([2, 70, 2], [64, 2048, 8]), 128)),
    Ready::new("decode_split", 80, |it, size| {
        decode(it, size.pick([1, 520, 1], [1, 131072, 8]), 128)
    }),
];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Full,
    Causal,
    /// Causal, with sequences of several lengths.
    Ragged,
    /// On the kernel that every target has.
    Mma,
}

/// The queries, the keys and the values, with a row for each head of each token.
struct Operands([Matrix<bf16>; 3]);

impl Operands {
    fn random(kernels: &Kernels, query_rows: u32, key_rows: u32, head_size: u32) -> Result<Self> {
        let matrix = |seed, rows| Matrix::random(kernels, seed, rows, head_size);
        Ok(Self([matrix(1, query_rows)?, matrix(2, key_rows)?, matrix(3, key_rows)?]))
    }

    /// The result for a row of the queries, which sees these rows of the keys.
    fn attend(&self, row: usize, seen: impl Iterator<Item = usize>) -> Vec<f64> {
        let Self([queries, keys, values]) = self;
        let query = Vec::from_iter(queries.row(row));
        let mut sums = vec![0.0; query.len()];
        let mut total = 0.0;
        for key in seen {
            let weight = (dot(&query, keys.row(key)) * f64::from(SCALE)).exp();
            sums.iter_mut().zip(values.row(key)).for_each(|(sum, value)| *sum += weight * value);
            total += weight;
        }
        sums.into_iter().map(|sum| sum / total).collect()
    }
}

fn forward(kernels: &Kernels, size: Size, head_size: u32, way: Way) -> Result<Problem> {
    let [batches, length, heads, key_heads] = size.pick([1, 136, 2, 1], [2, 8192, 32, 8]);
    let tokens = batches * length;
    let starts = match way {
        Way::Ragged => vec![0, tokens / 16 + 1, tokens / 3, tokens],
        Way::Full | Way::Causal | Way::Mma => (0..=batches).map(|batch| batch * length).collect(),
    };
    let operands = Operands::random(kernels, tokens * heads, tokens * key_heads, head_size)?;
    let out = result::<bf16>(kernels, tokens * heads, head_size)?;
    let offsets = kernels.device().upload(&starts)?;

    let even = Attention::new(length, length, heads, head_size).batches(batches);
    let problem = match way {
        Way::Full | Way::Causal => even,
        Way::Mma => even.variant(Variant::Mma),
        Way::Ragged => Attention::new(tokens, tokens, heads, head_size).ragged(&offsets, &offsets),
    };
    let is_causal = matches!(way, Way::Causal | Way::Ragged);
    let problem = problem.key_heads(key_heads).causal(is_causal).scale(SCALE);
    let [q, k, v] = operands.0.each_ref().map(|matrix| &matrix.buffer);
    let calls = kernels.prepare(|it| it.attention(problem, q, k, v, &out))?;

    let shape = format!("{} sequences, {tokens} tokens, {heads} heads", starts.len() - 1);
    let seen = move |token: u32| {
        let next = starts.partition_point(|&start| start <= token);
        starts[next - 1]..if is_causal { token + 1 } else { starts[next] }
    };
    let pairs: usize = (0..tokens).map(|token| seen(token).len()).sum();
    Ok(Problem {
        shape,
        calls,
        work: Work::Operations(pairs as f64 * product([4, heads, head_size])),
        yardstick: None,
        rows: (tokens * heads) as usize,
        read: reader(out),
        expected: Box::new(move |row| {
            let key_head = row as u32 % heads / (heads / key_heads);
            let keys = seen(row as u32 / heads).map(|key| (key * key_heads + key_head) as usize);
            operands.attend(row, keys)
        }),
        tolerance: TOLERANCE,
    })
}

fn decode(
    kernels: &Kernels,
    [sequences, length, key_heads]: [u32; 3],
    head_size: u32,
) -> Result<Problem> {
    let heads = 4 * key_heads;
    let pages_per_sequence = length.div_ceil(PAGE_SIZE);
    let mut pages = Vec::from_iter(0..sequences * pages_per_sequence);
    fastrand::Rng::with_seed(4).shuffle(&mut pages);
    let key_rows = pages.len() as u32 * PAGE_SIZE * key_heads;
    let operands = Operands::random(kernels, sequences * heads, key_rows, head_size)?;
    let out = result::<bf16>(kernels, sequences * heads, head_size)?;

    let [queries, keys, values] = operands.0.each_ref().map(|matrix| &matrix.buffer);
    let table = &kernels.device().upload(&pages)?;
    let lengths = &kernels.device().upload(&vec![length; sequences as usize])?;
    let cache =
        PagedCache { keys, values, page_size: PAGE_SIZE, table, pages_per_sequence, lengths };
    let problem = Decode::new(sequences, heads, head_size).key_heads(key_heads).scale(SCALE);
    Ok(Problem {
        shape: format!("{sequences} sequences of {length} keys, {heads} heads"),
        calls: kernels.prepare(|it| it.decode_attention(problem, queries, cache, &out))?,
        work: Work::Bytes(product([2, sequences, length, key_heads, head_size, 2])),
        yardstick: None,
        rows: (sequences * heads) as usize,
        read: reader(out),
        expected: Box::new(move |row| {
            let own = &pages[row / heads as usize * pages_per_sequence as usize..];
            let key_head = row as u32 % heads / (heads / key_heads);
            let token = |key: u32| own[(key / PAGE_SIZE) as usize] * PAGE_SIZE + key % PAGE_SIZE;
            operands
                .attend(row, (0..length).map(|key| (token(key) * key_heads + key_head) as usize))
        }),
        tolerance: TOLERANCE,
    })
}
