//! The way from a paged cache to tiles in shared memory.
//!
//! Each warp copies the keys that it will multiply. A lane looks up the page of one key, a turn
//! ahead of its use, and shuffles hand each key's place to the lanes that copy it. So a page may have
//! any size, and no copy waits for the table. Keys past the end are filled with zeros, because a
//! weight of 0 would not hide a NaN among stale values.

use tir::Data;
use tir::library::{Group, Tile};
use tir::prelude::*;

use super::kernel::{TILE_KEYS, WARP, WARP_KEYS};
use crate::attention::checks::declare_array;

/// The elements of one copy.
const UNIT: u32 = 8;

/// The parameters that describe the cache.
#[derive(Clone, Copy)]
pub(super) struct Cache<T> {
    /// The keys and the values.
    arrays: [Ptr<T>; 2],
    table: Ptr<u32>,
    lengths: Ptr<u32>,
    pages: Reg<u32>,
    page_size: Reg<u32>,
    pages_per_sequence: Reg<u32>,
}

impl<T: Data> Cache<T> {
    pub fn declare(k: &Kernel) -> Self {
        let arrays = ["keys", "values"].map(|name| declare_array::<T>(k, name));
        let [table, lengths] = ["table", "lengths"].map(|name| k.param::<Ptr<u32>>(name));
        let [pages, page_size, pages_per_sequence] =
            ["pages", "page_size", "pages_per_sequence"].map(|name| k.param::<Reg<u32>>(name));
        k.require(pages.min(page_size).gt(0), "the cache holds a token");
        let tokens = pages.max(pages_per_sequence).mul_wide(page_size);
        k.require(tokens.lt(1 << 31), "the cache and each sequence have fewer than 2^31 tokens");
        Self { arrays, table, lengths, pages, page_size, pages_per_sequence }
    }

    /// The keys of a sequence.
    pub fn length(self, sequence: Reg<u32>) -> Reg<u32> {
        (self.lengths + sequence).load().min(self.pages_per_sequence * self.page_size)
    }
}

/// One head of some of a sequence's keys.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub sequence: Reg<u32>,
    pub key_head: Reg<u32>,
    pub key_heads: Reg<u32>,
    pub first: Reg<u32>,
    pub end: Reg<u32>,
}

/// A warp's place in a [`Stretch`].
pub(super) struct Reader<T> {
    cache: Cache<T>,
    warp: Group,
    /// The lanes that copy one key.
    lanes_per_key: u32,
    /// This lane's unit of the cache's first token, among the keys and among the values.
    units: [Ptr<T>; 2],
    /// The elements of a token.
    pitch: Reg<u32>,
    /// The sequence's row of the table.
    table: Ptr<u32>,
    end: Reg<u32>,
    /// The first of the keys that the warp copies next.
    top: Reg<u32>,
    /// Where this lane's one of those keys is.
    page: Reg<u32>,
    place: Reg<u32>,
}

impl<T: Data> Reader<T> {
    pub fn new(k: &Kernel, cache: Cache<T>, stretch: Stretch, head_size: u32) -> Self {
        let lanes_per_key = head_size / UNIT;
        let column = stretch.key_head * head_size + k.thread_index() % lanes_per_key * UNIT;
        let reader = Self {
            cache,
            warp: k.group(WARP),
            lanes_per_key,
            units: cache.arrays.map(|array| array + column),
            pitch: stretch.key_heads * head_size,
            table: cache.table.matrix(cache.pages_per_sequence).row(stretch.sequence),
            end: stretch.end,
            top: stretch.first + k.thread_index() / WARP * WARP_KEYS,
            page: k.var(0),
            place: k.var(0),
        };
        reader.look_up(k);
        reader
    }

    fn look_up(&self, k: &Kernel) {
        let key = self.top + k.thread_index() % WARP_KEYS;
        let number = key / self.cache.page_size;
        self.place.set(key - number * self.cache.page_size);
        let entry = self.table + number;
        ptx!(k, #[preserve_dst] @(key.lt(self.end)) ld.global.u32 self.page, [entry]);
    }

    /// Starts to copy the warp's rows of the next tile of keys and of values.
    pub fn copy(&self, k: &Kernel, tiles: [Tile<T>; 2]) {
        let lane = k.thread_index() % WARP;
        let first_row = k.thread_index() / WARP * WARP_KEYS;
        let column = lane % self.lanes_per_key * UNIT;
        let own_token = self.page.min(self.cache.pages - 1) * self.cache.page_size + self.place;
        for above in (0..WARP_KEYS).step_by((WARP / self.lanes_per_key) as usize) {
            let key = lane / self.lanes_per_key + above;
            let offset = self.warp.shuffle(own_token, key).mul_wide(self.pitch);
            let is_outside = (self.top + key).ge(self.end);
            for (unit, tile) in self.units.into_iter().zip(tiles) {
                let source = unit + offset;
                let target = tile.element(first_row + key, column);
                ptx!(k, cp.async.cg.shared.global.L2::128B [target], [source], 16, is_outside);
            }
        }
        self.top.set(self.top + TILE_KEYS);
        self.look_up(k);
    }
}
