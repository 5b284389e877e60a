//! Shared memory, carved into arrays and swizzled tiles.

use super::Swizzle;
use crate::ir::size_of_type;
use crate::{Data, FindingKind, Kernel, Ptr, Reg, Shared, Value, ptx};

/// The longest period of any swizzle.
const POOL_ALIGN: u32 = 1024;
/// What a tensor copy asks of its shared address, and the line that a swizzle counts in.
const LINE: u32 = 128;
/// The bytes that a swizzle moves together, and the unit of a descriptor's addresses.
pub(super) const CHUNK: u32 = ptx_table::descriptor::UNIT;

/// Hands out the block's dynamic shared memory. Each allocation grows the launch's
/// [`shared_bytes`](crate::Launch::shared_bytes), and the total is checked against the target.
#[derive(Clone, Copy, Debug)]
pub struct SharedPool<'k> {
    pub(super) kernel: &'k Kernel,
}

impl<'k> SharedPool<'k> {
    /// A pool for the open [`device_entry`](Kernel::device_entry). It starts after any constant
    /// size that the launch gave.
    pub fn new(kernel: &'k Kernel) -> Self {
        Self { kernel }
    }

    /// `length` elements, aligned to `align` bytes. Pointers made from the result stay within them.
    #[track_caller]
    pub fn array<T: Data>(self, length: u32, align: u32) -> Ptr<T, Shared> {
        let k = self.kernel;
        let size = size_of_type(T::TYPE);
        let is_legal = k.ensure(
            align.is_power_of_two() && (size..=POOL_ALIGN).contains(&align),
            format_args!(
                "the alignment is {align}, but must be a power of two from {size} to {POOL_ALIGN}"
            ),
        );
        let bytes = u64::from(length) * u64::from(size);
        let Some(part) = k.grow_dynamic_shared(bytes, if is_legal { align } else { size }) else {
            let message = "a pool needs an open `device_entry` whose `shared_bytes` is a constant";
            k.report(FindingKind::Structure, message);
            return k.dynamic_shared(POOL_ALIGN);
        };
        k.dynamic_part(part, POOL_ALIGN)
    }

    /// A row-major tile. If it is swizzled, a row is as wide as the swizzle.
    #[track_caller]
    pub fn tile<T: Data>(self, rows: u32, columns: u32, swizzle: Swizzle) -> Tile<T> {
        self.tiles(1, rows, columns, swizzle).first
    }

    /// `count` such [tiles](Self::tile), back to back, as for the stages of a pipeline.
    #[track_caller]
    pub fn tiles<T: Data>(self, count: u32, rows: u32, columns: u32, swizzle: Swizzle) -> Tiles<T> {
        let k = self.kernel;
        let width = columns.saturating_mul(size_of_type(T::TYPE));
        k.ensure(
            count > 0 && rows > 0 && columns > 0,
            format_args!("{count} tiles of {rows} by {columns} hold nothing"),
        );
        k.ensure(
            swizzle == Swizzle::None || width == swizzle.span(),
            format_args!(
                "a row of {width} bytes is not as wide as its swizzle of {} bytes",
                swizzle.span()
            ),
        );
        k.ensure(
            swizzle == Swizzle::None || atom(swizzle).is_some(),
            format_args!(
                "a tile keeps 16 bytes together, which the swizzle `{swizzle:?}` does not"
            ),
        );
        let start = self.array(count.saturating_mul(rows).saturating_mul(columns), period(swizzle));
        Tiles::new(Tile { start, rows, columns, swizzle }, count)
    }
}

/// The bytes that a swizzle moves together, if it moves any and a tile can have it.
fn atom(swizzle: Swizzle) -> Option<u32> {
    match swizzle {
        Swizzle::Bytes32 | Swizzle::Bytes64 | Swizzle::Bytes128 => Some(CHUNK),
        Swizzle::Bytes128Atom32 => Some(2 * CHUNK),
        Swizzle::Bytes128Atom64 => Some(4 * CHUNK),
        _ => None,
    }
}

/// The bytes after which a swizzle repeats, and so the alignment of a tile.
fn period(swizzle: Swizzle) -> u32 {
    swizzle.span() / CHUNK * LINE
}

/// A matrix in shared memory, laid out as a tensor map with the same swizzle lays out its box. It
/// is aligned by construction, so copies and descriptors of it need no check at run time.
#[derive(Clone, Copy, Debug)]
pub struct Tile<T> {
    start: Ptr<T, Shared>,
    rows: u32,
    columns: u32,
    pub(super) swizzle: Swizzle,
}

impl<T: Data> Tile<T> {
    /// Its first element, in a pointer of the caller's own.
    #[track_caller]
    pub fn start(self) -> Ptr<T, Shared> {
        Kernel::current().snapshot(self.start)
    }

    /// Has this tile and `other`, of the same shape, trade places.
    #[track_caller]
    pub(super) fn swap(self, other: Self) {
        let own = self.start();
        self.start.set(other.start);
        other.start.set(own);
    }

    /// The same tile, which a later [`swap`](Self::swap) does not move.
    #[track_caller]
    pub(super) fn detached(self) -> Self {
        Self { start: self.start(), ..self }
    }

    /// The size of a row.
    pub fn row_bytes(self) -> u32 {
        self.columns.saturating_mul(size_of_type(T::TYPE))
    }

    /// Its size.
    pub fn bytes(self) -> u32 {
        self.rows.saturating_mul(self.row_bytes())
    }

    /// Where an element is, after swizzling. The 16 aligned bytes around it stay together, and the
    /// same column is a constant distance away every 8 rows.
    #[track_caller]
    pub fn element(self, row: impl Value<u32>, column: impl Value<u32>) -> Ptr<T, Shared> {
        let k = Kernel::current();
        let element = self.start.byte_add(self.offset(k.var(row), k.var(column)));
        k.confine(k.confine(element, "row", row, self.rows), "column", column, self.columns)
    }

    #[track_caller]
    fn offset(self, row: Reg<u32>, column: Reg<u32>) -> Reg<u32> {
        let above = row * self.row_bytes();
        let before = column * size_of_type(T::TYPE);
        let Some(atom) = atom(self.swizzle) else { return above + before };
        // All columns of a row share the first term, so each costs one more instruction.
        let span = self.swizzle.span();
        let pattern = row / (LINE / span) % (span / atom) * atom;
        (above | pattern) ^ before
    }

    /// The tile, cut into bands of `rows` rows.
    #[track_caller]
    pub fn split(self, rows: u32) -> Tiles<T> {
        Kernel::current().ensure(
            rows > 0 && self.rows.is_multiple_of(rows),
            format_args!("{} rows do not split into bands of {rows}", self.rows),
        );
        Tiles::new(Self { rows, ..self }, self.rows / rows.max(1))
    }
}

/// Equal [tiles](Tile), back to back.
#[derive(Clone, Copy, Debug)]
pub struct Tiles<T> {
    first: Tile<T>,
    count: u32,
}

impl<T: Data> Tiles<T> {
    #[track_caller]
    fn new(first: Tile<T>, count: u32) -> Self {
        let bytes = first.bytes();
        let period = period(first.swizzle);
        Kernel::current().ensure(
            count <= 1 || bytes.is_multiple_of(period),
            format_args!("tiles of {bytes} bytes cannot each start at a multiple of {period}"),
        );
        Self { first, count }
    }

    /// How many there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The size of each, which is also the distance to the next.
    pub fn tile_bytes(self) -> u32 {
        self.first.bytes()
    }

    /// One of them.
    #[track_caller]
    pub fn at(self, index: impl Value<u32>) -> Tile<T> {
        let k = Kernel::current();
        let start = self.first.start.byte_add(k.var(index) * self.tile_bytes());
        Tile { start: k.confine(start, "tile", index, self.count), ..self.first }
    }

    /// All of them, as one tall tile.
    pub fn joined(self) -> Tile<T> {
        Tile { rows: self.first.rows.saturating_mul(self.count), ..self.first }
    }
}

/// Orders the thread's own accesses to shared memory with those of a tensor copy, a `wgmma` or a
/// `tcgen05` instruction. It goes between the stores and the barrier that announces them.
#[track_caller]
pub fn fence_async_proxy(k: &Kernel) {
    ptx!(k, fence.proxy.async.shared::cta);
}
