//! Structs as parameters.

use tir::prelude::*;
use tir::runtime::{Buffer, BufferElement, Device};
use tir::{E4m3, Parameters};

use crate::{compile, on_both};

/// Its fields need padding between them, and Rust would put them in another order.
#[derive(Clone, Copy, Parameters)]
struct Mixed {
    flag: bool,
    wide: f64,
    r#type: E4m3,
    halves: [f16; 3],
    count: u32,
}

#[derive(Parameters)]
struct Job<'a, T: BufferElement> {
    first: i8,
    inner: [Mixed; 2],
    out: &'a Buffer<T>,
}

const MIXED: Mixed = Mixed {
    flag: true,
    wide: 2.5,
    r#type: E4m3::MAX,
    halves: [f16::ZERO, f16::ZERO, f16::ONE],
    count: 1,
};

/// Writes out some of the fields of a `Job`, and the parameters on either side of it.
fn unpacker() -> tir::Compiled {
    compile(Target::Sm80, |k| {
        let before = k.param::<Reg<u16>>("before");
        let JobRegisters { first, inner: [a, b], out } = k.params::<Job<f32>>("job");
        let after = k.param::<Reg<f32>>("after");
        k.device_entry(Launch::new(a.count, 1), || {
            let flags = [a, b].map(|it| it.flag.select(1.0, 0.0));
            out.store_vector(&[before.cast(), first.cast(), flags[0], flags[1]]);
            (out + 4).store_vector(&[b.wide.cast(), a.r#type.cast(), b.halves[2].cast(), after]);
        });
    })
}

#[test]
fn every_field_reaches_the_kernel() {
    on_both(&unpacker(), |device, program| {
        let out = device.zeros::<f32>(8).unwrap();
        let job =
            Job { first: -3, inner: [MIXED, Mixed { flag: false, wide: 6.0, ..MIXED }], out: &out };
        program.call("f", (7_u16, job, 0.25_f32)).unwrap();
        assert_eq!(out.read().unwrap(), [7.0, -3.0, 1.0, 0.0, 6.0, 448.0, 1.0, 0.25]);
    });
}

#[test]
fn a_wrong_field_is_named() {
    let device = Device::simulator();
    let program = device.load(&unpacker(), Backend::Direct).unwrap();
    let out = device.zeros::<u32>(8).unwrap();
    let job = Job { first: 0, inner: [MIXED; 2], out: &out };
    let message = program.call("f", (0_u16, job, 0.0_f32)).unwrap_err().to_string();
    assert!(message.contains("`job.out` of `f` is a pointer to `f32`"), "{message}");
    let message = program.call("f", MIXED).unwrap_err().to_string();
    assert!(message.contains("job.inner[1].type, job.inner[1].halves[0]"), "{message}");
}
