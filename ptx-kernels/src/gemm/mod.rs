//! Products of `f16` or `bf16` matrices, with `f32` sums.
//!
//! [`Kernels::gemm`] runs a [`Gemm`] on one of the [`Variant`]s. A variant has only a main loop and
//! a way out for its sums. All of them share the order of the work, which covers batches, groups
//! and shares of K, and the author's [`Epilogue`].

mod call;
mod element;
mod epilogue;
mod mma;
mod problem;
mod reduce;
mod results;
pub(crate) mod tcgen05;
mod variant;
pub(crate) mod wgmma;
mod work;

pub(crate) use call::{Boxes, Call, Matrices, Sizes, boxed};
pub use element::{Input, Output};
pub use epilogue::{Epilogue, Place};
pub use mma::Mma;
pub(crate) use mma::{Tiling, store};
pub use problem::{Gemm, Size};
pub use reduce::reduce_module;
pub(crate) use results::Results;
pub use tcgen05::Tcgen05;
use tir::runtime::{Argument, Array, ArrayMut, Result};
pub use variant::Variant;
pub use wgmma::Wgmma;
pub use work::Form;
pub(crate) use work::{Item, SIZE_LIMIT, Work};

use crate::Kernels;
use crate::shape::require;

/// The least K of a share that is worth its trip through memory, when K is split unasked.
const LEAST_SHARE: u32 = 512;

/// An epilogue, and the arguments for its parameters.
type Finish<'a> = (Epilogue, Vec<Box<dyn Argument + 'a>>);

impl Kernels {
    /// Computes `d = a * bᵀ`. A D that overlaps A or B is refused.
    ///
    /// Every size works. The fastest kernels need N and K to be multiples of 8, and the arrays to
    /// be aligned to 16 bytes.
    pub fn gemm<'a, T: Input, O: Output>(
        &self,
        problem: Gemm<'a>,
        a: impl Array<T> + 'a,
        b: impl Array<T> + 'a,
        d: impl ArrayMut<O> + 'a,
    ) -> Result<()> {
        let Gemm { mut size, offsets, splits, variant, epilogue, operands } = problem;
        let offsets = offsets.map(|offsets| offsets(self)).transpose()?;
        if let Some(offsets) = &offsets {
            require(!offsets.is_empty(), || "`offsets` needs one more element than groups".into())?;
            size.groups = Some(u32::try_from(offsets.len() - 1).unwrap_or(u32::MAX));
        }
        self.check_gemm(size, splits)?;
        let Size { m, n, k, batches, .. } = size;
        let a = Matrices::new("a", self.span("a", a)?, [batches, m, k])?;
        let b = Matrices::new("b", self.span("b", b)?, [size.matrices(), n, k])?;
        let d = Matrices::new("d", self.span("d", d)?, [batches, m, n])?;
        d.extent()?.require_apart(&[a.extent()?, b.extent()?])?;
        if m == 0 || n == 0 || size.matrices() == 0 {
            return Ok(());
        }

        let alignment = a.alignment().min(b.alignment());
        let variant = self.gemm_variant(variant, size, alignment, d.is_aligned())?;
        let turns = k.div_ceil(variant.tile()[2].max(1)).max(1);
        let splits = splits.unwrap_or_else(|| self.gemm_splits(variant, size)).clamp(1, turns);
        let sizes = Sizes { size, splits, multiprocessors: self.multiprocessors(), offsets };
        let call = Call { a, b, d, sizes };
        if splits == 1 {
            self.multiply(variant, &call, (epilogue, operands))
        } else {
            self.multiply_in_shares(variant, &call, (epilogue, operands))
        }
    }

    fn check_gemm(&self, size: Size, splits: Option<u32>) -> Result<()> {
        let target = self.target();
        require(target.number() >= 80, || format!("a GEMM needs sm_80 or later, not {target}"))?;
        require(splits != Some(0), || "K cannot be split into 0 shares".into())?;
        require(size.groups.is_none() || size.batches == 1, || {
            "a product has either batches or groups, not both".into()
        })?;
        let named = [
            ("M", size.m),
            ("N", size.n),
            ("K", size.k),
            ("the count of matrices", size.matrices()),
        ];
        named.into_iter().try_for_each(|(name, length)| {
            require(length < SIZE_LIMIT, || format!("{name} is {length}, but must be below 2^30"))
        })
    }

    /// The variant that was asked for if it can take the product, or else the best one that can.
    fn gemm_variant(
        &self,
        asked: Option<Variant>,
        size: Size,
        alignment: u32,
        is_result_aligned: bool,
    ) -> Result<Variant> {
        let is_regular = alignment == 16 && is_result_aligned && size.k > 0;
        let Some(asked) = asked else {
            let target = self.target();
            if is_regular {
                return Ok(Variant::choose(target, size, self.multiprocessors()));
            }
            let mma = Mma::choose(target, size, self.multiprocessors());
            return Ok(Variant::Mma(mma.for_alignment(alignment, is_result_aligned)));
        };
        // An `Mma` states its own needs, which its host part checks.
        require(is_regular || matches!(asked, Variant::Mma(_)), || {
            format!(
                "{asked:?} needs N and K to be multiples of 8, K not to be 0, and the arrays to be \
                 aligned to 16 bytes"
            )
        })?;
        Ok(asked)
    }

    /// As many shares of K as give each multiprocessor a block.
    fn gemm_splits(&self, variant: Variant, size: Size) -> u32 {
        let [height, width, _] = variant.tile();
        let blocks = size.tiles([height, width]).saturating_mul(variant.blocks().into());
        let room = u64::from(self.multiprocessors()) / blocks.max(1);
        (room as u32).min(size.k / LEAST_SHARE)
    }

    fn multiply<T: Input, O: Output>(
        &self,
        variant: Variant,
        call: &Call<T, O>,
        (epilogue, operands): Finish,
    ) -> Result<()> {
        let form = call.sizes.form();
        let maps = variant.maps(call)?;
        let mut arguments = match &maps {
            Some(maps) => maps.iter().map(boxed).collect(),
            None => vec![boxed(&call.a.span), boxed(&call.b.span)],
        };
        arguments.extend(call.sizes.arguments());
        arguments.push(boxed(&call.d.span));
        arguments.extend(operands.into_iter().map(boxed));
        let key = (variant, T::MODIFIER, O::MODIFIER, form, epilogue.key());
        let build = || variant.module::<T, O>(self.target(), form, &epilogue);
        self.launch(key, build, "gemm", arguments)
    }

    /// Leaves each share's sums in a workspace, and has a second kernel add them.
    fn multiply_in_shares<T: Input, O: Output>(
        &self,
        variant: Variant,
        Call { a, b, d, sizes }: &Call<T, O>,
        (epilogue, operands): Finish,
    ) -> Result<()> {
        let Sizes { size, splits, multiprocessors, .. } = *sizes;
        let shape = [d.layers.saturating_mul(splits), d.rows, d.columns];
        let len = shape.iter().fold(1_usize, |len, &length| len.saturating_mul(length as usize));
        let workspace = self.workspace::<f32>("gemm", len)?;
        let shares = Matrices::new("shares", self.span("shares", &workspace)?, shape)?;
        // A call's arrays have one lifetime, so the caller's are borrowed again for the workspace's.
        let offsets = sizes.offsets.as_ref().map(|offsets| self.span("offsets", offsets));
        let call = Call {
            a: Matrices::new("a", self.span("a", &a.span)?, a.shape())?,
            b: Matrices::new("b", self.span("b", &b.span)?, b.shape())?,
            d: shares,
            sizes: Sizes { size, splits, multiprocessors, offsets: offsets.transpose()? },
        };
        self.multiply(variant, &call, Finish::default())?;

        let sizes = Sizes { splits: 1, ..call.sizes.clone() };
        let form = sizes.form();
        let is_aligned = d.is_aligned();
        let mut arguments = vec![boxed(&workspace), boxed(splits)];
        arguments.extend(sizes.arguments());
        arguments.push(boxed(&d.span));
        arguments.extend(operands.into_iter().map(boxed));
        let key = (O::MODIFIER, form, is_aligned, epilogue.key());
        self.launch(key, || reduce_module::<O>(form, is_aligned, &epilogue), "reduce", arguments)
    }
}
