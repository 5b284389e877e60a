//! The decoding kernel.
//!
//! A block takes up to 16 query heads of one key head, and one split of one sequence. Its warps
//! share each tile of keys, 16 to a warp, and each keeps a running softmax of its own. They meet only
//! at the end, when their [parts](super::part) are merged.

use tir::Half;
use tir::library::{CopyRing, Fragment, Layout, Packed, SharedPool, Swizzle};
use tir::prelude::*;

use super::pages::{Cache, Reader, Stretch};
use super::part::{self, Part};
use crate::attention::checks::{check_head_size, declare_array, declare_scale};
use crate::attention::{Softmax, rescale};

pub(super) const WARP: u32 = 32;
const WARPS: u32 = 4;
const THREADS: u32 = WARPS * WARP;
/// The rows of an `mma`.
pub(super) const TILE_HEADS: u32 = 16;
/// The depth of an `mma`.
pub(super) const WARP_KEYS: u32 = 16;
pub(super) const TILE_KEYS: u32 = WARPS * WARP_KEYS;
/// With heads of 128 these take 96 KiB, which every target has.
const STAGES: u32 = 3;
/// The parts that the merging kernel loads together.
const SPLITS_AT_ONCE: u32 = 8;

/// A kernel for decoding, on sm_80 and later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Variant {
    /// 64 or 128.
    pub head_size: u32,
    /// Whether several blocks share the keys of a sequence, and a second kernel merges their parts.
    pub is_split: bool,
}

/// The query heads of a block.
#[derive(Clone, Copy)]
struct Heads {
    /// The first, counted through all sequences.
    first: Reg<u32>,
    count: Reg<u32>,
}

impl Variant {
    /// A kernel in which one block takes all the keys of a sequence.
    pub const fn new(head_size: u32) -> Self {
        Self { head_size, is_split: false }
    }

    /// Sets [`is_split`](Self::is_split).
    #[must_use]
    pub const fn split(self, is_split: bool) -> Self {
        Self { is_split, ..self }
    }

    /// The function `decode`. It takes `queries` and `out`; `sequences`, `heads`, `key_heads` and
    /// `scale`; `keys`, `values`, `table` and `lengths`; and `pages`, `page_size` and
    /// `pages_per_sequence`. A split variant goes on with the count of `splits`, and `parts`, which
    /// has `head_size + 8` floats for each split of each head of each sequence.
    pub fn module<T: Half>(self) -> tir::Result<Module> {
        Module::build("decode", |k| {
            if check_head_size(k, self.head_size) {
                self.write::<T>(k);
            }
        })
    }

    fn write<T: Half>(self, k: &Kernel) {
        let head_size = self.head_size;
        let [queries, out] = ["queries", "out"].map(|name| declare_array::<T>(k, name));
        let [sequences, heads, key_heads] =
            ["sequences", "heads", "key_heads"].map(|name| k.param::<Reg<u32>>(name));
        let scale = declare_scale(k);
        let cache = Cache::<T>::declare(k);
        let splits = if self.is_split { k.param::<Reg<u32>>("splits") } else { k.var(1) };
        let parts = self.is_split.then(|| declare_array::<f32>(k, "parts"));
        k.require(
            sequences.max(1).mul_wide(heads).lt(1 << 24),
            "there are fewer than 2^24 heads in all",
        );
        k.require(key_heads.min(splits).gt(0), "there is a key head and a split");
        k.require((heads % key_heads).eq(0), "the heads share the key heads evenly");
        let group = heads / key_heads;
        let tiles = group.div_ceil(TILE_HEADS);
        let out = out.matrix(head_size);
        let parts_of =
            |parts: Ptr<f32>, head| parts.matrix(splits * part::floats(head_size)).row(head);

        // Neighbouring blocks read the same keys, or neighbouring heads of the same tokens.
        let launch = Launch::new((sequences * key_heads * tiles, splits), THREADS);
        k.device_entry(launch.max_threads(THREADS), || {
            let owner = k.block_index() / tiles;
            let above = (k.block_index() - owner * tiles) * TILE_HEADS;
            let own =
                Heads { first: owner * group + above, count: (group - above).min(TILE_HEADS) };
            let sequence = owner / key_heads;
            let split = k.read_special(special::CTAID_Y);
            let length = cache.length(sequence);
            let share = length.div_ceil(TILE_KEYS).div_ceil(splits) * TILE_KEYS;
            let first = (split * share).min(length);
            let end = (first + share).min(length);
            let key_head = owner - sequence * key_heads;
            let stretch = Stretch { sequence, key_head, key_heads, first, end };
            let meeting = self.attend(k, queries, own, cache, stretch, scale);

            let per_head = head_size / part::COLUMNS;
            let rows = range(k.thread_index() / per_head, own.count).step(THREADS / per_head);
            k.for_(rows.unroll(Unroll::Never), |row| {
                let of_warps = meeting + row * part::meeting_pitch(head_size, WARPS);
                let merged = Part::merge(k, of_warps, k.var(WARPS), head_size, WARPS);
                let head = own.first + row;
                match parts {
                    Some(parts) => {
                        merged.store(k, parts_of(parts, head) + split * part::floats(head_size))
                    }
                    None => merged.finish(out.row(head)),
                }
            });
        });

        let Some(parts) = parts else { return };
        // One warp to a block spreads the few heads of a small batch over the multiprocessors.
        let per_head = head_size / part::COLUMNS;
        let all_heads = sequences * heads;
        let launch = Launch::new(all_heads.div_ceil(WARP / per_head), WARP);
        k.device_entry(launch.max_threads(WARP).min_blocks(1), || {
            let head = k.block_index() * (WARP / per_head) + k.thread_index() / per_head;
            k.if_(head.lt(all_heads), || {
                let merged =
                    Part::merge(k, parts_of(parts, head), splits, head_size, SPLITS_AT_ONCE);
                merged.finish(out.row(head));
            });
        });
    }

    /// Attends to a stretch of keys, and leaves a part for each head and warp in shared memory.
    fn attend<T: Half>(
        self,
        k: &Kernel,
        queries: Ptr<T>,
        heads: Heads,
        cache: Cache<T>,
        stretch: Stretch,
        scale: Reg<f32>,
    ) -> Ptr<f32, Shared> {
        let head_size = self.head_size;
        let pool = SharedPool::new(k);
        let [keys, values] =
            [(); 2].map(|()| pool.tiles::<T>(STAGES, TILE_KEYS, head_size, Swizzle::Bytes128));
        let reader = Reader::new(k, cache, stretch, head_size);
        let copy = |stage: Reg<u32>| reader.copy(k, [keys.at(stage), values.at(stage)]);
        let ring = CopyRing::new(k, STAGES);
        ring.prime(copy);

        let queries = load_queries(k, queries, heads, head_size);
        let score_layout = Layout::mma_accumulator(TILE_HEADS, WARP_KEYS);
        let softmax = Softmax::new(k, score_layout, scale);
        let sums = Fragment::filled(k, Layout::mma_accumulator(TILE_HEADS, head_size), 0.0_f32);
        let warp = k.thread_index() / WARP;
        let top = warp * WARP_KEYS;
        k.for_(range(stretch.first, stretch.end).step(TILE_KEYS).unroll(Unroll::Never), |first| {
            let stage = ring.acquire();
            ring.fill(copy);
            let scores = Fragment::filled(k, score_layout, 0.0_f32);
            let key_layout = Layout::mma_b(WARP_KEYS, head_size, 16);
            scores.multiply_add(&queries, &Packed::load(key_layout, keys.at(stage), top, 0));
            scores.for_each(|score, _, key| {
                score.set((first + top + key).lt(stretch.end).select(score, f32::NEG_INFINITY));
            });
            rescale(&sums, &softmax.update(&scores));
            let value_layout = Layout::mma_b(head_size, WARP_KEYS, 16);
            let values = Packed::load_transposed(value_layout, values.at(stage), top, 0);
            sums.multiply_add(&scores.narrow::<T>(), &values);
        });
        ring.drain();

        // The keys' stages are free now, and are larger than the parts.
        let meeting = keys.at(0).start().cast::<f32>();
        let [first_row, column] = sums.layout().origin(k);
        for ((row, summary), down) in sums.rows().iter().zip(softmax.summaries()).zip([0, 8]) {
            let of_warps = meeting + (first_row + down) * part::meeting_pitch(head_size, WARPS);
            let part = of_warps + warp * part::floats(head_size);
            for (pair, right) in row.chunks(2).zip((0_u32..).step_by(8)) {
                (part + column + right).store_vector(pair);
            }
            k.if_(column.eq(0), || (part + head_size).store_vector(&summary));
        }
        ptx!(k, bar.sync 0);
        meeting
    }
}

/// The heads' queries as the rows of an A operand. Rows that have no head repeat the last one.
fn load_queries<T: Half>(k: &Kernel, queries: Ptr<T>, heads: Heads, head_size: u32) -> Packed<T> {
    let layout = Layout::mma_a(TILE_HEADS, head_size, 16);
    let [row, column] = layout.origin(k);
    let pairs = (0..layout.slots()).step_by(2).map(|slot| {
        let [down, right] = layout.position(0, slot);
        let head = heads.first + (row + down).min(heads.count - 1);
        (queries.matrix(head_size).at(head, column) + right).cast::<B32>().load()
    });
    Packed::from_registers(layout, Vec::from_iter(pairs))
}
