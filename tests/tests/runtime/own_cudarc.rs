//! Slices of a `CudaContext` that the user made, on a device that has another.
//!
//! The driver reports a missing wait as a race, and the next read fails. A wait for the whole GPU in
//! another test would hide that, so each test has a process of its own.

use std::sync::Arc;

use tir::runtime::cudarc::driver::{CudaContext, CudaStream};
use tir::runtime::{Device, Function};

use crate::{add, assert_passes, compile, gpu, is_child, load, spawn_self};

/// Runs `test` for each way to open a device, and each kind of stream that the user may have.
fn in_each_setting(test: impl Fn(&Device, &Function, &Arc<CudaStream>)) {
    if !is_child() {
        return assert_passes(spawn_self(&[]));
    }
    let opened = gpu(1);
    let context = || CudaContext::new(1).unwrap();
    // SAFETY: the driver checks every access, and `add` writes only to `sum`.
    let on_default_stream = unsafe { Device::from_cudarc(context().default_stream()) }.unwrap();
    for device in [opened, on_default_stream] {
        let add = load(&device, &compile(add)).function("f").unwrap();
        test(&device, &add, &context().default_stream());
        test(&device, &add, &context().new_stream().unwrap());
        let untracked = context();
        // SAFETY: the test uses this context's slices on one stream only.
        unsafe { untracked.disable_event_tracking() };
        test(&device, &add, &untracked.new_stream().unwrap());
    }
}

#[test]
fn a_kernel_reads_what_cudarc_wrote() {
    in_each_setting(|device, add, stream| {
        let sum = device.zeros::<i32>(1).unwrap();
        let x = stream.clone_htod(&[21]).unwrap();
        add.call((&x, &x.as_view(), &sum, 1_u32)).unwrap();
        device.stream().synchronize().unwrap();
        assert_eq!(sum.read().unwrap(), [42]);
    });
}

#[test]
fn cudarc_reads_what_a_kernel_wrote() {
    in_each_setting(|device, add, stream| {
        let x = device.upload(&[21]).unwrap();
        let mut sum = stream.clone_htod(&[0]).unwrap();
        stream.synchronize().unwrap();
        add.call((&x, &x, &mut sum, 1_u32)).unwrap();
        assert_eq!(stream.clone_dtoh(&sum).unwrap(), [42]);
        add.call((&x, &sum.clone(), &mut sum.as_view_mut(), 1_u32)).unwrap();
        assert_eq!(stream.clone_dtoh(&sum).unwrap(), [63]);
    });
}

#[test]
fn another_of_the_users_streams_reads_what_a_kernel_wrote() {
    in_each_setting(|device, add, stream| {
        let x = device.upload(&[21]).unwrap();
        let reader = stream.context().new_stream().unwrap();
        let mut sum = stream.clone_htod(&[0]).unwrap();
        add.call((&x, &x, &mut sum, 1_u32)).unwrap();
        if !stream.context().is_event_tracking() {
            reader.join(stream).unwrap();
        }
        assert_eq!(reader.clone_dtoh(&sum).unwrap(), [42]);
    });
}

#[test]
fn cudarc_overwrites_and_frees_a_slice_only_after_the_kernel_has_read_it() {
    in_each_setting(|device, add, stream| {
        let sum = device.zeros::<i32>(1).unwrap();
        let mut overwritten = stream.clone_htod(&[20]).unwrap();
        let freed = stream.clone_htod(&[22]).unwrap();
        stream.synchronize().unwrap();
        add.call((&overwritten, &freed, &sum, 1_u32)).unwrap();
        stream.memcpy_htod(&[0], &mut overwritten).unwrap();
        drop(freed);
        assert_eq!(sum.read().unwrap(), [42]);
    });
}

#[test]
fn every_use_of_an_adopted_slice_is_ordered_with_its_stream() {
    in_each_setting(|device, add, stream| {
        let slice = Arc::new(stream.clone_htod(&[21]).unwrap());
        let x = device.adopt(slice.clone()).unwrap();
        let seven = device.upload(&[7]).unwrap();
        let read = || stream.clone_dtoh(&*slice).unwrap();

        add.call((&x, &x, &x, 1_u32)).unwrap();
        assert_eq!(read(), [42]);
        add.prepare((&x, &x, &x, 1_u32)).unwrap().launch().unwrap();
        assert_eq!(read(), [84]);
        let mut graph = device.graph();
        graph.record(|it| it.call(add, (&x, &x, &x, 1_u32))).unwrap();
        graph.launch().unwrap();
        assert_eq!(read(), [168]);

        // cudarc's copy is still queued when ours overwrites its source.
        let before = stream.clone_dtod(&*slice).unwrap();
        device.stream().copy(&seven, &x).unwrap();
        device.stream().synchronize().unwrap();
        assert_eq!([stream.clone_dtoh(&before).unwrap(), read()], [[168], [7]]);
    });
}

/// cudarc stops ordering streams when a context is left with only its default stream.
#[test]
fn work_on_a_stream_that_is_dropped_is_not_lost_to_cudarc() {
    if !is_child() {
        return assert_passes(spawn_self(&[]));
    }
    let _driver = gpu(1);
    let stream = CudaContext::new(1).unwrap().default_stream();
    // SAFETY: the driver checks every access, and `add` writes only to `sum`.
    let device = unsafe { Device::from_cudarc(stream.clone()) }.unwrap();
    let add = load(&device, &compile(add)).function("f").unwrap();
    let x = stream.clone_htod(&[21]).unwrap();
    let mut sum = stream.clone_htod(&[0]).unwrap();
    add.on(&device.new_stream().unwrap()).unwrap().call((&x, &x, &mut sum, 1_u32)).unwrap();
    assert_eq!(stream.clone_dtoh(&sum).unwrap(), [42]);
}
