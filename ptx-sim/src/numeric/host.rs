//! The host processor's wider instructions.

/// Runs `work`, which must be `#[inline(always)]`, built for AVX2 and FMA where the host has them.
/// The baseline of x86-64 has no fused multiply-add.
#[inline(always)]
pub(crate) fn vectorized(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn widely(work: impl FnOnce()) {
            work();
        }
        #[expect(unsafe_code, reason = "safe Rust cannot choose by the processor at run time")]
        // SAFETY: the processor has both features, as was just seen.
        return unsafe { widely(work) };
    }
    work();
}
