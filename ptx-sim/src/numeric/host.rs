//! The host processor's wider instructions.

/// Runs `work`, which must be `#[inline(always)]`, built for AVX2 and FMA where the host has them.
/// The baseline of x86-64 has no fused multiply-add.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn vectorized<T, Work: FnOnce() -> T>(work: Work) -> T {
    work()
}
