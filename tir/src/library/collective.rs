//! Shuffles, reductions and scans over groups of threads.

use ptx_stubs::{Shared, special};
use ptx_table::{Target, WARP_THREADS as WARP};

use super::Word;
use crate::build::{Owner, Source};
use crate::{FindingKind, Kernel, Ptr, Reg, Value, Variables, ptx, range};

const MAX_THREADS: u32 = Target::MAX_BLOCK_THREADS;

// A barrier does not wait for a thread that has returned, whose slot keeps an earlier operation's
// value. The end of these names has the simulator forget each value after its one use.
const SHUFFLE_SLOTS: &str = "shuffle_for_one_barrier";
const TOTAL_SLOTS: &str = "totals_for_one_barrier";

/// Consecutive threads of a block that exchange values; see [`Kernel::group`].
///
/// The last group of a block may be short, and every operation takes only the threads that exist.
/// All of a group's threads must call an operation together. For a group wider than a warp all of
/// the block's must, because it goes through shared memory and barrier 0. On the simulator,
/// using a result that needs the value of a thread which has returned is a fault.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// The thread's index in the block.
    thread: Reg<u32>,
    rank: Reg<u32>,
    size: Reg<u32>,
    /// The group, or if it is wider than a warp, this thread's warp.
    segment: Segment,
    spans_warps: bool,
}

/// Lanes of one warp.
#[derive(Clone, Copy, Debug)]
struct Segment {
    width: u32,
    rank: Reg<u32>,
    size: Reg<u32>,
    members: Reg<u32>,
    /// Whether `size` is known to be `width`.
    is_full: bool,
}

#[derive(Clone, Copy)]
enum Mode {
    Index,
    Up,
    Down,
    Xor,
}

impl Kernel {
    /// This thread's group, where the block is cut into groups of `width`: 2, 4, 8, 16, 32 or 64.
    ///
    /// ```
    /// # use tir::prelude::*;
    /// Module::build("row_sums", |k| {
    ///     let x = k.param::<Ptr<f32>>("x");
    ///     let sums = k.param::<Ptr<f32>>("sums");
    ///     k.device_entry(Launch::new(1, 128), || {
    ///         let tid = k.thread_index();
    ///         let row = k.group(8);
    ///         let sum = row.reduce((x + tid).load(), |a, b| a + b);
    ///         k.if_(row.rank().eq(0), || (sums + tid / 8).store(sum));
    ///     });
    /// })?
    /// .compile(Target::Sm80)?;
    /// # Ok::<(), tir::Error>(())
    /// ```
    #[track_caller]
    pub fn group(&self, width: u32) -> Group {
        if width.is_power_of_two() && (2..=2 * WARP).contains(&width) {
            return Group::new(self, width);
        }
        self.report(
            FindingKind::Range,
            format!("a group has 2, 4, 8, 16, 32 or 64 lanes, not {width}"),
        );
        Group::new(self, WARP)
    }

    /// All the threads of the block, as one [`Group`].
    #[track_caller]
    pub fn block_group(&self) -> Group {
        Group::new(self, MAX_THREADS)
    }

    /// A number that divides the block's size: the product of the extents that are constants.
    fn block_divisor(&self) -> u64 {
        self.block_extents().into_iter().flatten().map(u64::from).fold(1, u64::wrapping_mul)
    }
}

/// What threads exchange: a register, or a tuple or an array of them.
trait Values: Variables + Copy {}

impl<V: Variables + Copy> Values for V {}

/// Moves a value through `transfer` 32 bits at a time.
#[track_caller]
fn in_words<V: Values>(value: V, transfer: impl Fn(Reg<u32>) -> Reg<u32>) -> V {
    let k = Kernel::current();
    k.attributed(|| k.of_words(&k.words_of(value).into_iter().map(transfer).collect::<Vec<_>>()))
}

/// The rank that a shuffle reads: the thread's own, where the one that it names does not exist.
#[track_caller]
fn source_rank(mode: Mode, amount: impl Value<u32>, rank: Reg<u32>, size: Reg<u32>) -> Reg<u32> {
    let amount = Kernel::current().var(amount);
    let (source, exists) = match mode {
        Mode::Index => (amount, amount.lt(size)),
        Mode::Up => (rank - amount, amount.le(rank)),
        Mode::Down => (rank + amount, amount.lt(size - rank)),
        Mode::Xor => (rank ^ amount, (rank ^ amount).lt(size)),
    };
    exists.select(source, rank)
}

impl Segment {
    #[track_caller]
    fn shuffle<V: Values>(self, value: V, mode: Mode, amount: impl Value<u32>) -> V {
        let k = Kernel::current();
        let in_range = matches!(amount.source(), Source::Constant(_, n) if n < self.width.into());
        // The instruction keeps a shuffle within its segment, but knows nothing of absent lanes.
        let (mode, amount) = match self.is_full && in_range {
            true => (mode, k.var(amount)),
            false => (Mode::Index, source_rank(mode, amount, self.rank, self.size)),
        };
        let (name, clamp) = match mode {
            Mode::Index => ("idx", WARP - 1),
            Mode::Up => ("up", 0),
            Mode::Down => ("down", WARP - 1),
            Mode::Xor => ("bfly", WARP - 1),
        };
        let opcode = format!("shfl.sync.{name}.b32");
        let bounds = (WARP - self.width) << 8 | clamp;
        in_words(value, |word| {
            let result = k.reg::<u32>();
            k.instruction(&opcode, (result, word, amount, bounds, self.members));
            result
        })
    }

    fn distances(self) -> impl Iterator<Item = u32> {
        (0..self.width.ilog2()).map(|step| 1 << step)
    }

    #[track_caller]
    fn scan<V: Values>(self, mut value: V, op: &impl Combine<V>) -> V {
        for distance in self.distances() {
            let earlier = self.shuffle(value, Mode::Up, distance);
            value = self.rank.ge(distance).select_tuple(op(earlier, value), value);
        }
        value
    }

    #[track_caller]
    fn reduce<V: Values>(self, mut value: V, op: &impl Combine<V>) -> V {
        if !self.is_full {
            return self.shuffle(self.scan(value, op), Mode::Index, self.size - 1);
        }
        for distance in self.distances() {
            value = op(value, self.shuffle(value, Mode::Xor, distance));
        }
        value
    }
}

trait Combine<V>: Fn(V, V) -> V {}

impl<V, F: Fn(V, V) -> V> Combine<V> for F {}

/// Gives `op` copies, so that one written with `+=` changes nothing that is still needed.
fn on_copies<V: Values>(op: impl Combine<V>) -> impl Combine<V> {
    move |a: V, b: V| op(Kernel::current().copy_all(a), Kernel::current().copy_all(b))
}

impl Group {
    #[track_caller]
    fn new(k: &Kernel, width: u32) -> Self {
        let [x, y] = [k.read_special(special::NTID_X), k.read_special(special::NTID_Y)];
        let row = k.read_special(special::TID_Z) * y + k.read_special(special::TID_Y);
        let thread = row * x + k.thread_index();
        let threads = x * y * k.read_special(special::NTID_Z);
        let divisor = k.block_divisor();
        let part = |width: u32| {
            let rank = thread & (width - 1);
            let is_full = divisor.is_multiple_of(width.into());
            let size = if is_full { k.var(width) } else { (threads - (thread - rank)).min(width) };
            (rank, size, is_full)
        };
        let lanes = width.min(WARP);
        let (rank, size, is_full) = part(lanes);
        // Only the group's own lanes, so that other groups of the warp may be elsewhere.
        let members = (u32::MAX >> (WARP - size)) << (thread & (WARP - lanes));
        let segment = Segment { width: lanes, rank, size, members, is_full };
        let (rank, size, _) = part(width);
        Self { thread, rank, size, segment, spans_warps: width > WARP }
    }

    /// The same group, for operations that the whole of a full warp executes together. ptxas then
    /// needs no code to bring the group's lanes together.
    #[track_caller]
    pub(super) fn with_whole_warp(self) -> Self {
        let members = Kernel::current().var(u32::MAX);
        Self { segment: Segment { members, ..self.segment }, ..self }
    }

    /// This thread's place in the group, from 0.
    #[track_caller]
    pub fn rank(self) -> Reg<u32> {
        Kernel::current().var(self.rank)
    }

    /// How many threads the group has.
    #[track_caller]
    pub fn size(self) -> Reg<u32> {
        Kernel::current().var(self.size)
    }

    #[track_caller]
    fn exchange<T: Word>(self, value: Reg<T>, mode: Mode, amount: impl Value<u32>) -> Reg<T> {
        if !self.spans_warps {
            return self.segment.shuffle(value, mode, amount);
        }
        let k = Kernel::current();
        let slots = k.scratch::<u32>(SHUFFLE_SLOTS, MAX_THREADS as usize);
        // Where a thread reads depends on the rank that it names alone, not on its own warp.
        let source = self.thread - self.rank + source_rank(mode, amount, self.rank, self.size);
        in_words(value, |word| {
            (slots + self.thread).store(word);
            ptx!(k, bar.sync 0);
            let word = (slots + source).load();
            ptx!(k, bar.sync 0);
            word
        })
    }

    /// The value of the thread of rank `source`. In this and the other shuffles, a thread that
    /// names a rank outside its group gets its own value.
    #[track_caller]
    pub fn shuffle<T: Word>(self, value: Reg<T>, source: impl Value<u32>) -> Reg<T> {
        self.exchange(value, Mode::Index, source)
    }

    /// The value of the thread whose rank is lower by `distance`.
    #[track_caller]
    pub fn shuffle_up<T: Word>(self, value: Reg<T>, distance: impl Value<u32>) -> Reg<T> {
        self.exchange(value, Mode::Up, distance)
    }

    /// The value of the thread whose rank is higher by `distance`.
    #[track_caller]
    pub fn shuffle_down<T: Word>(self, value: Reg<T>, distance: impl Value<u32>) -> Reg<T> {
        self.exchange(value, Mode::Down, distance)
    }

    /// The value of the thread whose rank differs in the bits of `mask`.
    #[track_caller]
    pub fn shuffle_xor<T: Word>(self, value: Reg<T>, mask: impl Value<u32>) -> Reg<T> {
        self.exchange(value, Mode::Xor, mask)
    }

    /// Has the last lane of each warp publish `total`, and lets `read` at those of the group.
    #[track_caller]
    fn with_totals<V: Values>(self, total: V, read: impl FnOnce(Totals)) {
        let k = Kernel::current();
        let words = k.words_of(total);
        let mut arrays = Vec::new();
        for word in 0..words.len() {
            let purpose = format!("word{word}_of_{TOTAL_SLOTS}");
            arrays.push(k.scratch::<u32>(&purpose, (MAX_THREADS / WARP) as usize));
        }
        k.attributed(|| {
            k.if_(self.segment.rank.eq(self.segment.size - 1), || {
                let warp = self.thread / WARP;
                arrays.iter().zip(words).for_each(|(&array, word)| (array + warp).store(word));
            });
        });
        ptx!(k, bar.sync 0);
        read(Totals { arrays, first_warp: (self.thread - self.rank) / WARP });
        ptx!(k, bar.sync 0);
    }

    /// Puts the totals of the group's earlier warps before `value`.
    #[track_caller]
    fn carry_in<V: Values>(self, value: V, total: V, op: &impl Combine<V>) -> V {
        let k = Kernel::current();
        let result = k.copy_all(value);
        if self.spans_warps {
            self.with_totals(total, |totals| {
                let warps = self.rank / WARP;
                k.if_(warps.ne(0), || k.set_all(result, op(totals.fold(warps, op), value)));
            });
        }
        result
    }

    /// All the group's values, combined by `op`, in every thread. `op` must be associative and
    /// commutative, and have no effects.
    #[track_caller]
    pub fn reduce<T: Word>(self, value: Reg<T>, op: impl Fn(Reg<T>, Reg<T>) -> Reg<T>) -> Reg<T> {
        self.reduce_tuple(value, op)
    }

    /// As [`reduce`](Self::reduce), for a tuple or an array of registers, which `op` combines as a
    /// whole. It takes no more barriers than one register does.
    ///
    /// ```
    /// # use tir::prelude::*;
    /// /// The greatest score and its index; of equal scores, the first.
    /// fn argmax(k: &Kernel, score: Reg<f32>, index: Reg<u32>) -> (Reg<f32>, Reg<u32>) {
    ///     k.block_group().reduce_tuple((score, index), |a, b| {
    ///         (a.0.gt(b.0) | a.0.eq(b.0) & a.1.lt(b.1)).select_tuple(a, b)
    ///     })
    /// }
    /// ```
    #[track_caller]
    pub fn reduce_tuple<V: Variables + Copy>(self, value: V, op: impl Fn(V, V) -> V) -> V {
        let op = on_copies(op);
        let mut result = self.segment.reduce(value, &op);
        if self.spans_warps {
            let warps = (self.size + (WARP - 1)) / WARP;
            self.with_totals(result, |totals| result = totals.fold(warps, &op));
        }
        // The author need not use every part, and an unused copy gets no warning.
        Kernel::current().copy_all(result)
    }

    /// The values of this thread and all of lower rank, combined in order by `op(earlier, later)`,
    /// which must be associative and have no effects.
    #[track_caller]
    pub fn inclusive_scan<T: Word>(
        self,
        value: Reg<T>,
        op: impl Fn(Reg<T>, Reg<T>) -> Reg<T>,
    ) -> Reg<T> {
        self.inclusive_scan_tuple(value, op)
    }

    /// As [`inclusive_scan`](Self::inclusive_scan), for a tuple or an array of registers.
    #[track_caller]
    pub fn inclusive_scan_tuple<V: Variables + Copy>(self, value: V, op: impl Fn(V, V) -> V) -> V {
        let op = on_copies(op);
        let inclusive = self.segment.scan(value, &op);
        self.carry_in(inclusive, inclusive, &op)
    }

    /// As [`inclusive_scan`](Self::inclusive_scan), without the thread's own value. Rank 0 gets
    /// `identity`, which `op` must leave other values unchanged by.
    #[track_caller]
    pub fn exclusive_scan<T: Word>(
        self,
        value: Reg<T>,
        identity: impl Value<T>,
        op: impl Fn(Reg<T>, Reg<T>) -> Reg<T>,
    ) -> Reg<T> {
        self.exclusive_scan_tuple(value, Kernel::current().var(identity), op)
    }

    /// As [`exclusive_scan`](Self::exclusive_scan), for a tuple or an array of registers.
    #[track_caller]
    pub fn exclusive_scan_tuple<V: Variables + Copy>(
        self,
        value: V,
        identity: V,
        op: impl Fn(V, V) -> V,
    ) -> V {
        let op = on_copies(op);
        let inclusive = self.segment.scan(value, &op);
        let before = self.segment.shuffle(inclusive, Mode::Up, 1);
        self.carry_in(self.segment.rank.eq(0).select_tuple(identity, before), inclusive, &op)
    }
}

/// What the warps of a group have published.
struct Totals {
    /// For each word of a total, an array with an element for each warp of the block.
    arrays: Vec<Ptr<u32, Shared>>,
    first_warp: Reg<u32>,
}

impl Totals {
    #[track_caller]
    fn load<V: Values>(&self, warp: Reg<u32>) -> V {
        let k = Kernel::current();
        k.attributed(|| {
            k.of_words(&Vec::from_iter(self.arrays.iter().map(|&it| (it + warp).load())))
        })
    }

    /// The first `count`, at least one, combined in order. Each thread does this for itself, since a
    /// short warp may have fewer lanes than the block has warps.
    #[track_caller]
    fn fold<V: Values>(&self, count: Reg<u32>, op: &impl Combine<V>) -> V {
        let result = self.load(self.first_warp);
        let k = Kernel::current();
        let at = k.open_for(range(1, count), Owner::Library("a reduction or a scan"));
        k.set_all(result, op(result, self.load(self.first_warp + at)));
        k.close();
        result
    }
}
