//! A round trip through tensor memory, whose load is in flight until its wait.

use ptx_asm::{Ptr, Tensor, ptx, shared, special};

shared! {
    static SLOT: [u32];
}

/// Each of 32 threads writes `tid + 1` and `3 × (tid + 2)`.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn tensor_memory(output: Ptr<u32>) {
    let tid = special::tid_x();
    let columns: Ptr<u32, Tensor>;
    let mut loaded: [u32; 2];
    unsafe {
        ptx!({
            tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [SLOT.ptr()], 32;
            tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
            bar.sync 0;
            ld.shared.b32 columns, [SLOT.ptr()];
            tcgen05.st.sync.aligned.32x32b.x2.b32 [columns], {tid + 1, tid + 2};
            tcgen05.wait::st.sync.aligned;
            tcgen05.ld.sync.aligned.32x32b.x2.b32 loaded, [columns];
            // The load is in the same `ptx!`, so this needs no `tie`.
            tcgen05.wait::ld.sync.aligned;
            st.global.v2.u32 [(output + 2 * tid)], {loaded[0], 3 * loaded[1]};
            tcgen05.dealloc.cta_group::1.sync.aligned.b32 columns, 32;
        });
    }
}
