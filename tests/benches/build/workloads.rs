//! The kernels that are timed, each from an empty builder.

use tir::Compiled;
use tir::prelude::*;

pub const TARGET: Target = Target::Sm100a;

pub fn gamma() -> Compiled {
    crate::gamma::module().and_then(|module| module.compile(TARGET)).unwrap()
}

/// The registers that a group of five instructions works on.
#[derive(Clone, Copy)]
pub struct Chain {
    source: Ptr<f32>,
    target: Ptr<f16>,
    p: Reg<bool>,
    values: [Reg<f32>; 3],
    half: Reg<f16>,
}

pub fn typed(k: &Kernel, Chain { source, target, p, values: [x, acc, s], half }: Chain, i: u32) {
    ptx!(k, {
        ld.global.f32 x, [source + 128 * i];
        fma.rn.f32 acc, x, x, acc;
        shfl.sync.bfly.b32 s, acc, 1_u32 << (i % 5), 31, 0xffffffff;
        cvt.rn.f16.f32 half, s;
        @p st.global.b16 [target + 64 * i], half;
    });
}

pub fn spelt(k: &Kernel, Chain { source, target, p, values: [x, acc, s], half }: Chain, i: u32) {
    k.instruction("ld.global.f32", (x, source.at(32 * i)));
    k.instruction("fma.rn.f32", (acc, x, x, acc));
    k.instruction("shfl.sync.bfly.b32", (s, acc, 1_u32 << (i % 5), 31, u32::MAX));
    k.instruction("cvt.rn.f16.f32", (half, s));
    k.when(p).instruction("st.global.b16", (target.at(32 * i), half));
}

/// Ten statements, with a loop, a branch, and a predicated load that is merged.
pub fn branching(k: &Kernel, Chain { source, values: [x, acc, _], .. }: Chain, i: u32) {
    k.for_(0..4_u32, |_| {
        let p = acc.lt(i as f32);
        ptx!(k, @p ld.global.f32 x, [source + 128 * i]);
        k.if_else(p, || ptx!(k, add.f32 acc, acc, x), || k.break_if(acc.eq(0.0)));
    });
}

pub fn chain(groups: u32, group: impl Fn(&Kernel, Chain, u32)) -> Compiled {
    let module = Module::build("k", |k| {
        let input = k.param::<Ptr<f32>>("in");
        let output = k.param::<Ptr<f16>>("out");
        k.device_entry(Launch::new(1, 32), || {
            let tid = k.thread_index();
            let chain = Chain {
                source: input + tid,
                target: output + tid,
                p: tid.lt(16),
                values: [k.reg(), k.var(0.0), k.reg()],
                half: k.reg(),
            };
            (0..groups).for_each(|i| group(k, chain, i));
        });
    });
    module.and_then(|module| module.compile(TARGET)).unwrap()
}
