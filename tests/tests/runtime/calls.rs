//! Buffers, arguments, the host part, streams and tensor maps.

use tir::prelude::*;
use tir::runtime::{Argument, Device, Error, Swizzle, TensorDataType, TensorMap};

use crate::{add, assert_fails, compile, devices, load};

#[test]
fn buffers_start_as_zeros_and_slices_share_their_memory() {
    for device in devices() {
        let buffer = device.zeros::<u16>(6).unwrap();
        buffer.slice(2..4).unwrap().write(&[1, 2]).unwrap();
        assert_eq!(buffer.read().unwrap(), [0, 0, 1, 2, 0, 0]);
        assert_eq!(buffer.cast::<u32>().unwrap().read().unwrap(), [0, 0x2_0001, 0]);
        assert!(device.upload::<f32>(&[]).unwrap().read().unwrap().is_empty());
        assert_fails(buffer.slice(4..7), "4..7 is not within a buffer of 6");
        assert_fails(buffer.slice(1..5).unwrap().cast::<u32>(), "not whole, aligned `u32`");
        assert_fails(buffer.write(&[1]), "cannot copy 1 elements to a buffer of 6");
        assert!(device.zeros::<f64>(usize::MAX).is_err());
    }
}

#[test]
fn arguments_are_checked_against_the_signature() {
    for device in devices() {
        let program = load(&device, &compile(add));
        let x = device.zeros::<i32>(4).unwrap();
        let floats = device.zeros::<f32>(4).unwrap();
        let foreign = Device::simulator().zeros::<i32>(4).unwrap();
        let call = |arguments: Vec<Box<dyn Argument + '_>>| program.call("f", arguments);
        assert_fails(program.call("g", ()), "no function `g`; there is `f`");
        assert_fails(call(vec![Box::new(&x)]), "`f(a, b, sum, n)` takes 4 arguments, but 1 were");
        assert_fails(
            program.call("f", (&x, &x, &x, 4)),
            "`n` of `f` is a `u32`, but was given a `s32`",
        );
        assert_fails(program.call("f", (&x, &x, &x, &x)), "was given a buffer of `s32`");
        assert_fails(program.call("f", (&x, 0_u64, &x, 4_u32)), "`b` of `f` is a pointer to `s32`");
        assert_fails(program.call("f", (&floats, &x, &x, 4_u32)), "was given a buffer of `f32`");
        assert_fails(program.call("f", (&x, &foreign, &x, 4_u32)), "`b` of `f` belongs to another");
    }
}

#[test]
fn parameters_of_every_size_arrive_whatever_their_order() {
    let compiled = compile(|k| {
        let byte = k.param::<Reg<i8>>("byte");
        let wide = k.param::<Reg<f64>>("wide");
        let flag = k.param::<Reg<bool>>("flag");
        let half = k.param::<Reg<f16>>("half");
        let out = k.param::<Ptr<f64>>("out");
        let short = k.param::<Reg<i16>>("short");
        let from_host = short.cast::<i64>() * 3;
        k.device_entry(Launch::new(1, 1), || {
            let half = half.cast::<f32>().cast();
            let values = [byte.cast(), wide, flag.select(1.0, 0.0), half, from_host.cast()];
            values.into_iter().enumerate().for_each(|(at, value)| (out + at).store(value));
        });
    });
    for (device, backend) in devices().iter().flat_map(|it| tests::BACKENDS.map(|b| (it, b))) {
        tests::tools();
        let program = device.load(&compiled.clone().with_line_info(), backend).unwrap();
        let out = device.zeros::<f64>(5).unwrap();
        program.call("f", (-7_i8, 0.1, true, f16::from_f32(1.5), &out, -300_i16)).unwrap();
        assert_eq!(out.read().unwrap(), [-7.0, 0.1, 1.0, 1.5, -900.0]);
    }
}

#[test]
fn the_host_part_has_loops_branches_recursion_and_results() {
    let m = ModuleBuilder::new();
    let factorial = m.declare::<Reg<u64>, Reg<u64>>("factorial");
    m.define(factorial, |k, n| {
        k.if_(n.le(1), || k.return_(k.var(1_u64)));
        n * k.call(factorial, n - 1)
    });
    m.exposed("f", |k| {
        let n = k.param::<Reg<i32>>("n");
        let mut odd = k.var(0_i32);
        let mut even = k.var(0_i32);
        k.for_(range(-3, n), |i| {
            k.if_(i.eq(2), || k.continue_());
            k.break_if(i.gt(6));
            k.if_else((i & 1).eq(1), || odd += i, || even += i);
        });
        let rest = k.var(n.cast::<f32>());
        let mut halvings = k.var(0_u32);
        k.while_(
            || rest.gt(1.0),
            || {
                rest.set(rest / 2.0);
                halvings += 1;
            },
        );
        (odd, even, halvings, k.call(factorial, n.cast()))
    });
    let program = load(&Device::simulator(), &m.finish().unwrap().compile(Target::Sm80).unwrap());
    let results = program.call("f", 10).unwrap();
    assert_eq!([0, 1].map(|at| results.get::<i32>(at).unwrap()), [5, -2 + 4 + 6]);
    assert_eq!((results.get::<u32>(2).unwrap(), results.get::<u64>(3).unwrap()), (4, 3_628_800));
    assert_fails(results.get::<f32>(0), "result 0 is a `s32`, not a `f32`");
    assert_fails(results.get::<f32>(4), "there is no result 4");
    assert_fails(program.call("f", 100_000), "host calls go more than 500 deep");
}

#[test]
fn a_host_part_that_fails_has_launched_nothing() {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        let n = k.param::<Reg<u32>>("n");
        k.for_(range(0, 12 / n), |turn| {
            k.device_entry(Launch::new(1, 1), || out.store(out.load() * 10 + turn + 1));
        });
        k.assert(n.ne(2), "`n` is not 2");
    });
    for device in devices() {
        let program = load(&device, &compiled);
        let out = device.zeros::<u32>(1).unwrap();
        assert_fails(
            program.call("f", (&out, 0_u32)),
            "divides by zero, at tests/tests/runtime/calls.rs",
        );
        assert_fails(program.call("f", (&out, 2_u32)), "assertion failed: `n` is not 2");
        program.call("f", (&out, 3_u32)).unwrap();
        assert_eq!(out.read().unwrap(), [1234]);
    }
}

#[test]
fn a_host_part_that_never_ends_is_stopped() {
    let program = load(&Device::simulator(), &compile(|k| k.loop_(|| {})));
    assert_fails(program.call("f", ()), "the host part has not ended");
}

#[test]
fn an_empty_problem_launches_nothing() {
    for device in devices() {
        let x = device.upload(&[1]).unwrap();
        load(&device, &compile(add)).call("f", (&x, &x, &x, 0_u32)).unwrap();
        assert_eq!(x.read().unwrap(), [1]);
    }
}

#[test]
fn a_prepared_call_outlives_its_program_and_its_arguments() {
    for device in devices() {
        let total = device.zeros::<i32>(40).unwrap();
        let add = load(&device, &compile(add)).function("f").unwrap();
        let step = device.upload(&[5; 40]).unwrap();
        let prepared = add.prepare((&total, &step, &total, 40_u32)).unwrap();
        drop((add, step));
        (0..3).for_each(|_| prepared.launch().unwrap());
        drop(prepared);
        assert_eq!(total.read().unwrap(), [15; 40]);
    }
}

#[test]
fn one_stream_can_wait_for_another() {
    for device in devices() {
        let add = load(&device, &compile(add)).function("f").unwrap();
        let first = device.new_stream().unwrap();
        let second = device.new_stream().unwrap();
        let [x, y] = [1, 0].map(|value| device.upload(&[value; 3]).unwrap());
        add.on(&first).unwrap().call((&x, &x, &x, 3_u32)).unwrap();
        second.wait_for(&first).unwrap();
        second.copy(&x, &y).unwrap();
        second.synchronize().unwrap();
        assert_eq!(y.read().unwrap(), [2; 3]);
        assert_fails(add.on(Device::simulator().stream()), "the stream belongs to another device");
        assert_fails(first.copy(&x.slice(..2).unwrap(), &x.slice(1..).unwrap()), "overlap");
    }
}

/// Copies the 4 by 8 box at row `row` to `out`. The map follows a lone byte among the parameters.
fn copy_box(k: &Kernel) {
    let row = k.param::<Reg<u8>>("row");
    let map = k.param::<TensorMapPtr>("map");
    let out = k.param::<Ptr<f32>>("out");
    k.device_entry(Launch::new(1, 1), || {
        let tile = k.shared_aligned::<f32>("tile", 32, 128);
        let barrier = k.shared::<u64>("barrier", 1);
        let row = row.cast::<i32>();
        let done = k.reg::<bool>();
        let column = k.var(0_i32);
        ptx!(k, {
            mbarrier.init.shared.b64 [barrier], 1;
            fence.proxy.async;
            mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 128;
            cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
                [tile], [map, {column, row}], [barrier];
        });
        k.loop_(|| {
            ptx!(k, mbarrier.try_wait.parity.shared.b64 done, [barrier], 0);
            k.break_if(done);
        });
        k.for_(0..32, |i: Reg<u32>| (out + i).store((tile + i).load()));
    });
}

#[test]
fn a_tensor_map_is_found_wherever_it_is_among_the_parameters() {
    tests::tools();
    let values: Vec<f32> = (1..=48_u8).map(f32::from).collect();
    for (device, backend) in devices().iter().flat_map(|it| tests::BACKENDS.map(|b| (it, b))) {
        let program = device.load(&compile(copy_box).with_line_info(), backend).unwrap();
        let map = TensorMap::tiled(TensorDataType::Float32, &[8, 6], &[8, 4]);
        let map = device.upload(&values).unwrap().tensor_map(&map).unwrap();
        let out = device.upload(&[f32::NAN; 32]).unwrap();
        program.call("f", (3_u8, &map, &out)).unwrap();
        assert_eq!(out.read().unwrap(), [&values[24..], &[0.0; 8]].concat());
    }
}

#[test]
fn tensor_maps_are_validated_on_the_host() {
    for device in devices() {
        let buffer = device.zeros::<f32>(260).unwrap();
        let map = TensorMap::tiled(TensorDataType::Float32, &[64, 4], &[16, 4]);
        buffer.slice(4..).unwrap().tensor_map(&map).unwrap();
        let misaligned = buffer.slice(1..).unwrap().tensor_map(&map);
        assert!(matches!(misaligned, Err(Error::TensorMap(_))));
        assert_fails(misaligned, "is not a multiple of 16");
        assert_fails(
            buffer.slice(8..).unwrap().tensor_map(&map),
            "spans 1024 bytes, but its buffer has 1008",
        );
        assert_fails(buffer.tensor_map(&TensorMap { swizzle: Swizzle::Bytes32, ..map }), "swizzle");
    }
}
