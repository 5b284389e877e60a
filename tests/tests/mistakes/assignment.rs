//! Rust's `=` in a body, and other ways to write to the wrong function or register.

#![expect(clippy::assign_op_pattern, reason = "these are the mistakes")]

use std::cell::Cell;

use tir::FindingKind::{Assignment, Overlap, Structure, Unwritten};
use tir::prelude::*;

use crate::{expose, host, kernel, launch, module, once};

#[test]
fn a_sum_by_assignment_is_refused_at_the_operator() {
    let outcome = kernel(|k, out, _| {
        let mut s = k.var(0);
        k.for_(0..10, |i| s = s + i);
        out.store(s);
    });
    outcome.is_refused(Assignment, "`x.set(…)`");
    assert_eq!(outcome.findings[0].location.as_ref().unwrap().line, line!() - 4);

    kernel(|k, out, _| {
        let mut s = k.var(0);
        k.for_(0..10, |i| s += i);
        out.store(s);
    })
    .gives(&[45]);
}

#[test]
fn so_is_one_in_any_other_loop() {
    host(|k, out, _| {
        let mut s = k.var(0);
        k.for_(0..10, |i| s = s + i);
        once(k, || out.store(s));
    })
    .is_refused(Assignment, "is read after the loop");
    kernel(|k, out, _| {
        let mut s = k.var(1);
        k.virtual_thread(4, |v| k.for_(0..2, |i| s = (s * 3).max(v + i)));
        out.store(s);
    })
    .is_refused(Assignment, "is read after the loop");
    kernel(|k, out, _| {
        let i = Cell::new(k.var(0_u32));
        k.while_(|| i.get().lt(10), || i.set(i.get() + 1));
        out.store(1);
    })
    .is_refused(Assignment, "is never read");
    kernel(|k, out, _| {
        let mut a = k.var(0);
        let mut b = k.var(1);
        k.for_(0..10_u32, |_| (a, b) = (b, a + b));
        out.store(b);
    })
    .is_refused(Assignment, "is read after the loop");
}

#[test]
fn however_long_or_winding_the_way_from_the_variable() {
    kernel(|k, out, _| {
        let mut s = k.var(0);
        k.for_(0..10_u32, |_| (0..200).for_each(|_| s = s + out.load() * 2 + 1));
        out.store(s);
    })
    .is_refused(Assignment, "is read after the loop");
    kernel(|k, out, _| {
        let mut s = k.var(0);
        k.for_(0..10, |i| {
            let t = k.var(s);
            k.if_(i.gt(2), || t.set(t + i));
            s = t;
        });
        out.store(s);
    })
    .is_refused(Assignment, "is read after the loop");
}

#[test]
fn a_result_that_the_author_had_no_need_of_is_let_be() {
    kernel(|k, out, n| {
        k.for_(0..4, |i| {
            let [row, _column] = [i / n, i % n * 2];
            (out + i).store(row);
        });
    })
    .gives(&[0, 0, 0, 1]);
}

#[test]
fn a_walk_within_one_turn_may_assign() {
    kernel(|k, out, _| {
        k.for_(0..2_u32, |i| {
            let mut p = out + i * 2;
            for value in [5, 6] {
                p.store(value);
                p = p + 1;
            }
        });
    })
    .gives(&[5, 6, 5, 6]);
}

#[test]
fn so_is_a_pointer_that_never_moves() {
    kernel(|k, mut p, _| {
        k.for_(0..4, |i| {
            p.store(i);
            p = p + 1;
        });
    })
    .is_refused(Assignment, "is never read");
    kernel(|k, mut p, _| {
        k.for_(0..4_u32, |_| p = p + 1);
        p.store(7);
    })
    .is_refused(Assignment, "is read after the loop");
}

#[test]
fn what_may_be_meant_is_a_warning() {
    kernel(|k, out, n| {
        let mut last = None;
        k.for_(0..10, |i| last = Some(n + i));
        out.store(last.unwrap());
    })
    .warns(Assignment, "if the last turn's value is meant")
    .computes(&[12]);
    kernel(|k, out, _| {
        let base = k.var(100);
        let mut last = k.var(0);
        k.for_(0..10, |i| last = base + i);
        out.store(last);
    })
    .warns(Assignment, "is read after the loop")
    .computes(&[109]);
    kernel(|k, out, n| {
        let mut j = n;
        k.for_(0..2_u32, |_| j = (out + j).load());
        out.store(j);
    })
    .warns(Assignment, "is read after the loop");
    kernel(|k, out, _| {
        let mut last = k.var(0);
        k.for_(0..10, |i| last = i);
        out.store(last);
    })
    .warns(Assignment, "past its last turn");
}

#[test]
fn an_assignment_under_a_condition_is_noticed() {
    kernel(|k, out, n| {
        let mut x = k.var(0);
        k.if_(n.gt(5), || x = n);
        out.store(x);
    })
    .warns(Assignment, "writes no statement");
    kernel(|k, out, n| {
        let mut x = k.var(0);
        k.if_(n.gt(5), || x = x + n);
        out.store(x);
    })
    .is_refused(Unwritten, "Rust's `=` only renames");
}

#[test]
fn a_value_may_leave_a_loop_that_made_it_from_nothing_outside() {
    kernel(|k, out, _| {
        let mut last = None;
        k.for_(0..10, |i| last = Some(i * 2));
        out.store(last.unwrap());
    })
    .gives(&[18]);
}

#[test]
fn one_register_cannot_be_two_destinations() {
    let words = "one register as two destinations";
    kernel(|k, out, _| {
        let d = [k.var(0_u32); 4];
        ptx!(k, ld.global.v4.u32 d, [out]);
        out.store(d[1]);
    })
    .is_refused(Overlap, words);
    launch(Launch::new(1, 32), |k, out, n| {
        let d = [k.var(0.0_f32); 4];
        let a = n.bitcast::<B32>();
        k.for_(range(0, n), |_| {
            ptx!(k, mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 d, {a, a}, {a}, d);
        });
        out.store(d[0].bitcast::<u32>());
    })
    .is_refused(Overlap, words);
    kernel(|k, out, n| {
        let p = k.reg::<bool>();
        ptx!(k, setp.lt.u32 p|p, n, 5);
        k.if_(p, || out.store(1));
    })
    .is_refused(Overlap, words);
}

#[test]
fn unless_its_value_is_thrown_away() {
    kernel(|k, out, n| {
        let [first, junk] = k.regs::<u32, 2>();
        out.store(n);
        ptx!(k, ld.global.v4.u32 {first, junk, junk, junk}, [out]);
        junk.set(first + 1);
        (out + 1).store(junk);
    })
    .gives(&[3, 4]);
}

#[test]
fn the_outer_kernel_cannot_write_an_inner_function() {
    module(|m| {
        expose(m, |k, out, _| {
            let g = m.private("g", |_, p: Ptr<u32>| k.for_(0..3_u32, |_| p.store(p.load() + 1)));
            once(k, || k.call(g, out));
        });
    })
    .is_refused(Structure, "with the kernel of `f`, in the body of `g`");
}

#[test]
fn a_second_definition_inside_the_first_is_refused() {
    module(|m| {
        let g = m.declare::<(), ()>("g");
        m.define(g, |_, ()| m.define(g, |_, ()| ()));
    })
    .is_refused(Structure, "has a body already");
}
