//! Which threads a role gets, and whether its registers are there to be had.

use tir::FindingKind::Range;
use tir::library::RegisterBudget::{self, Decrease, Increase, Keep};
use tir::library::{WarpRoles, warp_index};
use tir::prelude::*;

use crate::{Outcome, count, expose, host, launch, module};

fn two_warps(k: &Kernel, out: Ptr<u32>) {
    WarpRoles::new(k)
        .role(1, Keep, |_| count(k, out))
        .role(1, Keep, |_| count(k, out + 1))
        .dispatch();
    count(k, out + (warp_index(k) + 2));
}

#[test]
fn warps_are_counted_over_the_whole_block() {
    let blocks: [fn(Reg<u32>) -> Launch; 4] = [
        |_| Launch::new(1, (32, 2)),
        |_| Launch::new(1, (4, 4, 4)),
        |n| Launch::new(1, (32, n - 1)),
        |n| Launch::new(1, n + 61),
    ];
    for block in blocks {
        host(|k, out, n| k.device_entry(block(n), || two_warps(k, out))).gives(&[32; 4]);
    }
    launch(Launch::new(1, 32), |k, out, _| {
        k.thread_extent(Axis::ThreadY, 2, |_| two_warps(k, out))
    })
    .gives(&[32; 4]);
    host(|k, out, n| k.device_entry(Launch::new(1, n * 32), || two_warps(k, out))).fails("trap");
}

#[test]
fn a_block_cannot_grow_once_its_warps_are_counted() {
    launch(Launch::new(1, 32), |k, out, _| {
        let warp = warp_index(k);
        k.thread_extent(Axis::ThreadY, 2, |_| count(k, out + warp));
    })
    .is_refused(tir::FindingKind::Scope, "give the `Launch` the block's whole shape");
}

fn roles(k: &Kernel, out: Ptr<u32>, [first, second]: [RegisterBudget; 2]) {
    WarpRoles::new(k)
        .role(4, first, |_| count(k, out))
        .role(8, second, |_| count(k, out + 1))
        .dispatch();
}

fn budgets(attributes: fn(Launch) -> Launch, budgets: [RegisterBudget; 2]) -> Outcome {
    launch(attributes(Launch::new(1, 384)), |k, out, _| roles(k, out, budgets))
}

const USUAL: [RegisterBudget; 2] = [Decrease(40), Increase(232)];

#[test]
fn budgets_that_would_hang_are_refused() {
    budgets(|it| it.min_blocks(2), USUAL).is_refused(Range, "each thread starts with 80");
    budgets(|it| it.max_registers(128), USUAL).is_refused(Range, "each thread starts with 128");
    budgets(|it| it.max_registers(250), USUAL)
        .is_refused(Range, "lacks the registers to start 384");
    budgets(|it| it.max_threads(1024), USUAL).is_refused(Range, "each thread starts with 64");
    budgets(|it| it, [Decrease(176), Decrease(40)])
        .is_refused(Range, "cannot decrease its registers to 176");
    budgets(|it| it, [Increase(176), Increase(120)])
        .is_refused(Range, "cannot increase its registers to 120");
}

#[test]
fn ptxas_starts_a_thread_with_the_registers_that_were_counted_on() {
    let cases = [
        (budgets(|it| it, USUAL), 168),
        (budgets(|it| it, [Keep, Decrease(40)]), 168),
        (host(|k, out, n| k.device_entry(Launch::new(1, n * 128), || roles(k, out, USUAL))), 168),
        (budgets(|it| it.min_blocks(2), [Decrease(32), Increase(104)]), 80),
        (budgets(|it| it.max_registers(128), [Decrease(32), Increase(176)]), 128),
        (budgets(|it| it.max_threads(416), [Decrease(32), Increase(176)]), 128),
        (budgets(|it| it, [Decrease(40), Increase(120)]), 120),
    ];
    for (outcome, registers) in cases {
        outcome.gives(&[128, 256]);
        for binary in tests::assemble(outcome.compiled()) {
            assert_eq!(binary.kernels[0].registers, registers, "{}", binary.log);
            assert!(binary.sass().unwrap().contains("SETMAXREG"), "{}", binary.log);
        }
    }
}

#[test]
fn budgets_out_of_sight_of_the_launch_get_a_warning() {
    module(|m| {
        let g = m.private("g", |k, out| roles(k, out, USUAL));
        expose(m, |k, out, _| k.device_entry(Launch::new(1, 384), || k.call(g, out)));
    })
    .warns(Range, "cannot be checked against the launch");
}
