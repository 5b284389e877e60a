//! Rules about a whole kernel.

use tir::FindingKind::{self, Divergent, ForeignRegister, Misaligned, Mixed, Range};
use tir::prelude::*;

use crate::{assert_kinds, findings_in, finds, partial, passes, unknown};

#[test]
fn cta_groups_agree_through_calls_but_not_across_kernels() {
    for same_kernel in [true, false] {
        let m = ModuleBuilder::new();
        let inner = m.private(
            "inner",
            |k, ()| ptx!(k, tcgen05.relinquish_alloc_permit.cta_group::2.sync.aligned),
        );
        let outer = m.private("outer", |k, ()| k.call(inner, ()));
        m.exposed("f", |k| {
            k.device_entry(Launch::new(1, 32), || {
                ptx!(k, tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned);
                same_kernel.then(|| k.call(outer, ()));
            });
            k.device_entry(Launch::new(2, 32).cluster(2, 1, 1), || k.call(outer, ()));
        });
        assert_kinds(
            &findings_in(m.finish(), Target::Sm100a),
            if same_kernel { &[Mixed] } else { &[] },
        );
    }
}

#[test]
fn constants_are_in_range_even_through_registers() {
    finds(&[Range], |k, _, _| ptx!(k, bar.sync k.var(8_u32) * 2));
    finds(&[Range], |k, _, x| ptx!(k, shfl.sync.idx.b32 x, x, 32, 31, -1));
    finds(&[FindingKind::Operand], |k, _, _| ptx!(k, bar.sync 1, 48));
    finds(&[Range], |k, _, _| ptx!(k, bar.sync 1, 2048));
    passes(|k, _, _| ptx!(k, bar.sync 1, 0));
    finds(&[FindingKind::Operand], |k, _, x| ptx!(k, add.u32 x, x, 0x1_0000_0000));
    passes(|k, _, _| {
        let barrier = k.var(99_u32);
        barrier.set(15);
        ptx!(k, bar.sync barrier, 64);
    });
}

#[test]
fn a_launch_fits_the_target() {
    let cases = [
        (Launch::new(1, (32, 32)), Target::Sm80, 12 * 1024, true),
        (Launch::new(1, (33, 32)), Target::Sm80, 1, false),
        (Launch::new(1, (1, 1, 65)), Target::Sm80, 1, false),
        (Launch::new(1, 256).max_threads(128), Target::Sm80, 1, false),
        (Launch::new(1, 32), Target::Sm80, 12 * 1024 + 1, false),
        (Launch::new(1, 32).shared_bytes(98 * 1024), Target::Sm86, 256, true),
        (Launch::new(1, 32).shared_bytes(98 * 1024), Target::Sm86, 257, false),
        (Launch::new(2, 32).cluster(2, 1, 1), Target::Sm90, 1, true),
        (Launch::new(2, 32).cluster(2, 1, 1), Target::Sm89, 1, false),
    ];
    for (launch, target, words, fits) in cases {
        let module =
            Module::build("f", |k| k.device_entry(launch, || _ = k.shared::<u32>("s", words)));
        assert_kinds(&findings_in(module, target), if fits { &[] } else { &[FindingKind::Target] });
    }
}

#[test]
fn constant_offsets_stay_inside_a_shared_array_and_aligned() {
    let cases: [(i32, bool, &[FindingKind]); 8] = [
        (248, false, &[]),
        (256, false, &[Range]),
        (-8, false, &[Range]),
        (4, false, &[Misaligned]),
        (128, true, &[]),
        (-8, true, &[]),
        (256, true, &[Range]),
        (4, true, &[Misaligned]),
    ];
    for (offset, indexed, expected) in cases {
        finds(expected, |k, _, tid| {
            let array = k.shared::<u64>("s", 32);
            let base = if indexed { array + tid % 16 } else { array };
            ptx!(k, st.shared.u64[base + offset], 0);
        });
    }
    finds(&[Range], |k, _, _| (k.shared::<u32>("s", 8) + 4 + 4).store(0));
    // The index wraps back into the array.
    passes(|k, _, tid| ptx!(k, st.shared.u32[(k.shared::<u32>("s", 128) + (tid - 128)) + 512], 0));
}

#[test]
fn a_register_stays_in_its_function() {
    let m = ModuleBuilder::new();
    let mut leaked = None;
    m.private("first", |k, ()| leaked = Some(k.var(1_u32)));
    let leaked = leaked.unwrap();
    let outside = leaked + 1;
    m.private("second", |k, data: Ptr<u32>| {
        ptx!(k, st.global.u32[data], leaked);
        data.store(leaked * 2);
        data.store(outside);
    });
    assert_kinds(&findings_in(m.finish(), Target::Sm80), &[ForeignRegister; 3]);
}

#[test]
fn an_aligned_instruction_needs_the_whole_warp() {
    type Condition = fn(&Kernel, Ptr<u32>, Reg<u32>) -> Reg<bool>;
    let conditions: [(bool, Condition); 8] = [
        (true, |_, _, tid| tid.lt(64)),
        (true, |_, _, tid| (tid / 32).eq(3)),
        (true, |k, _, _| k.block_index().eq(0)),
        (true, |_, data, _| unknown(data)),
        (false, |_, _, tid| tid.lt(48)),
        (false, |_, _, tid| (tid & 1).eq(0)),
        (false, |k, _, _| k.lane().eq(0)),
        (false, |k, _, _| {
            let leader = k.reg::<bool>();
            ptx!(k, elect.sync _|leader, 0xffffffff);
            leader
        }),
    ];
    for (whole, condition) in conditions {
        let expected: &[FindingKind] = if whole { &[] } else { &[Divergent; 2] };
        finds(expected, |k, data, tid| {
            let p = condition(k, data, tid);
            k.if_else(
                p,
                || ptx!(k, barrier.sync 1, 64),
                || k.if_(unknown(data), || ptx!(k, bar.sync 1, 64)),
            );
            ptx!(k, @p barrier.arrive.aligned 2, 64);
            k.if_(p, || ptx!(k, shfl.sync.idx.b32 k.reg::<u32>(), 1, 0, 31, 1));
        });
    }
}

#[test]
fn divergence_is_followed_into_calls() {
    let m = ModuleBuilder::new();
    let wait = m.private("wait", |k, ()| ptx!(k, bar.sync 0));
    m.exposed("f", |k| {
        k.device_entry(Launch::new(1, (16, 4)), || {
            k.if_(k.read_special(special::TID_Y).eq(0), || k.call(wait, ()))
        })
    });
    assert_kinds(&findings_in(m.finish(), Target::Sm80), &[Divergent]);
}

#[test]
fn all_findings_come_together() {
    finds(
        &[
            FindingKind::Spelling,
            FindingKind::Operand,
            FindingKind::Undefined,
            FindingKind::Unwritten,
            Range,
        ],
        |k, data, tid| {
            let refused = k.reg::<u32>();
            k.instruction("ad.u32", (refused, tid, tid));
            ptx!(k, bar.sync 99);
            data.store(refused);
            data.store(partial(k, tid.lt(4), data));
            data.store(k.reg::<u32>());
            (k.shared::<u32>("s", 1) + 1).store(0);
        },
    );
}
