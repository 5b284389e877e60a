//! A GEMM with TMA, mbarriers and `wgmma`.

use ptx_asm::descriptor::{Swizzle, WgmmaDescriptor};
use ptx_asm::{Bf16, Ptr, ptx, shared, special};

/// A tile has this many rows, and this many elements of K.
const SIDE: u32 = 64;
const TILE: u32 = SIDE * SIDE;
const STAGES: u32 = 2;
const LAYOUT: WgmmaDescriptor = WgmmaDescriptor::new(16, 8 * 128, Swizzle::Bytes128);

shared! {
    static A_TILES: [Bf16; (STAGES * TILE) as usize], align 1024;
    static B_TILES: [Bf16; (STAGES * TILE) as usize], align 1024;
    static FULL: [u64; STAGES as usize];
}

/// `C = A × Bᵀ`, all row-major. `a` and `b` are tensor maps in global memory, with boxes of 64 by
/// 64 and the 128-byte swizzle. A block of 128 threads makes 64 rows by 64 columns.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn wgmma(a: *const u8, b: *const u8, c: Ptr<f32>, n: u32, k: u32) {
    let tid = special::tid_x();
    let top = special::ctaid_y() * SIDE;
    let left = special::ctaid_x() * SIDE;
    let turns = k.div_ceil(SIDE);
    let load = |turn: u32| {
        let stage = turn % STAGES;
        let full = FULL.ptr() + stage;
        unsafe {
            ptx!({
                mbarrier.arrive.expect_tx.shared.b64 _, [full], const { 4 * TILE };
                cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
                    [(A_TILES.ptr() + stage * TILE)], [a, {turn * SIDE, top}], [full];
                cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
                    [(B_TILES.ptr() + stage * TILE)], [b, {turn * SIDE, left}], [full];
            });
        }
    };
    if tid == 0 {
        unsafe {
            ptx!({
                mbarrier.init.shared.b64 [FULL.ptr()], 1;
                mbarrier.init.shared.b64 [FULL.ptr() + 8], 1;
                fence.proxy.async;
                fence.proxy.tensormap::generic.acquire.sys [a], 128;
                fence.proxy.tensormap::generic.acquire.sys [b], 128;
            });
        }
        load(0);
    }

    let mut sums = [0.0_f32; 32];
    for turn in 0..turns {
        // Every warp has now finished with the stage that the next turn is loaded into.
        unsafe { ptx!(bar.sync 0) };
        if tid == 0 && turn + 1 < turns {
            load(turn + 1);
        }
        let stage = turn % STAGES;
        let mut is_full = false;
        while !is_full {
            unsafe {
                ptx!(mbarrier.try_wait.parity.shared.b64 is_full, [(FULL.ptr() + stage)], turn / STAGES % 2)
            };
        }
        let a = LAYOUT.at(A_TILES.ptr() + stage * TILE);
        let b = LAYOUT.at(B_TILES.ptr() + stage * TILE);
        unsafe {
            ptx!(
                #[tie(sums)]
                wgmma.fence.sync.aligned
            );
            for step in 0..4 {
                ptx!(wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16
                    sums, a.offset(2 * step).bits(), b.offset(2 * step).bits(), true, 1, 1, 0, 0);
            }
            ptx!({
                wgmma.commit_group.sync.aligned;
                #[tie(sums)] wgmma.wait_group.sync.aligned 0;
            });
        }
    }

    let row = top + tid / 32 * 16 + tid % 32 / 4;
    let upper = c + u64::from(row) * u64::from(n) + left + tid % 4 * 2;
    let lower = upper + 8 * u64::from(n);
    for tile in 0..8 {
        unsafe {
            ptx!({
                st.global.v2.f32 [(upper + 8 * tile)], {sums[4 * tile], sums[4 * tile + 1]};
                st.global.v2.f32 [(lower + 8 * tile)], {sums[4 * tile + 2], sums[4 * tile + 3]};
            });
        }
    }
}
