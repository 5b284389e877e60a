//! The kernels that attention can run on.

use tir::Half;
use tir::prelude::*;

use super::checks::check_head_size;
use super::{mma, tcgen05, wgmma};

/// What is fixed when a kernel is built. The rest of a problem's shape is given to each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub(super) head_size: u32,
    pub(super) is_ragged: bool,
}

impl Form {
    /// Sequences of one length, with heads of `head_size` elements.
    pub fn new(head_size: u32) -> Self {
        Self { head_size, is_ragged: false }
    }

    /// Whether the kernel reads where each sequence starts from arrays of offsets.
    #[must_use]
    pub fn ragged(self, is_ragged: bool) -> Self {
        Self { is_ragged, ..self }
    }
}

/// A kernel, named after the instruction that it multiplies with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// For every target from sm_80 on.
    Mma,
    /// For sm_90a.
    Wgmma,
    /// For the targets with tensor memory, such as sm_100a.
    Tcgen05,
}

impl Variant {
    /// The variant with the newest tensor instructions that `target` has.
    pub fn choose(target: Target) -> Self {
        let newer = [Self::Tcgen05, Self::Wgmma];
        newer.into_iter().find(|variant| variant.runs_on(target)).unwrap_or(Self::Mma)
    }

    pub(super) fn runs_on(self, target: Target) -> bool {
        match self {
            Self::Mma => target.number() >= 80,
            Self::Wgmma => target == Target::Sm90a,
            Self::Tcgen05 => target.is_specific() && (100..120).contains(&target.number()),
        }
    }

    /// The rows in a box of the tensor maps of Q, and in one of K or V. `None` if the kernel takes
    /// pointers.
    pub fn box_rows(self, head_size: u32) -> Option<[u32; 2]> {
        match self {
            Self::Mma => None,
            Self::Wgmma => Some(wgmma::tile(head_size)),
            Self::Tcgen05 => Some(tcgen05::TILE),
        }
    }

    /// The function `attention`. Its parameters are, in order:
    ///
    /// - `q`, `k` and `v`. They are pointers, or else tensor maps with a row for each token, a box
    ///   of 64 columns by [these rows](Self::box_rows), and a swizzle of 128 bytes;
    /// - the pointer `output` and the `f32` `scale`;
    /// - the `u32`s `sequences`, `total_queries`, `total_keys`, `heads` and `key_heads`, and the
    ///   `bool` `causal`;
    /// - for a ragged form, the pointers `query_offsets` and `key_offsets`;
    /// - with tensor maps, the `u32` `multiprocessors`, and `counter`, which points to a `u32` that
    ///   the call may overwrite.
    ///
    /// Its host part refuses a shape, a scale or an alignment that the kernel cannot take.
    pub fn module<T: Half>(self, target: Target, form: Form) -> tir::Result<Module> {
        Module::build("attention", |k| {
            if !check_head_size(k, form.head_size) {
                return;
            }
            match self {
                Self::Mma => mma::attention::<T>(k, target, form),
                Self::Wgmma => wgmma::attention::<T>(k, form),
                Self::Tcgen05 => tcgen05::attention::<T>(k, target, form),
            }
        })
    }
}
