//! Both destination policies in one chain.

use ptx_asm::{Ptr, ptx, shared, special};

shared! {
    static STAGED: [f32; 64];
}

/// `output[t]` is `2^(input[t] - input[t + 32])` for the first 16 of 32 threads, and 0 for the rest.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn gamma(input: Ptr<f32>, output: Ptr<f32>) {
    let tid = special::tid_x();
    let input = input + tid;
    let s = STAGED.ptr() + tid;
    let p = tid < 16;
    let (mut x, a, b, mut g): (f32, f32, f32, f32);
    unsafe {
        ptx!({
            ld.global.f32 x, [input];
            st.shared.f32 [s], x;
            ld.global.f32 x, [input + 128];
            st.shared.f32 [s + 128], x;
            bar.sync 0;
            // Where `p` is false, `a`, `b` and so `g` are undefined...
            @p ld.shared.f32 a, [s];
            @p ld.shared.f32 b, [s + 128];
            sub.f32 g, a, b;
            // ...until this merge. The next write must then keep the merged zero.
            selp.f32 g, g, 0.0, p;
            #[preserve_dst] @p ex2.approx.ftz.f32 g, g;
            st.global.f32 [(output + tid)], g;
        });
    }
}
