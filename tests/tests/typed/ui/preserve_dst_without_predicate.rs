use tir::prelude::*;

pub fn kernel(k: &Kernel, x: Reg<f32>) {
    ptx!(k, #[preserve_dst] ex2.approx.f32 x, x);
    ptx::ex2().approx().f32().emit(k.preserve_dst(), (x, x));
}

fn main() {}
