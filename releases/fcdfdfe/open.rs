//! Opens what the release wrote in `stored`, with today's crates, and runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tir::runtime::{Device, Program};
use tir::{Artifact, Backend, Module, Target};

// Declares the release's own module `examples`.
include!(env!("RELEASE_EXAMPLES"));

/// Each back end, with no cubin and with one.
const KINDS: [&str; 4] = ["direct.ptx", "direct.cubin", "nvrtc.ptx", "nvrtc.cubin"];

const BACKENDS: [Backend; 2] = [Backend::Direct, Backend::Nvrtc];

fn stored(file: &str) -> PathBuf {
    // A test that fails then shows which file it had come to.
    println!("opening {file}");
    Path::new(env!("STORED")).join(file)
}

fn parse(file: &str) -> Module {
    let module = Module::parse(&fs::read_to_string(stored(file)).unwrap(), file).unwrap();
    assert_eq!(Module::parse(&module.to_string(), file).unwrap(), module);
    module
}

/// Hands the artifact's program to `run`. Only the simulator may give a warning on the way.
fn run_artifact(name: &str, kind: &str, run: impl FnOnce(&Device, &Program)) {
    let bytes = fs::read(stored(&format!("{name}.{kind}.artifact"))).unwrap();
    let ((), mut warnings) = tir::take_warnings(|| {
        let artifact = Artifact::from_bytes(&bytes).unwrap();
        assert_eq!(artifact.cubin().is_some(), kind.ends_with("cubin"));
        // Each part has its length before it, and 32 bytes of a digest follow the last.
        let parts = [artifact.ptx().as_bytes(), artifact.cubin().unwrap_or_default()];
        let code = parts.map(|part| [&(part.len() as u64).to_le_bytes(), part].concat()).concat();
        assert!(bytes[..bytes.len() - 32].ends_with(&code), "the code is not what was stored");

        let device = Device::simulator();
        let saved_again = Artifact::from_bytes(&artifact.to_bytes()).unwrap();
        assert_eq!(saved_again.compiled().ir(), artifact.compiled().ir());
        run(&device, &device.load_artifacts([&artifact]).unwrap());
    });
    // The stored Hopper GEMM passes mbarriers between blocks with the scope `.cta`.
    if name == "examples/gemm_hopper" {
        warnings.retain(|warning| warning.kind != tir::FindingKind::Simulator);
    }
    assert!(warnings.is_empty(), "{warnings:#?}");
}

#[test]
fn the_examples_artifacts_match_their_references() {
    for (example, kind) in examples::all().iter().zip(KINDS.iter().cycle()) {
        run_artifact(&format!("examples/{}", example.name), kind, |device, program| {
            (example.check)(device, program, &[]).unwrap();
        });
    }
}

#[test]
fn the_examples_texts_match_their_references() {
    let device = Device::simulator();
    for example in examples::all() {
        let module = parse(&format!("examples/{}.tir", example.name));
        let program = device.load(&module.compile(example.target).unwrap(), Backend::Direct);
        (example.check)(&device, &program.unwrap(), &[]).unwrap();
    }
}

fn check_host_logic(device: &Device, program: &Program) {
    let steps = |rounds: u32| -> tir::runtime::Result<_> {
        let x = device.upload(&[0_u32, 1, 2, 3, 4, 5]).unwrap();
        let results = program.call("steps", (&x, 5_u32, rounds))?;
        Ok((results.get::<u32>(0)?, x.read()?))
    };
    assert_eq!(steps(2).unwrap(), (1, vec![2, 6, 10, 14, 18, 5]));
    assert_eq!(steps(3).unwrap(), (3, vec![1004, 1012, 1020, 1028, 1036, 5]));
    assert!(steps(9).unwrap_err().to_string().contains("there are at most 8 rounds"));
    let x = device.upload(&[7_u32; 5]).unwrap();
    program.call("squares", &x).unwrap();
    assert_eq!(x.read().unwrap(), [7, 1, 4, 9, 7]);
}

#[test]
fn artifacts_keep_their_host_logic() {
    KINDS.iter().for_each(|kind| run_artifact("host_logic", kind, check_host_logic));
}

#[test]
fn texts_keep_their_host_logic() {
    let device = Device::simulator();
    for file in ["host_logic.tir", "host_logic.split.tir"] {
        let compiled = parse(file).compile(Target::Sm90).unwrap();
        for backend in BACKENDS {
            check_host_logic(&device, &device.load(&compiled, backend).unwrap());
        }
    }
}

/// An artifact holds finished code, so it gives what it gave in the release, right or wrong.
#[test]
fn no_newer_check_stops_an_artifact() {
    for kind in KINDS {
        let expected = [
            ("assignment", 9),
            ("one_register_twice", 6),
            ("no_wait", 6),
            ("written_variable", if kind.starts_with("direct") { 8 } else { 2 }),
            ("negative_step", 0),
            ("host_assignment", 9),
            ("device_writes_host", 3),
        ];
        run_artifact("mistakes", kind, |device, program| {
            for (name, value) in expected {
                let x = device.upload(&[5; 4]).unwrap();
                program.call(name, &x).unwrap();
                assert_eq!(x.read().unwrap(), [value, 5, 5, 5], "{name}");
            }
        });
    }
}

/// Compiling such a text may report its mistakes, but reading it may not.
#[test]
fn texts_with_mistakes_are_read_whole() {
    for (file, functions) in [("mistakes.tir", 7), ("mistakes.split.tir", 15)] {
        assert_eq!(parse(file).bindings().count(), functions);
    }
}

#[test]
fn launch_files_run() {
    let expected = [2.5_f32, 5.0, 7.5, 10.0].map(f32::to_le_bytes).concat();
    for name in ["full", "short", "utf16"] {
        let out = tempfile::tempdir().unwrap();
        let mut tir = Command::new(env!("TIR"));
        tir.arg("run").arg(stored(&format!("launch/{name}.json"))).arg("--out").arg(out.path());
        assert!(tir.status().unwrap().success());
        assert_eq!(fs::read(out.path().join("x.bin")).unwrap(), expected);
        assert_eq!(fs::read(out.path().join("tensor.bin")).unwrap(), [0; 256]);
    }
}
