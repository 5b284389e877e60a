//! How warnings are reported.

use ptx_sim::{Device, Error, Fault, FaultKind};

use crate::harness::*;

/// From block 3 on, half of a warp skips two barriers. Then each thread runs `last`.
fn skipping(last: &str) -> Test {
    let body = format!(
        "setp.ge.u32 %p0, %t, 16; setp.ge.and.u32 %p0, %block, 3, %p0; @%p0 bra done;
         bar.sync 0;
         bar.sync 1;
         done: {last}"
    );
    kernel(body).on(40, 32).with(|options| options.capture_warnings = true)
}

/// The outcome of the last of so many launches, and the warnings of all.
fn launch(test: &Test, times: usize) -> (Result<Vec<u32>, Error>, Vec<Fault>) {
    let mut device = Device::with_options(test.options.clone());
    let kernel = device.load(&test.ptx()).unwrap().kernel("test").unwrap();
    let out = device.allocate::<u32>(test.words).unwrap();
    let outcome =
        (0..times).try_for_each(|_| device.launch(&kernel, test.config, &[&out]).map(drop));
    (outcome.and_then(|()| device.read(out)), device.take_warnings())
}

#[test]
fn each_place_warns_once_and_the_run_goes_on() {
    let (words, warnings) = launch(&skipping("st.u32 [%own], 7;"), 3);
    assert_eq!(words.unwrap(), [7; 40 * 32]);
    let places = warnings.iter().map(|warning| (&*warning.place.text, warning.place.block[0]));
    assert_eq!(places.collect::<Vec<_>>(), [("bar.sync 0", 3), ("bar.sync 1", 3)]);
    assert!(warnings[0].is_warning);
    assert!(warnings[0].to_string().starts_with("warning[divergent_barrier]: "));
}

#[test]
fn warnings_do_not_depend_on_host_threads_or_on_a_restart() {
    // Blocks that communicate start again on one host thread.
    for last in ["", "red.add.u32 [%out], 1;"] {
        for seed in [0, 5] {
            let on = |threads| {
                let test = skipping(last).with(|it| (it.seed, it.threads) = (seed, threads));
                launch(&test, 1).1
            };
            assert_eq!(on(1).len(), 2);
            assert_eq!([on(2), on(7)], [on(1), on(1)]);
        }
    }
}

#[test]
fn a_fault_keeps_the_warnings_before_it() {
    let (outcome, warnings) = launch(&skipping("setp.eq.u32 %p0, %block, 9; @%p0 trap;"), 1);
    assert_eq!(outcome.unwrap_err().fault().unwrap().kind, FaultKind::Trap);
    assert_eq!(warnings.len(), 2);
}

#[test]
fn a_strict_run_stops_at_the_first() {
    let (_, lenient) = launch(&skipping(""), 1);
    let (outcome, warnings) = launch(&skipping("").with(|options| options.strict = true), 1);
    assert_eq!(
        outcome.unwrap_err().to_string(),
        lenient[0].to_string().replace("warning[", "error[")
    );
    assert_eq!(warnings, []);
}
