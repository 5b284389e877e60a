//! LLVM does not know that `asm!` is convergent. The manual's flags keep it from copying one.

use std::fmt::Write;

use fastrand::Rng;
use ptx_sim::LaunchConfig;
use ptx_table::Target;

use crate::build::{Crate, body, strict};

const KERNELS: usize = 400;

/// Shapes that few random kernels have, if any. A loop keeps rustc from inlining a function
/// before LLVM sees the call.
const FIXED: &str = "
    unsafe fn meet<const ID: u32>(mine: *mut u32, turns: u32) -> u32 { unsafe {
        for turn in 0..turns % 4 { mine.write_volatile(turn) }
        ptx!(bar.sync const { ID });
        mine.read_volatile()
    } }

    fn warp_sum(mut sum: u32) -> u32 {
        for distance in [16_u32, 8, 4, 2, 1] {
            let other: u32;
            unsafe { ptx!(shfl.sync.bfly.b32 other, sum, distance, 31, -1) };
            sum += other;
        }
        sum
    }

    #[unsafe(no_mangle)]
    pub unsafe extern \"ptx-kernel\" fn call(data: *mut u32) { unsafe {
        let tid = special::tid_x();
        if tid == 0 { data.write_volatile(3) }
        data.write_volatile(warp_sum(tid));
    } }

    #[unsafe(no_mangle)]
    pub unsafe extern \"ptx-kernel\" fn tail(data: *mut u32, length: u32) { unsafe {
        if length == 0 { data.add(9).write_volatile(0) } else {
            if special::tid_x() < 16 { data.write_volatile(1) } else { data.add(1).read_volatile(); }
            ptx!(bar.sync 0);
        }
        for at in 5..8 { data.add(at).write_volatile(length) }
    } }

    #[unsafe(no_mangle)]
    pub unsafe extern \"ptx-kernel\" fn halves(data: *mut u32) { unsafe {
        let mask: u32;
        if special::tid_x() < 16 {
            ptx!(activemask.b32 mask);
            data.write_volatile(mask);
        } else {
            ptx!(activemask.b32 mask);
            data.add(1).read_volatile();
            data.add(2).write_volatile(mask);
        }
    } }
";

/// How often each fixed kernel has the instruction that it is about.
fn fixed_counts(ptx: &str) -> [usize; 3] {
    let counted = [("call", "shfl"), ("tail", "bar.sync"), ("halves", "activemask")];
    counted.map(|(kernel, opcode)| body(ptx, kernel).matches(opcode).count())
}

/// Writes a kernel in which all threads meet, between branches on which they differ.
struct Writer {
    random: Rng,
    /// How many barriers and shuffles it has. Each has its own constant, by which it is counted.
    meetings: usize,
}

impl Writer {
    fn statements(&mut self, depth: u32) -> String {
        (0..self.random.usize(2..6)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let conditions = ["low", "odd", "!low", "(low && odd)", "(tid < limit)", "(tid == 0)"];
        let condition = self.random.choice(conditions).unwrap();
        let step = self.random.u32(1..100);
        let id = self.meetings;
        match self.random.u8(..12) {
            0..3 if id < 16 => {
                self.meetings += 1;
                match self.random.bool() {
                    true => format!("ptx!(bar.sync {id});\n"),
                    false => format!(
                        "let y: u32; ptx!(shfl.sync.idx.b32 y, x, {id}, 31, -1); if {condition} {{ mine.write_volatile(y) }}\n"
                    ),
                }
            }
            3 if depth == 0 => format!(
                "for turn in 0..turns {{ if turn == 0 && {condition} {{ x += {step}; mine.write_volatile(x) }}\n{} }}\n",
                self.statements(depth + 1)
            ),
            4 => format!("if {condition} {{ x ^= mine.read_volatile() }} else {{ x += {step} }}\n"),
            // All threads agree on `turns`.
            5 if depth == 0 => {
                format!("if turns > {} {{ {} }}\n", step % 5, self.statements(depth + 1))
            }
            6 if id < 16 => {
                self.meetings += 1;
                let argument = match self.random.bool() {
                    true => format!("if {condition} {{ mine.write_volatile(x); 1 }} else {{ 2 }}"),
                    false => "tid".to_owned(),
                };
                format!("x ^= meet::<{id}>(mine, {argument});\n")
            }
            7 | 8 => format!(
                "if {condition} {{ mine.write_volatile({step}) }} else {{ mine.read_volatile(); }}\n"
            ),
            _ => format!("if {condition} {{ mine.write_volatile(x + {step}) }}\n"),
        }
    }
}

/// The kernels, and how many meetings each has.
fn kernels() -> (String, Vec<usize>) {
    let mut source = FIXED.to_owned();
    let mut meetings = Vec::new();
    for at in 0..KERNELS {
        let mut writer = Writer { random: Rng::with_seed(at as u64), meetings: 0 };
        let statements = writer.statements(0);
        _ = writeln!(
            source,
            "#[allow(unused)] #[unsafe(no_mangle)]
            pub unsafe extern \"ptx-kernel\" fn k{at}(data: *mut u32, limit: u32, turns: u32) {{ unsafe {{
                let tid = special::tid_x();
                let (low, odd, mine, mut x) = (tid < 16, tid % 2 == 1, data.add(tid as usize), tid);
                {statements}
                mine.write_volatile(x);
            }} }}"
        );
        meetings.push(writer.meetings);
    }
    (source, meetings)
}

/// The kernels that have more barriers and shuffles than were written.
fn copied(ptx: &str, meetings: &[usize]) -> Vec<usize> {
    let has_copies = |&at: &usize| {
        let text = body(ptx, &format!("k{at}"));
        let found = text.matches("bar.sync").count() + text.matches("shfl.sync").count();
        assert!(found >= meetings[at], "{text}");
        found > meetings[at]
    };
    (0..KERNELS).filter(has_copies).collect()
}

#[test]
fn no_barrier_or_shuffle_is_copied_or_moved_into_a_branch() {
    let (source, meetings) = kernels();
    let ptx = Crate::new("convergent", &source).build(Target::Sm80);
    let copies = copied(&ptx, &meetings);
    assert!(copies.is_empty(), "{copies:?}\n{}", body(&ptx, &format!("k{}", copies[0])));
    assert_eq!(fixed_counts(&ptx), [5, 1, 2]);

    let mut device = strict(1);
    let module = device.load(&ptx).unwrap();
    let data = device.upload(&[1_u32; 64]).unwrap();
    for at in 0..KERNELS {
        let kernel = module.kernel(&format!("k{at}")).unwrap();
        device.launch(&kernel, LaunchConfig::new(1, 64), &[&data, &40_u32, &3_u32]).unwrap();
    }
}

/// If this fails, rustc may have learnt that `asm!` is convergent, and the flags can go.
#[test]
fn without_the_flags_some_are() {
    let (source, meetings) = kernels();
    let ptx = Crate::new("divergent", &source).without_safe_flags().build(Target::Sm80);
    let copies = copied(&ptx, &meetings).len();
    println!("without the flags, {copies} of {KERNELS} kernels have a copy");
    assert!(copies > 0);
    assert_eq!(fixed_counts(&ptx), [10, 2, 1]);
}
