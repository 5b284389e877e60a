//! The kernel's checks: what they stop, and what they must let through.

mod fifteen;
mod flow;
mod kernel;
mod limits;
mod property;

use tir::prelude::*;
use tir::{Finding, FindingKind};

/// What the checks find in a kernel of 128 threads, whose `body` gets a buffer and the thread's index.
#[track_caller]
fn findings_on(target: Target, body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) -> Vec<Finding> {
    let module = Module::build("kernel", |k| {
        let data = k.param("data");
        k.device_entry(Launch::new(1, 128), || body(k, data, k.thread_index()));
    });
    findings_in(module, target)
}

fn findings_in(module: tir::Result<Module>, target: Target) -> Vec<Finding> {
    module
        .and_then(|module| module.compile(target))
        .err()
        .map_or_else(Vec::new, |error| error.findings().to_vec())
}

#[track_caller]
fn assert_kinds(findings: &[Finding], expected: &[FindingKind]) {
    let texts: Vec<String> = findings.iter().map(ToString::to_string).collect();
    assert_eq!(
        findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(),
        expected,
        "{}",
        texts.join("\n")
    );
}

#[track_caller]
fn finds(expected: &[FindingKind], body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) {
    assert_kinds(&findings_on(Target::Sm90a, body), expected);
}

#[track_caller]
fn passes(body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) {
    finds(&[], body);
}

/// A predicate of which the checks know nothing.
fn unknown(data: Ptr<u32>) -> Reg<bool> {
    data.load().ne(0)
}

/// A register that is defined only where `p` holds.
#[track_caller]
fn partial(k: &Kernel, p: Reg<bool>, data: Ptr<u32>) -> Reg<u32> {
    let x = k.reg::<u32>();
    ptx::ld().global().u32().emit(k.when(p), (x, data));
    x
}
