use tir::prelude::*;

pub fn kernel(k: &Kernel, d: Reg<i32>, x: Reg<f32>) {
    ptx!(k, add.s32 d, d, x);
    ptx::add().s32().emit(k, (d, x, d));
}

fn main() {}
