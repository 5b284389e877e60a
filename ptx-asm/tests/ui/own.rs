#![allow(unused)]
use ptx_asm::{Ptr, Shared, ptx};

pub unsafe fn constants(mut i: u32, to: Ptr<u32, Shared>, from: Ptr<u32>) {
    const BYTES: usize = 12;
    unsafe {
        ptx!(bar.sync 16);
        ptx!(lop3.b32 i, i, i, i, 0xff + 1);
        ptx!(add.u32 i, i, 0x100000000);
        ptx!(ld.global.u32 i, [from + (1 << 31)]);
        ptx!(cp.async.ca.shared.global [to], [from], BYTES);
    }
}

pub unsafe fn variables_for_constants(mut i: u32, from: Ptr<u32>) {
    unsafe {
        ptx!(cp.async.wait_group i);
        ptx!(ld.global.u32 i, [from + i]);
    }
}

pub unsafe fn carries(mut x: [u32; 2], i: usize, j: usize) {
    unsafe {
        ptx!(addc.u32 x[1], x[1], 0);
        ptx!({ add.cc.u32 x[i], x[i], 1; addc.u32 x[j], x[j], 0; });
    }
}

pub unsafe fn flags(p: bool, mut x: f32, barrier: Ptr<u64, Shared>, ty: u8) {
    unsafe {
        ptx!(wgmma.wait_group.sync.aligned 0);
        ptx!(#[tie(x)] add.f32 x, x, x);
        ptx!(#[preserve_dst] @p mbarrier.arrive.shared.b64 _, [barrier]);
        ptx!(@x add.f32 x, x, x);
        ptx!(add.{type = ty} x, x, x);
        ptx!(bra somewhere);
    }
}

pub fn safe(mut x: f32) {
    ptx!(add.f32 x, x, x);
}

pub unsafe fn moved_index(mut x: [u64; 2], mut i: usize) {
    unsafe { ptx!({ add.cc.u64 x[i], 1, 1; addc.cc.u64 i, 1, 0; addc.u64 x[i], 2, 0; }) };
}

pub unsafe fn earlier_group(mut next: [f32; 4], a: u64, b: u64) {
    unsafe {
        ptx!({
            wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 next, a, b, true, 1, 1;
            wgmma.commit_group.sync.aligned;
            wgmma.wait_group.sync.aligned 1;
        });
    }
}

fn main() {}
