//! The race of a plain load is only a warning if its value is never used, or seeds a swap.

use ptx_sim::FaultKind::{Race, UndefinedValue, UninitializedSharedRead};
use ptx_sim::{Device, Fault};

use crate::harness::{Test, assert_contains, kernel};

/// Asserts the result, and that each schedule warns with `words`, and faults if it is strict.
#[track_caller]
fn only_warns(test: &Test, words: &str, word: impl Fn(u32) -> u32) {
    for seed in 0..4 {
        let warnings = [1, 3].map(|threads| {
            let mut device = Device::with_options(test.options.clone());
            device.options.seed = seed;
            device.options.threads = threads;
            device.options.capture_warnings = true;
            let kernel = device.load(&test.ptx()).unwrap().kernel("test").unwrap();
            let out = device.allocate::<u32>(test.words).unwrap();
            let launched = device.launch(&kernel, test.config, &[&out]);
            launched.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let expected: Vec<_> = (0..test.words as u32).map(&word).collect();
            assert_eq!(device.read(out).unwrap(), expected, "seed {seed}");
            device.take_warnings()
        });
        assert_eq!(warnings[0], warnings[1]);
        assert!(!warnings[0].is_empty(), "seed {seed} gave no warning");
        warnings[0].iter().for_each(|warning| assert_contains(warning, words));
    }
    test.clone().with(|options| options.strict = true).faults(Race);
}

#[track_caller]
fn is_an_error(test: &Test) -> Fault {
    test.clone().with(|options| options.strict = false).faults(Race)
}

fn lenient(body: &str) -> Test {
    kernel(body).with(|options| options.strict = false)
}

const UNUSED: &str = "is never used";
const SEED: &str = "only seeds a compare-and-swap";

#[test]
fn the_unused_part_of_a_wide_load_may_race() {
    // Each thread reads its mirror's pair of words, of which the second is still being written.
    let test = lenient(
        "mov.u32 %r4, s; mad.lo.u32 %r5, %t, 8, %r4; st.shared.u32 [%r5], %t; bar.sync 0;
         st.shared.u32 [%r5 + 4], 1; sub.u32 %r5, 63, %t; mad.lo.u32 %r5, %r5, 8, %r4;
         ld.shared.v2.u32 {%r0, %r1}, [%r5]; st.u32 [%own], %r0;",
    );
    let test = test.on(2, 64);
    only_warns(&test, UNUSED, |i| 63 - i % 64);
    is_an_error(&test.replacing("[%own], %r0", "[%own], %r1"));
}

#[test]
fn a_load_may_race_in_the_threads_that_do_not_use_it() {
    // Whichever warp comes first, one reads before the write and one after.
    for user in 0..3 {
        let test = lenient(&format!(
            "shr.u32 %r1, %t, 5; setp.eq.u32 %p0, %r1, {user}; setp.eq.u32 %p1, %t, 32 * {user};
             @%p1 st.shared.u32 [s], 7; bar.sync 0;
             ld.shared.u32 %r0, [s]; bar.warp.sync -1; @%p1 st.shared.u32 [s], 8;
             selp.u32 %r0, %r0, 0, %p0; st.u32 [%own], %r0;"
        ));
        let test = test.on(1, 96);
        only_warns(&test, UNUSED, |t| if t / 32 == user { 7 } else { 0 });
        let one_more = format!("setp.eq.or.u32 %p0, %t, {}, %p0; selp.u32", (32 * user + 40) % 96);
        is_an_error(&test.replacing("selp.u32", &one_more));
    }
}

#[test]
fn every_use_of_a_value_that_races_is_an_error() {
    let racing = |using: &str| {
        let test = lenient(&format!(
            "setp.eq.u32 %p0, %block, 2; @%p0 st.u32 [%out + 8], 4; @%p0 ret;
             ld.u32 %r0, [%out + 8]; {using}"
        ));
        test.on(3, 1)
    };
    only_warns(&racing("add.u32 %r0, %r0, 1; st.shared.u32 [s], %r0;"), UNUSED, |i| 4 * (i / 2));
    for using in [
        "st.u32 [%own], %r0;",
        "setp.eq.u32 %p1, %r0, 0; @%p1 ret;",
        "ld.shared.u32 %r1, [%r0 + 1024];",
        "red.shared.add.u32 [s], %r0;",
        "atom.cas.b32 %r1, [%own], 0, %r0;",
        "st.shared.u32 [s], %r0; ld.shared.u8 %r1, [s + 3]; st.u32 [%own], %r1;",
        // The later load is the only one that the shadow keeps.
        "ld.u32 %r1, [%out + 8]; bar.sync 0; ld.u32 %r1, [%out + 8]; st.u32 [%own], %r0;",
    ] {
        let fault = is_an_error(&racing(using));
        assert_eq!(fault.earlier.unwrap().text, "ld.u32 %r0, [%out + 8]", "{using}");
    }
}

#[test]
fn one_block_among_many_that_uses_its_load_is_found() {
    let test = lenient(
        "setp.eq.u32 %p0, %block, 99; @%p0 st.u32 [%out], 4; @%p0 ret;
         ld.u32 %r0, [%out]; setp.eq.u32 %p1, %block, 1000; @%p1 st.u32 [%own], %r0;",
    );
    let test = test.on(100, 32);
    only_warns(&test, UNUSED, |i| if i == 0 { 4 } else { 0 });
    is_an_error(&test.replacing("1000", "57"));
}

/// Every thread adds 3 to the first word.
fn swapping_loop() -> Test {
    let test = lenient(
        "ld.u32 %r0, [%out]; mov.u32 %r7, %r0;
         again: mov.u32 %r1, %r0; add.u32 %r2, %r1, 3;
         atom.cas.b32 %r0, [%out], %r1, %r2; setp.ne.u32 %p0, %r0, %r1; @%p0 bra again;
         ret;",
    );
    test.on(3, 40)
}

#[test]
fn a_plain_load_may_seed_a_compare_and_swap() {
    let sum = |i| if i == 0 { 360 } else { 0 };
    only_warns(&swapping_loop(), SEED, sum);

    let call = "call (%r2), step, (%r1);";
    let step = ".func (.reg .b32 %new) step(.reg .b32 %old) {
        .reg .pred %odd; .reg .b32 %copy; .local .b32 spill;
        st.local.b32 [spill], %old; ld.local.b32 %copy, [spill]; setp.gt.u32 %odd, %copy, 1000;
        @%odd trap; add.u32 %new, %copy, 3; }";
    only_warns(&swapping_loop().replacing("add.u32 %r2, %r1, 3;", call).after(step), SEED, sum);

    // What a successful swap expected is no longer a guess.
    let mark = "div.u32 %r1, %r1, 3; mad.wide.u32 %rd0, %r1, 4, %out; st.u32 [%rd0 + 4], 1;";
    let tickets = swapping_loop().replacing("ret;", mark).words(121);
    only_warns(&tickets, SEED, |i| if i == 0 { 360 } else { 1 });
}

#[test]
fn a_seed_that_is_also_used_is_an_error() {
    let test = swapping_loop().words(121);
    is_an_error(&test.replacing("again:", "st.u32 [%own + 4], %r0; again:"));
    is_an_error(&test.replacing("@%p0 bra again;", "st.u32 [%own + 4], %r7;"));
    // A second load that races is no seed, though it goes into the same swap.
    let addend = "st.shared.u32 [%mine], %t; ld.shared.u32 %r6, [s]; again:";
    let fault = is_an_error(&test.replacing("again:", addend).replacing("%r1, 3", "%r1, %r6"));
    assert_contains(fault, "shared address");
}

#[test]
fn a_seed_that_is_used_is_an_error_even_where_every_first_guess_is_right() {
    // Under seed 0, each block is alone when it swaps.
    let test = swapping_loop().on(20, 1).words(21);
    is_an_error(&test.replacing("ret;", "st.u32 [%own + 4], %r7;"));
    is_an_error(&test.replacing("@%p0 bra again;", "st.u32 [%own + 4], %r1;"));
}

const SPARES: &str = "only spares a needless update";

#[test]
fn a_plain_load_may_spare_an_update_that_would_change_nothing() {
    let test = lenient(
        "ld.u32 %r0, [%out]; setp.ge.u32 %p0, %r0, %i; @%p0 bra done;
         red.max.u32 [%out], %i; done:",
    );
    let test = test.on(3, 40);
    only_warns(&test, SPARES, |i| if i == 0 { 119 } else { 0 });
    is_an_error(&test.replacing("red.max", "red.add"));
    is_an_error(&test.replacing("red.max", "st.u32 [%own + 4], 1; red.max").words(121));
    let elsewhere = test.replacing("[%out], %i;", "[%out + 4], %i;");
    is_an_error(&elsewhere.replacing("done:", "done: red.max.u32 [%out], %i;"));
}

#[test]
fn only_the_update_s_result_may_say_who_came_first() {
    // The first to visit a vertex counts it.
    let test = lenient(
        "ld.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 0; @%p0 bra done;
         atom.or.b32 %r1, [%out], 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra done;
         red.add.u32 [%out + 4], 1; done:",
    );
    let test = test.on(3, 40);
    only_warns(&test, SPARES, |i| u32::from(i < 2));
    is_an_error(&test.replacing("setp.ne.u32 %p0, %r1, 0; @%p0 bra done;", ""));
}

#[test]
fn a_hash_table_may_look_at_a_slot_before_it_swaps() {
    // Each thread puts one of 16 keys in the first slot that is free, and then counts the keys.
    let test = lenient(
        ".shared .u32 table[32]; setp.lt.u32 %p3, %t, 32; @%p3 st.shared.u32 table[%t], 0;
         bar.sync 0; and.b32 %r2, %t, 15; add.u32 %r2, %r2, 1; mov.u32 %r3, table;
         probe: ld.shared.u32 %r0, [%r3]; setp.eq.u32 %p0, %r0, %r2; @%p0 bra done;
         setp.ne.u32 %p0, %r0, 0; @%p0 bra next;
         atom.shared.cas.b32 %r0, [%r3], 0, %r2; setp.eq.u32 %p0, %r0, 0;
         setp.eq.or.u32 %p0, %r0, %r2, %p0; @%p0 bra done;
         next: add.u32 %r3, %r3, 4; bra probe;
         done: bar.sync 0; ld.shared.u32 %r0, table[%lane]; setp.ne.u32 %p0, %r0, 0;
         vote.sync.ballot.b32 %r0, %p0, -1; popc.b32 %r0, %r0; st.u32 [%own], %r0;",
    );
    only_warns(&test.on(1, 96), SPARES, |_| 16);
}

#[test]
fn a_swap_confirms_only_the_load_that_seeds_it() {
    // Each block is alone when it swaps, so every first guess is right.
    let other = "ld.u32 %r6, [%out + 4]; red.add.u32 [%out + 4], 1; again:";
    let test = swapping_loop().on(20, 1).words(22).replacing("again:", other);
    is_an_error(&test.replacing("ret;", "st.u32 [%own + 8], %r6;"));
}

#[test]
fn two_seeds_stay_apart_through_memory() {
    let test = lenient(
        ".local .b32 spill[2];
         ld.u32 %r0, [%out]; ld.u32 %r3, [%out + 4];
         st.local.u32 [spill], %r0; st.local.u32 [spill + 4], %r3;
         ld.local.u32 %r0, [spill];
         first: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1;
         atom.cas.b32 %r0, [%out], %r1, %r2; setp.ne.u32 %p0, %r0, %r1; @%p0 bra first;
         ld.local.u32 %r0, [spill + 4];
         second: mov.u32 %r1, %r0; add.u32 %r2, %r1, 2;
         atom.cas.b32 %r0, [%out + 4], %r1, %r2; setp.ne.u32 %p0, %r0, %r1; @%p0 bra second;",
    );
    only_warns(&test.on(2, 40).words(2), SEED, |i| 80 * (i + 1));
}

#[test]
fn a_seed_may_be_a_word_of_which_only_a_field_was_written() {
    let test = lenient(
        "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u16 [s], 0; bar.sync 0;
         setp.ne.u32 %p2, %lane, 0; @%p2 bra done; ld.shared.u32 %r0, [s];
         again: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1; bfi.b32 %r2, %r2, %r1, 0, 16;
         atom.shared.cas.b32 %r0, [s], %r1, %r2; setp.ne.u32 %p1, %r0, %r1; @%p1 bra again;
         done: bar.sync 0; ld.shared.u16 %r0, [s]; st.u32 [%own], %r0;",
    );
    let test = test.on(1, 96);
    only_warns(&test, SEED, |_| 3);
    test.replacing("ld.shared.u16", "ld.shared.u32").faults(UninitializedSharedRead);
}

#[test]
fn a_seed_does_not_hide_an_undefined_value() {
    // Only the first try adds what nothing wrote, and adds it to the seed.
    swapping_loop().replacing("%r1, 3;", "%r1, %r5; mov.u32 %r5, 3;").faults(UndefinedValue);
}

#[test]
fn a_seed_may_spare_its_swap_but_decide_no_write() {
    let greatest = lenient(
        "ld.u32 %r0, [%out];
         again: setp.ge.u32 %p1, %r0, %i; @%p1 bra done;
         mov.u32 %r1, %r0; atom.cas.b32 %r0, [%out], %r1, %i;
         setp.ne.u32 %p0, %r0, %r1; @%p0 bra again;
         st.shared.u32 [%mine], 1;
         done: st.u32 [%own + 4], 1;",
    );
    let test = greatest.on(3, 40).words(121);
    only_warns(&test, SEED, |i| if i == 0 { 119 } else { 1 });
    is_an_error(&test.replacing("@%p1 bra done;", "@!%p1 st.u32 [%own + 4], 2; @%p1 bra done;"));
    is_an_error(&test.replacing("@%p1 bra done;", "@%p1 bra done; red.add.u32 [%own + 4], 2;"));
}

#[test]
fn a_lock_free_push_may_store_its_seed() {
    // Each thread pushes its node, and then the first walks the list and counts them.
    let push = lenient(
        "setp.eq.u32 %p1, %t, 0; @%p1 st.u32 [HEAD], 0; bar.sync 0;
         add.u32 %r2, %t, 1; mad.wide.u32 %rd1, %r2, 4, HEAD; ld.u32 %r0, [HEAD];
         again: mov.u32 %r1, %r0; st.u32 [%rd1], %r1;
         atom.release.cas.b32 %r0, [HEAD], %r1, %r2; setp.ne.u32 %p0, %r0, %r1; @%p0 bra again;
         bar.sync 0; @!%p1 ret; mov.u32 %r3, 0; ld.u32 %r0, [HEAD];
         walk: add.u32 %r3, %r3, 1; mad.wide.u32 %rd1, %r0, 4, HEAD; ld.u32 %r0, [%rd1];
         setp.ne.u32 %p0, %r0, 0; @%p0 bra walk; st.u32 [%out], %r3;",
    );
    for (space, name) in [("global", "nodes"), ("shared", "s")] {
        let mut test = push.replacing("HEAD", "%rd7").after(".global .u32 nodes[71];");
        test.body.insert_str(0, &format!("cvta.{space}.u64 %rd7, {name};"));
        let test = test.on(1, 70).words(1);
        only_warns(&test, SEED, |_| 70);
        // A thread whose guess was wrong leaves it in its node.
        let store = "mov.u32 %r1, %r0; st.u32 [%rd1], %r1;";
        is_an_error(
            &test.replacing(
                &format!("again: {store}"),
                &format!("{store} again: mov.u32 %r1, %r0;"),
            ),
        );
    }
}

#[test]
fn polling_a_lock_with_a_plain_load_is_an_error() {
    let test = lenient(
        "wait: ld.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 0; @%p0 bra wait;
         atom.acquire.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra wait;
         atom.release.exch.b32 %r0, [%out], 0;",
    );
    let test = test.on(4, 1);
    is_an_error(&test);
    test.replacing("ld.u32", "ld.relaxed.gpu.u32").gives(|_| 0);
}
