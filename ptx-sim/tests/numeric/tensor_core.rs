//! The bits of a tensor core's sums. Each value is worked out by hand from the rules in
//! `docs/simulator-numerics.md`, and a plain model in integers follows the same rules on random bits.

use ptx_table::Target;

use crate::harness::*;
use crate::mma::{A_4, A_8, A_16, A_32, B_4, B_8, B_16, B_32, Layout, SUMS, fragment};

/// A product: its K, and its two factors.
type Term = (usize, f64, f64);

/// The place of the last bit of 1 in an `.f32`.
const ULP: f64 = two(-23);
const INFINITY: f64 = f64::INFINITY;

const fn two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The bits of a value that the type holds exactly.
fn bits(ty: &str, value: f64) -> u64 {
    let half = u64::from(half::f16::from_f64(value).to_bits());
    match ty {
        "f32" | "tf32" => (value as f32).to_bits().into(),
        "bf16" => u64::from((value as f32).to_bits() >> 16),
        "f16" => half,
        "e5m2" => half >> 8,
        "e4m3" => {
            u64::from(half::f16::from_f64(value / 256.0).to_bits() >> 7 & 0x7f) | half >> 15 << 7
        }
        _ => unreachable!("{ty}"),
    }
}

fn layouts(ty: &str) -> [Layout; 2] {
    match width(ty) {
        32 => [A_32, B_32],
        16 => [A_16, B_16],
        _ => [A_8, B_8],
    }
}

/// The deepest dense `mma` of a type.
#[derive(Clone, Copy, Debug)]
struct Multiply {
    target: &'static str,
    architecture: Option<Target>,
    sum: &'static str,
    ty: &'static str,
}

fn mma(target: &'static str, sum: &'static str, ty: &'static str) -> Multiply {
    Multiply { target, architecture: None, sum, ty }
}

type Elements<'a> = &'a dyn Fn(usize, usize) -> u64;

impl Multiply {
    fn k(self) -> usize {
        256 / width(self.ty)
    }

    /// The registers of D, from the bits of A, of the transpose of B and of C.
    fn run(self, [a, b, c]: [Elements; 3]) -> Vec<Vec<u32>> {
        let Self { target, architecture, sum, ty } = self;
        let mut kernel = Kernel::new(target, 32);
        kernel.options.architecture = architecture;
        let a = kernel.input(4, fragment(width(ty), layouts(ty)[0], a));
        let b = kernel.input(2, fragment(width(ty), layouts(ty)[1], b));
        let c = kernel.input(width(sum) / 8, fragment(width(sum), SUMS, c));
        let d = kernel.output(width(sum) / 8);
        let opcode = format!("mma.sync.aligned.m16n8k{}.row.col.{sum}.{ty}.{ty}.{sum}", self.k());
        kernel.run(&format!("{opcode} {d}, {a}, {b}, {c};")).outputs
    }

    /// The bits of `c` plus these products, with zeros for all others.
    fn add(self, c: f64, terms: &[Term]) -> u64 {
        let term = |k| terms.iter().find(|term| term.0 == k).copied().unwrap_or_default();
        let a = |_, k| bits(self.ty, term(k).1);
        let b = |_, k| bits(self.ty, term(k).2);
        let word = self.run([&a, &b, &|_, _| bits(self.sum, c)])[0][0];
        u64::from(word) & ((1 << width(self.sum)) - 1)
    }

    #[track_caller]
    fn check(self, c: f64, terms: &[Term], expected: f64) {
        assert_eq!(self.add(c, terms), bits(self.sum, expected), "{self:?}: {c} + {terms:?}");
    }
}

/// A product of `2^exponent` at each of these K.
fn small(places: impl IntoIterator<Item = usize>, exponent: i32) -> Vec<Term> {
    places.into_iter().map(|k| (k, two(exponent / 2), two(exponent - exponent / 2))).collect()
}

#[test]
fn terms_are_cut_24_bits_below_the_greatest_before_hopper_and_25_from_it_on() {
    for (targets, kept) in [(["sm_80", "sm_86", "sm_89"], 24), (["sm_90", "sm_100a", "sm_120"], 25)]
    {
        for target in targets {
            for ty in ["f16", "bf16"] {
                let multiply = mma(target, "f32", ty);
                multiply.check(1.0, &small(0..1 << (kept - 23), -kept), 1.0 + ULP);
                multiply.check(1.0, &small(0..8, -kept - 1), 1.0);
                // A negative term is cut toward zero too, and so is the result.
                multiply.check(1.0, &[(0, -two(-13), two(-13))], 1.0);
                multiply.check(1.0, &small(0..3, -24), 1.0 + ULP);
                multiply.check(-1.0, &[(0, -3.0 * two(-12), two(-12))], -1.0 - ULP);
            }
        }
    }
}

#[test]
fn each_block_cuts_its_result_before_the_next_begins() {
    for (target, ty, block) in
        [("sm_80", "f16", 8), ("sm_80", "tf32", 4), ("sm_90", "f16", 16), ("sm_90", "tf32", 8)]
    {
        let multiply = mma(target, "f32", ty);
        multiply.check(1.0, &small([0, block - 1], -24), 1.0 + ULP);
        if block < multiply.k() {
            multiply.check(1.0, &small([0, block], -24), 1.0);
        }
    }
}

#[test]
fn the_chosen_architecture_wins_over_the_modules_target() {
    let terms = small([0, 8], -24);
    let ampere = mma("sm_80", "f32", "f16");
    ampere.check(1.0, &terms, 1.0);
    Multiply { architecture: Some(Target::Sm90), ..ampere }.check(1.0, &terms, 1.0 + ULP);
}

#[test]
fn a_product_has_the_exponents_of_its_factors() {
    let multiply = mma("sm_80", "f32", "f16");
    // 2.25 has the exponent 0 as 1.5 * 1.5, and 1 as 2.25 * 1.
    let with = |first| [vec![first], small(1..5, -24)].concat();
    multiply.check(0.0, &with((0, 1.5, 1.5)), 2.25 + 2.0 * ULP);
    multiply.check(0.0, &with((0, 2.25, 1.0)), 2.25);
    // A subnormal factor has the exponent -14, so this 2^-10 has the exponent 0.
    multiply.check(two(-25), &[(0, two(-24), two(14))], two(-10));
    multiply.check(two(-25), &[(0, two(-14), two(4))], two(-10) + two(-25));
    // A zero has none.
    multiply.check(two(-100), &[(0, 0.0, two(15))], two(-100));
}

#[test]
fn half_results_round_to_nearest_even() {
    let multiply = mma("sm_90", "f16", "f16");
    multiply.check(1.0, &small([0], -11), 1.0);
    multiply.check(1.0, &small(0..3, -11), 1.0 + two(-9));
    multiply.check(1.0, &[small([0], -11), small([1], -25)].concat(), 1.0 + two(-10));
    multiply.check(1.0, &[small([0], -11), small([1], -26)].concat(), 1.0);
    multiply.check(0.0, &small(0..3, -25), two(-23));
    multiply.check(65504.0, &[(0, 15.0, 1.0)], 65504.0);
    multiply.check(65504.0, &[(0, 16.0, 1.0)], INFINITY);
}

#[test]
fn the_ends_of_the_range_are_handled_as_the_papers_say() {
    let multiply = mma("sm_90", "f32", "bf16");
    multiply.check(-two(127), &[(0, two(127), -1.0)], -INFINITY);
    // A product may be too large for an `.f32` on its own.
    multiply.check(0.0, &[(0, two(127), 4.0), (1, two(127), -3.0)], two(127));
    multiply.check(0.0, &[small([0], -140), small(1..4, -150)].concat(), two(-140) + two(-149));
    multiply.check(1.0, &[(0, INFINITY, -2.0), (1, two(127), two(127))], -INFINITY);
    multiply.check(INFINITY, &[(0, 1.0, 1.0)], INFINITY);
    multiply.check(-0.0, &[(0, -0.0, 1.0)], 0.0);
    for (c, term) in
        [(0.0, (0, INFINITY, 0.0)), (-INFINITY, (0, INFINITY, 1.0)), (1.0, (9, f64::NAN, 0.0))]
    {
        assert_eq!(multiply.add(c, &[term]), 0x7fff_ffff);
    }
    assert_eq!(mma("sm_80", "f16", "f16").add(f64::NAN, &[]), 0x7fff);
}

#[test]
fn ada_keeps_13_bits_of_8_bit_sums() {
    for ty in ["e4m3", "e5m2"] {
        let multiply = mma("sm_89", "f32", ty);
        multiply.check(1.0, &small([0], -13), 1.0 + two(-13));
        multiply.check(1.0, &small(0..16, -14), 1.0);
        multiply.check(1.0 + two(-13), &[(0, 1.0, 1.0)], 2.0);
        // The first block has these to itself, and the second adds their sum.
        multiply.check(0.0, &[small(0..16, -14), vec![(16, 1.0, 1.0)]].concat(), 1.0 + two(-10));
    }
}

#[test]
fn hopper_and_blackwell_widen_8_bit_factors_of_mma() {
    for target in ["sm_90", "sm_100", "sm_103a"] {
        let multiply = mma(target, "f32", "e5m2");
        let with = |places: [usize; 2]| [vec![(0, 1.0, 1.0)], small(places, -24)].concat();
        multiply.check(0.0, &with([1, 28]), 1.0 + ULP);
        multiply.check(0.0, &with([1, 2]), 1.0);
        // C comes last, and is rounded to nearest.
        multiply.check(two(24), &[(0, 3.0, 1.0)], two(24) + 4.0);
    }
    mma("sm_120", "f32", "e5m2").check(two(24), &[(0, 3.0, 1.0)], two(24) + 2.0);
}

#[test]
fn wmma_adds_four_tf32_products_at_a_time_and_keeps_its_wider_accumulator() {
    let mut kernel = Kernel::new("sm_90", 32);
    // The first lane of every four holds K = 0 and 4, and the second K = 1 and 5.
    let factor = bits("tf32", two(-12)) as u32;
    let d = kernel.output(8);
    let c = kernel.input(8, |_, _| bits("f32", 1.0) as u32);
    let first = kernel.input(4, |lane, _| if lane % 4 == 0 { factor } else { 0 });
    let opcode = "wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32";
    let got = kernel.run(&format!("{opcode} {d}, {first}, {first}, {c};")).outputs;
    assert_eq!(u64::from(got[0][0]), bits("f32", 1.0));

    // C is 1 + 2^-11 + 2^-12, which is not cut to an `.f16` before the 16 products of -2^-16.
    let mut kernel = Kernel::new("sm_80", 32);
    let d = kernel.output(4);
    let c = kernel.input(8, |_, _| bits("f32", 1.0 + 3.0 * two(-12)) as u32);
    let [a, b] =
        [two(-8), -two(-8)].map(|it| kernel.input(8, |_, _| bits("f16", it) as u32 * 0x1_0001));
    let opcode = "wmma.mma.sync.aligned.row.col.m16n16k16.f16.f32";
    assert_eq!(kernel.run(&format!("{opcode} {d}, {a}, {b}, {c};")).outputs[0][0], 0x3c00_3c00);
}

#[test]
fn m8n8k4_uses_a_tensor_core_only_on_turing() {
    // 1 + 3 * 2^-25, as three products.
    for (target, expected) in [("sm_75", 1.0), ("sm_80", 1.0 + ULP)] {
        let mut kernel = Kernel::new(target, 32);
        let d = kernel.output(8);
        let [a, b] = [two(-12), two(-13)].map(|factor| {
            kernel.input(2, |_, at| word(16, at, |k| if k < 3 { bits("f16", factor) } else { 0 }))
        });
        let c = kernel.input(8, |_, _| bits("f32", 1.0) as u32);
        let opcode = "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32";
        let got = kernel.run(&format!("{opcode} {d}, {a}, {b}, {c};")).outputs;
        assert_eq!(u64::from(got[0][0]), bits("f32", expected), "{target}");
    }
}

#[test]
fn a_sparse_block_counts_only_what_is_stored() {
    for (places, expected) in [([0, 7], 1.0 + ULP), ([0, 8], 1.0)] {
        let mut kernel = Kernel::new("sm_80", 32);
        let stored = |_, at| if places.contains(&at) { bits("f16", two(-12)) } else { 0 };
        let a = kernel.input(4, fragment(16, A_16, stored));
        // A has the first two of every four K, and B is infinite at the others.
        let right = |_, k| bits("f16", if k % 4 < 2 { two(-12) } else { INFINITY });
        let b = kernel.input(4, fragment(16, B_16, right));
        let c = kernel.input(4, |_, _| bits("f32", 1.0) as u32);
        let d = kernel.output(4);
        let got = kernel.run(&format!(
            "mov.b32 %r1, 0x44444444;
            mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {d}, {a}, {b}, {c}, %r1, 0;"
        ));
        assert_eq!(u64::from(got.outputs[0][0]), bits("f32", expected), "{places:?}");
    }
}

#[test]
fn scales_of_8_bit_factors_move_their_exponents() {
    // Each of the 32 products is 1, times a scale of 2^-25 or 2^-26.
    for (scale, expected) in [(127 - 25, 1.0 + 8.0 * ULP), (127 - 26, 1.0)] {
        let mut kernel = Kernel::new("sm_120a", 32);
        let [a, b] = [4, 2].map(|count| kernel.input(count, |_, _| 0x3838_3838));
        let c = kernel.input(4, |_, _| bits("f32", 1.0) as u32);
        let d = kernel.output(4);
        let got = kernel.run(&format!(
            "mov.b32 %r1, {scale}; mov.b32 %r2, 127;
            mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X\
            .f32.e4m3.e4m3.f32.ue8m0 {d}, {a}, {b}, {c}, %r1, {{0, 0}}, %r2, {{0, 0}};"
        ));
        assert_eq!(u64::from(got.outputs[0][0]), bits("f32", expected), "{scale}");
    }
}

#[test]
fn packed_4_bit_products_are_added_in_sixteens_and_keep_35_bits() {
    // The first 16 products cancel C. The third 16 are each 1 times the second scale.
    for (exponent, expected) in [(-39, two(-35)), (-40, 0.0)] {
        let mut kernel = Kernel::new("sm_120a", 32);
        let one = |_, k| encode("e2m1", i32::from(k == 0 || (32..48).contains(&k)));
        let a = kernel.input(4, fragment(4, A_4, one));
        let b = kernel.input(2, fragment(4, B_4, one));
        let c = kernel.input(4, |_, _| bits("f32", -1.0) as u32);
        let d = kernel.output(4);
        let got = kernel.run(&format!(
            "mov.b32 %r1, {}; mov.b32 %r2, 0x7f7f;
            mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.scale_vec::2X\
            .f32.e2m1.e2m1.f32.ue8m0 {d}, {a}, {b}, {c}, %r1, {{0, 0}}, %r2, {{0, 0}};",
            (127 + exponent) << 8 | 127
        ));
        assert_eq!(u64::from(got.outputs[0][0]), bits("f32", expected), "{exponent}");
    }
}

/// A finite number, as `significand * 2^(exponent - point)`.
#[derive(Clone, Copy)]
struct Fixed {
    significand: i128,
    exponent: i32,
    point: i32,
}

/// The widths of a type's exponent and of its fraction, with any padding below it.
fn fields(ty: &str) -> (i32, i32) {
    match ty {
        "f32" | "tf32" => (8, 23),
        "bf16" => (8, 7),
        "f16" => (5, 10),
        "e5m2" => (5, 2),
        "e4m3" => (4, 3),
        _ => unreachable!("{ty}"),
    }
}

impl Fixed {
    fn of(ty: &str, bits: u64) -> Self {
        let (range, point) = fields(ty);
        let bits = if ty == "tf32" { bits >> 13 << 13 } else { bits } as i128;
        let biased = (bits >> point & ((1 << range) - 1)) as i32;
        let magnitude = bits & ((1 << point) - 1) | i128::from(biased > 0) << point;
        let significand = if bits >> (range + point) == 0 { magnitude } else { -magnitude };
        Self { significand, exponent: biased.max(1) - (1 << (range - 1)) + 1, point }
    }

    /// How many whole times it holds `2^unit`.
    fn units(self, unit: i32) -> i128 {
        match self.exponent - self.point - unit {
            shift @ 0.. => self.significand << shift,
            shift => self.significand / (1 << (-shift).min(100)),
        }
    }
}

/// One block with an `.f32` result, which keeps `kept` bits of each term and `result` of the sum.
fn model_block(c: u64, products: &[Fixed], [kept, result]: [i32; 2]) -> u64 {
    let terms = || products.iter().copied().chain([Fixed::of("f32", c)]);
    let nonzero = terms().filter(|term| term.significand != 0);
    let Some(greatest) = nonzero.map(|term| term.exponent).max() else { return 0 };
    let sum: i128 = terms().map(|term| term.units(greatest - kept)).sum();
    let dropped = (sum.unsigned_abs().max(1).ilog2() as i32 - result).max(0);
    bits("f32", (sum / (1 << dropped)) as f64 * two(greatest - kept + dropped))
}

#[test]
fn random_bits_agree_with_a_model_in_integers() {
    for (target, ty, block, widths) in [
        ("sm_80", "f16", 8, [24, 23]),
        ("sm_86", "bf16", 8, [24, 23]),
        ("sm_89", "tf32", 4, [24, 23]),
        ("sm_89", "e4m3", 16, [13, 13]),
        ("sm_90", "f16", 16, [25, 23]),
        ("sm_100", "tf32", 8, [25, 23]),
        ("sm_120", "e5m2", 32, [25, 23]),
    ] {
        for seed in 0..8 {
            // Any sign and fraction, and an exponent that is 0 or within 7 of that of 1.
            let random = |ty, matrix: usize| {
                move |row: usize, column: usize| {
                    let (range, point) = fields(ty);
                    let place = seed << 24 | matrix << 16 | row << 8 | column;
                    let mut random = fastrand::Rng::with_seed(place as u64);
                    let near_one = (1 << (range - 1)) - 8 + random.u64(..15);
                    let biased = if random.u8(..8) == 0 { 0 } else { near_one };
                    (random.u64(..2) << range | biased) << point | random.u64(..1 << point)
                }
            };
            let [a, b, c] = [random(ty, 0), random(ty, 1), random("f32", 2)];
            let multiply = mma(target, "f32", ty);
            let expected = fragment(32, SUMS, |row, column| {
                let product = |k| {
                    let [a, b] = [a(row, k), b(column, k)].map(|bits| Fixed::of(ty, bits));
                    Fixed {
                        significand: a.significand * b.significand,
                        exponent: a.exponent + b.exponent,
                        point: a.point + b.point,
                    }
                };
                let products: Vec<_> = (0..multiply.k()).map(product).collect();
                products
                    .chunks(block)
                    .fold(c(row, column), |c, block| model_block(c, block, widths))
            });
            for (register, got) in multiply.run([&a, &b, &c]).iter().enumerate() {
                let expected: Vec<_> = (0..32).map(|lane| expected(lane, register)).collect();
                assert_eq!(*got, expected, "{multiply:?}, seed {seed}");
            }
        }
    }
}
