//! Undefined, unwritten and in-flight registers.

use tir::FindingKind::{InFlight, Undefined, Unwritten};
use tir::prelude::*;

use crate::{assert_kinds, findings_in, findings_on, finds, partial, passes, unknown};

#[test]
fn an_undefined_value_is_stopped_at_each_way_out() {
    type Sink = fn(&Kernel, Ptr<u32>, Reg<u32>);
    let sinks: [(&str, Sink); 7] = [
        ("memory", |_, data, x| data.store(x + 1)),
        ("an address", |_, data, x| _ = (data + x).load()),
        ("a branch", |k, _, x| k.if_(x.eq(0), || ())),
        ("a branch", |k, _, x| k.for_(range(0, x), |_| ())),
        ("a guard", |k, data, x| ptx!(k, @(x.eq(0)) st.global.u32 [data], 0)),
        ("a collective", |k, _, x| ptx!(k, shfl.sync.idx.b32 x, x, 0, 31, -1)),
        ("a call", |k, _, x| k.printf("%u", x)),
    ];
    for (name, sink) in sinks {
        let findings =
            findings_on(Target::Sm90a, |k, data, _| sink(k, data, partial(k, unknown(data), data)));
        assert_kinds(&findings, &[Undefined]);
        assert!(findings[0].message.contains(&format!("reaches {name}")), "{}", findings[0]);
    }
    let m = ModuleBuilder::new();
    let ignore = m.private("ignore", |_, _: Reg<u32>| ());
    m.private("result", |k, data: Ptr<u32>| partial(k, unknown(data), data));
    m.private("argument", |k, data: Ptr<u32>| k.call(ignore, partial(k, unknown(data), data)));
    assert_kinds(&findings_in(m.finish(), Target::Sm80), &[Undefined, Undefined]);
}

#[test]
fn each_mend_makes_it_defined() {
    type Mend = fn(&Kernel, Reg<bool>, Reg<u32>);
    let mends: [(bool, Mend); 9] = [
        (true, |k, p, x| ptx!(k, selp.u32 x, x, 0, p)),
        (true, |_, p, x| x.set(p.select(x * 2, 0))),
        (true, |k, p, x| ptx!(k, #[preserve_dst] @!p mov.u32 x, 0)),
        (true, |k, p, x| k.if_(!p, || x.set(0))),
        (true, |_, _, x| x.set(1)),
        (true, |k, _, x| k.assume_defined(x)),
        (false, |k, p, x| ptx!(k, selp.u32 x, 0, x, p)),
        (false, |k, p, x| ptx!(k, @!p mov.u32 x, 0)),
        (false, |k, p, x| ptx!(k, #[preserve_dst] @p mov.u32 x, 0)),
    ];
    for (mends, mend) in mends {
        finds(if mends { &[] } else { &[Undefined] }, |k, data, _| {
            let p = unknown(data);
            let x = partial(k, p, data);
            mend(k, p, x);
            data.store(x);
        });
    }
}

#[test]
fn it_may_be_used_under_the_same_predicate_or_a_stronger_one() {
    passes(|k, data, tid| {
        let p = tid.lt(16);
        let q = unknown(data);
        let x = partial(k, p, data);
        let [both, inside, outside] = k.regs::<bool, 3>();
        ptx!(k, {
            @p st.global.u32 [data], x;
            @(p & q) st.global.u32 [data], x;
            setp.ne.and.u32 both, x, 0, p;
            @both st.global.u32 [data], x;
            setp.ge.u32 outside|inside, tid, 16;
            @inside st.global.u32 [data], x;
            @!outside st.global.u32 [data], x;
        });
        k.if_(q, || k.if_(tid.lt(8) | tid.eq(15), || data.store(x)));
        k.if_(p & x.gt(3), || data.store(x));
        k.if_else(!p, || (), || data.store(x));
        k.if_(tid.ge(16), || k.return_(()));
        data.store(x);
    });
    for weaker in [|p, q, _| p | q, |_, q, _| q, |_, _, tid: Reg<u32>| tid.le(16)] {
        finds(&[Undefined], |k, data, tid| {
            let p: Reg<bool> = tid.lt(16);
            let x = partial(k, p, data);
            k.if_(weaker(p, unknown(data), tid), || data.store(x));
        });
    }
}

#[test]
fn a_reassigned_predicate_is_another_predicate() {
    finds(&[Undefined], |k, data, _| {
        let p = unknown(data);
        let x = partial(k, p, data);
        p.set(unknown(data));
        data.store(p.select(x, 0));
    });
    finds(&[Undefined], |k, data, mut tid| {
        let x = partial(k, tid.lt(16), data);
        tid -= 1;
        k.if_(tid.lt(16), || data.store(x));
    });
    passes(|k, data, _| {
        let p = unknown(data);
        let x = partial(k, p, data);
        let saved = k.var(p);
        p.set(false);
        data.store(saved.select(x, 0));
    });
}

#[test]
fn each_element_of_a_vector_is_followed() {
    finds(&[Undefined], |k, data, _| {
        let p = unknown(data);
        let v = k.regs::<u32, 4>();
        ptx!(k, @p ld.global.v4.u32 v, [data]);
        v[..3].iter().for_each(|&x| x.set(p.select(x, 0)));
        ptx!(k, st.global.v4.u32[data], v);
    });
}

#[test]
fn values_are_followed_round_loops() {
    finds(&[Undefined], |k, data, _| {
        let chain = [0, 1, 2, 3].map(|value| k.var::<u32>(value));
        k.for_(0..8_u32, |_| {
            data.store(chain[0]);
            chain.windows(2).for_each(|pair| pair[0].set(pair[1]));
            ptx!(k, @(unknown(data)) ld.global.u32 chain[3], [data]);
        });
    });
    // A prefetch: each turn merges what the previous one loaded, under the predicate that it kept.
    for stale in [false, true] {
        finds(if stale { &[Undefined] } else { &[] }, |k, data, _| {
            let p = unknown(data);
            let x = partial(k, p, data);
            k.while_(
                || unknown(data),
                || {
                    data.store(p.select(x, 0));
                    p.set(unknown(data));
                    if !stale {
                        ptx!(k, @p ld.global.u32 x, [data]);
                    }
                },
            );
        });
    }
}

#[test]
fn a_read_needs_a_write_on_every_path() {
    type Write = fn(&Kernel, Reg<bool>, Reg<u32>, Reg<u32>);
    let writes: [(bool, Write); 10] = [
        (true, |k, p, x, _| k.if_else(p, || x.set(1), || x.set(2))),
        (true, |k, p, x, _| k.if_else(p, || x.set(1), || k.return_(()))),
        (true, |k, p, x, _| k.if_else(p, || x.set(1), || ptx!(k, trap))),
        (true, |k, _, x, _| k.for_(0..4_u32, |i| x.set(i))),
        (true, |k, p, x, _| k.loop_(|| (x.set(1), k.break_if(p)).1)),
        (false, |k, p, x, _| k.loop_(|| (k.break_if(p), x.set(1)).1)),
        (false, |k, p, x, _| k.for_(0..4_u32, |i| (k.if_(p, || k.continue_()), x.set(i)).1)),
        (false, |k, p, x, _| k.if_(p, || x.set(1))),
        (false, |k, _, x, n| k.for_(range(0, n), |i| x.set(i))),
        (false, |k, p, x, _| ptx!(k, #[preserve_dst] @p mov.u32 x, 1)),
    ];
    for (always, write) in writes {
        finds(if always { &[] } else { &[Unwritten] }, |k, data, tid| {
            let x = k.reg();
            write(k, unknown(data), x, tid);
            data.store(x);
        });
    }
    passes(|k, data, _| {
        let p = unknown(data);
        let x = k.reg::<u32>();
        k.if_(p, || x.set(1));
        k.if_(p, || data.store(x));
    });
}

#[test]
fn a_carry_needs_a_producer() {
    passes(|k, _, x| ptx!(k, { add.cc.u32 x, x, x; addc.u32 x, x, 0 }));
    finds(&[Unwritten], |k, _, x| ptx!(k, addc.u32 x, x, 0));
    finds(
        &[Unwritten],
        |k, data, x| ptx!(k, { #[preserve_dst] @(unknown(data)) add.cc.u32 x, x, x; addc.u32 x, x, 0 }),
    );
}

fn multiply(k: &Kernel, d: [Reg<f32>; 4], accumulate: impl tir::Value<bool>) {
    let descriptor = k.var(0_u64);
    let accumulate = k.var(accumulate);
    ptx!(k, {
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 d, descriptor, descriptor, accumulate, 1, 1;
        wgmma.commit_group.sync.aligned;
    });
}

#[test]
fn an_accumulator_needs_a_value_unless_it_is_ignored() {
    finds(&[Unwritten], |k, _, _| multiply(k, k.regs(), true));
    passes(|k, _, _| multiply(k, k.regs(), false));
    passes(|k, _, _| {
        let d = k.regs();
        k.for_(0..4_u32, |turn| multiply(k, d, turn.ne(0)));
    });
}

#[test]
fn an_accumulator_is_not_touched_before_its_wait() {
    type Wait = fn(&Kernel, Reg<bool>);
    let waits: [(bool, Wait); 5] = [
        (true, |k, _| ptx!(k, wgmma.wait_group.sync.aligned 0)),
        (true, |k, _| (multiply(k, k.regs(), false), ptx!(k, wgmma.wait_group.sync.aligned 1)).1),
        (false, |k, _| ptx!(k, wgmma.wait_group.sync.aligned 1)),
        (false, |k, p| k.if_(p, || ptx!(k, wgmma.wait_group.sync.aligned 0))),
        (false, |_, _| ()),
    ];
    for (enough, wait) in waits {
        finds(if enough { &[] } else { &[InFlight] }, |k, data, _| {
            let d = k.regs();
            multiply(k, d, false);
            multiply(k, d, true);
            wait(k, unknown(data));
            _ = d[2] + 1.0;
        });
    }
    finds(&[InFlight], |k, _, _| {
        let mut d = [0.0; 4].map(|zero| k.var(zero));
        k.for_(0..4_u32, |_| {
            d[0] *= 2.0;
            multiply(k, d, true);
        });
    });
}

/// A multiply with A in registers, and no fence before it.
fn multiply_with(k: &Kernel, d: [Reg<f32>; 4], a: [Reg<u32>; 4]) {
    let b = k.var(0_u64);
    ptx!(k, {
        wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 d, a, b, 1, 1, 1;
        wgmma.commit_group.sync.aligned;
    });
}

#[test]
fn the_registers_of_a_multiply_are_left_alone_from_its_fence_to_its_wait() {
    type Step = fn(&Kernel, [Reg<f32>; 4], [Reg<u32>; 4]);
    let fence: Step = |k, _, _| ptx!(k, wgmma.fence.sync.aligned);
    let wait: Step = |k, _, _| ptx!(k, wgmma.wait_group.sync.aligned 0);
    let multiply: Step = multiply_with;
    let scale: Step = |_, d, _| d[1].set(d[1] * 2.0);
    let read: Step = |_, d, _| _ = d[3] + 1.0;
    let refill: Step = |k, _, a| a[2].set(k.thread_index());
    let rows: [(bool, &[Step]); 9] = [
        (true, &[fence, multiply, multiply, wait]),
        (true, &[refill, scale, fence, multiply, wait]),
        (true, &[fence, multiply, wait, refill, read]),
        (false, &[fence, multiply, refill, wait]),
        (false, &[fence, refill, multiply, wait]),
        (false, &[fence, multiply, wait, scale, multiply, wait]),
        (false, &[fence, multiply, wait, read, multiply, wait]),
        // Only the second turn is wrong.
        (false, &[multiply, wait, scale]),
        (false, &[refill, fence, multiply]),
    ];
    for (is_right, steps) in rows {
        finds(if is_right { &[] } else { &[InFlight] }, |k, _, x| {
            let d = [0.0; 4].map(|zero| k.var(zero));
            let a = [x; 4].map(|x| k.var(x));
            fence(k, d, a);
            k.for_(0..4_u32, |_| steps.iter().for_each(|step| step(k, d, a)));
        });
    }
}

#[test]
fn a_constant_put_in_an_accumulator_after_the_fence_is_only_a_warning() {
    let ((), warnings) = tir::take_warnings(|| {
        passes(|k, _, x| {
            let a = [x; 4].map(|x| k.var(x));
            ptx!(k, wgmma.fence.sync.aligned);
            multiply_with(k, [0.0; 4].map(|zero| k.var(zero)), a);
        })
    });
    assert_kinds(&warnings, &[InFlight]);
}
