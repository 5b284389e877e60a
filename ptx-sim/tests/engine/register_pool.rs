//! `setmaxnreg`.

use ptx_sim::{Device, FaultKind, LaunchConfig};

/// Runs a warpgroup for each of `roles`, under several seeds, and gives the kind of fault.
fn run(directives: &str, roles: &[&str]) -> Option<FaultKind> {
    let arms = roles.iter().enumerate().map(|(group, role)| {
        let role = role.replace("inc", "setmaxnreg.inc.sync.aligned.u32");
        let role = role.replace("dec", "setmaxnreg.dec.sync.aligned.u32");
        format!("setp.ne.u32 %p, %group, {group}; @%p bra past{group}; {role} past{group}:")
    });
    let ptx = format!(
        ".version 8.0 .target sm_90a .address_size 64
         .entry roles() {directives} {{
             .reg .pred %p; .reg .b32 %group;
             mov.u32 %group, %tid.x; shr.u32 %group, %group, 7; {} ret;
         }}",
        arms.collect::<String>()
    );
    let kinds = [0, 1, 2].map(|seed| {
        let mut device = Device::new();
        device.options.seed = seed;
        let kernel = device.load(&ptx).unwrap().kernel("roles").unwrap();
        let outcome = device.launch(&kernel, LaunchConfig::new(2, 128 * roles.len() as u32), &[]);
        outcome.err().map(|error| error.fault().unwrap().kind)
    });
    assert_eq!(kinds, [kinds[0]; 3]);
    kinds[0]
}

#[test]
fn an_increase_waits_for_what_decreases_release() {
    for directives in [
        ".maxnreg 168",
        ".maxnreg 165",
        ".reqntid 384 .minnctapersm 1",
        ".maxnreg 200 .maxntid 384 .minnctapersm 1",
    ] {
        assert_eq!(run(directives, &["inc 232;", "inc 232;", "dec 40;"]), None);
        assert_eq!(
            run(directives, &["inc 232;", "inc 232;", "dec 48;"]),
            Some(FaultKind::Deadlock)
        );
    }
    // Two blocks must fit, so each thread starts with 128.
    let halves = ".maxntid 256 .minnctapersm 2";
    assert_eq!(run(halves, &["dec 24;", "inc 232;"]), None);
    assert_eq!(run(halves, &["dec 24;", "inc 240;"]), Some(FaultKind::Deadlock));
}

#[test]
fn only_a_decrease_fills_the_pool() {
    assert_eq!(run(".maxnreg 128", &["", "inc 136;"]), Some(FaultKind::Deadlock));
    let too_late = ["barrier.sync 0; dec 64;", "inc 192; barrier.sync 0;"];
    assert_eq!(run(".maxnreg 128", &too_late), Some(FaultKind::Deadlock));
    let in_turn = ["dec 64; barrier.sync 0; inc 192;", "inc 192; barrier.sync 0; dec 64;"];
    assert_eq!(run(".maxnreg 128", &in_turn), None);
}

#[test]
fn a_change_must_go_the_way_that_it_says() {
    for role in ["dec 64; dec 72;", "inc 120; inc 128;"] {
        assert_eq!(run(".maxnreg 128", &[role]), Some(FaultKind::InvalidOperand));
    }
}

#[test]
fn the_count_at_the_start_is_the_one_that_ptxas_picks() {
    // No more than the highest request.
    assert_eq!(run(".maxnreg 255", &["dec 40;", "inc 200;"]), None);
    // With no bound, it ignores the instruction.
    for directives in ["", ".maxntid 256"] {
        assert_eq!(run(directives, &["inc 256;", "inc 24;"]), None);
    }
}
