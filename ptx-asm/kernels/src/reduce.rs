//! A sum, with shuffles within each warp and shared memory between them.

use ptx_asm::{Ptr, ptx, shared, special};

shared! {
    static WARP_SUMS: [f32; 32];
}

/// The sum over a whole warp, in every lane.
fn warp_sum(mut sum: f32) -> f32 {
    for distance in [16_u32, 8, 4, 2, 1] {
        let other: f32;
        unsafe { ptx!(shfl.sync.bfly.b32 other, sum, distance, 31, -1) };
        sum += other;
    }
    sum
}

/// Adds `length` values to `total`. A block is a whole number of warps.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn reduce(values: *const f32, length: u32, total: Ptr<f32>) {
    let tid = special::tid_x();
    let threads = special::ntid_x();
    let mut sum = 0.0;
    let mut at = u64::from(special::ctaid_x()) * u64::from(threads) + u64::from(tid);
    while at < length.into() {
        sum += unsafe { *values.add(at as usize) };
        at += u64::from(special::nctaid_x()) * u64::from(threads);
    }

    let sum = warp_sum(sum);
    unsafe {
        ptx!({
            @(tid % 32 == 0) st.shared.f32 [(WARP_SUMS.ptr() + tid / 32)], sum;
            bar.sync 0;
        });
    }
    if tid < 32 {
        let mut own = 0.0_f32;
        let is_warp = tid < threads / 32;
        unsafe { ptx!(#[preserve_dst] @is_warp ld.shared.f32 own, [(WARP_SUMS.ptr() + tid)]) };
        let sum = warp_sum(own);
        if tid == 0 {
            unsafe { ptx!(red.global.add.f32[total], sum) };
        }
    }
}
