//! What the driver is asked, as the spy's journal has it.

use std::sync::Arc;

use driver_spy::take_journal;
use tir::prelude::*;
use tir::runtime::cudarc::driver::CudaContext;
use tir::runtime::{Device, Error, L2Promotion, OobFill, Swizzle, TensorDataType, TensorMap};
use tir::runtime::{Im2colMap, Im2colMode};
use tir::{Artifact, Compiled};

use crate::graphs::Adder;
use crate::{add, assert_fails, assert_passes, compile, gpu, is_child, load, spawn_self};

/// The journal's lines that start with `function`, without it.
fn calls(journal: &str, function: &str) -> Vec<String> {
    let rests = journal.lines().filter_map(|line| line.strip_prefix(function));
    rests.map(|rest| rest.trim().to_owned()).collect()
}

fn add_for(target: Target) -> Compiled {
    Module::build("f", add).unwrap().compile(target).unwrap()
}

#[test]
fn the_default_is_a_gpu_that_runs_the_target_and_else_the_simulator() {
    driver_spy::install();
    // SAFETY: nothing is launched.
    let name = |target| unsafe { Device::for_target(target) }.to_string();
    assert_eq!(name(Target::Sm80), "tir simulator (GPU 0, sm_86)");
    assert_eq!(name(Target::Sm100a), "tir simulator (GPU 2, sm_100)");
    assert_eq!(name(Target::Sm103a), "the simulator");
    // SAFETY: nothing is launched.
    assert_fails(unsafe { Device::gpu(4) }, "no GPU: GPU 4 was asked for, and there are 4");
}

#[test]
fn a_library_that_is_no_driver_is_an_error() {
    if !is_child() {
        // Any library will do, and this process has the C library.
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let libc = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(libc, folder.path().join("libcuda.so")).unwrap();
        return assert_passes(spawn_self(&[("LD_LIBRARY_PATH", folder.path().as_ref())]));
    }
    // SAFETY: nothing is launched.
    let (gpu, default) = unsafe { (Device::gpu(0), Device::for_target(Target::Sm80)) };
    assert_fails(gpu, "the CUDA driver lacks cuInit");
    assert!(!default.is_gpu());
}

#[test]
fn without_the_spy_there_is_a_real_gpu_or_a_reason() {
    if !is_child() {
        return assert_passes(spawn_self(&[]));
    }
    // SAFETY: nothing is launched.
    match unsafe { Device::gpu(0) } {
        Ok(real) => assert!(!real.to_string().contains("tir simulator")),
        Err(error) => assert!(matches!(&error, Error::NoGpu(why) if why.contains("cu")), "{error}"),
    }
}

#[test]
fn a_kernel_that_faults_is_an_error_at_the_next_wait() {
    // The error sticks to the context, which the other tests share.
    if !is_child() {
        return assert_passes(spawn_self(&[]));
    }
    let device = gpu(1);
    let x = device.zeros::<i32>(4).unwrap();
    load(&device, &compile(add)).call("f", (&x, &x, &x, 5_u32)).unwrap();
    assert_fails(x.read(), "CUDA_ERROR_ILLEGAL_ADDRESS");
}

#[test]
fn a_launch_carries_its_shape_and_attributes() {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        let bytes = k.param::<Reg<u32>>("bytes");
        let launch = Launch::new((16, 2), (2, 1, 3)).cluster(8, 2, 1).shared_bytes(bytes);
        k.device_entry(launch.programmatic(), || {
            k.shared::<u32>("fixed", 256);
            let blocks = k.read_special(special::CLUSTER_NCTARANK);
            ptx!(k, {
                griddepcontrol.wait;
                red.global.add.u32 [out], blocks;
            });
        });
    });
    let device = gpu(1);
    let out = device.zeros::<u32>(1).unwrap();
    load(&device, &compiled).call("f", (&out, 70_000_u32)).unwrap();
    assert_eq!(out.read().unwrap(), [32 * 6 * 16]);
    let journal = take_journal();
    assert_eq!(
        calls(&journal, "cuFuncSetAttribute CU_FUNC_ATTRIBUTE_"),
        ["MAX_DYNAMIC_SHARED_SIZE_BYTES = 231424", "NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 1"]
    );
    assert_eq!(
        calls(&journal, "cuLaunchKernelEx"),
        ["cluster [8, 2, 1] programmatic 1 f_kernel [16, 2, 1] [2, 1, 3] shared 70000"]
    );
}

#[test]
fn a_prepared_launch_is_one_call_of_the_driver_and_allocates_nothing() {
    let device = gpu(1);
    let x = device.upload(&[1; 3]).unwrap();
    let add = load(&device, &compile(add)).function("f").unwrap();
    let prepared = add.prepare((&x, &x, &x, 3_u32)).unwrap();
    prepared.launch().unwrap();
    take_journal();
    assert_eq!(allocation_counter::measure(|| prepared.launch().unwrap()).count_total, 0);
    assert_eq!(take_journal().trim(), "cuLaunchKernelEx f_kernel [1, 1, 1] [32, 1, 1] shared 0");
    assert_eq!(x.read().unwrap(), [4; 3]);
}

#[test]
fn a_tensor_maps_every_field_reaches_the_driver() {
    let map = TensorMap {
        element_strides: vec![1, 2, 1],
        swizzle: Swizzle::Bytes64,
        l2_promotion: L2Promotion::Bytes256,
        oob_fill: OobFill::NanRequestZeroFma,
        ..TensorMap::tiled(TensorDataType::Bfloat16, &[40, 5, 3], &[32, 4, 2])
    };
    gpu(1).zeros::<bf16>(600).unwrap().tensor_map(&map).unwrap();
    assert_eq!(calls(&take_journal(), "cuTensorMapEncodeTiled"), [format!("{map:?}")]);
}

#[test]
fn an_im2col_maps_every_field_reaches_the_driver() {
    let buffer = gpu(2).zeros::<bf16>(40 * 30).unwrap();
    let mut map = Im2colMap::new(TensorDataType::Bfloat16, &[40, 5, 3, 2], 32, 128);
    map.lower_corner = vec![-2, -1];
    map.upper_corner = vec![1, 0];
    map.element_strides = vec![1, 2, 3, 1];
    map.swizzle = Swizzle::Bytes64;
    map.l2_promotion = L2Promotion::Bytes256;
    map.oob_fill = OobFill::NanRequestZeroFma;
    buffer.im2col_map(&map).unwrap();
    assert_eq!(calls(&take_journal(), "cuTensorMapEncodeIm2col"), [format!("{map:?}")]);
    map.lower_corner.truncate(1);
    map.upper_corner.truncate(1);
    for mode in [Im2colMode::W, Im2colMode::W128] {
        map.mode = mode;
        buffer.im2col_map(&map).unwrap();
        assert_eq!(calls(&take_journal(), "cuTensorMapEncodeIm2colWide"), [format!("{map:?}")]);
    }
    assert_fails(buffer.slice(8..).unwrap().im2col_map(&map), "the tensor map spans 2400 bytes");
    map.lower_corner.clear();
    assert_fails(buffer.im2col_map(&map), "`lower_corner` has 0 entries");
}

#[test]
fn rebinding_a_graph_changes_its_nodes_in_place() {
    let device = gpu(1);
    let adder = Adder::new(&device);
    let mut graph = device.graph();
    let sum = adder.filled(0);
    let recordings =
        [1, 2].map(|a| graph.record(|it| adder.copy_and_add(it, [a, 0], &sum)).unwrap());
    graph.launch().unwrap();
    take_journal();
    graph.update(recordings[1], |it| adder.copy_and_add(it, [100, 200], &sum)).unwrap();
    graph.launch().unwrap();
    assert_eq!(
        calls(&take_journal(), "cuGraph"),
        [
            "ExecMemcpyNodeSetParams",
            "ExecKernelNodeSetParams_v2 f_kernel [2, 1, 1] [32, 1, 1] shared 0",
            "Launch"
        ]
    );
    assert_eq!(sum.read().unwrap()[36], 300);
}

#[test]
fn cudarcs_own_context_stream_and_slices_are_used_with_no_copy() {
    let other_gpu = gpu(0);
    let context = CudaContext::new(1).unwrap();
    let stream = context.new_stream().unwrap();
    let reader = context.new_stream().unwrap();
    // SAFETY: the driver checks every access, and the kernel writes only to `sum`.
    let device = unsafe { Device::from_cudarc(stream.clone()) }.unwrap();
    let add = load(&device, &compile(add)).function("f").unwrap();
    let a = reader.clone_htod(&[1, 2, 3, 4]).unwrap();
    let mut sum = reader.clone_htod(&[0; 3]).unwrap();
    take_journal();
    add.call((&a, &a.slice(1..), &mut sum, 3_u32)).unwrap();
    assert_eq!(calls(&take_journal(), "cuMem"), [""; 0]);
    // cudarc orders the two streams, both before the launch and after it.
    assert_eq!(reader.clone_dtoh(&sum).unwrap(), [3, 5, 7]);

    assert_fails(add.prepare((&a, &a, &mut sum, 3_u32)), "is only borrowed");
    let sum = Arc::new(sum);
    let buffer = device.adopt(sum.clone()).unwrap();
    add.prepare((&buffer, &buffer, &buffer, 3_u32)).unwrap().launch().unwrap();
    assert_eq!(stream.clone_dtoh(&*sum).unwrap(), [6, 10, 14]);

    for foreign in [other_gpu, Device::simulator()] {
        let add = load(&foreign, &add_for(Target::Sm80));
        assert_fails(add.call("f", (&a, &a, &a, 3_u32)), "`a` of `f` belongs to another device");
        assert_fails(foreign.adopt(sum.clone()), "belongs to another device");
    }
}

#[test]
fn a_device_works_from_any_thread() {
    let device = gpu(1);
    let program = load(&device, &compile(add));
    let x = device.upload(&[21]).unwrap();
    let _another_context_is_current = gpu(2);
    program.call("f", (&x, &x, &x, 1_u32)).unwrap();
    let doubled_again = move || program.call("f", (&x, &x, &x, 1_u32)).and_then(|_| x.read());
    assert_eq!(std::thread::spawn(doubled_again).join().unwrap().unwrap(), [84]);
}

#[test]
fn code_is_loaded_as_a_cubin_for_the_gpu_and_else_as_ptx() {
    let loads = |compiled: &Compiled, backend| {
        gpu(1).load(compiled, backend).unwrap();
        calls(&take_journal(), "cuModuleLoadDataEx")
    };
    for backend in tests::BACKENDS {
        for target in [Target::Sm80, Target::Sm90a] {
            assert_eq!(loads(&add_for(target).with_line_info(), backend), ["cubin for sm_90"]);
        }
    }
    // The driver declines a cubin that has no line information.
    assert_eq!(
        loads(&add_for(Target::Sm80), Backend::Direct),
        ["cubin for sm_90 -> CUDA_ERROR_INVALID_IMAGE", "PTX 7.0 for sm_80"]
    );
}

#[test]
fn ptx_that_is_newer_than_the_driver_is_an_error_that_names_both_versions() {
    let device = gpu(1);
    let artifact = Artifact::new(&add_for(Target::Sm90), Backend::Nvrtc).unwrap();
    let expected = "the module is PTX 9.5, but this driver reads only up to PTX 9.0";
    assert_fails(device.load_artifacts([&artifact]), expected);
}

#[test]
fn all_that_is_made_is_given_back() {
    {
        let device = gpu(3);
        let adder = Adder::new(&device);
        let mut graph = device.new_stream().unwrap().graph();
        graph.record(|it| adder.copy_and_add(it, [1, 2], &adder.filled(0))).unwrap();
        graph.launch().unwrap();
    }
    let journal = take_journal();
    for (make, free) in [
        ("cuMemAlloc", "cuMemFree"),
        ("cuModuleGetFunction", "cuModuleUnload"),
        ("cuStreamCreate", "cuStreamDestroy"),
        ("cuGraphCreate", "cuGraphDestroy"),
        ("cuGraphInstantiate", "cuGraphExecDestroy"),
        ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"),
    ] {
        assert_eq!(calls(&journal, make).len().max(1), calls(&journal, free).len(), "{make}");
    }
    assert!(!journal.contains("Synchronize ->"), "something was freed while in use:{journal}");
}

#[test]
fn a_persistent_example_has_a_block_for_each_multiprocessor() {
    let example = crate::examples::all().into_iter().find(|it| it.name == "gemm_hopper").unwrap();
    let flags = ["--m=1024", "--n=8", "--k=8", "--tile-n=64", "--cluster=1"];
    example.run(&gpu(1), Backend::Direct, &flags).unwrap();
    let grid = format!("gemm_hopper_kernel [{}, 1, 1]", driver_spy::MULTIPROCESSORS);
    assert!(take_journal().contains(&grid));
    assert_eq!(Device::simulator().multiprocessors(), None);
}
