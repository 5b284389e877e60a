use tir::prelude::*;

#[derive(tir::Parameters)]
struct Shape {
    rows: usize,
}

fn kernel(k: &Kernel, a: Reg<u32>, b: Reg<u32>) {
    let _ = a < b;
    k.params::<Shape>("shape");
}

fn main() {}
