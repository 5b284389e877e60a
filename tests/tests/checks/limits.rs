//! The examples of `docs/checks.md`: each mistake is found in a small kernel, and not in a large one.

#![expect(clippy::assign_op_pattern, reason = "one of the mistakes is Rust's `=`")]

use tir::FindingKind::{self, Assignment, Divergent, Undefined, Unwritten};
use tir::prelude::*;

use crate::{assert_kinds, findings_in, partial, unknown};

/// `body` gets a size, and a buffer.
#[track_caller]
fn is_found_only_when_small(
    kind: FindingKind,
    [small, large]: [usize; 2],
    body: impl Fn(&Kernel, usize, Ptr<u32>),
) {
    let findings = |size| {
        let module = Module::build("kernel", |k| {
            let data = k.param("data");
            k.device_entry(Launch::new(1, 1024), || body(k, size, data));
        });
        findings_in(module, Target::Sm90a)
    };
    assert_kinds(&findings(small), &[kind]);
    assert_kinds(&findings(large), &[]);
}

#[test]
fn conditions_that_are_costly_to_combine() {
    is_found_only_when_small(Unwritten, [6, 12], |k, size, data| {
        let [a, b] = [(); 2].map(|()| Vec::from_iter((0..size).map(|_| unknown(data))));
        let x = k.reg::<u32>();
        for (a, b) in a.into_iter().zip(b) {
            k.if_(a, || k.if_(b, || x.set(0)));
        }
        data.store(x);
    });
}

#[test]
fn a_value_that_takes_many_turns_to_arrive() {
    is_found_only_when_small(Undefined, [200, 400], |k, size, data| {
        let queue = Vec::from_iter((0..size).map(|_| k.var(0_u32)));
        k.for_(0..1000, |_| {
            data.store(queue[0]);
            queue.windows(2).for_each(|pair| pair[0].set(pair[1]));
            queue[size - 1].set(partial(k, unknown(data), data));
        });
    });
}

#[test]
fn an_assignment_after_a_long_chain_of_results() {
    is_found_only_when_small(Assignment, [100, 400], |k, size, data| {
        let mut sum = k.var(0_u32);
        let mut chain = Vec::new();
        k.for_(0..10_u32, |i| {
            chain.extend(std::iter::successors(Some(i + 1), |&x| Some(x + 1)).take(size));
            sum = sum + i;
        });
        chain.into_iter().chain([sum]).for_each(|value| data.store(value));
    });
}

#[test]
fn a_condition_that_is_far_from_the_threads_index() {
    is_found_only_when_small(Divergent, [1000, 9000], |k, size, data| {
        let far = (0..size).fold(k.thread_index(), |x, _| x + 2);
        k.if_((far & 1).eq(0), || ptx::bar().sync().emit(k, 0));
        data.store(far);
    });
}
