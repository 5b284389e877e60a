//! Maths, narrow types, vectors and the rest of the language, on the simulator from both back ends.

mod integers;
mod maths;
mod memory;
mod narrow;
mod old_targets;
mod structs;
mod tables;
mod tuples;

use tir::prelude::*;
use tir::runtime::{BufferElement, Device, Program, Simulator};
use tir::{Compiled, Variables};

const BLOCK: u32 = 128;

/// A module of the one function `f`, which must have no warning.
#[track_caller]
fn compile<R: Variables>(target: Target, body: impl FnOnce(&Kernel) -> R) -> Compiled {
    let (compiled, warnings) = tir::take_warnings(|| Module::build("f", body)?.compile(target));
    assert!(warnings.is_empty(), "{warnings:?}");
    compiled.unwrap_or_else(|error| panic!("{error}"))
}

/// Assembles the module, and lets `run` call it on a strict simulator from each back end.
fn on_both(compiled: &Compiled, mut run: impl FnMut(&Device, &Program)) {
    tests::tools();
    compiled.assemble(Backend::Direct).unwrap_or_else(|error| panic!("{error}"));
    for backend in tests::BACKENDS {
        let device = Simulator::new().strict(true).open();
        run(&device, &device.load(compiled, backend).unwrap_or_else(|error| panic!("{error}")));
    }
}

/// For each row of `inputs`, the results of `kernel`. The back ends must give the same bits.
#[track_caller]
fn map<T: BufferElement, U: BufferElement, const IN: usize, const OUT: usize>(
    target: Target,
    inputs: &[[T; IN]],
    kernel: impl FnOnce([Reg<T>; IN]) -> [Reg<U>; OUT],
) -> Vec<[U; OUT]> {
    let rows = inputs.len() as u32;
    let compiled = compile(target, |k| {
        let from = k.param::<Ptr<T>>("from");
        let to = k.param::<Ptr<U>>("to");
        k.device_entry(Launch::new(rows.div_ceil(BLOCK), BLOCK), || {
            let row = k.global_index32();
            k.if_(row.lt(rows), || {
                let results = kernel(from.matrix(IN).row(row).load_vector());
                to.matrix(OUT).row(row).store_vector(&results);
            });
        });
    });
    let mut outputs: Vec<Vec<U>> = Vec::new();
    on_both(&compiled, |device, program| {
        let from = device.upload(inputs.as_flattened()).unwrap();
        let to = device.zeros::<U>(inputs.len() * OUT).unwrap();
        program.call("f", (&from, &to)).unwrap_or_else(|error| panic!("{error}"));
        outputs.push(to.read().unwrap());
    });
    let differs = outputs[0].iter().zip(&outputs[1]).position(|(a, b)| a.to_raw() != b.to_raw());
    assert_eq!(differs.map(|at| (at / OUT, at % OUT)), None, "the back ends disagree");
    outputs[0].as_chunks().0.to_vec()
}

/// Whether two floats are both NaN, or have the same bits.
fn same(a: impl Into<f64>, b: impl Into<f64>) -> bool {
    let a: f64 = a.into();
    let b: f64 = b.into();
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
