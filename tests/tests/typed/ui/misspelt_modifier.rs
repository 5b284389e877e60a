use tir::prelude::*;

pub fn kernel(k: &Kernel, x: Reg<f32>, input: Ptr<f32>) {
    ptx!(k, ld.golbal.f32 x, [input]);
    ptx::ld().golbal().f32().emit(k, (x, input));
}

fn main() {}
