//! The simulator finds a race exactly where comparing every pair of accesses does.
//!
//! A random program of accesses and barriers grows for as long as it has no race, by a plain vector
//! clock for each thread. It must run clean, and must fault with any one step that would add a race.

use fastrand::Rng;
use ptx_sim::FaultKind;

use crate::harness::{Test, kernel};

const WARPS: usize = 3;
const THREADS: usize = 32 * WARPS;
const BYTES: usize = 2048;

type Clock = [u32; THREADS];

#[derive(Clone, Copy)]
struct Access {
    thread: usize,
    time: u32,
    is_write: bool,
    is_strong: bool,
}

/// Some lanes of one warp access `width` bytes each, `stride` apart.
struct Step {
    warp: usize,
    lanes: u32,
    start: usize,
    stride: usize,
    width: usize,
    is_write: bool,
    is_strong: bool,
}

fn some_lanes(random: &mut Rng) -> u32 {
    match random.u8(..4) {
        0 => 1 << random.u32(..32),
        1 => random.u32(1..),
        2 => 0xffff << random.u32(..=16),
        _ => u32::MAX,
    }
}

fn threads(warp: usize, lanes: u32) -> impl Iterator<Item = usize> + Clone {
    (0..32).filter(move |lane| lanes >> lane & 1 != 0).map(move |lane| 32 * warp + lane)
}

/// Sets `%p0` in these threads.
fn select(warp: usize, lanes: u32) -> String {
    format!(
        "shr.u32 %r0, {lanes}, %lane; and.b32 %r0, %r0, 1; setp.ne.u32 %p0, %r0, 0;
         setp.eq.and.u32 %p0, %r7, {warp}, %p0;"
    )
}

impl Step {
    fn random(random: &mut Rng) -> Self {
        let is_strong = random.u8(..4) == 0;
        let width = if is_strong { 4 } else { [4, 8, 16][random.usize(..3)] };
        let stride = width * [0, 1, 1, 2][random.usize(..4)];
        // Most steps are near the edge between two pages, so that they meet.
        let start = 1024 - width * random.usize(..40);
        let is_write = random.u8(..3) == 0;
        Self {
            warp: random.usize(..WARPS),
            lanes: some_lanes(random),
            start,
            stride,
            width,
            is_write,
            is_strong,
        }
    }

    /// No two stores have the same value, and a loaded value is used in an address.
    fn ptx(&self, number: usize) -> String {
        let Self { start, stride, width, .. } = self;
        let value = format!("add.u32 %r1, %t, {};", (number + 1) * 1024);
        let registers = |name| format!("{{{}}}", vec![name; width / 4].join(", "));
        let vector = ["", ".v2", ".v4"][width / 8];
        let loaded = ["{%r2}", "{%r2, %r3}", "{%r2, %r3, %r4, %r5}"][width / 8];
        let access = match (self.is_write, self.is_strong) {
            (true, true) => format!("st.relaxed.gpu.u32 [%rd0 + {start}], %r1;"),
            (true, false) => format!("st{vector}.u32 [%rd0 + {start}], {};", registers("%r1")),
            (false, true) => format!("ld.relaxed.gpu.u32 %r2, [%rd0 + {start}];"),
            (false, false) => format!("ld{vector}.u32 {loaded}, [%rd0 + {start}];"),
        };
        format!(
            "{} {value} mad.wide.u32 %rd0, %lane, {stride}, %out; @%p0 {access} {USE}\n",
            select(self.warp, self.lanes)
        )
    }
}

const USE: &str = "or.b32 %r0, %r2, %r3; or.b32 %r0, %r0, %r4; or.b32 %r0, %r0, %r5;
    setp.eq.u32 %p1, %r0, -1; @%p1 trap;";

struct Program {
    body: String,
    steps: usize,
    clocks: Vec<Clock>,
    /// Every access so far, for each word.
    history: Vec<Vec<Access>>,
}

impl Program {
    fn new() -> Self {
        let clock = |thread| std::array::from_fn(|other| u32::from(other == thread));
        Self {
            body: "shr.u32 %r7, %t, 5; mov.u32 %r2, 0; mov.u32 %r3, 0; mov.u32 %r4, 0; mov.u32 %r5, 0;".into(),
            steps: 0,
            clocks: (0..THREADS).map(clock).collect(),
            history: vec![Vec::new(); BYTES / 4],
        }
    }

    fn meet(&mut self, members: impl Iterator<Item = usize> + Clone) {
        let latest = |of: usize| members.clone().map(|member| self.clocks[member][of]).max();
        let joined: Clock = std::array::from_fn(|of| latest(of).unwrap_or(0));
        for member in members {
            self.clocks[member] = joined;
            self.clocks[member][member] += 1;
        }
    }

    fn add_barrier(&mut self, random: &mut Rng) {
        let warp = random.usize(..WARPS);
        if random.bool() {
            let lanes = some_lanes(random);
            self.body += &format!("{} @%p0 bar.warp.sync {lanes};\n", select(warp, lanes));
            return self.meet(threads(warp, lanes));
        }
        // Each pair of warps has a barrier of its own.
        self.body +=
            &format!("setp.ne.u32 %p0, %r7, {warp}; @%p0 barrier.sync {}, 64;\n", warp + 1);
        self.meet((0..THREADS).filter(|thread| thread / 32 != warp));
    }

    /// The history with `step` in it, or the earlier accesses that it races with.
    fn try_step(&self, step: &Step) -> Result<Vec<Vec<Access>>, Vec<Access>> {
        let mut history = self.history.clone();
        let mut racing = Vec::new();
        for thread in threads(step.warp, step.lanes) {
            let clock = &self.clocks[thread];
            let Step { is_write, is_strong, .. } = *step;
            let first = (step.start + thread % 32 * step.stride) / 4;
            for word in &mut history[first..first + step.width / 4] {
                racing.extend(word.iter().filter(|earlier| {
                    (is_write || earlier.is_write)
                        && !(is_strong && earlier.is_strong)
                        && earlier.time > clock[earlier.thread]
                }));
                word.push(Access { thread, time: clock[thread], is_write, is_strong });
            }
        }
        if racing.is_empty() { Ok(history) } else { Err(racing) }
    }

    fn test(&self, last: &str) -> Test {
        kernel(format!("{}{last}", self.body)).on(1, THREADS as u32).words(BYTES / 4)
    }
}

#[test]
fn a_race_is_found_exactly_where_two_accesses_are_unordered() {
    let mut races = 0;
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let mut program = Program::new();
        while program.steps < 150 {
            if random.u8(..4) == 0 {
                program.add_barrier(&mut random);
            }
            let step = Step::random(&mut random);
            let ptx = step.ptx(program.steps);
            match program.try_step(&step) {
                Ok(history) => {
                    program.history = history;
                    program.body += &ptx;
                    program.steps += 1;
                }
                // A strong write can also be ordered by a strong read that happens to see it.
                Err(racing) if racing.iter().all(|it| it.is_strong && it.is_write) => {}
                // A race with few accesses is the one that a summary would lose.
                Err(racing) if racing.len() <= 4 => {
                    let test = program.test(&ptx).with(|options| options.seed = races % 3);
                    let error = test.try_run().map(drop).expect_err(&test.body);
                    assert_eq!(error.fault().map(|it| it.kind), Some(FaultKind::Race), "{error}");
                    races += 1;
                }
                Err(_) => {}
            }
        }
        program.test("").is_clean();
    }
    assert!(races > 100, "only {races} races were tried");
}
