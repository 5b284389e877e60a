//! A GEMM with `cp.async`, `ldmatrix` and `mma`.

use ptx_asm::{B32, F16, Ptr, Shared, ptx, shared, special};

const ROWS: u32 = 64;
const COLUMNS: u32 = 32;
const DEPTH: u32 = 32;
/// A row of a tile is padded, so that `ldmatrix` finds eight rows in different banks.
const PITCH: u32 = DEPTH + 8;

shared! {
    static A_TILE: [F16; (ROWS * PITCH) as usize];
    static B_TILE: [F16; (COLUMNS * PITCH) as usize];
}

/// Starts to copy 32 rows of a matrix that is `k` wide, with 16 bytes for each of 128 threads.
unsafe fn copy(to: Ptr<F16, Shared>, from: Ptr<F16>, k: u32) {
    let row = special::tid_x() / 4;
    let column = special::tid_x() % 4 * 8;
    let to = to + row * PITCH + column;
    let from = from + u64::from(row) * u64::from(k) + column;
    unsafe { ptx!(cp.async.cg.shared.global [to], [from], 16) };
}

/// `C = A × Bᵀ`, all row-major. A block of 128 threads makes 64 rows by 32 columns, and `k` is a
/// multiple of 32.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn mma(a: Ptr<F16>, b: Ptr<F16>, c: Ptr<f32>, n: u32, k: u32) {
    let warp = special::tid_x() / 32;
    let lane = special::tid_x() % 32;
    let top = special::ctaid_y() * ROWS;
    let left = special::ctaid_x() * COLUMNS;
    let row_of = |matrix: Ptr<F16>, row: u32| matrix + u64::from(row) * u64::from(k);
    let a_rows = A_TILE.ptr() + (16 * warp + lane % 16) * PITCH + lane / 16 * 8;
    let b_rows = B_TILE.ptr() + lane % 8 * PITCH + lane / 8 % 2 * 8;

    let mut sums = [[0.0_f32; 4]; 4];
    for first in (0..k).step_by(DEPTH as usize) {
        unsafe {
            copy(A_TILE.ptr(), row_of(a, top) + first, k);
            copy(A_TILE.ptr() + 32 * PITCH, row_of(a, top + 32) + first, k);
            copy(B_TILE.ptr(), row_of(b, left) + first, k);
            ptx!({
                cp.async.wait_all;
                bar.sync 0;
            });
        }
        for depth in [0_u32, 16] {
            let a: [B32; 4];
            unsafe { ptx!(ldmatrix.sync.aligned.m8n8.x4.shared.b16 a, [(a_rows + depth)]) };
            for (tile, sums) in (0_u32..).zip(&mut sums) {
                let b: [B32; 2];
                unsafe {
                    ptx!({
                        ldmatrix.sync.aligned.m8n8.x2.shared.b16 b, [(b_rows + 8 * tile * PITCH + depth)];
                        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 *sums, a, b, *sums;
                    });
                }
            }
        }
        unsafe { ptx!(bar.sync 0) };
    }

    let upper = c + u64::from(top + 16 * warp + lane / 4) * u64::from(n) + left + lane % 4 * 2;
    let lower = upper + 8 * u64::from(n);
    for (tile, sums) in (0_u32..).zip(sums) {
        unsafe {
            ptx!({
                st.global.v2.f32 [(upper + 8 * tile)], {sums[0], sums[1]};
                st.global.v2.f32 [(lower + 8 * tile)], {sums[2], sums[3]};
            });
        }
    }
}
