//! The 64 bits that tell `wgmma` or `tcgen05` where a matrix is in shared memory.

use std::marker::PhantomData;

use ptx_table::descriptor::{MatrixFormat, OFFSET_BITS};

use super::shared::CHUNK;
use super::{Swizzle, Tile, TileShape, Tiles};
use crate::{Data, FindingKind, Kernel, Ptr, Reg, Shared, Target, Value, ptx};

/// Everything in a descriptor but the start address. Offsets are in bytes.
///
/// More fields may come, so start from [`new`](Self::new) or `..Default::default()`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixLayout {
    /// The leading dimension byte offset, which a swizzled K-major matrix does not use.
    pub leading_offset: u32,
    /// The stride dimension byte offset: in a K-major matrix, from 8 rows to the next 8.
    pub stride_offset: u32,
    /// The 128-byte line, from 0 to 7, at which the swizzle's pattern starts.
    pub base_offset: u32,
    /// How 16-byte chunks are permuted.
    pub swizzle: Swizzle,
    /// Later targets bring more fields, so a value is written with `..`.
    #[doc(hidden)]
    pub __more: (),
}

impl MatrixLayout {
    /// A layout whose swizzle pattern starts at line 0.
    pub const fn new(leading_offset: u32, stride_offset: u32, swizzle: Swizzle) -> Self {
        Self { leading_offset, stride_offset, base_offset: 0, swizzle, __more: () }
    }
}

mod sealed {
    use super::*;

    pub trait Format: Copy {
        const FORMAT: MatrixFormat;
    }

    pub trait Start: Copy {
        /// The address in 16-byte units, which must fit in `bits`.
        #[track_caller]
        fn field(self, k: &Kernel, bits: u32) -> Reg<u32>;
    }
}

/// The format that `wgmma.mma_async` reads.
#[derive(Clone, Copy, Debug)]
pub enum Wgmma {}

/// The format that `tcgen05.mma` and `tcgen05.cp` read.
#[derive(Clone, Copy, Debug)]
pub enum Tcgen05 {}

impl sealed::Format for Wgmma {
    const FORMAT: MatrixFormat = MatrixFormat::Wgmma;
}

impl sealed::Format for Tcgen05 {
    const FORMAT: MatrixFormat = MatrixFormat::Tcgen05;
}

impl sealed::Start for u32 {
    fn field(self, k: &Kernel, bits: u32) -> Reg<u32> {
        k.var(field(k, "start address", self, bits))
    }
}

impl<T: Data> sealed::Start for Ptr<T, Shared> {
    fn field(self, k: &Kernel, bits: u32) -> Reg<u32> {
        // From bit 24 on, an address holds the block's rank in its cluster.
        const WINDOW: u32 = (1 << 24) - 1;
        let legal = ((1 << bits) - 1) * CHUNK;
        // An `assert` would be a call, and ptxas serialises `wgmma` in a kernel that has one.
        ptx!(k, @((self.addr() & (WINDOW & !legal)).ne(0)) trap);
        (self.addr() & legal) / CHUNK
    }
}

/// `bytes` in 16-byte units, or 0 if it is refused.
#[track_caller]
fn field(k: &Kernel, name: &str, bytes: u32, bits: u32) -> u32 {
    let most = ((1 << bits) - 1) * CHUNK;
    if !bytes.is_multiple_of(CHUNK) {
        let message = format!("the {name} is {bytes}, but must be a multiple of {CHUNK}");
        k.report(FindingKind::Misaligned, message);
    } else if k.ensure(
        bytes <= most,
        format_args!("the {name} is {bytes}, but its {bits} bits hold at most {most}"),
    ) {
        return bytes / CHUNK;
    }
    0
}

/// A register that describes a matrix in shared memory. Its low lane holds the start address and
/// the leading offset; its high lane holds the stride and the control bits.
#[derive(Clone, Copy, Debug)]
pub struct MatrixDescriptor<Format>(Reg<u64>, PhantomData<Format>);

/// A descriptor for `wgmma.mma_async`.
pub type WgmmaDescriptor = MatrixDescriptor<Wgmma>;

/// A descriptor for `tcgen05.mma` and `tcgen05.cp`.
pub type Tcgen05Descriptor = MatrixDescriptor<Tcgen05>;

impl<Format: sealed::Format> MatrixDescriptor<Format> {
    /// The matrix at `start`, which is a shared pointer or a constant address.
    ///
    /// A field that is misaligned, or too large for `target`, is an error. A pointer is known only
    /// on the device, which traps on such a one; [`of`](Self::of) needs no such check.
    #[track_caller]
    pub fn encode(
        k: &Kernel,
        target: Target,
        start: impl sealed::Start,
        layout: MatrixLayout,
    ) -> Self {
        let bits = Format::FORMAT.address_bits(target);
        Self::assemble(k, start.field(k, bits), layout, bits)
    }

    /// A K-major matrix with a row in each row of `tile`. Without a swizzle, the tile's rows must
    /// be 16 bytes, and the next 16 bytes of K are in the tile that follows.
    #[track_caller]
    pub fn of<T: Data>(tile: Tile<T>) -> Self {
        let k = Kernel::current();
        let swizzle = tile.shape().swizzle();
        let width = tile.shape().pitch();
        let is_legal = k.ensure(
            width == swizzle.span(),
            format_args!("a matrix with no swizzle has rows of {CHUNK} bytes, not {width}"),
        );
        let leading_offset =
            if swizzle == Swizzle::None && is_legal { tile.bytes() } else { CHUNK };
        let layout = MatrixLayout::new(leading_offset, 8 * swizzle.span(), swizzle);
        Self::of_tile(&k, tile, layout)
    }

    /// An MN-major matrix: the rows of `tile` run along K, as those of attention's V do. The
    /// instruction must be told so too. The tile needs a swizzle of 32, 64 or 128 bytes.
    #[track_caller]
    pub fn transposed<T: Data>(tile: Tile<T>) -> Self {
        let k = Kernel::current();
        let shape = tile.shape();
        let swizzle = shape.swizzle();
        k.ensure(
            [Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128].contains(&swizzle),
            format_args!("a transposed tile cannot have the swizzle `{swizzle:?}`"),
        );
        let layout = MatrixLayout::new(shape.panel_distance(), 8 * swizzle.span(), swizzle);
        Self::of_tile(&k, tile, layout)
    }

    #[track_caller]
    fn of_tile<T: Data>(k: &Kernel, tile: Tile<T>, layout: MatrixLayout) -> Self {
        // The mask drops only the block's rank: a pool never reaches past the field.
        let start = (tile.start().addr() / CHUNK) & ((1 << OFFSET_BITS) - 1);
        Self::assemble(k, start, layout, OFFSET_BITS)
    }

    #[track_caller]
    fn assemble(k: &Kernel, start: Reg<u32>, layout: MatrixLayout, address_bits: u32) -> Self {
        let MatrixLayout { leading_offset, stride_offset, base_offset, swizzle, __more } = layout;
        let leading = field(k, "leading offset", leading_offset, address_bits);
        let stride = field(k, "stride offset", stride_offset, OFFSET_BITS);
        let most = MatrixFormat::MAX_BASE_OFFSET;
        k.ensure(
            base_offset <= most,
            format_args!("the base offset is {base_offset}, but must be from 0 to {most}"),
        );
        k.ensure(
            base_offset == 0 || swizzle != Swizzle::None,
            format_args!("a base offset needs a swizzle"),
        );
        let control = Format::FORMAT.control(swizzle);
        k.ensure(
            control.is_some(),
            format_args!("a `{}` descriptor has no swizzle `{swizzle:?}`", Format::FORMAT),
        );
        let bits = control.unwrap_or(0) | MatrixFormat::offsets(leading, stride, base_offset);
        Self::pack(start | bits as u32, k.var((bits >> 32) as u32))
    }

    /// Takes the present value of `bits` as a descriptor, unchecked.
    #[track_caller]
    pub fn from_bits(bits: Reg<u64>) -> Self {
        Self(Kernel::current().snapshot(bits), PhantomData)
    }

    /// The descriptor, in a register of the caller's own.
    #[track_caller]
    pub fn bits(self) -> Reg<u64> {
        Kernel::current().snapshot(self.0)
    }

    #[track_caller]
    fn pack(low: Reg<u32>, high: Reg<u32>) -> Self {
        let k = Kernel::current();
        let bits = k.reg::<u64>();
        ptx!(k, mov.b64 bits, {low, high});
        Self(bits, PhantomData)
    }

    #[track_caller]
    fn unpack(self) -> [Reg<u32>; 2] {
        let k = Kernel::current();
        let [low, high] = k.regs::<u32, 2>();
        ptx!(k, mov.b64 {low, high}, self.0);
        [low, high]
    }

    /// The low 32 bits.
    #[track_caller]
    pub fn low(self) -> Reg<u32> {
        self.unpack()[0]
    }

    /// The same high lane, with another low lane.
    #[must_use]
    #[track_caller]
    pub fn with_low(self, low: impl Value<u32>) -> Self {
        Self::pack(Kernel::current().var(low), self.unpack()[1])
    }

    /// The matrix that starts `units` times 16 bytes on. The sum wraps in the low lane, and never
    /// carries into the stride or the control bits.
    #[must_use]
    #[track_caller]
    pub fn offset(self, units: impl Value<u32>) -> Self {
        let [low, high] = self.unpack();
        Self::pack(low + units, high)
    }

    /// The matrix that starts `rows` down and `columns` on, in a tile of this shape. The rows are
    /// a multiple of 8, and the columns of 16 bytes.
    #[must_use]
    #[track_caller]
    pub fn step<T: Data>(self, shape: TileShape<T>, rows: u32, columns: u32) -> Self {
        let k = Kernel::current();
        let is_inside = k.ensure(
            rows < shape.rows() && columns < shape.columns(),
            format_args!(
                "row {rows}, column {columns} is outside a tile of {} by {}",
                shape.rows(),
                shape.columns()
            ),
        );
        let bytes = if is_inside { shape.distance_to(rows, columns) as u32 } else { 0 };
        if !rows.is_multiple_of(8) || !bytes.is_multiple_of(CHUNK) {
            let message = format!(
                "a descriptor steps by 8 rows and by {CHUNK} bytes, not to row {rows}, column {columns}"
            );
            k.report(FindingKind::Misaligned, message);
        }
        self.offset(bytes / CHUNK)
    }

    /// The same matrix in tile `index` of `tiles`, where this one is in the first.
    #[must_use]
    #[track_caller]
    pub fn stage<T: Data>(self, tiles: Tiles<T>, index: impl Value<u32>) -> Self {
        self.offset(Kernel::current().var(index) * (tiles.distance / CHUNK))
    }

    /// Gives every lane of the warp the low lane of lane 0, so that ptxas can keep the descriptor
    /// in uniform registers. Each keeps its own high lane. The whole warp must execute it.
    #[must_use]
    #[track_caller]
    pub fn uniform(self) -> Self {
        let [low, high] = self.unpack();
        Self::pack(super::roles::from_lane_0(&Kernel::current(), low), high)
    }
}
