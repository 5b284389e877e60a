//! Forward attention: `softmax(scale * Q * Kᵀ) * V`, with no matrix of scores in memory.
//!
//! A block takes a tile of queries of one head, and visits that head's keys a tile at a time. Each
//! visit is a *turn*: it scores the keys, turns the scores into weights, and adds the weighted
//! values to its sums. The [variants](Variant) differ in how they multiply and copy. They share the
//! division into work (`work`), the online softmax (`softmax`) and the stores (`results`).

pub(crate) mod checks;
mod exponential;
mod feed;
mod mma;
mod problem;
mod queue;
mod results;
mod softmax;
mod tcgen05;
mod variant;
mod wgmma;
mod work;

use tir::Half;
use tir::runtime::{Argument, Array, ArrayMut, BufferElement, Result, Span};

pub use problem::Attention;
pub(crate) use softmax::{Softmax, rescale};
pub use variant::{Form, Variant};

use crate::Kernels;
use crate::shape::{Extent, require};

/// Counts of tokens, sequences and a token's elements stay below this, so that sums of them fit an `i32`.
const LIMIT: u64 = 1 << 30;

impl Kernels {
    /// Writes `softmax(scale * Q * Kᵀ) * V` to `output`. The scores and the sums are `f32`, and the
    /// weights are rounded to `T`. A query that sees no key gets zeros. `output` must not overlap
    /// `q`, `k` or `v`.
    pub fn attention<T: Half + BufferElement>(
        &self,
        mut problem: Attention,
        q: impl Array<T>,
        k: impl Array<T>,
        v: impl Array<T>,
        output: impl ArrayMut<T>,
    ) -> Result<()> {
        let offsets = problem.offsets.take().map(|borrow| borrow(self)).transpose()?;
        let Attention { heads, key_heads, head_size, batches, is_causal, scale, .. } = problem;
        checks::check_call(self.target(), [heads, key_heads], head_size, scale)?;
        let [queries, keys] = count_tokens(&problem)?;
        let sequences = match &offsets {
            Some(offsets) => count_sequences(offsets, batches)?,
            None => batches,
        };
        let q = self.span("q", q)?;
        let k = self.span("k", k)?;
        let v = self.span("v", v)?;
        let output = self.span("output", output)?;
        let read = [
            extent("q", &q, queries, heads * head_size)?,
            extent("k", &k, keys, key_heads * head_size)?,
            extent("v", &v, keys, key_heads * head_size)?,
        ];
        let written = extent("output", &output, queries, heads * head_size)?;
        let variant = problem.variant.unwrap_or(Variant::choose(self.target()));
        require(variant.runs_on(self.target()), || {
            format!("the attention kernel `{variant:?}` does not run on {}", self.target())
        })?;
        written.require_apart(&read)?;
        if queries == 0 || sequences == 0 {
            return Ok(());
        }
        // A tensor map cannot be empty.
        let variant = if keys == 0 { Variant::Mma } else { variant };

        let form = Form::new(head_size).ragged(offsets.is_some());
        let maps = match variant.box_rows(head_size) {
            Some([query_rows, key_rows]) => Some([
                feed::tensor_map(&q, [queries, heads * head_size], query_rows)?,
                feed::tensor_map(&k, [keys, key_heads * head_size], key_rows)?,
                feed::tensor_map(&v, [keys, key_heads * head_size], key_rows)?,
            ]),
            None => None,
        };
        let counter = maps.is_some().then(|| self.workspace::<u32>("attention", 1)).transpose()?;
        let mut arguments: Vec<Box<dyn Argument + '_>> = match &maps {
            Some([q, k, v]) => vec![Box::new(q), Box::new(k), Box::new(v)],
            None => vec![Box::new(&q), Box::new(&k), Box::new(&v)],
        };
        arguments.push(Box::new(&output));
        arguments.push(Box::new(scale));
        for size in [sequences, queries, keys, heads, key_heads] {
            arguments.push(Box::new(size));
        }
        arguments.push(Box::new(is_causal));
        for offsets in offsets.iter().flatten() {
            arguments.push(Box::new(offsets));
        }
        if let Some(counter) = &counter {
            arguments.push(Box::new(self.multiprocessors()));
            arguments.push(Box::new(counter));
        }
        let build = || variant.module::<T>(self.target(), form);
        self.launch((variant, form, T::MODIFIER), build, "attention", arguments)
    }
}

/// The queries and the keys of all batches. It refuses sizes that the kernels cannot count.
fn count_tokens(problem: &Attention) -> Result<[u32; 2]> {
    let &Attention { queries, keys, heads, head_size, batches, .. } = problem;
    let product = |what: &str, count: u32, each: u32| {
        let total = u64::from(count) * u64::from(each);
        let reason = || format!("there must be fewer than 2^30 {what}, not {total}");
        require(total < LIMIT, reason).map(|()| total as u32)
    };
    product("elements in the heads of a query", heads, head_size)?;
    Ok([product("queries", batches, queries)?, product("keys", batches, keys)?])
}

/// The sequences that the offsets of a ragged problem describe.
fn count_sequences(offsets: &[Span<u32>; 2], batches: u32) -> Result<u32> {
    let [queries, keys] = offsets.each_ref().map(Span::len);
    require(batches == 1, || format!("a ragged problem has one batch, not {batches}"))?;
    require(queries == keys, || {
        format!("`query_offsets` has {queries} elements, but `key_offsets` has {keys}")
    })?;
    require((1..=LIMIT).contains(&(queries as u64)), || {
        format!("there must be from 1 to 2^30 offsets, not {queries}")
    })?;
    Ok(queries as u32 - 1)
}

/// The first `tokens` tokens of `width` elements, of an array that must be aligned.
fn extent<T: BufferElement>(
    name: &'static str,
    array: &Span<T>,
    tokens: u32,
    width: u32,
) -> Result<Extent> {
    require(array.address().is_multiple_of(16), || {
        format!("`{name}` must start at a multiple of 16 bytes")
    })?;
    Extent::of(name, array, u64::from(tokens) * u64::from(width))
}
