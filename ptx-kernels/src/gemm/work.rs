//! A product as a list of items, each one tile of one result over one share of K.
//!
//! - An item has at least one turn of K, unless K is 0. The caller sees to that by asking for no
//!   more splits than there are turns.
//! - Only the device knows where groups start. So the rows are cut into *bands* of one tile's
//!   height, and group `g` has the bands from `offsets[g] / height + g` on. That is enough for its
//!   rows, and needs no running sum of tiles, so a block finds its group by bisection. The price
//!   is at most one empty band for each group.
//! - Offsets are clamped to M, so wrong ones give wrong results but touch no other memory.

use tir::library::{RingLoader, Schedule, Stage};
use tir::prelude::*;
use tir::{Data, LoopRange};

/// Sizes stay below this, so that a row's bytes and a tile's overhang fit 32 bits.
pub(crate) const SIZE_LIMIT: u32 = 1 << 30;

/// What a kernel is built for, beside its types and its tiles. The default is a batch of whole
/// products, of which one product is a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    is_grouped: bool,
    is_split: bool,
}

impl Form {
    /// Whether the rows of A and D are in groups. The kernel then has the parameter `offsets`.
    #[must_use]
    pub fn grouped(self, is_grouped: bool) -> Self {
        Self { is_grouped, ..self }
    }

    /// Whether K is cut into `splits` shares. Each then has its own matrices in the result.
    #[must_use]
    pub fn split(self, is_split: bool) -> Self {
        Self { is_split, ..self }
    }
}

/// One tile of one result, over one share of K.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    /// The first row of A and of D.
    pub top: Reg<u32>,
    /// The first row of B and column of D.
    pub left: Reg<u32>,
    /// The rows from here on are another group's, or beyond the matrix.
    pub bottom: Reg<u32>,
    pub a_layer: Reg<u32>,
    pub b_layer: Reg<u32>,
    pub d_layer: Reg<u32>,
    /// The first column of A and of B.
    pub first: Reg<u32>,
    pub turns: Reg<u32>,
}

impl Item {
    /// The range of a loop over its stages of K.
    pub fn each_turn(self) -> LoopRange<u32> {
        range(0, self.turns).unroll(Unroll::Never)
    }

    /// Starts to load the stage that is `right` columns into its share of K.
    pub fn load<T: Data>(self, loader: RingLoader<T>, right: Reg<u32>) -> Stage {
        let column = self.first + right;
        loader.load(&[column, self.top, self.a_layer], &[column, self.left, self.b_layer])
    }
}

/// The sizes among a kernel's parameters, and the items that they give.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub m: Reg<u32>,
    pub n: Reg<u32>,
    pub depth: Reg<u32>,
    /// The layers of D for each share of K.
    pub batches: Reg<u32>,
    multiprocessors: Reg<u32>,
    tile: [u32; 3],
    form: Form,
    groups: Option<Groups>,
    schedule: Schedule,
    /// The turns of a share, and how many shares have one more.
    share: [Reg<u32>; 2],
}

#[derive(Clone, Copy, Debug)]
struct Groups {
    offsets: Ptr<u32>,
    count: Reg<u32>,
}

impl Work {
    /// Adds the parameters `m`, `n`, `k`, `matrices`, `splits` and `multiprocessors`, and for groups
    /// `offsets`. `tile` is the M, N and K of one turn.
    pub fn declare(k: &Kernel, form: Form, tile: [u32; 3]) -> Self {
        let names = ["m", "n", "k", "matrices", "splits", "multiprocessors"];
        let [m, n, depth, matrices, splits, multiprocessors] =
            names.map(|name| k.param::<Reg<u32>>(name));
        let groups =
            form.is_grouped.then(|| Groups { offsets: k.param("offsets"), count: matrices });
        let [height, width, step] = tile.map(|length| length.max(1));
        k.require((m | n | depth | matrices).lt(SIZE_LIMIT), "every size must be below 2^30");
        let turns = depth.div_ceil(step);
        let most_splits = if form.is_split { turns.max(1) } else { k.var(1) };
        k.require(splits.gt(0) & splits.le(most_splits), "K cannot have that many splits");

        let batches = if form.is_grouped { k.var(1) } else { matrices };
        let bands = if form.is_grouped { m / height + matrices } else { m.div_ceil(height) };
        k.require(batches.le(u32::MAX / splits), "the results have too many tiles");
        let schedule = Schedule::new(k, [bands, n], [1, width]).layers(k, batches * splits);
        let share = [turns / splits, turns % splits];
        Self { m, n, depth, batches, multiprocessors, tile, form, groups, schedule, share }
    }

    /// How many items there are, with the empty ones.
    pub fn count(self) -> Reg<u32> {
        self.schedule.count()
    }

    /// The blocks of a persistent kernel whose clusters of `cluster` blocks each take whole items.
    pub fn grid(self, cluster: u32) -> Reg<u32> {
        self.schedule.grid(self.multiprocessors, cluster)
    }

    /// Whether a tile can end at the end of a group, within the result.
    pub fn is_grouped(self) -> bool {
        self.form.is_grouped
    }

    /// The loop of such a kernel.
    pub fn for_each(self, k: &Kernel, cluster: u32, body: impl FnOnce(Item)) {
        self.schedule.for_each(k, cluster, |index| self.visit(k, index, body));
    }

    /// Runs `body` on the item `index`, unless that is empty.
    pub fn visit(self, k: &Kernel, index: Reg<u32>, body: impl FnOnce(Item)) {
        let [height, _, step] = self.tile;
        let [band, left] = self.schedule.origin(index);
        let has_one_layer = self.form.is_grouped && !self.form.is_split;
        let d_layer = if has_one_layer { k.var(0) } else { self.schedule.layer(index) };
        let [turns, longer] = self.share;
        let mut item = Item {
            top: band * height,
            left,
            bottom: self.m,
            a_layer: d_layer,
            b_layer: d_layer,
            d_layer,
            first: k.var(0),
            turns,
        };
        if self.form.is_split {
            let split = if self.form.is_grouped { d_layer } else { d_layer / self.batches };
            let batch = d_layer - split * self.batches;
            let first = (split * turns + split.min(longer)) * step;
            let turns = turns + split.lt(longer).cast::<u32>();
            item = Item { a_layer: batch, b_layer: batch, first, turns, ..item };
        }
        let Some(Groups { offsets, count }) = self.groups else { return body(item) };

        let start = |group: Reg<u32>| (offsets + group).load().min(self.m);
        let first_band = |group: Reg<u32>, start: Reg<u32>| start / height + group;
        let group = bisect(k, count, |group| first_band(group, start(group)).le(band));
        let top = start(group);
        let bottom = start(group + 1);
        let above = band - first_band(group, top);
        let bands = (bottom.max(top) - top).div_ceil(height);
        // Before the first group's bands `above` has wrapped, and so is too large as well.
        k.if_(above.lt(bands), || {
            body(Item {
                top: top + above * height,
                bottom,
                a_layer: k.var(0),
                b_layer: group,
                ..item
            });
        });
    }
}

/// The last index below `count` for which `holds`, or else 0.
fn bisect(k: &Kernel, count: Reg<u32>, holds: impl FnOnce(Reg<u32>) -> Reg<bool>) -> Reg<u32> {
    let low = k.var(0);
    let high = k.var(count);
    k.while_(
        || (high - low).gt(1),
        || {
            let middle = (low + high) / 2;
            let is_above = holds(middle);
            low.set(is_above.select(middle, low));
            high.set(is_above.select(high, middle));
        },
    );
    low
}
