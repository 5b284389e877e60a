//! Small programs stay small, and large ones grow in proportion.

use tir::FindingKind::Range;
use tir::library::SharedPool;
use tir::prelude::*;
use tir::{Compiled, Func};

use crate::{Outcome, count, expose, host, kernel, module, once};

/// A kernel calls the last of `depth` functions, each of which `step` writes from the one before.
fn tower(depth: u32, step: impl Fn(&Kernel, Ptr<u32>, Func<Ptr<u32>, ()>)) -> Outcome {
    module(|m| {
        let top = (0..depth).fold(m.private("leaf", count), |below, level| {
            m.private(&format!("level{level}"), |k, out| step(k, out, below))
        });
        expose(m, |k, out, _| once(k, || k.call(top, out)));
    })
}

/// The length of the longer PTX, from either back end.
fn lines(compiled: &Compiled) -> usize {
    tests::tools();
    let lines = |backend| compiled.ptx_from(backend).unwrap().lines().count();
    tests::BACKENDS.map(lines).into_iter().max().unwrap()
}

#[test]
fn calls_that_double_do_not_double_the_code() {
    let empty = module(|m| {
        let top = (0..100).fold(m.private("leaf", |_, ()| ()), |below, level| {
            m.private(&format!("level{level}"), |k, ()| (0..2).for_each(|_| k.call(below, ())))
        });
        expose(m, |k, _, _| once(k, || k.call(top, ())));
    });
    assert!(lines(empty.compiled()) < 40);
    let twice = |depth| tower(depth, |k, out, below| (0..2).for_each(|_| k.call(below, out)));
    assert!(lines(twice(40).compiled()) < 50_000);
    twice(10).gives(&[1024]);
}

#[test]
fn unrolled_calls_do_not_multiply() {
    let unrolled = |depth| {
        tower(depth, |k, out, below| {
            k.for_(range(0_u32, 16).unroll(Unroll::Full), |_| k.call(below, out));
        })
    };
    assert!(lines(unrolled(12).compiled()) < 200_000);
    unrolled(2).gives(&[256]);
}

#[test]
fn calls_share_their_local_memory() {
    let outcome = module(|m| {
        let g = m.private("g", |k, (out, at): (Ptr<u32>, Reg<u32>)| {
            let words = k.local::<u32>("words", 50_000);
            (words + at).store(at);
            out.store(out.load() + (words + at).load());
        });
        expose(m, |k, out, n| once(k, || (0..3).for_each(|_| k.call(g, (out, n)))));
    });
    assert_eq!(outcome.compiled().ptx().matches(".local .align").count(), 1);
    assert_eq!(outcome.run(Backend::Direct).unwrap()[0], 9);
}

#[test]
fn a_kernel_declares_only_what_its_own_scope_uses() {
    let size = |scopes: u32| {
        let outcome = host(|k, out, n| {
            for at in 0..scopes {
                let sum = n + at;
                once(k, || {
                    SharedPool::new(k).array::<u32>(1, 4).store(sum);
                    k.printf("%u", sum);
                    out.store(k.group(2).rank());
                });
            }
        });
        let compiled = outcome.is_silent().compiled();
        [compiled.cuda().len(), compiled.ptx().len(), compiled.ir().to_string().len()]
    };
    for (small, large) in size(20).into_iter().zip(size(200)) {
        assert!(large < 11 * small, "{small} bytes became {large}");
    }
}

#[test]
fn too_many_registers_are_an_error() {
    kernel(|k, _, _| _ = k.reg_vec::<u32>(usize::MAX)[0])
        .is_refused(Range, "at most 16777216 registers");
}
