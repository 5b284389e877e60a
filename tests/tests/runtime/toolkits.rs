//! Toolkits and drivers other than the pinned ones, and what the assembler has to say.

use std::path::Path;

use driver_spy::settings::CUDA_VERSION;
use driver_spy::take_journal;
use ptx_toolkit::Ptxas;
use tir::prelude::*;
use tir::runtime::{TensorDataType, TensorMap};
use tir::{Artifact, Cache, Compiled, FindingKind, Severity, take_warnings};

use crate::{add, assert_fails, assert_passes, compile, examples, gpu, is_child, spawn_self};

const CUDA_12_4: &str = "12.4.131";
const CUDA_12_8: &str = "12.8.93";

fn ptxas(version: &str) -> Ptxas {
    ptx_toolkit::install_ptxas(version).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs the current test again, on a machine with this driver and no toolkit but this ptxas.
fn rerun_with(driver: &str, ptxas: &Ptxas) {
    let cache = tempfile::tempdir().unwrap();
    assert_passes(spawn_self(&[
        (CUDA_VERSION, driver.as_ref()),
        ("CUDA_PATH", ptxas.path().parent().and_then(Path::parent).unwrap().as_ref()),
        ("TIR_CACHE", cache.path().as_ref()),
    ]));
}

/// Unlike [`gpu`], it installs no tools.
fn bare_gpu(ordinal: usize) -> tir::runtime::Device {
    driver_spy::install();
    // SAFETY: the driver runs kernels on the simulator, which checks every access.
    unsafe { tir::runtime::Device::gpu(ordinal) }.unwrap()
}

fn add_for(target: Target) -> Compiled {
    Module::build("f", add).unwrap().compile(target).unwrap().with_line_info()
}

/// The examples that this ptxas refuses. It must assemble the others with no loss.
fn examples_refused_by(ptxas: &Ptxas) -> Vec<&'static str> {
    let mut refused = Vec::new();
    for example in examples::all() {
        let flags: &[_] = if example.name == "gemm_hopper" { &["--full-fence"] } else { &[] };
        let compiled = (example.compile)(example.target, flags).unwrap();
        let outcome = ptxas.assemble(&compiled.ptx(), example.target);
        let is_too_new = compiled.version() > ptxas.release().latest_ptx();
        assert_eq!(outcome.is_err(), is_too_new, "{}: {outcome:?}", example.name);
        let Ok(assembly) = outcome else {
            refused.push(example.name);
            continue;
        };
        assert_eq!(assembly.log.slowdowns().count(), 0, "{}", assembly.log);
        assert!(assembly.kernels.iter().all(|it| it.spill_store_bytes == 0), "{}", assembly.log);
    }
    refused
}

#[test]
fn ptxas_12_4_assembles_every_example_before_blackwell_with_no_loss() {
    assert_eq!(examples_refused_by(&ptxas(CUDA_12_4)), ["gamma", "gemm_blackwell", "gemm_fp4"]);
}

#[test]
fn ptxas_12_8_assembles_every_example_but_fp4_with_no_loss() {
    assert_eq!(examples_refused_by(&ptxas(CUDA_12_8)), ["gemm_fp4"]);
}

#[test]
fn no_shape_of_the_hopper_gemm_is_serialised() {
    let example = examples::all().into_iter().find(|it| it.name == "gemm_hopper").unwrap();
    for (flags, versions) in [
        (&[][..], &[CUDA_12_8][..]),
        (&["--tile-n=64", "--cluster=4", "--full-fence"], &[CUDA_12_4, CUDA_12_8]),
        (&["--tile-n=192", "--cluster=1"], &[CUDA_12_4, CUDA_12_8]),
    ] {
        let ptx = (example.compile)(example.target, flags).unwrap().ptx();
        for &version in versions {
            let log = ptxas(version).assemble(&ptx, example.target).unwrap().log;
            assert_eq!(log.slowdowns().count(), 0, "{log}");
        }
    }
}

/// A kernel with a call while a `wgmma` is in flight, which every ptxas serialises.
fn serialised() -> Compiled {
    let module = Module::build("slow", |k| {
        let data = k.param::<Ptr<u64>>("data");
        k.device_entry(Launch::new(1, 128), || {
            let sums = [0.0_f32; 4].map(|zero| k.var(zero));
            let matrix = data.load();
            ptx!(k, {
                wgmma.fence.sync.aligned;
                wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 sums, matrix, matrix, true, 1, 1, 0, 0;
            });
            k.printf("a call while it is in flight", ());
            ptx!(k, {
                wgmma.commit_group.sync.aligned;
                wgmma.wait_group.sync.aligned 0;
                st.global.v4.f32 [data], sums;
            });
        });
    });
    module.unwrap().compile(Target::Sm90a).unwrap().with_line_info()
}

#[test]
fn a_slowdown_is_one_warning_by_every_way_to_a_cubin_and_from_the_cache() {
    let device = gpu(1);
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    type Way<'a> = &'a dyn Fn(&Compiled, Backend);
    let ways: [Way; 4] = [
        &|compiled, backend| drop(compiled.assemble(backend).unwrap()),
        &|compiled, backend| drop(cache.assemble(compiled, backend).unwrap()),
        &|compiled, backend| drop(Artifact::assembled(compiled, backend).unwrap()),
        &|compiled, backend| drop(device.load(compiled, backend).unwrap()),
    ];
    let slow = serialised();
    let clean = add_for(Target::Sm90a);
    for backend in tests::BACKENDS {
        for (number, way) in ways.iter().enumerate().flat_map(|way| [way; 2]) {
            let ((), warnings) = take_warnings(|| way(&slow, backend));
            let [warning] = &warnings[..] else { panic!("way {number}, {backend}: {warnings:?}") };
            assert_eq!((warning.kind, warning.severity), (FindingKind::Tool, Severity::Warning));
            for words in ["(C75", "serialized", "slow_kernel"] {
                assert!(warning.message.contains(words), "{warning}");
            }
            assert_eq!(take_warnings(|| way(&clean, backend)).1, []);
        }
    }
}

/// NVRTC starts the driver only to reach its cache, whose hits have an empty log.
#[test]
fn nvrtc_does_not_use_the_drivers_cache() {
    if !is_child() {
        tests::tools();
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(driver_spy::path(), folder.path().join("libcuda.so.1")).unwrap();
        return assert_passes(spawn_self(&[("LD_LIBRARY_PATH", folder.path().as_ref())]));
    }
    compile(add).assemble(Backend::Nvrtc).unwrap();
    assert_eq!(take_journal(), "");
}

#[test]
fn a_ptxas_that_is_too_old_names_the_toolkit_that_would_do() {
    if !is_child() {
        return rerun_with("12040", &ptxas(CUDA_12_4));
    }
    for (target, toolkit) in [(Target::Sm100a, "12.8"), (Target::Sm103a, "12.9")] {
        let message = add_for(target).assemble(Backend::Direct).unwrap_err().to_string();
        assert!(
            message.contains(&format!("toolkit of CUDA {toolkit} or later would do")),
            "{message}"
        );
    }
}

#[test]
fn a_cuda_12_driver_takes_direct_ptx_and_says_what_nvrtcs_would_need() {
    if !is_child() {
        return assert_passes(spawn_self(&[(CUDA_VERSION, "12040".as_ref())]));
    }
    let device = gpu(1);
    let x = device.upload(&[21]).unwrap();
    let program = device.load(&add_for(Target::Sm90), Backend::Direct).unwrap();
    program.call("f", (&x, &x, &x, 1_u32)).unwrap();
    assert_eq!(x.read().unwrap(), [42]);
    assert!(take_journal().contains("cubin for sm_90 -> CUDA_ERROR_INVALID_IMAGE"));

    let through_nvrtc = || device.load(&add_for(Target::Sm90), Backend::Nvrtc);
    assert_fails(
        through_nvrtc(),
        "the module is PTX 9.5, but this driver reads only up to PTX 8.4",
    );
    assert_fails(through_nvrtc(), "the toolkit of CUDA 12.4 would do, as would `Backend::Direct`");
    // The driver declines any cubin that has no line information.
    let plain = Module::build("f", add).unwrap().compile(Target::Sm100f).unwrap();
    assert_fails(gpu(2).load(&plain, Backend::Direct), "the toolkit of CUDA 12.9 would do. To");
}

#[test]
fn a_cuda_12_toolkit_serves_a_cuda_12_driver_even_for_an_artifact_of_cuda_13() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("assembled-by-cuda-13.tir");
    if !is_child() {
        tests::tools();
        let artifact = Artifact::assembled(&add_for(Target::Sm90), Backend::Direct).unwrap();
        std::fs::write(file, artifact.to_bytes()).unwrap();
        return rerun_with("12040", &ptxas(CUDA_12_8));
    }
    let device = bare_gpu(1);
    let artifact = Artifact::from_bytes(&std::fs::read(file).unwrap()).unwrap();
    let x = device.upload(&[21]).unwrap();
    device.load_artifacts([&artifact]).unwrap().call("f", (&x, &x, &x, 1_u32)).unwrap();
    assert_eq!(x.read().unwrap(), [42]);
    let journal = take_journal();
    let loads = journal.lines().filter_map(|line| line.strip_prefix("cuModuleLoadDataEx "));
    assert_eq!(
        Vec::from_iter(loads),
        ["cubin for sm_90 -> CUDA_ERROR_INVALID_IMAGE", "cubin for sm_90"]
    );
}

/// Whether a kernel on this GPU gets a map of two rows of 16 bytes with its bit 85 cleared.
fn is_bit_85_cleared(ordinal: usize, extent: u64) -> bool {
    let device = gpu(ordinal);
    let compiled = compile(|k| {
        let map = k.param::<TensorMapPtr>("map");
        k.device_entry(Launch::new(1, 1), || map.prefetch());
    });
    let dense = TensorMap::tiled(TensorDataType::Uint8, &[16, 2], &[16, 1]);
    let map = TensorMap { global_strides: vec![extent - 16], ..dense };
    let map = device.zeros::<u8>(1 << 20).unwrap().tensor_map(&map).unwrap();
    crate::load(&device, &compiled).call("f", &map).unwrap();
    device.synchronize().unwrap();
    let journal = take_journal();
    assert_eq!(journal.matches("bit 85").count(), 1, "{journal}");
    journal.contains("bit 85 clear")
}

#[test]
fn bit_85_is_cleared_for_small_tensors_on_blackwell_up_to_cuda_13_3() {
    if !is_child() {
        for version in ["12080", "13030", "13040"] {
            assert_passes(spawn_self(&[(CUDA_VERSION, version.as_ref())]));
        }
        return;
    }
    let is_faulty = std::env::var(CUDA_VERSION).unwrap() != "13040";
    for (ordinal, is_blackwell) in [(1, false), (2, true), (3, true)] {
        let cleared =
            [32, 128 * 1024 - 16, 128 * 1024].map(|extent| is_bit_85_cleared(ordinal, extent));
        let small = is_faulty && is_blackwell;
        assert_eq!(cleared, [small, small, false], "GPU {ordinal}");
    }
}
