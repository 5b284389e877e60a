//! A launch that may overlap the one before it.

use ptx_sim::{Device, FaultKind, Options};

use crate::harness::kernel;

const WAIT: &str = "griddepcontrol.wait;";
const EARLY: &str = "griddepcontrol.launch_dependents;";
const WRITE: &str = "st.u32 [%own], 7;";
const READ: &str = "ld.u32 %r0, [%own]; st.u32 [%own + 1024], %r0;";

/// Whether `second` races with `first`. That must not depend on the seed or the host's threads.
fn races(first: &str, second: &str, programmatic: bool) -> bool {
    let verdicts = [(0, 1), (0, 3), (5, 3)].map(|(seed, threads)| {
        let mut options = Options::default();
        options.seed = seed;
        options.threads = threads;
        let mut device = Device::with_options(options);
        let out = device.allocate::<u32>(1024).unwrap();
        let mut launch = |body: &str, programmatic| {
            let mut test = kernel(body).on(4, 64);
            test.config.programmatic = programmatic;
            let kernel = device.load(&test.ptx()).unwrap().kernel("test").unwrap();
            device.launch(&kernel, test.config, &[&out])
        };
        launch(first, false).unwrap();
        let Err(error) = launch(second, programmatic) else { return false };
        assert_eq!(error.fault().unwrap().kind, FaultKind::Race);
        assert!(error.to_string().contains("put `griddepcontrol.wait` before it"), "{error}");
        true
    });
    assert_eq!(verdicts, [verdicts[0]; 3]);
    verdicts[0]
}

#[test]
fn the_output_of_the_kernel_before_is_touched_only_after_the_wait() {
    for touch in [READ, "st.u32 [%own], 1;", "red.add.u32 [%own], 1;"] {
        assert!(races(WRITE, &format!("{touch} {WAIT}"), true));
        assert!(!races(WRITE, &format!("{WAIT} {touch}"), true));
        assert!(!races(WRITE, touch, false));
    }
    assert!(!races(WRITE, &format!("ld.u32 %r1, [%own + 2048]; {WAIT} {READ}"), true));
}

#[test]
fn one_threads_wait_serves_those_that_it_then_meets() {
    let one_waits = format!("setp.eq.u32 %p0, %t, 0; @%p0 {WAIT}");
    assert!(races(WRITE, &format!("{one_waits} {READ}"), true));
    assert!(!races(WRITE, &format!("{one_waits} bar.sync 0; {READ}"), true));
}

#[test]
fn its_input_is_free_unless_it_let_the_next_start_early() {
    assert!(!races(READ, WRITE, true));
    assert!(races(&format!("{EARLY} {READ}"), WRITE, true));
}

#[test]
fn a_fence_before_the_early_start_releases_what_came_before_it() {
    let fence = "fence.acq_rel.gpu;";
    assert!(!races(&format!("{WRITE} {fence} {EARLY}"), READ, true));
    assert!(races(&format!("{WRITE} {EARLY}"), READ, true));
    assert!(races(&format!("{fence} {EARLY} {WRITE}"), READ, true));
}

#[test]
fn one_lanes_fence_serves_a_lane_that_it_then_meets() {
    let fenced = format!(
        "setp.eq.u32 %p0, %lane, 0; setp.eq.u32 %p1, %lane, 1;
         {WRITE} bar.warp.sync -1; @%p0 fence.acq_rel.gpu;"
    );
    assert!(!races(&format!("{fenced} bar.warp.sync -1; @%p1 {EARLY}"), READ, true));
    assert!(races(&format!("{fenced} @%p1 {EARLY}"), READ, true));
}

#[test]
fn a_flag_may_stand_for_the_wait() {
    let raise = format!("{EARLY} {WRITE} red.release.gpu.add.u32 [%out + 4092], 1;");
    let poll =
        "again: ld.acquire.gpu.u32 %r1, [%out + 4092]; setp.lt.u32 %p0, %r1, 256; @%p0 bra again;";
    assert!(!races(&raise, &format!("{poll} {READ}"), true));
    assert!(races(&raise, &format!("{READ} {poll}"), true));
    let relaxed = poll.replace("acquire", "relaxed");
    assert!(races(&raise, &format!("{relaxed} {READ}"), true));
    assert!(races(&raise, &format!("{relaxed} fence.acq_rel.cta; {READ}"), true));
    assert!(!races(&raise, &format!("{relaxed} fence.acq_rel.gpu; {READ}"), true));
}
