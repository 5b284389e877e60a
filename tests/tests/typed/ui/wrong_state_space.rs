use tir::prelude::*;

pub fn kernel(k: &Kernel, x: Reg<f32>, s: Ptr<f32, Shared>) {
    ptx!(k, ld.global.f32 x, [s]);
    ptx::ld().global().f32().emit(k, (x, s));
}

fn main() {}
