//! Correct programs that a simpler check would refuse, each beside a wrong one like it.

use tir::FindingKind::{Range, Undefined, Unwritten};
use tir::prelude::*;

use crate::{Outcome, host, kernel, launch, once};

type Condition = fn(&Kernel, Reg<u32>) -> Reg<bool>;

/// A value is made under `made`, and stored under `used`.
fn made_and_used(made: Condition, used: Condition) -> Outcome {
    launch(Launch::new(1, 32), |k, out, n| {
        let x = k.reg::<u32>();
        ptx!(k, @(made(k, n)) add.u32 x, n, 4);
        k.if_(used(k, n), || out.store(x));
    })
}

#[test]
fn a_condition_built_twice_is_one_condition() {
    let conditions: [Condition; 5] = [
        |k, _| k.thread_index().lt(1),
        |k, n| (k.thread_index() + n).lt(4),
        |k, n| k.global_index().lt(n.cast::<u64>() / 2),
        |k, _| k.lane().cast::<f32>().lt(0.5),
        |k, n| k.lane().ge(1).select(n, 0).eq(0),
    ];
    conditions.into_iter().for_each(|condition| made_and_used(condition, condition).gives(&[7]));
    made_and_used(|k, _| k.thread_index().lt(8), |k, _| k.thread_index().cast::<i64>().eq(0))
        .gives(&[7]);
    made_and_used(|k, n| (k.lane() + n).lt(4), |k, n| (n + k.lane()).le(3)).gives(&[7]);
}

#[test]
fn conditions_that_only_look_alike_are_not() {
    let clock: Condition = |k, _| k.read_special(special::CLOCK).lt(1);
    let pairs: [[Condition; 2]; 5] = [
        [clock, clock],
        [|k, _| k.thread_index().lt(1), |k, _| k.lane().lt(1)],
        [|_, n| n.lt(4), |_, n| n.cast::<u16>().lt(4)],
        [|_, n| n.lt(4), |_, n| n.cast::<i32>().lt(4)],
        [|k, n| (k.lane() - n).lt(4), |k, n| (n - k.lane()).lt(4)],
    ];
    for [made, used] in pairs {
        made_and_used(made, used).is_refused(Undefined, "may be undefined");
    }
}

#[test]
fn a_kernel_knows_what_the_host_knew() {
    let related = |bound| {
        host(|k, out, n| {
            let made = n.lt(8);
            let used = n.lt(bound);
            once(k, || {
                let x = k.reg::<u32>();
                ptx!(k, @made add.u32 x, n, 4);
                k.if_(used, || out.store(x));
            });
        })
    };
    related(4).gives(&[7]);
    related(9).is_refused(Undefined, "may be undefined");
    let written_under = |bound| {
        host(|k, out, n| {
            let x = k.reg::<u32>();
            k.if_(n.gt(2), || x.set(7));
            once(k, || k.if_(n.gt(bound), || out.store(x)));
        })
    };
    written_under(2).gives(&[7]);
    written_under(1).is_refused(Unwritten, "on a path where nothing has written it");
}

#[test]
fn a_loops_first_turn_may_write_what_later_ones_read() {
    let written_on = |turn| {
        kernel(|k, out, n| {
            let mut sum = k.reg::<u32>();
            k.for_(range(0, n), |i| {
                k.if_(i.eq(turn), || sum.set(10));
                sum += i;
                (out + i).store(sum);
            });
            k.if_(n.gt(0), || (out + 3).store(sum));
        })
    };
    written_on(0).gives(&[10, 11, 13, 13]);
    written_on(1).is_refused(Unwritten, "is read");
    kernel(|k, out, n| {
        k.for_(0..2_u32, |_| {
            let previous = k.reg::<u32>();
            let first = k.var(true);
            let mut turn = k.var(0);
            k.loop_(|| {
                k.break_if(turn.eq(n));
                k.if_(!first, || (out + turn).store(previous));
                k.if_(turn.gt(0), || (out + (turn + 3)).store(previous));
                previous.set(turn + 5);
                first.set(false);
                turn += 1;
            });
        });
    })
    .gives(&[0, 5, 6, 0, 5, 6]);
}

#[test]
fn an_index_that_no_thread_reaches_may_be_out_of_range() {
    let under = |guard: Condition| {
        host(|k, _, n| {
            let on_host = guard(k, n);
            once(k, || {
                let past = k.shared::<u32>("words", 16) + 16;
                k.if_(guard(k, n), || past.store(7));
                ptx!(k, @on_host st.shared.u32 [past], 7);
                k.for_(range(4_u32, 4), |_| past.store(7));
            });
        })
    };
    under(|k, _| k.var(false)).gives(&[]);
    under(|k, _| (k.var(4_u32) * 4).lt(16)).gives(&[]);
    under(|_, n| n.lt(2) & n.gt(5)).gives(&[]);
    under(|_, n| n.lt(2)).is_refused(Range, "outside the shared array `words`");
}

#[test]
fn a_bool_is_a_byte_in_memory() {
    kernel(|_, out, n| {
        let flags = out.cast::<bool>();
        (out + 1).store(0x0200);
        flags.store(n.eq(3));
        (flags + 1).store(!n.eq(3));
        (flags + 2).store((flags + 5).load());
        (flags + 3).store((flags + 4).load());
    })
    .gives(&[0x0001_0001, 0x0200]);
}
