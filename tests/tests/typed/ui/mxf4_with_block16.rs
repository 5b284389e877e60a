use tir::prelude::*;

pub fn kernel(k: &Kernel, t: Ptr<u32, Tensor>, a: Reg<u64>, i: Reg<u32>, p: Reg<bool>) {
    ptx!(k, tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block16 [t], a, a, i, [t], [t], p);
    let mma = ptx::tcgen05_mma().cta_group_1().kind_mxf4().block_scale().block16();
    mma.emit(k, (t, a, a, i, t, t, p));
}

fn main() {}
