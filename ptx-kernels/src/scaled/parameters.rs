//! The parameters that every variant has after its operands.

use tir::prelude::*;

use crate::gemm::{Epilogue, Form, Output, Results, Work};

/// `S` is how the scales are given.
pub(super) struct Parameters<'k, S, O> {
    pub scales: [S; 2],
    pub work: Work,
    /// It has no epilogue, so the variant multiplies by `alpha`.
    pub results: Results<'k, O>,
    pub alpha: Reg<f32>,
}

impl<'k, S: tir::Variable, O: Output> Parameters<'k, S, O> {
    /// `tile` is the M, N and K of one turn.
    pub fn declare(k: &'k Kernel, tile: [u32; 3]) -> Self {
        let scales = ["a_scales", "b_scales"].map(|name| k.param(name));
        let work = Work::declare(k, Form::default(), tile);
        let results = Results::declare(k, work, &Epilogue::default());
        let alpha = k.param("alpha");
        k.require(work.batches.eq(1), "a scaled product has one matrix");
        k.require(work.depth.gt(0), "K must not be 0");
        results.require_aligned();
        Self { scales, work, results, alpha }
    }
}
