use tir::prelude::*;

pub fn octal(k: &Kernel, i: Reg<u32>, wide: Reg<u64>, input: Ptr<u32>) {
    ptx!(k, mov.u32 i, 010);
    ptx!(k, mov.s32 i, -0777U);
    ptx!(k, mov.u32 i, 2 * (1 + 010));
    ptx!(k, mov.b64 wide, {i, 010});
    ptx!(k, ld.global.u32 i, [input + 020]);
}

pub fn out_of_range(k: &Kernel, wide: Reg<u64>, x: Reg<f64>) {
    ptx!(k, mov.u64 wide, 0x10000000000000000);
    ptx!(k, mov.s64 wide, -9223372036854775809);
    ptx!(k, mov.f64 x, 1e400);
}

pub fn rounding(k: &Kernel, x: Reg<f32>, ty: Modifier) {
    ptx!(k, mov.{type = ty} x, 1.0000000596046448);
}

fn main() {}
