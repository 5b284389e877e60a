//! Attention for decoding: each sequence has one query token, and its keys and values are in pages.
//!
//! The work is bound by reading the cache. So the heads that share a key head are taken together,
//! as the rows of one `mma`, and a long sequence is split among blocks when there are too few
//! sequences to fill the device.

mod kernel;
mod pages;
mod part;

pub use kernel::Variant;
use kernel::{TILE_HEADS, TILE_KEYS};
use tir::runtime::{Argument, Array, ArrayMut, BufferElement, Result};
use tir::{Half, Target};

use crate::Kernels;
use crate::attention::checks::{check_call, usual_scale};
use crate::shape::{Extent, require, require_len};

/// The blocks for each multiprocessor that splitting aims at. Two fit at once on the largest GPUs.
const WANTED_BLOCKS: u64 = 2;
/// The fewest keys that are worth a split of their own, with its trip through memory.
const LEAST_SPLIT_KEYS: u32 = 4 * TILE_KEYS;
/// The most splits that are made unasked. One thread merges them in turn.
const USUAL_SPLITS: u32 = 64;
/// The most that a grid has room for.
const MOST_SPLITS: u32 = 65535;

/// The shape of `softmax(scale * q * Kᵀ) * V` for [`Kernels::decode_attention`]. The queries and
/// the result are `[sequences, heads, head_size]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Decode {
    sequences: u32,
    heads: u32,
    key_heads: u32,
    head_size: u32,
    scale: f32,
    splits: Option<u32>,
}

/// Keys and values in pages, with the pages that each sequence has.
///
/// Every field is needed, so it is written as a literal. What is optional belongs to [`Decode`].
#[derive(Clone, Copy, Debug)]
pub struct PagedCache<A, I> {
    /// `[pages, page_size, key_heads, head_size]`.
    pub keys: A,
    /// The same shape as `keys`.
    pub values: A,
    /// The tokens in a page. Any number from 1 up works.
    pub page_size: u32,
    /// `[sequences, pages_per_sequence]`: each sequence's pages, in order. Those past its length are
    /// not read. A number beyond the last page stands for the last page.
    pub table: I,
    /// The length of a row of `table`.
    pub pages_per_sequence: u32,
    /// The tokens of each sequence. One that its pages cannot hold is cut short.
    pub lengths: I,
}

impl Decode {
    /// One query token for each of `sequences`. The head size is 64 or 128.
    pub fn new(sequences: u32, heads: u32, head_size: u32) -> Self {
        let scale = usual_scale(head_size);
        Self { sequences, heads, key_heads: heads, head_size, scale, splits: None }
    }

    /// Gives the cache only `count` heads. Each serves `heads / count` neighbouring query heads.
    pub fn key_heads(self, count: u32) -> Self {
        Self { key_heads: count, ..self }
    }

    /// Multiplies the scores by a positive `scale`, in place of `1 / sqrt(head_size)`.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// Shares the keys of each sequence among `count` blocks. Without this, they are split when the
    /// sequences are too few to fill the device.
    pub fn splits(self, count: u32) -> Self {
        Self { splits: Some(count), ..self }
    }

    fn check(self, target: Target) -> Result<()> {
        let Self { heads, key_heads, head_size, scale, splits, .. } = self;
        check_call(target, [heads, key_heads], head_size, scale)?;
        let splits = splits.unwrap_or(1);
        require((1..=MOST_SPLITS).contains(&splits), || {
            format!("the keys can be split from 1 to {MOST_SPLITS} ways, not {splits}")
        })
    }

    /// As many splits as fill the device once, for sequences of up to `longest` keys.
    fn usual_splits(self, longest: u32, multiprocessors: u32) -> u32 {
        let tiles = self.key_heads * (self.heads / self.key_heads).div_ceil(TILE_HEADS);
        let blocks = u64::from(self.sequences) * u64::from(tiles);
        let room = WANTED_BLOCKS * u64::from(multiprocessors) / blocks;
        room.min((longest / LEAST_SPLIT_KEYS).into()).clamp(1, USUAL_SPLITS.into()) as u32
    }
}

impl Kernels {
    /// Attends from one query token of each sequence to all of that sequence's keys. A sequence
    /// with no keys gets zeros. The arrays of `T` must start at multiples of 16 bytes, and `out`
    /// must not overlap the others.
    ///
    /// Only the device reads the table and the lengths, so a prepared call serves every step.
    pub fn decode_attention<T: Half + BufferElement>(
        &self,
        problem: Decode,
        queries: impl Array<T>,
        cache: PagedCache<impl Array<T>, impl Array<u32>>,
        out: impl ArrayMut<T>,
    ) -> Result<()> {
        problem.check(self.target())?;
        let Decode { sequences, heads, key_heads, head_size, scale, splits } = problem;
        let PagedCache { page_size, pages_per_sequence, .. } = cache;
        let queries = self.span("queries", queries)?;
        let keys = self.span("keys", cache.keys)?;
        let values = self.span("values", cache.values)?;
        let table = self.span("table", cache.table)?;
        let lengths = self.span("lengths", cache.lengths)?;
        let out = self.span("out", out)?;

        let all_heads = u64::from(sequences) * u64::from(heads);
        let elements = all_heads.saturating_mul(head_size.into());
        let asked = Extent::of("queries", &queries, elements)?;
        let written = Extent::of("out", &out, elements)?;
        require_len("table", &table, u64::from(sequences) * u64::from(pages_per_sequence))?;
        require_len("lengths", &lengths, sequences.into())?;
        let page = (u64::from(page_size) * u64::from(key_heads)).saturating_mul(head_size.into());
        let len = keys.len() as u64;
        require(len > 0 && len.is_multiple_of(page), || {
            format!("`keys` has {len} elements, which are not one or more pages of {page}")
        })?;
        let read = [asked, Extent::of("keys", &keys, len)?, Extent::of("values", &values, len)?];
        written.require_apart(&read)?;
        if all_heads == 0 {
            return Ok(());
        }

        // The host part refuses counts that are this large.
        let pages = u32::try_from(len / page).unwrap_or(u32::MAX);
        let longest = page_size.saturating_mul(pages_per_sequence);
        let splits =
            splits.unwrap_or_else(|| problem.usual_splits(longest, self.multiprocessors()));
        let variant = Variant::new(head_size).split(splits > 1);
        let floats =
            (all_heads as usize).saturating_mul((splits * part::floats(head_size)) as usize);
        let parts =
            variant.is_split.then(|| self.workspace::<f32>("decode", floats)).transpose()?;

        let mut arguments: Vec<Box<dyn Argument + '_>> = vec![Box::new(&queries), Box::new(&out)];
        arguments.extend([sequences, heads, key_heads].map(|count| Box::new(count) as _));
        arguments.push(Box::new(scale));
        arguments.extend([&keys, &values].map(|array| Box::new(array) as _));
        arguments.extend([&table, &lengths].map(|array| Box::new(array) as _));
        arguments.extend([pages, page_size, pages_per_sequence].map(|count| Box::new(count) as _));
        if let Some(parts) = &parts {
            arguments.extend([Box::new(splits) as _, Box::new(parts) as _]);
        }
        self.launch((variant, T::MODIFIER), || variant.module::<T>(), "decode", arguments)
    }
}
