//! The examples that are about the runtime; the matrix products have tests of their own.

use tir::runtime::Simulator;
use tir::{Backend, Target};

use crate::devices;
use crate::examples::{self, Example, gamma};

fn example(name: &str) -> Example {
    examples::all().into_iter().find(|example| example.name == name).unwrap()
}

fn run(name: &str, problems: &[&[&str]]) {
    tests::tools();
    for (flags, backend) in problems.iter().flat_map(|it| tests::BACKENDS.map(|b| (it, b))) {
        let outcome = example(name).run(&Simulator::new().strict(true).open(), backend, flags);
        outcome.unwrap_or_else(|error| panic!("{name} {flags:?}, {backend}: {error}"));
    }
}

#[test]
fn the_table_has_every_example() {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tir/examples")).unwrap();
    let names = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> =
        names.filter_map(|name| Some(name.strip_suffix(".rs")?.to_owned())).collect();
    files.sort();
    assert_eq!(examples::all().iter().map(|example| example.name).collect::<Vec<_>>(), files);
}

#[test]
fn no_example_gets_a_warning() {
    for example in examples::all() {
        let (compiled, warnings) = tir::take_warnings(|| (example.compile)(example.target, &[]));
        assert!(compiled.is_ok() && warnings.is_empty(), "{}: {warnings:#?}", example.name);
    }
}

#[test]
fn the_first_examples_match_their_references() {
    for name in ["gamma", "device_helpers", "graph_update", "atomic_update"] {
        run(name, &[&[]]);
    }
}

#[test]
fn saxpy_and_scan_take_any_length() {
    run("saxpy", &[&[], &["--n=0"], &["--n=3"], &["--n=1024"], &["--n=1025"]]);
    run("scan", &[&[], &["--n=1"], &["--n=400"]]);
}

#[test]
fn rmsnorm_and_softmax_take_any_row() {
    for name in ["rmsnorm", "softmax"] {
        run(name, &[&[], &["--rows=1", "--columns=2"], &["--rows=4", "--columns=512"]]);
    }
}

#[test]
fn an_example_fails_when_its_kernel_is_wrong() {
    let example = example("saxpy");
    let text = (example.compile)(Target::Sm80, &[]).unwrap().ir().to_string();
    let wrong = tir::Module::parse(&text.replace("fma.rn", "fma.rz"), "saxpy").unwrap();
    for device in devices() {
        let program = crate::load(&device, &wrong.clone().compile(Target::Sm80).unwrap());
        let error = (example.check)(&device, &program, &[]).unwrap_err().to_string();
        assert!(error.starts_with("`y[") && error.ends_with("more are wrong"), "{error}");
    }
}

/// With `"="`, NVRTC may drop the merge whose zero the guarded `ex2` was to keep, and it does.
#[test]
fn swapping_plus_for_equals_changes_gamma_after_nvrtc() {
    tests::tools();
    let compiled = gamma::module().unwrap().compile(Target::Sm100a).unwrap();
    let upper_half = |source: &str| {
        let ptx =
            ptx_toolkit::Nvrtc::find().unwrap().compile_to_ptx(source, Target::Sm100a).unwrap();
        let mut device = ptx_sim::Device::new();
        (device.options.checks, device.options.undefined_value) = (false, 7.0_f32.to_bits());
        let kernel = device.load(&ptx).unwrap().kernel("gamma_kernel").unwrap();
        let [input, output] = [64, 32].map(|len| device.upload(&vec![1.0_f32; len]).unwrap());
        device.launch(&kernel, ptx_sim::LaunchConfig::new(1, 32), &[&input, &output]).unwrap();
        device.read(output).unwrap().split_off(16)
    };
    let source = compiled.cuda();
    assert_eq!(source.matches("\"+f\"").count(), 1);
    assert_eq!(upper_half(&source), [0.0; 16]);
    assert_eq!(upper_half(&source.replace("\"+f\"", "\"=f\"")), [7.0; 16]);
}

#[test]
fn gamma_does_not_depend_on_what_undefined_registers_hold() {
    tests::tools();
    for (bits, backend) in [(0, Backend::Direct), (u32::MAX, Backend::Nvrtc)] {
        let device = Simulator::new().checks(false).undefined_value(bits).open();
        example("gamma").run(&device, backend, &[]).unwrap();
    }
}
