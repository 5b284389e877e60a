//! How many turns a loop takes, and which loop a `break_` leaves.

use tir::FindingKind::{Range, Structure};
use tir::prelude::*;
use tir::{Integer, LoopRange};

use crate::{host, kernel, launch, once};

const UNROLLS: [Unroll; 3] = [Unroll::Auto, Unroll::Never, Unroll::By(3)];

/// The loop takes `turns` turns on the host and in a kernel, however it is unrolled.
#[track_caller]
fn takes<T: Integer>(
    turns: u32,
    unrolls: &[Unroll],
    bounds: impl Fn(&Kernel, Reg<u32>) -> LoopRange<T>,
    body: impl Fn(&Kernel, Reg<T>),
) {
    let counted = |k: &Kernel, n, unroll| {
        let mut taken = k.var(0);
        k.for_(bounds(k, n).unroll(unroll), |i| {
            taken += 1;
            body(k, i);
        });
        taken
    };
    host(|k, out, n| {
        let on_host = counted(k, n, Unroll::Auto);
        once(k, || {
            out.store(on_host);
            (1..).zip(unrolls).for_each(|(at, &unroll)| (out + at).store(counted(k, n, unroll)));
        });
    })
    .gives(&vec![turns; 1 + unrolls.len()]);
}

#[test]
fn a_body_may_write_the_variable() {
    let leave = |k: &Kernel, i: Reg<u32>| k.if_(i.eq(1), || i.set(8));
    takes(2, &[Unroll::Full, Unroll::Auto, Unroll::By(4)], |_, _| range(0, 8), leave);
    takes(1, &UNROLLS, |_, n| range(0, n), |_, i| i.set(u32::MAX));
}

#[test]
fn a_loop_ends_where_its_variable_would_wrap() {
    let all = [Unroll::Full, Unroll::Auto, Unroll::Never, Unroll::By(3)];
    takes(2, &all, |_, _| range(0_u16, 60000).step(40000), |_, _| ());
    takes(2, &UNROLLS, |k, _| range(0_u16, 60000).step(k.var(40000)), |k, _| k.continue_());
    takes(2, &UNROLLS, |_, n| range(u32::MAX - n, u32::MAX).step(2), |_, _| ());
    takes(0, &UNROLLS, |_, n| range(n, 3).step(2), |_, _| ());
    takes(4, &UNROLLS, |_, n| range(i32::MIN, i32::MAX - n.cast::<i32>()).step(1 << 30), |_, _| ());
    takes(1, &UNROLLS, |_, n| range(i64::MAX - 2, i64::MAX).step(n.cast::<i64>()), |_, _| ());
    takes(3, &all, |_, _| range(0, u64::MAX).step(u64::MAX / 3 + 1), |_, _| ());
}

#[test]
fn an_end_that_leaves_room_for_a_step_is_told_from_one_that_does_not() {
    let most = |n: Reg<u32>| 2 - n;
    takes(2, &UNROLLS, |_, n| range(0, most(n) / 2).step(1 << 30), |_, _| ());
    takes(2, &UNROLLS, |_, n| range(0, most(n) / 1).step(3 << 30), |_, _| ());
    takes(1, &UNROLLS, |_, n| range(1 << 30, most(n) >> 1).step(3 << 30), |_, _| ());
    takes(2, &UNROLLS, |_, n| range(0, most(n).min(u32::MAX - 1)).step(3 << 30), |_, _| ());
    takes(
        2,
        &UNROLLS,
        |_, n| range(0, most(n).cast::<i16>().cast::<u32>()).step(3 << 30),
        |_, _| (),
    );
}

#[test]
fn a_step_that_goes_nowhere_is_refused() {
    kernel(|k, out, _| k.for_(range(4, 0).step(k.var(-1)), |_| out.store(1)))
        .is_refused(Range, "must be positive, not -1");
    host(|k, out, _| {
        let step = k.var(2_u32) - 2;
        once(k, || k.for_(range(0, 4).step(step), |_| out.store(1)));
    })
    .is_refused(Range, "must be positive, not 0");
}

#[test]
fn unless_its_loop_is_never_reached() {
    kernel(|k, out, n| {
        let step = k.var(0_u32);
        k.if_(step.gt(0), || k.for_(range(0, n).step(step), |_| out.store(2)));
        out.store(1);
    })
    .gives(&[1]);
}

#[test]
fn or_stops_the_call_if_it_is_known_only_then() {
    let backwards = |n: Reg<u32>| range(4, 0).step(-n.cast::<i32>());
    host(|k, out, n| k.for_(backwards(n), |_| once(k, || out.store(1))))
        .fails("step must be positive");
    kernel(|k, out, n| k.for_(backwards(n), |_| out.store(1))).fails("trap");
}

#[test]
fn a_library_closure_cannot_leave_the_librarys_loop() {
    kernel(|k, out, _| {
        k.for_(0..4_u32, |i| {
            out.atomic_update(|old| {
                k.break_if(i.eq(2));
                old + 1
            });
        });
    })
    .is_refused(Structure, "the closure of `atomic_update`");
    launch(Launch::new(1, 64), |k, out, n| {
        k.for_(0..4_u32, |_| {
            out.store(k.block_group().reduce(n, |a, b| {
                k.if_(a.eq(0), || k.continue_());
                a + b
            }));
        });
    })
    .is_refused(Structure, "the closure of a reduction");
}

#[test]
fn but_may_leave_a_loop_of_its_own() {
    kernel(|k, out, n| {
        out.atomic_update(|mut old| {
            k.loop_(|| {
                k.break_if(old.ge(10));
                old += n;
            });
            old
        });
    })
    .gives(&[12]);
}
