use tir::prelude::*;

pub fn modifiers(k: &Kernel, x: Reg<f32>, input: Ptr<f32>) {
    let _ = ptx::ld().global().shared();
    ptx::ld().acquire().global().f32().emit(k, (x, input));
    ptx::ld().global().emit(k, (x.bitcast::<u32>(), input));
    // A slot chosen at run time does not excuse the rules of the others.
    ptx::ld().acquire().global().with_type(Modifier::F32).emit(k, (x, input));
}

pub fn operands(k: &Kernel, x: Reg<f32>, bits: Reg<u64>, input: Ptr<f32>, i: Reg<u32>) {
    ptx!(k, ld.global.f32 x);
    ptx!(k, ld.global.f32 x, [bits]);
    ptx!(k, ld.global.f32 x, [input + i]);
    ptx!(k, add.f32 1.0, x, x);
    ptx!(k, mov.b64 {x, i, x}, bits);
}

pub fn counts(k: &Kernel, x: Reg<f32>, ty: Modifier) {
    ptx!(k, ld.global.{type = ty} x);
    ptx::ld().global().f32().emit(k, (x,));
}

pub fn constants(k: &Kernel, half: Reg<f16>, x: Reg<f32>, scale: f32) {
    ptx!(k, add.f16 half, half, 1.0);
    ptx!(k, add.f16 half, half, f16::ONE);
    ptx!(k, add.f32 scale * 2.0, x, x);
    ptx::add().f16().emit(k, (half, half, f16::ONE));
}

pub fn chosen(k: &Kernel, x: Reg<f32>, input: Ptr<f32>, p: Reg<bool>, ty: Modifier) {
    ptx!(k, ld.acquire.global.{type = ty} x, [input]);
    ptx!(k, #[preserve_dst] @p st.global.{type = ty} [input], x);
}

pub fn statements(k: &Kernel, i: Reg<u32>) {
    ptx!(k, shlf.sync.idx.b32 i, i, 0, 31, -1);
    ptx!(k, bra somewhere);
    ptx!(k, mov.u32 i, %tid.q);
    ptx!(k, #[keep] mov.u32 i, i);
    ptx!(k, add.{kind = Modifier::U32} i, i, i);
}

fn main() {}
