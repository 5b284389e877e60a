//! Which queries a block takes, and which keys each of them sees.
//!
//! The queries of each sequence are cut into tiles, and each tile has a *slot*. Sequences of one
//! length have the same number of slots each. A ragged sequence `s` that starts at the token `t`
//! has the slots from `t / tile + s` on. That leaves it enough, wastes at most one, and lets the
//! host count the slots without reading the offsets.

use std::collections::BTreeMap;

use tir::library::Fragment;
use tir::prelude::*;

/// How the tokens divide into sequences.
#[derive(Clone, Copy)]
enum Division {
    /// Every sequence has this many queries and keys.
    Even { queries: Reg<u32>, keys: Reg<u32> },
    /// Where each sequence's queries and keys start, and where the last one's end.
    Ragged { queries: Ptr<u32>, keys: Ptr<u32> },
}

/// The run-time shape of a problem, cut into pieces of work.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    division: Division,
    sequences: Reg<u32>,
    total_queries: Reg<u32>,
    total_keys: Reg<u32>,
    pub heads: Reg<u32>,
    pub key_heads: Reg<u32>,
    causal: Reg<bool>,
    slots: Reg<u32>,
    /// The pieces of work, some of which may be empty.
    pub count: Reg<u32>,
    /// The queries and the keys of a tile.
    tile: [u32; 2],
}

/// The tokens of one sequence.
#[derive(Clone, Copy)]
struct Tokens {
    first: Reg<u32>,
    length: Reg<u32>,
}

impl Tokens {
    /// Offsets that go backward or past `total` are cut short, so that no access leaves a tensor.
    fn between(k: &Kernel, offsets: Ptr<u32>, total: Reg<u32>) -> Self {
        let end = from_lane_0(k, (offsets + 1).load()).min(total);
        let first = from_lane_0(k, offsets.load()).min(end);
        Self { first, length: end - first }
    }
}

/// One tile of queries of one head.
#[derive(Clone, Copy)]
pub(super) struct Work {
    head: Reg<u32>,
    key_head: Reg<u32>,
    /// The token of the tile's first query.
    pub first_query: Reg<u32>,
    /// The queries from there to the end of the sequence, which may be more than a tile's.
    pub queries: Reg<i32>,
    /// The token of the sequence's first key.
    pub first_key: Reg<u32>,
    /// The keys of the sequence.
    pub keys: Reg<i32>,
    /// How many keys the tile's first query sees, unless the sequence ends before that. Each later
    /// query sees one more.
    reach: Reg<i32>,
    /// The tiles of keys to visit. There is at least one, even if no query sees any of it.
    pub turns: Reg<u32>,
}

impl Work {
    pub const WORDS: usize = 8;

    pub fn to_words(self) -> [Reg<u32>; Self::WORDS] {
        let Self { head, key_head, first_query, queries, first_key, keys, reach, turns } = self;
        let [queries, keys, reach] = [queries, keys, reach].map(|count| count.bitcast());
        [head, key_head, first_query, queries, first_key, keys, reach, turns]
    }

    pub fn from_words(words: [Reg<u32>; Self::WORDS]) -> Self {
        let [head, key_head, first_query, queries, first_key, keys, reach, turns] = words;
        let [queries, keys, reach] = [queries, keys, reach].map(|count| count.bitcast());
        Self { head, key_head, first_query, queries, first_key, keys, reach, turns }
    }

    /// The column at which the head starts in a token of Q or of the result, and the one at which
    /// its key head starts in a token of K or V.
    pub fn columns(self, head_size: u32) -> [Reg<u32>; 2] {
        [self.head * head_size, self.key_head * head_size]
    }

    /// Sets the scores of keys that their queries do not see to minus infinity. The fragment's first
    /// row is the tile's query `top`, and its columns are the keys of `turn`. Most turns skip this.
    pub fn mask(self, k: &Kernel, scores: &Fragment<f32>, top: Reg<u32>, turn: Reg<u32>) {
        let layout = scores.layout();
        let passed = (turn * layout.columns()).bitcast::<i32>();
        let seen_by =
            |query: Reg<u32>| (self.reach + query.bitcast::<i32>()).min(self.keys) - passed;
        k.if_(seen_by(top).lt(layout.columns() as i32), || {
            let [row, column] = layout.origin(k);
            let mut limits = BTreeMap::new();
            for (score, [down, right]) in scores.elements() {
                let limit = || seen_by(top + row + down) - column.bitcast::<i32>();
                let is_seen = limits.entry(down).or_insert_with(limit).gt(right as i32);
                score.set(is_seen.select(score, f32::NEG_INFINITY));
            }
        });
    }
}

impl Plan {
    /// Declares the parameters of the shape. This runs on the host.
    pub fn declare(k: &Kernel, is_ragged: bool, tile: [u32; 2]) -> Self {
        let names = ["sequences", "total_queries", "total_keys", "heads", "key_heads"];
        let [sequences, total_queries, total_keys, heads, key_heads] =
            names.map(|name| k.param::<Reg<u32>>(name));
        let causal = k.param::<Reg<bool>>("causal");
        k.require(sequences.gt(0), "there must be a sequence");
        k.require(
            (total_queries | total_keys | sequences).lt(1 << 30),
            "there must be fewer than 2^30 queries, keys and sequences",
        );
        k.require(key_heads.gt(0) & heads.gt(0), "there must be a head");
        k.require(heads.lt(1 << 24), "there must be fewer than 2^24 heads");
        k.require((heads % key_heads).eq(0), "the key heads must divide the heads");
        let (division, slots) = if is_ragged {
            let [queries, keys] = ["query_offsets", "key_offsets"].map(|name| k.param(name));
            (Division::Ragged { queries, keys }, total_queries / tile[0] + sequences)
        } else {
            let [queries, keys] = [total_queries, total_keys].map(|total| total / sequences);
            let rest = (total_queries % sequences) | (total_keys % sequences);
            k.require(rest.eq(0), "the sequences must divide the queries and the keys");
            (Division::Even { queries, keys }, queries.div_ceil(tile[0]) * sequences)
        };
        let count = slots.cast::<u64>() * heads.cast::<u64>();
        k.require(count.lt(1 << 30), "there must be fewer than 2^30 tiles of queries");
        let count = count.cast::<u32>();
        Self {
            division,
            sequences,
            total_queries,
            total_keys,
            heads,
            key_heads,
            causal,
            slots,
            count,
            tile,
        }
    }

    /// Whether some pieces of work may take longer than others.
    pub fn is_uneven(self, k: &Kernel) -> Reg<bool> {
        match self.division {
            Division::Even { .. } => self.causal,
            Division::Ragged { .. } => k.var(true),
        }
    }

    /// Does one piece of work, unless it is empty. The whole warp must execute it.
    ///
    /// Neighbouring pieces read the same keys, so that they find them in L2. Under a causal mask a
    /// sequence's last tile takes longest, so it starts first.
    pub fn visit(self, k: &Kernel, index: Reg<u32>, body: impl FnOnce(Work)) {
        let [tile_queries, tile_keys] = self.tile;
        let sharers = self.heads / self.key_heads;
        let key_head = index / sharers / self.slots;
        let slot = self.slots - 1 - index / sharers % self.slots;
        let (queries, keys, first_slot) = self.sequence_of(k, slot);
        let top = (slot - first_slot) * tile_queries;
        k.if_(top.lt(queries.length), || {
            let left = (queries.length - top).bitcast::<i32>();
            let length = keys.length.bitcast::<i32>();
            // The last query of a causal sequence sees its last key.
            let reach = self.causal.select(length - left + 1, length);
            let seen = (reach + (tile_queries as i32 - 1)).min(length).max(1);
            body(Work {
                head: key_head * sharers + index % sharers,
                key_head,
                first_query: queries.first + top,
                queries: left,
                first_key: keys.first,
                keys: length,
                reach,
                turns: (seen.bitcast::<u32>() + (tile_keys - 1)) / tile_keys,
            });
        });
    }

    /// The queries, the keys and the first slot of the sequence that has `slot`.
    fn sequence_of(self, k: &Kernel, slot: Reg<u32>) -> (Tokens, Tokens, Reg<u32>) {
        match self.division {
            Division::Even { queries, keys } => {
                let each = self.slots / self.sequences;
                let sequence = slot / each;
                let tokens = |length| Tokens { first: sequence * length, length };
                (tokens(queries), tokens(keys), sequence * each)
            }
            Division::Ragged { queries, keys } => {
                let first_slot = |token: Reg<u32>, sequence| token / self.tile[0] + sequence;
                let sequence = last_where(k, self.sequences, |sequence| {
                    first_slot((queries + sequence).load(), sequence).le(slot)
                });
                let queries = Tokens::between(k, queries + sequence, self.total_queries);
                let keys = Tokens::between(k, keys + sequence, self.total_keys);
                // A slot before the first sequence wraps, and so lies past that sequence's end.
                (queries, keys, first_slot(queries.first, sequence))
            }
        }
    }
}

/// The last index below `count` at which `holds`, or else 0. It must hold up to some index and
/// not after it. The lanes of the warp try 32 indices at once, so 1,024 take two rounds of loads.
fn last_where(k: &Kernel, count: Reg<u32>, holds: impl FnOnce(Reg<u32>) -> Reg<bool>) -> Reg<u32> {
    let mut found = k.var(0);
    let candidates = k.var(count);
    k.while_(
        || candidates.gt(1),
        move || {
            candidates.set((candidates + 31) / 32);
            let tried = found + k.lane() * candidates;
            let passes = holds(tried.min(count - 1)) & tried.lt(count);
            let lanes = k.reg::<u32>();
            ptx!(k, vote.sync.ballot.b32 lanes, passes, 0xffffffff);
            found += (lanes >> 1).count_ones() * candidates;
        },
    );
    from_lane_0(k, found).min(count - 1)
}

/// Lane 0's `value`. ptxas knows that the lanes then agree, so it can use uniform registers and
/// branches for all that follows from it.
pub(super) fn from_lane_0(k: &Kernel, value: Reg<u32>) -> Reg<u32> {
    k.group(32).shuffle(value, 0)
}
