//! Builders, `ptx!` and spellings chosen at run time give equal IR.

use pretty_assertions::assert_eq;
use tir::operand::{Sink, pair, vector};
use tir::prelude::*;

fn ir(body: impl FnOnce(&Kernel)) -> Module {
    Module::build("f", body).unwrap()
}

#[test]
fn the_hardest_shapes_agree() {
    type Registers = (
        Reg<bool>,
        [Reg<u32>; 2],
        Reg<u64>,
        Reg<f16>,
        [Reg<f32>; 4],
        Ptr<f32, Shared>,
        TensorMapPtr,
    );
    fn registers(k: &Kernel) -> Registers {
        (k.reg(), k.regs(), k.reg(), k.reg(), k.regs(), k.declare(), k.declare())
    }
    let with_macro = ir(|k| {
        let (p, [lo, hi], wide, half, d, s, map) = registers(k);
        ptx!(k, {
            #[preserve_dst] @!p ld.v4.shared.f32 d, [s + 32 - 16];
            mov.b64 {lo, _}, wide;
            mov.b64 wide, {lo, hi};
            cvt.rn.f16.f32 half, 0f3F800000;
            shfl.sync.idx.b32 lo|p, lo, 0, 31, 0xffffffff;
            setp.lt.and.s32 p, lo, -1, !p;
            cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [s], [map, {lo, hi}], [s];
            wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 d, wide, wide, p, 1, -1, 0, 0;
        });
    });
    let with_builders = ir(|k| {
        let (p, [lo, hi], wide, half, d, s, map) = registers(k);
        ptx::ld().shared().v4().f32().emit(k.when(!p).preserve_dst(), (d, s.at(4)));
        ptx::mov().b64().emit(k, (vector((lo, Sink)), wide));
        ptx::mov().b64().emit(k, (wide, [lo, hi]));
        ptx::cvt().rn().f16().f32().emit(k, (half, 1.0));
        ptx::shfl().sync().idx().b32().emit(k, (pair(lo, p), lo, 0, 31, -1));
        ptx::setp().lt().and().s32().emit(k, (p, lo, -1, !p));
        let copy = ptx::cp_async_bulk_tensor()
            ._2d()
            .shared_cluster()
            .global()
            .mbarrier_complete_tx_bytes();
        copy.emit(k, (s, (map, [lo, hi]), s));
        let wgmma = ptx::wgmma_mma_async().sync().aligned().m64n8k16().f32().bf16().bf16();
        wgmma.emit(k, (d, wide, wide, p, 1, -1, 0, 0));
    });
    let at_run_time = ir(|k| {
        let (p, [lo, hi], wide, half, d, s, map) = registers(k);
        ptx::ld()
            .with_space(Modifier::Shared)
            .with_vec(Modifier::V4)
            .f32()
            .emit(k.when(!p).preserve_dst(), (&d[..], s.at(4)));
        k.instruction("mov.b64", (vector((lo, Sink)), wide));
        k.instruction("mov.b64", (wide, [lo, hi]));
        ptx::cvt().rn().with_dtype(Modifier::F16).f32().emit(k, (half, 1.0_f32));
        let mode = Modifier::Idx;
        ptx!(k, shfl.sync.{mode}.b32 lo|p, lo, 0, 31, u32::MAX);
        k.instruction("setp.and.lt.s32", (p, lo, u32::MAX, !p));
        k.instruction(
            "cp.async.bulk.tensor.2d.mbarrier::complete_tx::bytes.shared::cluster.global",
            (s, (map, [lo, hi]), s),
        );
        ptx!(k, wgmma.mma_async.sync.aligned.{shape = Modifier::M64n8k16}.f32.bf16.bf16 &d[..], wide, wide, p, 1, -1, 0, 0);
    });
    assert_eq!(with_macro, with_builders);
    assert_eq!(with_macro, at_run_time);
    assert_ne!(with_macro, ir(|k| _ = registers(k)));
}
