//! The simulator's tuned paths give what its plain rules give, on any number of host threads.
//!
//! The plain run makes no assumptions, so each access goes through a shadow and atomics are applied
//! at once. It is profiled, so each instruction is stepped alone. Its shuffles are reached by the two
//! halves of a warp at different statements, so they meet as any collective does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use ptx_sim::{Accessed, Device, FaultKind};

use crate::harness::{Test, kernel};

const BLOCKS: u32 = 6;
/// The last warp is not full.
const THREADS: u32 = 80;
/// The bytes of each buffer, and of each block's part of the one that it writes.
const PART: u32 = 8192;

const DECLARATIONS: &str = ".global .align 16 .b8 input[8192]; .global .align 16 .b8 sums[64];";

/// `%r7` gathers all that a thread has seen. Shared memory starts as defined but for its end.
const START: &str = "
    .shared .align 16 .b8 tile[4096]; .reg .b32 %tile; .reg .b64 %input, %sums, %part; .reg .f32 %f;
    mov.u32 %tile, tile; mov.u64 %input, input; mov.u64 %sums, sums;
    mad.wide.u32 %part, %block, 8192, %out; mov.u32 %r7, %i;
    mad.lo.u32 %r0, %t, 16, %tile; mad.lo.u32 %r1, %i, 0x01030507, 11;
    st.shared.v4.u32 [%r0], {%r1, %t, %i, %r1}; st.shared.v4.u32 [%r0 + 1280], {%i, %r1, %r1, %t};
    st.shared.v4.u32 [%r0 + 2560], {%t, %i, %r1, %i}; bar.sync 0;";

const END: &str = "mad.wide.u32 %rd0, %t, 4, %part; st.global.u32 [%rd0 + 7680], %r7;";

/// A program in its usual spelling, and in the one for the plain run. Both have the same lines.
#[derive(Default)]
struct Program {
    texts: [String; 2],
    /// How much of a block's part has been given to stores.
    stored: u32,
}

/// Sets `%p0` in some threads.
fn some_threads(random: &mut Rng) -> String {
    let lanes = match random.u8(..6) {
        0 => 1 << random.u32(..32),
        1 => random.u32(1..),
        _ => u32::MAX,
    };
    format!("shr.u32 %r0, {lanes}, %lane; and.b32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0;")
}

/// Sets `%r0` to an index below 160. Unless `is_apart`, threads may share one.
fn index(random: &mut Rng, is_apart: bool) -> &'static str {
    let patterns = [
        "mov.u32 %r0, %t;",
        "mov.u32 %r0, %t;",
        "xor.b32 %r0, %t, 5;",
        "shl.b32 %r0, %t, 1;",
        "sub.u32 %r0, 159, %t;",
        "mov.u32 %r0, 3;",
        "and.b32 %r0, %t, 15;",
        "shr.u32 %r0, %t, 4; shl.b32 %r0, %r0, 4;",
    ];
    patterns[random.usize(..if is_apart { 5 } else { patterns.len() })]
}

/// The type, registers and bytes of an access.
fn shape(random: &mut Rng) -> (&'static str, &'static str, u32) {
    let shapes = [
        ("u8", "%r2", 1),
        ("s8", "%r2", 1),
        ("u16", "%r2", 2),
        ("u32", "%r2", 4),
        ("u32", "%r2", 4),
        ("u64", "%rd2", 8),
        ("v2.u32", "{%r2, %r3}", 8),
        ("v4.u32", "{%r2, %r3, %r4, %r5}", 16),
    ];
    shapes[random.usize(..shapes.len())]
}

const FILL: &str = "add.u32 %r2, %r7, 1; add.u32 %r3, %r7, 2; not.b32 %r4, %r7; mov.u32 %r5, %t;
    mov.b64 %rd2, {%r3, %r4};";
const ABSORB: &str = "mad.lo.u32 %r7, %r7, 3, %r2; mad.lo.u32 %r7, %r7, 5, %r3; xor.b32 %r7, %r7, %r4;
    add.u32 %r7, %r7, %r5; mov.b64 {%r2, %r3}, %rd2; mad.lo.u32 %r7, %r3, 7, %r7; add.u32 %r7, %r7, %r2;";

impl Program {
    fn random(random: &mut Rng) -> Self {
        let mut program = Self::default();
        for _ in 0..random.usize(2..16) {
            match random.u8(..12) {
                0..4 => program.shared_access(random),
                4..7 => program.global_access(random),
                7..9 => program.atomic(random),
                9 => program.shuffle(random),
                _ => program.barrier(random),
            }
        }
        program
    }

    fn push(&mut self, text: &str) {
        self.texts.iter_mut().for_each(|own| *own += &format!("{text}\n"));
    }

    fn access(&mut self, random: &mut Rng, space: &str, is_store: bool, start: u32) {
        let (ty, registers, bytes) = shape(random);
        let base = match (space, is_store || random.u8(..12) == 0) {
            ("shared", _) => "cvt.u64.u32 %rd0, %tile;",
            (_, true) => "mov.u64 %rd0, %part;",
            (_, false) => "mov.u64 %rd0, %input;",
        };
        let start = start + u32::from(random.u8(..100) == 0);
        let access = match is_store {
            true => format!("st.{space}.{ty} [%rd0 + {start}], {registers};"),
            false => format!("ld.{space}.{ty} {registers}, [%rd0 + {start}];"),
        };
        // An unguarded access is part of a straight.
        let guard = if random.bool() { "@%p0" } else { "" };
        let threads = some_threads(random);
        let is_apart = is_store && random.u8(..20) != 0;
        let index = index(random, is_apart);
        self.push(&format!(
            "{FILL} {threads} {index} {base} mad.wide.u32 %rd0, %r0, {bytes}, %rd0; {guard} {access} {ABSORB}"
        ));
    }

    fn shared_access(&mut self, random: &mut Rng) {
        let is_store = random.u8(..3) == 0;
        let is_guarded = is_store && random.bool();
        let barrier = if is_guarded { "bar.sync 0;" } else { "" };
        let start = 16 * random.u32(..100);
        self.push(barrier);
        self.access(random, "shared", is_store, start);
        self.push(barrier);
    }

    fn global_access(&mut self, random: &mut Rng) {
        let is_store = random.bool() && self.stored < 7680;
        let start = if is_store { self.stored } else { 16 * random.u32(..300) };
        self.access(random, "global", is_store, start);
        self.stored += if is_store && random.u8(..8) != 0 { 2560 } else { 0 };
    }

    /// Sums of floats of many sizes depend on their order.
    fn atomic(&mut self, random: &mut Rng) {
        let updates = [
            "red.global.add.f32 [%rd0], %f;",
            "atom.global.add.f32 %r6, [%rd0], %f;",
            "red.global.max.u32 [%rd0 + 32], %r7;",
            "atom.global.add.u32 %r2, [%rd0 + 32], 3;",
            "atom.global.exch.b32 %r2, [%rd0 + 32], %r7;",
            "atom.global.cas.b32 %r2, [%rd0 + 32], 0, %i;",
            "red.global.add.f32 [%rd0], %f; fence.acq_rel.gpu;",
            "red.shared.add.u32 [%tile + 4], 1;",
            "ld.global.u32 %r2, [%rd0];",
        ];
        let usual = if random.u8(..4) == 0 { updates.len() } else { 6 };
        let update = updates[random.usize(..usual)];
        let threads = some_threads(random);
        self.push(&format!(
            "{FILL} {threads} and.b32 %r0, %t, 3; mad.wide.u32 %rd0, %r0, 4, %sums;
             cvt.rn.f32.s32 %f, %r7; @%p0 {update} {ABSORB}"
        ));
    }

    fn shuffle(&mut self, random: &mut Rng) {
        let mode = ["up", "down", "bfly", "idx"][random.usize(..4)];
        // Segments of 16 lanes or fewer, so that the last warp's sources exist.
        let bounds = [0x10, 0x18, 0x1c][random.usize(..3)] << 8 | if mode == "up" { 0 } else { 31 };
        let amount = match random.bool() {
            true => format!("mov.u32 %r0, {};", random.u32(..16)),
            false => "and.b32 %r0, %r7, 15;".to_owned(),
        };
        let shuffle = format!("shfl.sync.{mode}.b32 %r2|%p1, %r7, %r0, {bounds}, -1;");
        let label = self.texts[0].len();
        let apart = format!(
            "setp.lt.u32 %p0, %lane, 8; @%p0 bra low{label}; {shuffle} bra both{label}; low{label}: {shuffle} both{label}:"
        );
        self.push(&format!("{FILL} {amount}"));
        self.texts[0] += &shuffle;
        self.texts[1] += &apart;
        self.push(&format!("selp.u32 %r3, 1, 0, %p1; {ABSORB}"));
    }

    /// A warp that only arrives is not ordered after the others.
    fn barrier(&mut self, random: &mut Rng) {
        self.push(match random.u8(..4) {
            0 => "setp.lt.u32 %p0, %t, 32; @%p0 barrier.arrive 1, 96; @!%p0 barrier.sync 1, 96;",
            1 => "bar.warp.sync -1;",
            _ => "bar.sync 0;",
        });
    }

    fn test(&self, is_plain: bool) -> Test {
        let test = kernel(format!("{START}\n{}{END}", self.texts[usize::from(is_plain)]));
        test.after(DECLARATIONS).on(BLOCKS, THREADS).words((BLOCKS * PART / 4) as usize).with(
            |it| {
                it.capture_warnings = true;
                it.assumes = !is_plain;
                it.profile = is_plain;
            },
        )
    }
}

/// All that a launch shows.
#[derive(Debug, PartialEq)]
struct Observed {
    outcome: Result<(Vec<u32>, Vec<u8>), String>,
    warnings: Vec<String>,
    /// With checks off, no access is known to be strong.
    accesses: Option<Vec<Accessed>>,
}

fn observe(test: &Test) -> Observed {
    let mut device = Device::with_options(test.options.clone());
    let module = device.load(&test.ptx()).unwrap_or_else(|error| panic!("{error}"));
    let input = module.variable("input").unwrap();
    let numbers: Vec<_> = (0..PART / 4).map(|at| at.wrapping_mul(0x9e37_79b9)).collect();
    device.write(input, bytemuck::cast_slice(&numbers)).unwrap();
    let out = device.allocate::<u32>(test.words).unwrap();
    let launched = device.launch(&module.kernel("test").unwrap(), test.config, &[&out]);
    let sums = module.variable("sums").unwrap();
    let outcome = launched.and_then(|_| Ok((device.read(out)?, device.read(sums)?)));
    Observed {
        outcome: outcome.map_err(|error| error.to_string()),
        warnings: device.take_warnings().iter().map(ToString::to_string).collect(),
        accesses: test.options.checks.then(|| device.last_accesses()),
    }
}

#[test]
fn random_kernels_show_the_same_with_and_without_shortcuts() {
    let mut clean = 0;
    let mut faulty = 0;
    for number in 0..400 {
        let mut random = Rng::with_seed(number);
        let program = Program::random(&mut random);
        let checks = number % 8 != 0;
        // The spelling of a shuffle moves the turns of a seed.
        let seed = if program.texts[0] == program.texts[1] { number % 3 / 2 * number } else { 0 };
        let test =
            |is_plain| program.test(is_plain).with(|it| (it.checks, it.seed) = (checks, seed));
        let plain = observe(&test(true));
        for threads in 1..=3 {
            let tuned = test(false).with(|options| options.threads = threads);
            assert!(
                observe(&tuned) == plain,
                "program {number}, {threads} threads:\n{}",
                tuned.body
            );
        }
        *(if plain.outcome.is_ok() { &mut clean } else { &mut faulty }) += 1;
    }
    assert!(clean > 150 && faulty > 50, "{clean} were clean, and {faulty} faulty");
}

/// How many host threads ran to the end, in all attempts at the launch.
fn shares(test: &Test) -> usize {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let test = test.clone().with(|options| {
        options.threads = 3;
        options.progress = Some(Arc::new(move |_| _ = counter.fetch_add(1, Relaxed)));
    });
    test.run();
    count.load(Relaxed)
}

#[test]
fn blocks_that_meet_only_in_atomics_run_once_on_all_threads() {
    let sum = kernel("red.add.u32 [%out], 1;").on(40, 64).words(1);
    sum.gives(|_| 40 * 64);
    assert_eq!(shares(&sum), 3);

    let tickets = kernel("atom.add.u32 %r0, [%out], 1; st.u32 [%own + 4], %r0;");
    let tickets = tickets.on(40, 64).words(1 + 40 * 64);
    assert!(tickets.run()[1..].iter().copied().eq(0..40 * 64));
    assert_eq!(shares(&tickets), 3);
}

#[test]
fn more_reductions_than_are_ever_queued_keep_their_order() {
    let test = kernel(
        ".reg .f32 %f; mov.u32 %r0, 0;
         again: mad.lo.u32 %r1, %r0, 0x01234567, %i; cvt.rn.f32.s32 %f, %r1; red.add.f32 [%out], %f;
         add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 17000; @%p0 bra again;",
    );
    let test = test.on(3, 32).words(1);
    let terms = (0..3).flat_map(|block| (0..17000_u32).map(move |lap| (block, lap))).flat_map(
        |(block, lap)| {
            (0..32).map(move |lane| lap.wrapping_mul(0x0123_4567).wrapping_add(32 * block + lane))
        },
    );
    let sum = terms.fold(0.0, |sum: f32, term| sum + term as i32 as f32);
    assert_eq!(test.with(|options| options.threads = 3).run(), [sum.to_bits()]);
}

#[test]
fn a_fault_ends_the_blocks_that_wait_for_their_turn() {
    let test = kernel(
        "setp.eq.u32 %p0, %block, 1; @%p0 trap; atom.add.u32 %r0, [%out], 1; st.u32 [%own + 4], %r0;",
    );
    test.on(9, 32).words(300).with(|options| options.threads = 4).faults(FaultKind::Trap);
}

#[test]
fn a_register_holds_nothing_of_the_block_before() {
    // Only the first block writes either register, and the others run in its place.
    let test = kernel(
        "setp.eq.u32 %p0, %block, 0; @%p0 mov.u32 %r0, 1; @!%p0 bra read; mov.u32 %r1, 2;
         read: xor.b32 %r2, %r0, %r1; add.u32 %r2, %r2, %r0; st.u32 [%own], %r2;",
    );
    let test = test.on(3, 32).with(|options| (options.threads, options.undefined_value) = (1, 50));
    test.faults(FaultKind::UndefinedValue);
    test.with(|options| options.checks = false).gives(|at| if at < 32 { 4 } else { 50 });
}

#[test]
fn a_result_fills_a_register_that_is_wider_than_it() {
    let ones = "mov.b64 %rd0, -1; mov.b128 %q0, {%rd0, %rd0};";
    for wide in
        ["cvt.pack.sat.u16.s32 %rd0, %t, %t;", "cvt.u64.u32 %q0, %t; mov.b128 {%rd1, %rd0}, %q0;"]
    {
        let high = "mov.b64 {%r0, %r1}, %rd0; add.u32 %r1, %r1, 1; st.u32 [%own], %r1;";
        kernel(format!("{ones} {wide} {high}")).on(2, 32).gives(|_| 1);
    }
}

#[test]
fn an_atomics_result_is_used_by_an_index_and_by_a_call() {
    let indexed =
        kernel("atom.add.u32 %r0, [next], 1; ld.global.u32 %r1, table[%r0]; st.u32 [%own], %r1;");
    let indexed = indexed.after(".global .u32 next; .global .u32 table[4] = {5, 6, 7, 8};");
    indexed.on(1, 4).gives(|at| 5 + at);

    let called = kernel(
        "shape: .callprototype (.reg .b32 _) _ ();
         atom.or.b64 %rd0, [chosen], 0; call (%r0), %rd0, shape; st.u32 [%own], %r0;",
    );
    let nine = ".func (.reg .b32 %nine) nine() { mov.u32 %nine, 9; } .global .u64 chosen = nine;";
    called.after(nine).on(2, 4).gives(|_| 9);
}

#[test]
fn close_lanes_may_not_load_past_a_shared_variable() {
    let test = kernel(
        ".shared .align 16 .b32 three[3];
         xor.b32 %r0, %t, 3; mov.u32 %r1, three; mad.lo.u32 %r1, %r0, 4, %r1; ld.shared.u32 %r2, [%r1];",
    );
    for checks in [true, false] {
        test.clone()
            .on(1, 4)
            .with(|options| options.checks = checks)
            .faults(FaultKind::OutOfBounds);
    }
}
