//! When the host's memory runs out, that is an error, and the process and its device live on.

use std::process::{Command, Stdio};

use ptx_sim::{FaultKind, LaunchConfig};
use tir::prelude::*;
use tir::runtime::Device;

use crate::{CHILD, assert_fails, assert_passes, is_child};

const CAP_MIB: usize = 500;

/// Runs `test` in a process whose address space is capped. It gets the bytes that are left.
fn under_a_cap(test: impl FnOnce(usize)) {
    if is_child() {
        let fits = |bytes: &usize| Device::simulator().zeros::<u8>(*bytes).is_ok();
        return test((0..CAP_MIB).rev().map(|mib| mib << 20).find(fits).unwrap());
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit -v {} && exec "$@""#, CAP_MIB << 10), "sh"]);
    shell.arg(std::env::current_exe().unwrap());
    shell.args(["--exact", std::thread::current().name().unwrap()]).env(CHILD, "1");
    assert_passes(shell.stdout(Stdio::piped()).spawn().unwrap());
}

#[test]
fn a_buffer_that_the_host_has_no_room_to_copy_is_an_error() {
    under_a_cap(|left| {
        let device = Device::simulator();
        let large = device.zeros::<u8>(left / 8 * 5).unwrap();
        assert_fails(device.zeros::<u8>(large.len()), "the host has no memory");
        assert_fails(large.read().map(drop), "the host has no memory");
        assert_fails(large.cast::<f16>().unwrap().read().map(drop), "the host has no memory");
        drop(large);
        assert_fails(device.upload(&vec![0_u8; left / 8 * 5]), "the host has no memory");

        let mut device = ptx_sim::Device::new();
        let large = device.allocate::<u8>(left / 8 * 5).unwrap();
        assert!(matches!(device.read(large), Err(ptx_sim::Error::OutOfMemory(_))));
    });
}

#[test]
fn copies_and_conversions_need_no_third_copy() {
    under_a_cap(|left| {
        // This leaves room for two copies of 40 MiB, and not for three.
        const LENGTH: usize = 20 << 20;
        let device = Device::simulator();
        let _ballast = device.zeros::<u8>(left - (110 << 20)).unwrap();
        let mut values = vec![f16::from_f32(1.0); LENGTH];
        values[LENGTH - 1] = f16::from_f32(2.0);
        let from = device.upload(&values).unwrap();
        drop(values);
        let to = device.zeros(LENGTH).unwrap();
        device.stream().copy(&from, &to).unwrap();
        drop(from);
        assert_eq!(to.read().unwrap()[LENGTH - 2..], [1.0, 2.0].map(f16::from_f32));
    });
}

#[test]
fn a_launch_that_outgrows_the_host_is_a_fault() {
    // Each thread has a kibibyte of the buffer, at `%own`.
    let bodies = [
        "st.global.u8 [%own], 1;",
        // A weak load needs no shadow, and so might fit.
        "ld.relaxed.cta.global.u8 %r, [%own];",
        "red.release.gpu.global.add.u32 [%own], 1;",
        ".local .b8 stack[500000]; st.local.u8 [stack], 1; bar.sync 0;",
    ];
    under_a_cap(|left| {
        for (body, threads) in bodies.iter().flat_map(|body| [(body, 1), (body, 4)]) {
            let ptx = format!(
                ".version 8.0 .target sm_80 .address_size 64
                 .entry k(.param .u64 buffer) {{
                     .reg .b32 %r, %t; .reg .b64 %own;
                     ld.param.u64 %own, [buffer];
                     mov.u32 %r, %ctaid.x; mov.u32 %t, %tid.x;
                     mad.lo.u32 %r, %r, 1024, %t; mad.wide.u32 %own, %r, 1024, %own;
                     {body}
                 }}"
            );
            let mut device = ptx_sim::Device::new();
            device.options.threads = threads;
            let kernel = device.load(&ptx).unwrap().kernel("k").unwrap();
            let blocks = (left >> 20) as u32 / 5 * 3;
            let buffer = device.allocate::<u8>((blocks as usize) << 20).unwrap();
            let outcome = device.launch(&kernel, LaunchConfig::new(blocks, 1024), &[&buffer]);
            let error = outcome.expect_err(body);
            assert_eq!(error.fault().unwrap().kind, FaultKind::OutOfMemory, "{body}");
            device.launch(&kernel, LaunchConfig::new(1, 1), &[&buffer]).unwrap();
        }
    });
}
