//! One launch of a variant: its arrays and its sizes.

use tir::library::TileShape;
use tir::runtime::{Argument, BufferElement, Result, Span, SpanMap};

use super::{Form, Size};
use crate::shape::Extent;

/// The most that any copy or store needs.
const FULL_ALIGNMENT: u32 = 16;

/// Dense row-major matrices, back to back.
#[derive(Clone, Debug)]
pub(crate) struct Matrices<'a, T: BufferElement> {
    pub span: Span<'a, T>,
    pub rows: u32,
    pub columns: u32,
    pub layers: u32,
    name: &'static str,
}

impl<'a, T: BufferElement> Matrices<'a, T> {
    /// Refuses an array that is too short for them.
    pub fn new(
        name: &'static str,
        span: Span<'a, T>,
        [layers, rows, columns]: [u32; 3],
    ) -> Result<Self> {
        let matrices = Self { span, rows, columns, layers, name };
        matrices.extent()?;
        Ok(matrices)
    }

    pub fn extent(&self) -> Result<Extent> {
        let len = u64::from(self.rows) * u64::from(self.columns);
        Extent::of(self.name, &self.span, len.saturating_mul(self.layers.into()))
    }

    pub fn shape(&self) -> [u32; 3] {
        [self.layers, self.rows, self.columns]
    }

    /// The bytes, up to 16, that every row starts at a multiple of.
    pub fn alignment(&self) -> u32 {
        let pitch = u64::from(self.columns) * size_of::<T>() as u64;
        1 << (self.span.address() | pitch | u64::from(FULL_ALIGNMENT)).trailing_zeros()
    }

    /// Whether its rows can be stored in runs of 8 columns.
    pub fn is_aligned(&self) -> bool {
        self.alignment() == FULL_ALIGNMENT && self.columns.is_multiple_of(8)
    }

    /// A map whose coordinates are a column, a row and a layer.
    fn tensor_map(&self, tile: TileShape<T>) -> Result<SpanMap<'a>> {
        let extents = [self.columns, self.rows, self.layers].map(u64::from);
        self.span.tensor_map(&tile.tensor_map(&extents, &[]))
    }
}

/// What one tensor copy moves of A, of B and of D.
pub(crate) type Boxes<T, O> = (TileShape<T>, TileShape<T>, TileShape<O>);

/// What a variant is launched on. If K is split, `d` holds the shares.
pub(crate) struct Call<'a, T: BufferElement, O: BufferElement> {
    pub a: Matrices<'a, T>,
    pub b: Matrices<'a, T>,
    pub d: Matrices<'a, O>,
    pub sizes: Sizes<'a>,
}

impl<'a, T: BufferElement, O: BufferElement> Call<'a, T, O> {
    /// The maps of A, B and D.
    pub fn maps(&self, (a, b, d): Boxes<T, O>) -> Result<Vec<SpanMap<'a>>> {
        Ok(vec![self.a.tensor_map(a)?, self.b.tensor_map(b)?, self.d.tensor_map(d)?])
    }
}

/// The arguments for the parameters that [`Work`](super::Work) declares.
#[derive(Clone, Debug)]
pub(crate) struct Sizes<'a> {
    pub size: Size,
    pub splits: u32,
    pub multiprocessors: u32,
    pub offsets: Option<Span<'a, u32>>,
}

impl Sizes<'_> {
    pub fn form(&self) -> Form {
        Form::default().grouped(self.offsets.is_some()).split(self.splits > 1)
    }

    pub fn arguments(&self) -> Vec<Box<dyn Argument + '_>> {
        let Size { m, n, k, .. } = self.size;
        let numbers = [m, n, k, self.size.matrices(), self.splits, self.multiprocessors];
        numbers.into_iter().map(boxed).chain(self.offsets.iter().map(boxed)).collect()
    }
}

pub(crate) fn boxed<'a>(argument: impl Argument + 'a) -> Box<dyn Argument + 'a> {
    Box::new(argument)
}
