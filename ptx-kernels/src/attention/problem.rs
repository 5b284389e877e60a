//! What a caller asks for.

use std::fmt;

use tir::runtime::{Array, Result, Span};

use super::Variant;
use super::checks::usual_scale;
use crate::Kernels;

type Offsets<'a> = Box<dyn FnOnce(&Kernels) -> Result<[Span<'a, u32>; 2]> + 'a>;

/// The shape of `softmax(scale * Q * Kᵀ) * V`, for [`Kernels::attention`].
///
/// Q and the result are `[queries, heads, head_size]`, and K and V are
/// `[keys, key_heads, head_size]`. All are dense, with the last index innermost.
#[must_use]
pub struct Attention<'a> {
    pub(super) queries: u32,
    pub(super) keys: u32,
    pub(super) heads: u32,
    pub(super) key_heads: u32,
    pub(super) head_size: u32,
    pub(super) batches: u32,
    pub(super) is_causal: bool,
    pub(super) scale: f32,
    pub(super) offsets: Option<Offsets<'a>>,
    pub(super) variant: Option<Variant>,
}

impl<'a> Attention<'a> {
    /// One sequence, in which every query sees every key. The head size is 64 or 128.
    pub fn new(queries: u32, keys: u32, heads: u32, head_size: u32) -> Self {
        Self {
            queries,
            keys,
            heads,
            key_heads: heads,
            head_size,
            batches: 1,
            is_causal: false,
            scale: usual_scale(head_size),
            offsets: None,
            variant: None,
        }
    }

    /// `count` such sequences, which lie back to back in each array.
    pub fn batches(self, count: u32) -> Self {
        Self { batches: count, ..self }
    }

    /// Cuts the queries and the keys into sequences of any lengths. Sequence `s` has the queries
    /// from `query_offsets[s]` up to `query_offsets[s + 1]`, and likewise the keys. So there is one
    /// more offset than there are sequences, and they must not fall. A query that is in no sequence
    /// gets no result.
    ///
    /// Only the device reads the offsets, so an earlier kernel can compute them.
    pub fn ragged(
        self,
        query_offsets: impl Array<u32> + 'a,
        key_offsets: impl Array<u32> + 'a,
    ) -> Self {
        let borrow = |kernels: &Kernels| {
            let queries = kernels.span("query_offsets", query_offsets)?;
            Ok([queries, kernels.span("key_offsets", key_offsets)?])
        };
        Self { offsets: Some(Box::new(borrow)), ..self }
    }

    /// Gives K and V only `count` heads. Each serves `heads / count` neighbouring heads of Q.
    pub fn key_heads(self, count: u32) -> Self {
        Self { key_heads: count, ..self }
    }

    /// Whether to hide later keys. The last query of a sequence then sees all of its keys, and each
    /// earlier query sees one fewer.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Multiplies the scores by a positive `scale`, in place of `1 / sqrt(head_size)`.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// Uses this kernel, in place of the one that [`Variant::choose`] gives.
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self }
    }
}

impl fmt::Debug for Attention<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attention")
            .field("queries", &self.queries)
            .field("keys", &self.keys)
            .field("heads", &self.heads)
            .field("key_heads", &self.key_heads)
            .field("head_size", &self.head_size)
            .field("batches", &self.batches)
            .field("is_causal", &self.is_causal)
            .field("scale", &self.scale)
            .field("is_ragged", &self.offsets.is_some())
            .field("variant", &self.variant)
            .finish()
    }
}
