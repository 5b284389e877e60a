use tir::prelude::*;

pub fn kernel(k: &Kernel, [x, y]: [Reg<f32>; 2], input: Ptr<f32>) {
    ptx!(k, ld.global.v4.f32 {x, y}, [input]);
    ptx::ld().global().v4().f32().emit(k, ([x, y], input));
}

fn main() {}
