//! BindTarget, and the split of host from device.

use fastrand::Rng;
use pretty_assertions::assert_eq;
use tir::Binding::{Device, DeviceWithHost, Host};
use tir::prelude::*;
use tir::{FindingKind, Func};

use crate::{mistake, run};

const GPU: Target = Target::Sm90a;

fn in_scope(k: &Kernel, scope: usize, body: impl FnOnce()) {
    match scope {
        0 => k.device_entry(Launch::new(1, 32), body),
        1 => k.thread_extent(Axis::ThreadX, 32, |_| body()),
        2 => k.thread_loop(Axis::BlockY, 2, 6, |_| body()),
        _ => k.virtual_thread(2, |_| body()),
    }
}

/// The functions that `caller` calls, in order.
fn callees(module: &Module, caller: &str) -> Vec<String> {
    let text = module.to_string();
    let body = text
        .split("\n\n")
        .find(|function| function.lines().next().unwrap().contains(&format!(" \"{caller}\"(")))
        .unwrap();
    body.split("call \"").skip(1).map(|rest| rest.split_once('"').unwrap().0.to_owned()).collect()
}

#[test]
fn every_scope_classifies_and_rewrites_calls_through_helpers() {
    for scope in 0..4 {
        let m = ModuleBuilder::new();
        let leaf = m.private("leaf", |_, ()| ());
        let both = m.private("both", |k, ()| k.call(leaf, ()));
        let [device, host, _, _] =
            ["device", "host", "uncalled", "both_host"].map(|name| m.private(name, |_, ()| ()));
        m.private("marked", |k, ()| k.bind_to_host());
        m.private("bound", |k, ()| k.bind_to_device(Target::Sm80));
        m.exposed("main", |k| {
            k.call(both, ());
            in_scope(k, scope, || {
                k.if_(k.var(true), || {
                    [both, device].into_iter().for_each(|callee| k.call(callee, ()))
                })
            });
            k.call(host, ());
        });
        let module = m.finish().unwrap().bind_target(GPU);
        let expected = [
            ("leaf", Device(GPU)),
            ("both", Device(GPU)),
            ("device", Device(GPU)),
            ("host", Host),
            ("uncalled", Device(GPU)),
            ("both_host", Device(GPU)),
            ("marked", Host),
            ("bound", Device(Target::Sm80)),
            ("main", DeviceWithHost(GPU)),
            ("leaf_host", Host),
            ("both_host_1", Host),
        ];
        assert_eq!(module.bindings().collect::<Vec<_>>(), expected);
        assert_eq!(callees(&module, "main"), ["both_host_1", "both", "device", "host"]);
        assert_eq!(
            [callees(&module, "both"), callees(&module, "both_host_1")],
            [["leaf"], ["leaf_host"]]
        );
    }
}

#[test]
fn random_call_graphs_leave_no_call_across_sides() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let m = ModuleBuilder::new();
        let helpers: Vec<Func<(), ()>> =
            (0..random.u32(1..9)).map(|at| m.declare(&format!("f{at}"))).collect();
        let mut calls = |k: &Kernel| {
            (0..random.u32(..3)).for_each(|_| k.call(*random.choice(&helpers).unwrap(), ()))
        };
        helpers.iter().for_each(|&helper| m.define(helper, |k, ()| calls(k)));
        m.exposed("main", |k| {
            calls(k);
            in_scope(k, seed as usize % 4, || calls(k));
            calls(k);
        });
        let bound = m.finish().unwrap().bind_target(GPU);
        assert_eq!(bound.clone().bind_target(Target::Sm80), bound);
        let split = bound.compile(GPU).unwrap().ir().clone();
        let on_device =
            |name: &str| split.bindings().any(|function| function == (name, Device(GPU)));
        for (caller, _) in split.bindings() {
            assert!(
                callees(&split, caller).iter().all(|callee| on_device(callee) == on_device(caller)),
                "{split}"
            );
        }
        assert_eq!(Module::parse(&split.to_string(), "text").unwrap(), split);
        assert_eq!(split.clone().compile(GPU).unwrap().ir(), &split);
    }
}

#[test]
fn an_instruction_on_the_host_shows_the_call_chain() {
    let m = ModuleBuilder::new();
    let inner = m.private("inner", |k, ()| k.lane());
    let outer = m.private("outer", |k, ()| k.call(inner, ()));
    m.exposed("main", |k| k.call(outer, ()));
    let error = m.finish().unwrap().compile(GPU).unwrap_err();
    let [finding] = error.findings() else { panic!("{error}") };
    assert_eq!(
        (finding.kind, finding.message.as_str()),
        (FindingKind::Side, "the PTX instruction `mov.u32` ends up on the host")
    );
    let chain: Vec<&str> = finding.related.iter().map(|(_, why)| why.as_str()).collect();
    assert_eq!(chain, ["`outer` calls `inner` on the host", "`main` calls `outer` on the host"]);
}

#[test]
fn what_cannot_cross_the_divide_is_an_error() {
    let refusal = |body: fn(&Kernel)| mistake(Module::build("f", body).unwrap().compile(GPU));
    let written = refusal(|k| {
        let x = k.var(0_u32);
        in_scope(k, 0, || x.set(1));
        _ = x + 1;
    });
    assert_eq!(written, "the host reads a register that the device wrote");
    assert!(
        refusal(|k| in_scope(k, 0, || k.thread_extent(Axis::BlockX, k.lane(), |_| ())))
            .contains("known on the host")
    );
    assert!(
        refusal(|k| in_scope(k, 0, || k.thread_extent(Axis::ThreadX, 64, |_| ())))
            .contains("another extent")
    );
    assert!(
        refusal(|k| in_scope(k, 1, || in_scope(k, 0, || ())))
            .contains("a launch ends up on the device")
    );
    let m = ModuleBuilder::new();
    let marked = m.private("marked", |k, ()| k.bind_to_host());
    m.exposed("main", |k| in_scope(k, 0, || k.call(marked, ())));
    assert_eq!(
        mistake(m.finish().unwrap().compile(GPU)),
        "`marked` is bound to the host, but is called on the device"
    );
}

#[test]
fn thread_scopes_give_the_launch_and_the_indices() {
    let module = Module::build("f", |k| {
        let data = k.param::<Ptr<u64>>("data");
        k.thread_extent(Axis::BlockX, 1, |block| {
            k.thread_loop(Axis::ThreadX, 10, 13, |thread| {
                k.virtual_thread(2, |turn| {
                    (data + (thread - 10 + 3 * turn))
                        .store((block + thread + 100 * turn).cast::<u64>())
                });
            });
        });
    });
    let compiled = module.unwrap().compile(GPU).unwrap();
    assert!(compiled.ir().to_string().contains("launch \"f_kernel\" 1, 1, 1, 3, 1, 1, 0, %0\n"));
    assert_eq!(run(&compiled, 3, &[0; 6]).0, [10, 11, 12, 110, 111, 112]);
}
