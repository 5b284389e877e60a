//! The autotuner. On the simulated driver a launch takes a fixed time for each block, and a little
//! for its instructions, so the variant with the largest blocks is the fastest.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use driver_spy::settings::FAULTS;
use driver_spy::take_journal;
use tir::prelude::*;
use tir::runtime::{Basis, Device, Result, Tuned, Tuner};
use tir::{Compiled, FindingKind, take_warnings};

use crate::{assert_fails, assert_passes, gpu, is_child, spawn_self};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Threads(u32),
    Spills,
    Mistaken,
    ForBlackwell,
}

use Variant::*;

/// As `docs/driver.md` gives it.
const BLOCK_TIME: Duration = Duration::from_micros(125);

const USUAL: [Variant; 3] = [Threads(32), Threads(128), Threads(64)];

/// Sets `n` elements to `value`.
fn fill(variant: Variant, value: u32) -> tir::Result<Compiled> {
    let threads = if let Threads(threads) = variant { threads } else { 128 };
    let module = Module::build("fill", |k| {
        let x = k.param::<Ptr<u32>>("x");
        let n = k.param::<Reg<u32>>("n");
        k.require((n % threads).eq(0), "the blocks divide `n`");
        k.device_entry(Launch::new(n / threads, threads).max_registers(24), || {
            if variant == Spills {
                let live = k.regs::<u32, 64>();
                live.iter().for_each(|&it| ptx!(k, ld.volatile.global.u32 it, [x]));
                live.iter().rev().for_each(|&it| ptx!(k, st.volatile.global.u32[x], it));
            }
            let value = if variant == Mistaken { k.reg() } else { k.var(value) };
            (x + k.global_index()).store(value);
        });
    });
    let target = if variant == ForBlackwell { Target::Sm100a } else { Target::Sm80 };
    // The driver runs a cubin only if it has line information.
    Ok(module?.compile(target)?.with_line_info())
}

struct Job<'a> {
    device: Device,
    folder: &'a Path,
    backend: Backend,
    variants: &'a [Variant],
    n: u32,
    /// Sizes share a shape if they round up to one multiple of this.
    rounding: u32,
    value: u32,
}

impl<'a> Job<'a> {
    fn new(folder: &'a Path) -> Self {
        let backend = Backend::Direct;
        Self { device: gpu(1), folder, backend, variants: &USUAL, n: 128, rounding: 1, value: 7 }
    }

    /// Tunes, and checks that the program that comes back works.
    fn run(&self) -> Result<Tuned<Variant>> {
        let &Self { n, value, .. } = self;
        let tuner = Tuner::new(&self.device).with_folder(self.folder).with_backend(self.backend);
        let scratch = self.device.zeros::<u32>(n as usize)?;
        let build = |&variant: &Variant| fill(variant, value);
        let tuned = tuner.tune(
            n.next_multiple_of(self.rounding),
            self.variants,
            build,
            |_, program, work| work.call(&program.function("fill")?, (&scratch, n)),
        )?;
        let x = self.device.zeros::<u32>(n as usize)?;
        tuned.program.call("fill", (&x, n))?;
        assert_eq!(x.read()?, vec![value; n as usize]);
        Ok(tuned)
    }

    fn basis(&self) -> Basis {
        self.run().unwrap().basis
    }
}

/// Whether the test should go on, which it does in a process of its own. The driver's clock would
/// otherwise count the launches of other tests.
fn is_alone() -> bool {
    if !is_child() {
        assert_passes(spawn_self(&[]));
    }
    is_child()
}

#[test]
fn the_fastest_wins_and_is_remembered_with_no_launch() {
    if !is_alone() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for backend in tests::BACKENDS {
        let job = Job { backend, ..Job::new(folder.path()) };
        let tuned = job.run().unwrap();
        assert_eq!((tuned.variant, tuned.basis), (Threads(128), Basis::Measured));
        assert_eq!(tuned.trials.len(), 3);
        for (trial, blocks) in tuned.trials.iter().zip([4, 1, 2]) {
            let error = trial.time.clone().unwrap().abs_diff(BLOCK_TIME * blocks);
            assert!(error < Duration::from_micros(1), "{tuned}");
        }
        assert!(tuned.to_string().contains("`Threads(64)` takes 250."), "{tuned}");
        assert!(take_journal().contains("cuEventElapsedTime"));

        let again = job.run().unwrap();
        assert_eq!((again.variant, again.basis), (Threads(128), Basis::Remembered));
        let journal = take_journal();
        assert!(!journal.contains("cuGraphLaunch"), "{journal}");
        assert_eq!(journal.matches("cuModuleGetFunction").count(), 1, "{journal}");
    }
}

#[test]
fn another_device_shape_or_code_is_measured_for_itself() {
    let folder = tempfile::tempdir().unwrap();
    let usual = || Job { variants: &USUAL[..2], ..Job::new(folder.path()) };
    let jobs = [
        usual(),
        Job { device: gpu(0), ..usual() },
        Job { n: 256, ..usual() },
        Job { value: 8, ..usual() },
        Job { variants: &USUAL, ..usual() },
    ];
    assert_eq!(jobs.each_ref().map(Job::basis), [Basis::Measured; 5]);
    assert_eq!(jobs.each_ref().map(Job::basis), [Basis::Remembered; 5]);
}

#[test]
fn a_remembered_winner_that_refuses_the_call_is_not_given() {
    if !is_alone() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let choices = [128, 96, 96].map(|n| {
        let tuned = Job { n, rounding: 128, ..Job::new(folder.path()) }.run().unwrap();
        (tuned.variant, tuned.basis)
    });
    let [wide, narrow] = [Threads(128), Threads(32)];
    assert_eq!(
        choices,
        [(wide, Basis::Measured), (narrow, Basis::Measured), (narrow, Basis::Remembered)]
    );
}

#[test]
fn a_damaged_record_is_measured_again_and_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job::new(folder.path());
    assert_eq!(job.basis(), Basis::Measured);
    let record = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&record).unwrap();
    assert_eq!(&whole[8..20], b"tir tuning 1");
    let mut other_winner = whole.clone();
    other_winner[whole.len() - 33] ^= 1;
    for damaged in [&other_winner[..], &whole[..whole.len() / 2], &[]] {
        fs::write(&record, damaged).unwrap();
        assert_eq!([job.basis(), job.basis()], [Basis::Measured, Basis::Remembered]);
    }
}

#[test]
fn a_folder_that_cannot_be_written_only_costs_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = file.path().join("below");
    let job = Job::new(&folder);
    assert_eq!([job.basis(), job.basis()], [Basis::Measured; 2]);
}

#[test]
fn a_variant_that_cannot_be_used_is_dropped_with_its_reason() {
    let variants = [Spills, Mistaken, ForBlackwell, Threads(96), Threads(32)];
    let reasons = ["it spills", "tuning.rs", "does not run on", "the blocks divide `n`"];
    for backend in tests::BACKENDS {
        let folder = tempfile::tempdir().unwrap();
        let job = Job { variants: &variants, backend, ..Job::new(folder.path()) };
        let tuned = job.run().unwrap();
        assert_eq!(tuned.variant, Threads(32));
        for (trial, reason) in tuned.trials.iter().zip(reasons) {
            assert!(trial.time.as_ref().is_err_and(|it| it.contains(reason)), "{tuned}");
        }
        // The cubins now come from the cache, which must know of the spill too.
        let hopeless = Job { variants: &variants[..4], ..job };
        reasons.iter().for_each(|reason| assert_fails(hopeless.run(), reason));
        assert_fails(Job { variants: &[], ..hopeless }.run(), "there is no variant");
    }
}

#[test]
fn with_no_gpu_it_takes_the_first_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job { device: Device::simulator(), ..Job::new(folder.path()) };
    let (tuned, warnings) = take_warnings(|| job.run().unwrap());
    assert_eq!((tuned.variant, tuned.basis), (Threads(32), Basis::Default));
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert_eq!(warning.kind, FindingKind::Tuning);
    assert!(warning.message.ends_with("takes the default, `Threads(32)`"), "{warning}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn the_default_is_the_first_variant_that_can_be_used() {
    let folder = tempfile::tempdir().unwrap();
    let variants = [Mistaken, Threads(96), Threads(64), Threads(32)];
    let job = Job { device: Device::simulator(), variants: &variants, ..Job::new(folder.path()) };
    let (tuned, warnings) = take_warnings(|| job.run().unwrap());
    assert_eq!((tuned.variant, tuned.basis), (Threads(64), Basis::Default));
    assert!(warnings[0].to_string().contains("`Threads(96)` is dropped"), "{warnings:?}");
    assert_fails(Job { variants: &variants[..2], ..job }.run(), "the blocks divide `n`");
}

#[test]
fn a_fault_ends_the_tuning_and_names_the_variant() {
    if !is_child() {
        return assert_passes(spawn_self(&[(FAULTS, "fill_kernel".as_ref())]));
    }
    let folder = tempfile::tempdir().unwrap();
    assert_fails(Job::new(folder.path()).run(), "while timing `Threads(32)`");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn variants_are_built_side_by_side_and_their_warnings_reach_the_caller() {
    let folder = tempfile::tempdir().unwrap();
    let cores = std::thread::available_parallelism().unwrap().get().min(USUAL.len());
    let builders = Mutex::new(std::collections::HashSet::new());
    let build = |_: &Variant| {
        builders.lock().unwrap().insert(std::thread::current().id());
        // Each waits for the others, so that no thread can take all the variants.
        let deadline = Instant::now() + Duration::from_secs(60);
        while builders.lock().unwrap().len() < cores && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let never_waits = |k: &Kernel| k.device_entry(Launch::new(1, 1).programmatic(), || {});
        Module::build("early", never_waits)?.compile(Target::Sm90)
    };
    let tuner = Tuner::new(&gpu(1)).with_folder(folder.path());
    let (tuned, warnings) = take_warnings(|| {
        tuner.tune((), &USUAL, build, |_, program, work| work.call(&program.function("early")?, ()))
    });
    assert_eq!(tuned.unwrap().basis, Basis::Measured);
    assert_eq!(builders.lock().unwrap().len(), cores);
    assert_eq!(warnings.len(), USUAL.len(), "{warnings:?}");
}
