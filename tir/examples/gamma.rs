//! Both destination policies in one chain: `out[t]` is `2^(in[t] - in[t + 32])` for the first 16
//! threads, and 0 for the rest.

mod common;

use tir::prelude::*;

pub fn module() -> tir::Result<Module> {
    Module::build("gamma", |k| {
        let input = k.param::<Ptr<f32>>("in");
        let output = k.param::<Ptr<f32>>("out");
        k.device_entry(Launch::new(1, 32), || {
            let tid = k.thread_index();
            let (input, output, s) = (input + tid, output + tid, k.shared::<f32>("s", 64) + tid);
            let [x, a, b, g] = k.regs::<f32, 4>();
            ptx!(k, {
                ld.global.f32 x, [input];
                st.shared.f32 [s], x;
                ld.global.f32 x, [input + 128];
                st.shared.f32 [s + 128], x;
                bar.sync 0;
            });
            let p = tid.lt(16);
            ptx!(k, {
                // Where `p` is false, `a`, `b` and so `g` are undefined...
                @p ld.shared.f32 a, [s];
                @p ld.shared.f32 b, [s + 128];
                sub.f32 g, a, b;
                // ...until this merge. The next write must then keep the merged zero.
                selp.f32 g, g, 0.0, p;
                #[preserve_dst] @p ex2.approx.ftz.f32 g, g;
                st.global.f32 [output], g;
            });
        });
    })
}

fn main() -> std::process::ExitCode {
    common::main(Target::Sm100a, module)
}
