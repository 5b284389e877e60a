//! Both destination policies in one chain: `out[t]` is `2^(in[t] - in[t + 32])` for the first 16
//! threads, and 0 for the rest.

mod common;

use common::{Example, NoFlags, Output, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("gamma", |k| {
        let input = k.param::<Ptr<f32>>("in");
        let output = k.param::<Ptr<f32>>("out");
        k.device_entry(Launch::new(1, 32), || {
            let tid = k.thread_index();
            let input = input + tid;
            let output = output + tid;
            let s = k.shared::<f32>("s", 64) + tid;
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

fn run(device: &Device, program: &Program, _: &NoFlags) -> Result<Vec<Output>> {
    let input = random(1, 64);
    let output = device.upload(&[f32::NAN; 32])?;
    program.call("gamma", (&device.upload(&input)?, &output))?;
    let expected = (0..32).map(|t| if t < 16 { (input[t] - input[t + 32]).exp2() } else { 0.0 });
    Ok(vec![Output::exact("out", output.read()?, expected).within(1e-6)])
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example =
    Example { name: "gamma", target: Target::Sm100a, module: |_, _| module(), run, timing: None };

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
