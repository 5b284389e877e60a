// tir's `same.rs` has the same statements, and a test there compares the messages.
#![allow(unused)]
use ptx_asm::{Ptr, Shared, ptx};

pub unsafe fn f(p: bool, mut i: i32, mut x: f32, mut wide: u64, global: Ptr<f32>, shared: Ptr<f32, Shared>) {
    let (mut two, mut four) = ([x; 2], [x; 4]);
    unsafe {
        ptx!(ld.golbal.f32 x, [global]);
        ptx!(ld.acquire.global.f32 x, [global]);
        ptx!(ld.global.shared.f32 x, [global]);
        ptx!(ld.global.f32 x);
        ptx!(add.s32 i, i, x);
        ptx!(add.s32 x, i, i);
        ptx!(add.f32 1.0, x, x);
        ptx!(add.s32 i, i, 1.5);
        ptx!(ld.global.f32 x, [shared]);
        ptx!(ld.f32 x, [shared]);
        ptx!(ld.global.f32 x, [wide]);
        ptx!(ld.global.v4.f32 {x, x}, [global]);
        ptx!(ld.global.v4.f32 two, [global]);
        ptx!(mov.b64 wide, p);
        ptx!(mov.u32 i, 010);
        ptx!(mov.u32 i, %tid.q);
        ptx!(add.s32 i, i, "one");
        ptx!(#[preserve_dst] ex2.approx.f32 x, x);
        ptx!(#[preserve_dst] @p st.global.f32 [global], x);
        ptx!(#[preserve_dst] @p wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 four, wide, wide, p, 1, 1);
    }
}

fn main() {}
