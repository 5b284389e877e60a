//! Guards and `preserve_dst`.

use tir::prelude::*;
use tir::{B128, Data};

use crate::{compile, mistake, module, run};

/// The definition of the helper with this name.
fn helper<'a>(cuda: &'a str, name: &str) -> &'a str {
    let (_, rest) =
        cuda.split_once(&format!("void {name}(")).unwrap_or_else(|| panic!("no {name} in\n{cuda}"));
    rest.split_once("\n}\n").unwrap().0
}

#[test]
fn each_policy_has_its_constraint_name_and_marker() {
    let compiled = compile(Target::Sm90a, 128, |k, data| {
        let p = k.block_index().eq(0);
        let descriptor = data.load();
        let x = k.reg::<f32>();
        let d = [0.0; 4].map(|zero| k.var::<f32>(zero));
        ptx!(k, {
            @p ld.global.f32 x, [data];
            #[preserve_dst] @!p mov.f32 x, 1.0;
            wgmma.fence.sync.aligned;
            @p wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 d, descriptor, descriptor, 1, 1, 1;
            @!p st.global.f32 [data], x;
        });
    });
    let cuda = compiled.cuda();
    let ir = compiled.ir().to_string();
    let rows = [
        ("ptx_ld_global_f32_pred_undef", Some("\"=f\""), "[pred] @%2 ld.global.f32"),
        ("ptx_mov_f32_pred_keep", Some("\"+f\""), "[pred,keep] @!%2 mov.f32"),
        (
            "ptx_wgmma_mma_async_sync_aligned_m64n8k8_f32_tf32_tf32_pred",
            Some("\"+f\""),
            "[pred] @%2 wgmma",
        ),
        ("ptx_st_global_f32_pred", None, "[pred] @!%2 st.global.f32"),
    ];
    for (name, constraint, marker) in rows {
        let outputs =
            ["\"=f\"", "\"+f\""].into_iter().filter(|output| helper(&cuda, name).contains(output));
        assert_eq!(outputs.collect::<Vec<_>>(), Vec::from_iter(constraint), "{name}");
        assert!(ir.contains(marker), "no {marker} in\n{ir}");
    }
}

#[test]
fn preserve_dst_with_nothing_to_preserve_is_an_error_at_run_time() {
    let refusal = |body: fn(&Kernel, Reg<bool>, Ptr<u64>)| {
        mistake(module(32, |k, data| body(k, k.var(true), data)))
    };
    assert!(
        refusal(|k, p, _| k.preserve_dst().instruction("not.pred", (p, p)))
            .contains("needs a predicate")
    );
    assert!(
        refusal(|k, p, data| k.when(p).preserve_dst().instruction("st.global.u32", (data, 1)))
            .contains("writes no register")
    );
    let sink = refusal(|k, p, data| ptx!(k, #[preserve_dst] @p atom.global.add.u32 _, [data], 1));
    assert!(sink.contains("writes no register"));
    let accumulator = refusal(|k, p, data| {
        let operands = (k.regs::<f32, 4>(), data.load(), data.load(), 0, 1, 1);
        k.when(p)
            .preserve_dst()
            .instruction("wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32", operands);
    });
    assert!(accumulator.contains("does not apply to an accumulator"));
}

#[test]
fn nvrtc_keeps_the_old_value_only_under_a_plus_constraint() {
    const OLD: &str = "0f42F60000";
    let cuda = compile(Target::Sm80, 32, |k, data| {
        let p = k.thread_index().lt(16);
        let x = k.var(123.0_f32);
        ptx!(k, { #[preserve_dst] @p ld.global.f32 x, [data]; st.global.f32 [data], x });
    })
    .cuda();
    tests::tools();
    let has_old = |cuda: &str| {
        let ptx = ptx_toolkit::Nvrtc::find().unwrap().compile_to_ptx(cuda, Target::Sm80).unwrap();
        ptx.contains(OLD) || ptx.contains(&123.0_f32.to_bits().to_string())
    };
    assert!(has_old(&cuda));
    assert!(!has_old(&cuda.replace("\"+f\"", "\"=f\"")));
}

#[test]
fn every_kind_of_destination_keeps_its_old_value() {
    const OLD: u64 = 0x1122_3344_5566_7788;
    const NEW: u64 = 0x99aa_bbcc_ddee_f001;
    /// Loads the old value, overwrites it under `p`, and stores it back.
    fn overwrite<T: Data>(k: &Kernel, p: Reg<bool>, place: Ptr<u64>, new: Ptr<u64>) {
        let value = place.cast::<T>().load();
        k.when(p)
            .preserve_dst()
            .instruction(&format!("ld.global.b{}", T::TYPE.bits()), (value, new));
        place.cast::<T>().store(value);
    }
    let compiled = compile(Target::Sm90, 2, |k, data| {
        let tid = k.thread_index();
        let p = tid.eq(1);
        let mine = data + 2 + tid * 10;
        overwrite::<B128>(k, p, mine, data);
        overwrite::<u8>(k, p, mine + 2, data);
        overwrite::<f16>(k, p, mine + 3, data);
        overwrite::<bf16>(k, p, mine + 4, data);
        overwrite::<f64>(k, p, mine + 5, data);
        let vector = [1, 2].map(|value| k.var::<u32>(value));
        let flags = [true, false].map(|value| k.var(value));
        ptx!(k, {
            #[preserve_dst] @p ld.global.v2.u32 vector, [data];
            st.global.v2.u32 [mine + 48], vector;
            #[preserve_dst] @p setp.eq.u32 flags[0]|flags[1], tid, 0;
        });
        (7..).zip(flags).for_each(|(at, flag)| (mine + at).store(flag.cast::<u64>()));
    });
    let (data, _) = run(&compiled, 2, &[&[NEW; 2][..], &[OLD; 20]].concat());
    let byte = OLD & !0xff | NEW & 0xff;
    let half = OLD & !0xffff | NEW & 0xffff;
    assert_eq!(data[2..11], [OLD, OLD, OLD, OLD, OLD, OLD, 2 << 32 | 1, 1, 0]);
    assert_eq!(data[12..21], [NEW, NEW, byte, half, half, NEW, NEW, 0, 1]);
}
