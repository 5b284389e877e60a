use tir::prelude::*;

pub fn kernel(k: &Kernel, p: Reg<bool>, d: [Reg<f32>; 4], a: Reg<u64>, b: Reg<u64>) {
    ptx!(k, #[preserve_dst] @p wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 d, a, b, p, 1, 1);
    let wgmma = ptx::wgmma_mma_async().sync().aligned().m64n8k8().f32().tf32().tf32();
    wgmma.emit(k.when(p).preserve_dst(), (d, a, b, p, 1_i32, 1_i32));
}

fn main() {}
