use tir::prelude::*;

pub fn kernel(k: &Kernel, p: Reg<bool>, out: Ptr<f32>, x: Reg<f32>) {
    ptx!(k, #[preserve_dst] @p st.global.f32 [out], x);
    ptx::bar().sync().emit(k.when(p).preserve_dst(), 0_u32);
}

fn main() {}
