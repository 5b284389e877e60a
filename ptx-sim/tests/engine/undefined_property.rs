//! A bit that the simulator calls defined never depends on what the undefined bits hold.
//!
//! A random program runs once on values that are partly undefined. It then runs again with numbers
//! in place of the undefined bits, and must give the same for every bit that the host could read.

use fastrand::Rng;
use ptx_sim::{Buffer, Device, LaunchConfig};

const LANES: usize = 32;
/// The registers of each width.
const REGISTERS: usize = 3;
/// A 16-bit, a 32-bit and a 64-bit register, and a predicate.
const RESULT_BITS: usize = 16 + 32 + 64 + 1;

/// `H`, `R`, `D` and `P` stand for any register of 16, 32 and 64 bits and any predicate, and `N` for a
/// small number. Each ends by writing one of the registers numbered 0, which are the result.
const STEPS: &[&str] = &[
    "and.b32 %r0, R, R",
    "or.b64 %d0, D, D",
    "xor.b16 %h0, H, H",
    "not.b32 %r0, R",
    "cnot.b32 %r0, R",
    "lop3.b32 %r0, R, R, R, 0xN",
    "shl.b32 %r0, R, N",
    "shl.b16 %h0, H, N",
    "shl.b64 %d0, D, R",
    "shr.s16 %h0, H, N",
    "shr.s32 %r0, R, N",
    "shr.u64 %d0, D, N",
    "shf.l.wrap.b32 %r0, R, R, N",
    "prmt.b32 %r0, R, R, 0xNN",
    "bfe.s32 %r0, R, N, N",
    "bfe.u64 %d0, D, N, N",
    "bfi.b32 %r0, R, R, N, N",
    "bfi.b64 %d0, D, D, N, N",
    "brev.b32 %r0, R",
    "brev.b64 %d0, D",
    "szext.wrap.s32 %r0, R, N",
    "popc.b32 %r0, R",
    "add.u16 %h0, H, H",
    "add.s32 %r0, R, R",
    "add.s64 %d0, D, D",
    "add.sat.s32 %r0, R, R",
    "sub.s32 %r0, R, R",
    "sub.u64 %d0, D, N",
    "neg.s16 %h0, H",
    "neg.s64 %d0, D",
    "mul.lo.u32 %r0, R, N",
    "mul.lo.s16 %h0, H, H",
    "mul.hi.u32 %r0, R, R",
    "mad.lo.s64 %d0, D, N, D",
    "mul.wide.s16 %r0, H, H",
    "mad.wide.u16 %r0, H, N, R",
    "mad.wide.s32 %d0, R, R, D",
    "mul.wide.u32 %d0, R, N",
    "min.s32 %r0, R, R",
    "max.s16x2 %r0, R, R",
    "abs.s16 %h0, H",
    "dp4a.s32.u32 %r0, R, R, R",
    "dp2a.hi.u32.s32 %r0, R, R, R",
    "xor.b32 %r0, R + N, D + N",
    "add.cc.u32 %r1, R, R; addc.u32 %r0, R, R",
    "add.f32 %r0, R, R",
    "add.f16x2 %r0, R, R",
    "cvt.u32.u16 %r0, H",
    "cvt.s32.s8 %r0, R",
    "cvt.s64.s16 %d0, H",
    "cvt.u64.u32 %d0, R",
    "cvt.u16.u64 %h0, D",
    "cvt.s8.u32 %h0, R",
    "cvt.sat.u8.s32 %r0, R",
    "cvt.pack.sat.u2.s32.b32 %r0, R, N, R",
    "cvt.pack.sat.s8.s32.b32 %r0, N, R, R",
    "setp.eq.u32 %p0, R, R",
    "setp.ne.b64 %p0, D, D",
    "setp.lt.s16 %p0, H, H",
    "setp.ge.s32 %p0, R, 0",
    "setp.le.u32 %p0, R, R",
    "setp.gt.and.s64 %p0, D, D, P",
    "set.lt.u32.u16 %r0, H, H",
    "or.pred %p0, P, P",
    "selp.b32 %r0, R, R, P",
    "selp.b64 %d0, D, D, P",
    "slct.b32.s32 %r0, R, R, R",
    "mov.b32 %r0, {H, H}",
    "mov.b64 %d0, {R, R}",
    "mov.b64 {%r1, %r0}, D",
    "mov.b32 {%h1, %h0}, R",
    "@%odd mov.b32 %r0, R",
    "@%odd add.f32 %r0, R, R",
    "shfl.sync.bfly.b32 %r0, R, N, 31, -1",
    "vote.sync.ballot.b32 %r0, P, -1",
    "vote.sync.any.pred %p0, P, -1",
    "redux.sync.or.b32 %r0, R, -1",
    "st.shared.b64 [%slot], D; ld.shared.s16 %r0, [%slot + 2]",
    "st.local.v2.b32 [spill], {R, R}; st.local.b8 [spill + 3], H; ld.local.b64 %d0, [spill]",
    "st.global.b64 [%scratch], D; ld.global.s8 %d0, [%scratch + 5]",
    "st.global.v4.b16 [%scratch], {H, H, H, H}; ld.global.b32 %r0, [%scratch + 4]",
    "st.global.b64 [%scratch], D; cp.async.ca.shared.global [%slot], [%scratch], 8, 7;
     cp.async.wait_all; ld.shared.b64 %d0, [%slot]",
    "st.shared.b32 [%slot], R; red.shared.and.b32 [%slot], 0xNNN; ld.shared.b32 %r0, [%slot]",
    "st.global.b32 [%scratch], R; red.or.b32 [%scratch], 0xNNN; ld.global.b32 %r0, [%scratch]",
    "st.global.b32 [%scratch], R; red.add.u32 [%scratch], NNN; ld.global.b32 %r0, [%scratch]",
    "st.global.b32 [%scratch], R; atom.exch.b32 %r1, [%scratch], R; ld.global.b32 %r0, [%scratch]",
    "st.global.b16 [%scratch], H; atom.cas.b16 %h1, [%scratch], 0, H; ld.global.b16 %h0, [%scratch]",
    "call (%r0), same, (R)",
];

fn random_step(random: &mut Rng) -> String {
    let template = STEPS[random.usize(..STEPS.len())];
    let fill = |letter: char| match letter {
        'H' | 'R' | 'D' | 'P' => {
            format!("%{}{}", letter.to_ascii_lowercase(), random.usize(..REGISTERS))
        }
        'N' => random.u32(1..32).to_string(),
        other => other.to_string(),
    };
    template.chars().map(fill).chain([";\n".to_owned()]).collect()
}

/// Each register starts as `known ^ (garbage & mask)`. Each bit of the result gets a byte of `out`.
fn module(steps: &str) -> String {
    let start = |number: usize| {
        let offset = number * LANES * 8;
        format!(
            "ld.u64 %d{number}, [%garbage + {offset}]; ld.u64 %wide, [%masks + {offset}];
             and.b64 %d{number}, %d{number}, %wide; ld.u64 %wide, [%known + {offset}];
             xor.b64 %d{number}, %d{number}, %wide; mov.b64 {{%word, %r{number}}}, %d{number};
             cvt.u16.u32 %h{number}, %word; setp.lt.s32 %p{number}, %word, 0;\n"
        )
    };
    let starts: String = (0..REGISTERS).map(start).collect();
    let results = [("cvt.u64.u16 %wide, %h0", 16), ("cvt.u64.u32 %wide, %r0", 32)];
    let results = results.into_iter().chain([("mov.b64 %wide, %d0", 64)]);
    let bits = results
        .chain([("selp.b64 %wide, 1, 0, %p0", 1)])
        .flat_map(|(widen, bits)| (0..bits).map(move |bit| (widen, bit)));
    let store = |(at, (widen, bit))| {
        format!("{widen}; bfe.u64 %wide, %wide, {bit}, 1; st.u8 [%out + {at}], %wide;\n")
    };
    let stores: String = bits.enumerate().map(store).collect();
    let pointers = ["known", "masks", "garbage", "scratch"].map(|name| {
        format!("ld.param.u64 %{name}, [{name}]; mad.wide.u32 %{name}, %lane, 8, %{name};\n")
    });
    format!(
        ".version 8.0 .target sm_90 .address_size 64
        .func (.reg .b32 %result) same(.reg .b32 %argument) {{ mov.b32 %result, %argument; }}
        .entry spoil(.param .u64 garbage) {{
            .reg .b32 %thread; .reg .b64 %at, %unwritten;
            ld.param.u64 %at, [garbage]; mov.u32 %thread, %tid.x; mad.wide.u32 %at, %thread, 8, %at;
            st.u64 [%at], %unwritten;
        }}
        .entry test(.param .u64 known, .param .u64 masks, .param .u64 garbage, .param .u64 scratch,
                    .param .u64 out) {{
            .reg .pred %p<{REGISTERS}>, %odd; .reg .b16 %h<{REGISTERS}>;
            .reg .b32 %r<{REGISTERS}>, %lane, %word, %slot;
            .reg .b64 %d<{REGISTERS}>, %wide, %known, %masks, %garbage, %scratch, %out;
            .shared .b64 slots[{LANES}]; .local .b64 spill;
            mov.u32 %lane, %laneid; and.b32 %word, %lane, 1; setp.eq.u32 %odd, %word, 1;
            mov.u32 %slot, slots; mad.lo.u32 %slot, %lane, 8, %slot;
            ld.param.u64 %out, [out]; mad.wide.u32 %out, %lane, {RESULT_BITS}, %out;
            {} {starts} {steps} {stores}
        }}",
        pointers.concat()
    )
}

/// Few bits, many bits, a field, or none.
fn random_pattern(random: &mut Rng) -> u64 {
    match random.u8(..6) {
        0 => random.u64(..),
        1 => random.u64(..) & random.u64(..) & random.u64(..),
        2 => 1 << random.u32(..64),
        3 => (u64::MAX >> random.u32(..64)).rotate_left(random.u32(..64)),
        _ => 0,
    }
}

fn patterns(random: &mut Rng) -> Vec<u64> {
    let invert = |random: &mut Rng| if random.u8(..4) == 0 { u64::MAX } else { 0 };
    (0..REGISTERS * LANES).map(|_| random_pattern(random) ^ invert(random)).collect()
}

/// Each bit of the result, if it is defined.
fn results(device: &Device, out: Buffer<u8>) -> Vec<Option<u8>> {
    let addresses = (0..out.len() as u64).map(|at| out.address() + at);
    addresses.map(|address| device.bytes(address, 1).ok().map(|byte| byte[0])).collect()
}

#[test]
fn a_defined_bit_never_depends_on_undefined_ones() {
    let mut defined = 0;
    let mut all = 0;
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let steps: String = (0..random.usize(1..8)).map(|_| random_step(random)).collect();
        let mut device = Device::new();
        let module = device.load(&module(&steps)).unwrap_or_else(|error| panic!("{error}"));
        let [spoil, test] = ["spoil", "test"].map(|name| module.kernel(name).unwrap());
        let [known, masks, garbage, scratch] =
            [(); 4].map(|()| device.upload(&patterns(random)).unwrap());
        let out = device.allocate::<u8>(LANES * RESULT_BITS).unwrap();
        let run = |device: &mut Device| {
            let config = LaunchConfig::new(1, LANES as u32);
            let launched =
                device.launch(&test, config, &[&known, &masks, &garbage, &scratch, &out]);
            launched.unwrap_or_else(|error| panic!("{error}\nin:\n{steps}"));
            results(device, out)
        };

        device.launch(&spoil, LaunchConfig::new(1, garbage.len() as u32), &[&garbage]).unwrap();
        let claimed = run(&mut device);
        defined += claimed.iter().flatten().count();
        all += claimed.len();
        for _ in 0..6 {
            device.write(garbage, &patterns(random)).unwrap();
            for (at, (claimed, found)) in claimed.iter().zip(run(&mut device)).enumerate() {
                let lane = at / RESULT_BITS;
                let bit = at % RESULT_BITS;
                assert!(found.is_some(), "a defined input gave an undefined bit in:\n{steps}");
                assert!(claimed.is_none() || *claimed == found, "lane {lane}, bit {bit}:\n{steps}");
            }
        }
    }
    assert!((all / 4..all * 3 / 4).contains(&defined), "{defined} of {all} bits were defined");
}
