//! A `,`, `|` or `<` inside a Rust expression does not end an operand of `ptx!`.

use pretty_assertions::assert_eq;
use tir::operand::{Sink, pair};
use tir::prelude::*;

fn first<A, B>(a: A, _: B) -> A {
    a
}

type First<A, B> = <(A, B) as Pick<A, B>>::First;

trait Pick<A, B> {
    type First;
    const THREE: u32 = 3;
}

impl<A, B> Pick<A, B> for (A, B) {
    type First = A;
}

type Registers = (Reg<bool>, Reg<u32>, [Reg<f32>; 4], Reg<u64>, Ptr<u32>);

fn ir(body: impl FnOnce(&Kernel, Registers)) -> Module {
    let registers = |k: &Kernel| (k.reg(), k.reg(), k.regs(), k.reg(), k.declare());
    Module::build("f", |k| body(k, registers(k))).unwrap()
}

#[test]
fn generics_may_have_commas() {
    let with_macro = ir(|k, (p, r, [a, b, c, d], wide, at)| {
        ptx!(first::<_, u8>(k, 0), add.u32 first::<_, u8>(r, 0), r, first::<u32, [u8; 0]>(1, []));
        ptx!(k, {
            add.u32 r, 2_u8 as First<u32, First<u8, u8>>, <(u8, u8) as Pick<u8, u8>>::THREE;
            mov.b64 wide, {first::<_, u8>(r, 0), r};
            ld.global.v4.f32 first::<[Reg<f32>; 4], u8>([a, b, c, d], 0), [first::<_, u8>(at, 0) + 16];
            @(first::<_, u8>(p, 0)) shfl.sync.idx.b32 first::<_, u8>(r, 0)|first::<_, u8>(p, 0), r, 0, 31, -1;
            tex.1d.v4.f32.s32 {a, b, c, d}|first::<_, u8>(p, 0), [first::<_, u8>(wide, 0), {r}];
            tex.1d.v4.f32.s32 {a, b, c, d}, (wide, [r]);
        });
    });
    let with_builders = ir(|k, (p, r, four, wide, at)| {
        ptx::add().u32().emit(k, (r, r, 1));
        ptx::add().u32().emit(k, (r, 2, 3));
        ptx::mov().b64().emit(k, (wide, [r, r]));
        ptx::ld().global().v4().f32().emit(k, (four, at.at(4)));
        ptx::shfl().sync().idx().b32().emit(k.when(p), (pair(r, p), r, 0, 31, -1));
        k.instruction("tex.1d.v4.f32.s32", (pair(four, p), (wide, [r])));
        k.instruction("tex.1d.v4.f32.s32", (four, (wide, [r])));
    });
    assert_eq!(with_macro, with_builders);
}

#[test]
fn an_operand_may_change_what_an_earlier_one_came_from() {
    struct Counter {
        sum: Reg<u32>,
        count: u32,
    }

    impl Counter {
        fn step(&mut self) -> u32 {
            self.count += 1;
            self.count
        }
    }

    let with_macro = ir(|k, (_, sum, four, _, at)| {
        let mut counter = Counter { sum, count: 6 };
        ptx!(k, add.u32 counter.sum, counter.sum, counter.step());
        // A temporary lives as long as its statement.
        ptx!(k, st.global.v2.f32[at], &Vec::from(four)[2..]);
    });
    let with_builders = ir(|k, (_, sum, [.., c, d], _, at)| {
        ptx::add().u32().emit(k, (sum, sum, 7));
        ptx::st().global().v2().f32().emit(k, (at, [c, d]));
    });
    assert_eq!(with_macro, with_builders);
}

#[test]
fn bars_and_angles_may_be_operators() {
    let [low, high] = [1_u32, 6];
    let with_macro = ir(|k, (p, r, ..)| {
        ptx!(k, {
            setp.eq.u32 p|_, r, low | high;
            setp.eq.and.u32 _|p, r, low << high, low > high || high > 2;
            lop3.b32 r, r, r, r, 0xf0 | 0x0c;
            lop3.b32 r, r, r, r, (0xf0 & 0xcc) | 0xaa;
            lop3.or.b32 r|p, r, r, r, (0xf0 & 0xcc) | 0xaa, p;
            add.u32 r, low < high, low > high;
            mov.b32 r, low | high;
            add.u32 r, [low, high].into_iter().fold(0, |a, b| a | b), [low].map(|a| a << high)[0];
        });
    });
    let with_builders = ir(|k, (p, r, ..)| {
        ptx::setp().eq().u32().emit(k, (pair(p, Sink), r, 7));
        ptx::setp().eq().and().u32().emit(k, (pair(Sink, p), r, 64, true));
        ptx::lop3().b32().emit(k, (r, r, r, r, 0xfc));
        ptx::lop3().b32().emit(k, (r, r, r, r, 0xea));
        ptx::lop3().or().b32().emit(k, (pair(r, p), r, r, r, 0xea, p));
        ptx::add().u32().emit(k, (r, 1, 0));
        ptx::mov().b32().emit(k, (r, 7));
        ptx::add().u32().emit(k, (r, 7, 64));
    });
    assert_eq!(with_macro, with_builders);
}
