//! Artifacts and the cubin cache.

use std::fs;
use std::path::{Path, PathBuf};

use tir::prelude::*;
use tir::{Artifact, Cache};

use crate::{add, assert_fails, assert_passes, compile, devices, is_child, spawn_self};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_artifact_carries_the_code_and_the_guards() {
    tests::tools();
    let compiled = compile(|k| {
        add(k);
        k.require(k.param::<Reg<bool>>("willing"), "the caller is willing");
    });
    for backend in tests::BACKENDS {
        let built = Artifact::assembled(&compiled.clone().with_line_info(), backend).unwrap();
        let artifact = Artifact::from_bytes(&built.to_bytes()).unwrap();
        assert_eq!(artifact.compiled().ir(), compiled.ir());
        assert!(artifact.cubin().unwrap().starts_with(b"\x7fELF"));
        for device in devices() {
            let program = device.load_artifacts([&artifact]).unwrap();
            let x = device.upload(&[4; 33]).unwrap();
            assert_fails(program.call("f", (&x, &x, &x, 33_u32, false)), "the caller is willing");
            program.call("f", (&x, &x, &x, 33_u32, true)).unwrap();
            assert_eq!(x.read().unwrap(), [8; 33]);
        }
    }
}

/// `cargo xtask compat` runs all that a release stored, but on the simulator only.
#[test]
fn the_first_releases_artifacts_run_on_each_device_with_no_warning() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../releases/fcdfdfe/stored");
    for kind in ["direct.ptx", "direct.cubin", "nvrtc.ptx", "nvrtc.cubin"] {
        let bytes = fs::read(stored.join(format!("mistakes.{kind}.artifact"))).unwrap();
        for device in devices() {
            let x = device.upload(&[0; 4]).unwrap();
            let ((), warnings) = tir::take_warnings(|| {
                let artifact = Artifact::from_bytes(&bytes).unwrap();
                let program = device.load_artifacts([&artifact]).unwrap();
                for name in ["one_register_twice", "assignment", "no_wait"] {
                    program.call(name, &x).unwrap();
                    // `no_wait` would otherwise race with the kernel before it.
                    device.synchronize().unwrap();
                }
            });
            assert_eq!(warnings, []);
            assert_eq!(x.read().unwrap(), [10, 0, 0, 0], "{kind} on {device}");
        }
    }
}

#[test]
fn a_damaged_artifact_is_an_error() {
    let bytes = Artifact::new(&compile(add), Backend::Direct).unwrap().to_bytes();
    assert!(Artifact::from_bytes(&bytes).unwrap().cubin().is_none());
    for at in (0..bytes.len()).step_by(97) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &bytes[..at]] {
            assert!(Artifact::from_bytes(damaged).unwrap_err().to_string().contains("damaged"));
        }
    }
}

#[test]
fn the_cache_keeps_one_entry_for_each_source_and_option() {
    tests::tools();
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    let plain = compile(add);
    let other_target = Module::build("f", add).unwrap().compile(Target::Sm80).unwrap();
    let requests = [
        (plain.clone(), Backend::Direct),
        (plain.clone(), Backend::Nvrtc),
        (plain.with_line_info(), Backend::Direct),
        (other_target, Backend::Direct),
    ];
    let get = |(compiled, backend): &(_, _)| cache.assemble(compiled, *backend).unwrap().to_bytes();
    let written = || -> Vec<_> {
        let modified = |path: &PathBuf| fs::metadata(path).unwrap().modified().unwrap();
        entries(folder.path()).iter().map(modified).collect()
    };
    let built = requests.each_ref().map(get);
    let first = written();
    assert_eq!(first.len(), requests.len());
    assert!(requests.each_ref().map(get) == built);
    assert_eq!(written(), first, "an entry was written again");
}

#[test]
fn a_damaged_entry_is_built_again() {
    tests::tools();
    let folder = tempfile::tempdir().unwrap();
    let get =
        || Cache::at(folder.path()).assemble(&compile(add), Backend::Direct).unwrap().to_bytes();
    let expected = get();
    let entry = entries(folder.path()).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 100] ^= 0x10;
    for damaged in [&flipped[..], &whole[..whole.len() / 2], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert!(get() == expected && fs::read(&entry).unwrap() == whole);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    tests::tools();
    let file = tempfile::NamedTempFile::new().unwrap();
    let artifact = Cache::at(file.path().join("below")).assemble(&compile(add), Backend::Direct);
    assert!(artifact.unwrap().cubin().is_some());
}

#[test]
fn processes_share_a_cache() {
    const FOLDER: &str = "TIR_TEST_FOLDER";
    tests::tools();
    if is_child() {
        let cache = Cache::at(std::env::var_os(FOLDER).unwrap());
        let [first, again] =
            [(); 2].map(|()| cache.assemble(&compile(add), Backend::Direct).unwrap());
        return assert!(first.cubin().is_some() && first.cubin() == again.cubin());
    }
    let folder = tempfile::tempdir().unwrap();
    let children = [(); 3].map(|()| spawn_self(&[(FOLDER, folder.path().as_ref())]));
    children.into_iter().for_each(assert_passes);
    assert_eq!(entries(folder.path()).len(), 1, "something is left beside the entry");
}
