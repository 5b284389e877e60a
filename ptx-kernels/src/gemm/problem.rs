//! What the caller asks for.

use std::fmt;

use tir::runtime::{Argument, Array, Result, Span};

use super::{Epilogue, Variant};
use crate::Kernels;

/// The sizes of a product, by which a variant is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Size {
    /// The rows of A and of D; with groups, of all of them together.
    pub m: u32,
    /// The rows of B, and the columns of D.
    pub n: u32,
    /// The columns of A and of B.
    pub k: u32,
    /// How many such products there are.
    pub batches: u32,
    /// How many groups the rows are in, if they are in groups.
    pub groups: Option<u32>,
}

impl Size {
    /// One product, with no groups.
    pub const fn new(m: u32, n: u32, k: u32) -> Self {
        Self { m, n, k, batches: 1, groups: None }
    }

    /// `count` such products.
    #[must_use]
    pub const fn batches(self, count: u32) -> Self {
        Self { batches: count, ..self }
    }

    /// The same rows, in `count` groups.
    #[must_use]
    pub const fn groups(self, count: u32) -> Self {
        Self { groups: Some(count), ..self }
    }

    /// The rows of one product, on average.
    pub(crate) fn rows(self) -> u32 {
        self.m.div_ceil(self.groups.unwrap_or(1).max(1))
    }

    /// About how many tiles of `height` by `width` the results have.
    pub(crate) fn tiles(self, [height, width]: [u32; 2]) -> u64 {
        let down = u64::from(self.rows().div_ceil(height.max(1)));
        let across = u64::from(self.n.div_ceil(width.max(1)));
        (down * across).saturating_mul(self.matrices().into())
    }

    /// How many matrices B has.
    pub(crate) fn matrices(self) -> u32 {
        self.groups.unwrap_or(self.batches)
    }
}

type Offsets<'a> = Box<dyn FnOnce(&Kernels) -> Result<Span<'a, u32>> + 'a>;

/// A product `D = A * Bᵀ` for [`Kernels::gemm`]. A is `m` by `k`, B is `n` by `k`, and D is `m` by
/// `n`. All are dense and row-major.
#[must_use]
pub struct Gemm<'a> {
    pub(super) size: Size,
    pub(super) offsets: Option<Offsets<'a>>,
    pub(super) splits: Option<u32>,
    pub(super) variant: Option<Variant>,
    pub(super) epilogue: Epilogue,
    pub(super) operands: Vec<Box<dyn Argument + 'a>>,
}

impl<'a> Gemm<'a> {
    /// One product. Any size may be 0.
    pub fn new(m: u32, n: u32, k: u32) -> Self {
        Self {
            size: Size::new(m, n, k),
            offsets: None,
            splits: None,
            variant: None,
            epilogue: Epilogue::default(),
            operands: Vec::new(),
        }
    }

    /// `count` such products, whose matrices lie back to back in each array.
    pub fn batches(mut self, count: u32) -> Self {
        self.size.batches = count;
        self
    }

    /// Cuts the `m` rows of A and D into groups, and gives each group its own matrix of B. Group `g`
    /// has the rows from `offsets[g]` up to `offsets[g + 1]`, so there is one more offset than there
    /// are groups, and they must not fall. Rows that are in no group are not written.
    ///
    /// Only the device reads the offsets, so an earlier kernel can compute them.
    pub fn groups(self, offsets: impl Array<u32> + 'a) -> Self {
        Self { offsets: Some(Box::new(|kernels| kernels.span("offsets", offsets))), ..self }
    }

    /// Shares K among `count` blocks for each tile, or as many as K has steps for. Without this, K is
    /// split when the tiles are too few to fill the device.
    pub fn split_k(self, count: u32) -> Self {
        Self { splits: Some(count), ..self }
    }

    /// Uses this kernel, in place of the one that [`Variant::choose`] gives.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self }
    }

    /// Passes each sum through `epilogue` before it is rounded.
    pub fn epilogue(self, epilogue: &Epilogue) -> Self {
        Self { epilogue: epilogue.clone(), ..self }
    }

    /// The argument for the epilogue's next parameter.
    pub fn operand(mut self, argument: impl Argument + 'a) -> Self {
        self.operands.push(Box::new(argument));
        self
    }
}

impl fmt::Debug for Gemm<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gemm")
            .field("size", &self.size)
            .field("splits", &self.splits)
            .field("variant", &self.variant)
            .finish_non_exhaustive()
    }
}
