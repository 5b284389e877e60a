// `ptx-asm` has the same statements in its `same.rs`.
#![allow(unused)]
use tir::prelude::*;

pub fn f(k: &Kernel, p: Reg<bool>, i: Reg<i32>, x: Reg<f32>, wide: Reg<u64>, global: Ptr<f32>, shared: Ptr<f32, Shared>) {
    let (two, four) = ([x; 2], [x; 4]);
    ptx!(k, ld.golbal.f32 x, [global]);
    ptx!(k, ld.acquire.global.f32 x, [global]);
    ptx!(k, ld.global.shared.f32 x, [global]);
    ptx!(k, ld.global.f32 x);
    ptx!(k, add.s32 i, i, x);
    ptx!(k, add.s32 x, i, i);
    ptx!(k, add.f32 1.0, x, x);
    ptx!(k, add.s32 i, i, 1.5);
    ptx!(k, ld.global.f32 x, [shared]);
    ptx!(k, ld.f32 x, [shared]);
    ptx!(k, ld.global.f32 x, [wide]);
    ptx!(k, ld.global.v4.f32 {x, x}, [global]);
    ptx!(k, ld.global.v4.f32 two, [global]);
    ptx!(k, mov.b64 wide, p);
    ptx!(k, mov.u32 i, 010);
    ptx!(k, mov.u32 i, %tid.q);
    ptx!(k, add.s32 i, i, "one");
    ptx!(k, #[preserve_dst] ex2.approx.f32 x, x);
    ptx!(k, #[preserve_dst] @p st.global.f32 [global], x);
    ptx!(k, #[preserve_dst] @p wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 four, wide, wide, p, 1, 1);
}

fn main() {}
