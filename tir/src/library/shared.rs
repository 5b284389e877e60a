//! Shared memory, carved into arrays and swizzled tiles.

use super::{Swizzle, TileShape};
use crate::ir::size_of_type;
use crate::{Data, FindingKind, Kernel, Ptr, Reg, Shared, Value, ptx};

/// The longest period of any swizzle.
const POOL_ALIGN: u32 = 1024;
/// What a tensor copy asks of its shared address, and the line that a swizzle counts in.
const LINE: u32 = 128;
/// The bytes that a swizzle moves together, and the unit of a descriptor's addresses.
pub(super) const CHUNK: u32 = ptx_table::descriptor::UNIT;
/// The rows after which every swizzle repeats.
pub(super) const SWIZZLE_ROWS: u32 = 8;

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

    /// A row-major tile. If it is swizzled, a row is a multiple of the swizzle's width.
    #[track_caller]
    pub fn tile<T: Data>(self, rows: u32, columns: u32, swizzle: Swizzle) -> Tile<T> {
        self.tiles(1, rows, columns, swizzle).first
    }

    /// `count` such [tiles](Self::tile), back to back, as for the stages of a pipeline.
    #[track_caller]
    pub fn tiles<T: Data>(self, count: u32, rows: u32, columns: u32, swizzle: Swizzle) -> Tiles<T> {
        self.tiles_of(TileShape::new(rows, columns, swizzle), count)
    }

    /// `count` tiles of a shape that the host knows too.
    #[track_caller]
    pub fn tiles_of<T: Data>(self, shape: TileShape<T>, count: u32) -> Tiles<T> {
        let k = self.kernel;
        let rows = shape.rows();
        let columns = shape.columns();
        let swizzle = shape.swizzle();
        let width = shape.row_bytes();
        k.ensure(
            count > 0 && rows > 0 && columns > 0,
            format_args!("{count} tiles of {rows} by {columns} hold nothing"),
        );
        k.ensure(
            swizzle == Swizzle::None || width.is_multiple_of(swizzle.span()),
            format_args!(
                "a row of {width} bytes is not a multiple of its swizzle of {} bytes",
                swizzle.span()
            ),
        );
        k.ensure(
            swizzle == Swizzle::None || atom(swizzle).is_some(),
            format_args!(
                "a tile keeps 16 bytes together, which the swizzle `{swizzle:?}` does not"
            ),
        );
        let shape = TileShape::new(rows, columns, swizzle);
        require_aligned("panels", shape.panels(), shape.panel_distance(), swizzle);
        let start = self.array(count.saturating_mul(rows).saturating_mul(columns), period(swizzle));
        Tiles::new(Tile { start, shape }, count, shape.bytes())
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

/// Reports `count` tiles or panels that are too close for each to be aligned.
#[track_caller]
fn require_aligned(what: &str, count: u32, bytes: u32, swizzle: Swizzle) {
    let period = period(swizzle);
    Kernel::current().ensure(
        count <= 1 || bytes.is_multiple_of(period),
        format_args!("{what} of {bytes} bytes cannot each start at a multiple of {period}"),
    );
}

/// A matrix in shared memory, laid out as a tensor map with the same swizzle lays out its box. It
/// is aligned by construction, so copies and descriptors of it need no check at run time.
#[derive(Clone, Copy, Debug)]
pub struct Tile<T> {
    start: Ptr<T, Shared>,
    shape: TileShape<T>,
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

    /// Its rows, columns and swizzle.
    pub fn shape(self) -> TileShape<T> {
        self.shape
    }

    /// The size of a row.
    pub fn row_bytes(self) -> u32 {
        self.shape.row_bytes()
    }

    /// Its size.
    pub fn bytes(self) -> u32 {
        self.shape.bytes()
    }

    /// One of its [panels](TileShape).
    #[track_caller]
    pub fn panel(self, index: impl Value<u32>) -> Self {
        let k = Kernel::current();
        let start = self.start.byte_add(k.var(index) * self.shape.panel_distance());
        let start = k.confine(start, "panel", index, self.shape.panels());
        Self { start, shape: self.shape.panel() }
    }

    /// Where an element is, after swizzling. The 16 aligned bytes around it stay together, and the
    /// same column is a constant distance away every 8 rows.
    #[track_caller]
    pub fn element(self, row: impl Value<u32>, column: impl Value<u32>) -> Ptr<T, Shared> {
        let k = Kernel::current();
        let element = self.start.byte_add(self.offset(k.var(row), k.var(column)));
        let element = k.confine(element, "row", row, self.shape.rows());
        k.confine(element, "column", column, self.shape.columns())
    }

    #[track_caller]
    fn offset(self, row: Reg<u32>, column: Reg<u32>) -> Reg<u32> {
        let shape = self.shape;
        if shape.panels() == 1 {
            return self.offset_in_panel(row, column);
        }
        let panel = column / shape.panel_columns();
        panel * shape.panel_distance() + self.offset_in_panel(row, column % shape.panel_columns())
    }

    #[track_caller]
    fn offset_in_panel(self, row: Reg<u32>, column: Reg<u32>) -> Reg<u32> {
        let swizzle = self.shape.swizzle();
        let above = row * self.shape.pitch();
        let before = column * size_of_type(T::TYPE);
        let Some(atom) = atom(swizzle) else { return above + before };
        // All columns of a row share the first term, so each costs one more instruction.
        let span = swizzle.span();
        let pattern = row / (LINE / span) % (span / atom) * atom;
        (above | pattern) ^ before
    }

    /// The tile, cut into bands of `rows` rows.
    #[track_caller]
    pub fn split(self, rows: u32) -> Tiles<T> {
        let height = self.shape.rows();
        Kernel::current().ensure(
            rows > 0 && height.is_multiple_of(rows),
            format_args!("{height} rows do not split into bands of {rows}"),
        );
        let band = Self { shape: self.shape.with_rows(rows), ..self };
        Tiles::new(band, height / rows.max(1), rows.saturating_mul(self.shape.pitch()))
    }
}

/// Equal [tiles](Tile), back to back.
#[derive(Clone, Copy, Debug)]
pub struct Tiles<T> {
    first: Tile<T>,
    count: u32,
    /// The bytes from one to the next.
    pub(super) distance: u32,
}

impl<T: Data> Tiles<T> {
    #[track_caller]
    fn new(first: Tile<T>, count: u32, distance: u32) -> Self {
        require_aligned("tiles", count, distance, first.shape.swizzle());
        Self { first, count, distance }
    }

    /// The shape of each.
    pub fn shape(self) -> TileShape<T> {
        self.first.shape
    }

    /// How many there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The size of each. Except for the bands of a tile with several panels, that is also the
    /// distance to the next.
    pub fn tile_bytes(self) -> u32 {
        self.first.bytes()
    }

    /// One of them.
    #[track_caller]
    pub fn at(self, index: impl Value<u32>) -> Tile<T> {
        let k = Kernel::current();
        let start = self.first.start.byte_add(k.var(index) * self.distance);
        Tile { start: k.confine(start, "tile", index, self.count), ..self.first }
    }

    /// All of them, as one tall tile.
    #[track_caller]
    pub fn joined(self) -> Tile<T> {
        let shape = self.first.shape;
        if self.count > 1 && self.distance != shape.rows().saturating_mul(shape.pitch()) {
            let message = "tiles that have several panels do not join into one";
            Kernel::current().report(FindingKind::Range, message);
        }
        Tile { shape: shape.with_rows(shape.rows().saturating_mul(self.count)), ..self.first }
    }
}

/// Orders the thread's own accesses to shared memory with those of a tensor copy, a `wgmma` or a
/// `tcgen05` instruction. It goes between the stores and the barrier that announces them.
#[track_caller]
pub fn fence_async_proxy(k: &Kernel) {
    ptx!(k, fence.proxy.async.shared::cta);
}
