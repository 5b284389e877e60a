//! Vectors, arrays of registers, matrix views, and selecting pointers.

use std::fmt::Debug;

use tir::prelude::*;
use tir::runtime::BufferElement;

use crate::{compile, map, on_both};

/// The loads and stores of global memory that a kernel has, without their operands.
fn accesses(ptx: &str) -> Vec<&str> {
    ptx.split_whitespace().filter(|it| it.starts_with("ld.g") || it.starts_with("st.g")).collect()
}

/// Reverses `N` elements, and checks the instructions that did it.
fn reverses<T: BufferElement + From<u8> + PartialEq + Debug, const N: usize>(loads: &[&str]) {
    let reversed = |mut values: [Reg<T>; N]| {
        values.reverse();
        values
    };
    let input: [T; N] = std::array::from_fn(|at| T::from(at as u8));
    let expected: [T; N] = std::array::from_fn(|at| input[N - 1 - at]);
    assert_eq!(map(Target::Sm75, &[input; 3], reversed), [expected; 3]);

    let compiled = compile(Target::Sm75, |k| {
        let data = k.param::<Ptr<T>>("data");
        k.device_entry(Launch::new(1, 1), || data.store_vector(&data.load_vector::<N>()));
    });
    let expected =
        ["ld", "st"].map(|name| loads.iter().map(move |it| format!("{name}.global.{it}")));
    assert_eq!(accesses(&compiled.ptx()), Vec::from_iter(expected.into_iter().flatten()));
}

#[test]
fn vectors_use_the_widest_access_that_fits() {
    reverses::<u8, 2>(&["v2.b8"]);
    reverses::<u8, 16>(&["v4.b32"]);
    reverses::<u16, 8>(&["v4.b32"]);
    reverses::<u16, 3>(&["b16"; 3]);
    reverses::<f32, 6>(&["v2.b32"; 3]);
    reverses::<f32, 8>(&["v4.b32"; 2]);
    reverses::<f64, 2>(&["v2.b64"]);
}

#[test]
fn a_masked_vector_touches_nothing_from_its_end_on() {
    let compiled = compile(Target::Sm80, |k| {
        let [from, to, seen] = ["from", "to", "seen"].map(|name| k.param::<Ptr<u16>>(name));
        let end = k.param::<Reg<u32>>("end");
        k.device_entry(Launch::new(1, 4), || {
            let start = k.thread_index() * 8;
            let values = from.load_masked::<8>(start, end, 99);
            (seen + start).store_vector(&values);
            to.store_masked(&values, start, end);
        });
    });
    on_both(&compiled, |device, program| {
        for end in [1, 7, 8, 9, 23, 32] {
            // The buffers end there too, so the simulator would stop an access past it.
            let values = Vec::from_iter(1..=end as u16);
            let from = device.upload(&values).unwrap();
            let [to, seen] = [end, 32].map(|length| device.zeros::<u16>(length).unwrap());
            program.call("f", (&from, &to, &seen, end as u32)).unwrap();
            assert_eq!(to.read().unwrap(), values);
            assert_eq!(seen.read().unwrap(), [values, vec![99; 32 - end]].concat());
        }
    });
}

#[test]
fn vars_are_distinct_registers() {
    let compiled = compile(Target::Sm80, |k| {
        let [a, b] = k.vars(1_u32);
        let more = k.var_vec(2, a);
        a.set(2);
        more[0].set(3);
        (a, b, more[0], more[1])
    });
    let program = tir::runtime::Device::simulator().load(&compiled, Backend::Direct).unwrap();
    let results = program.call("f", ()).unwrap();
    assert_eq!([0, 1, 2, 3].map(|at| results.get::<u32>(at).unwrap()), [2, 1, 3, 1]);
}

#[test]
fn a_matrix_view_widens_before_it_multiplies() {
    let compiled = compile(Target::Sm80, |k| {
        let data = k.param::<Ptr<u64>>("data");
        let row = k.param::<Reg<u32>>("row");
        k.device_entry(Launch::new(1, 1), || {
            let stride = k.var(100_000_u32);
            let matrix = data.matrix(stride);
            stride.set(0);
            let back = matrix.starting_at(row, 7).at(k.var(-1_i32), k.var(-2_i32));
            let places = [matrix.at(row, 3), back];
            data.store_vector(&places.map(|it| (it.addr() - data.addr()) / 8));
        });
    });
    on_both(&compiled, |device, program| {
        let data = device.zeros::<u64>(2).unwrap();
        program.call("f", (&data, 70_000_u32)).unwrap();
        assert_eq!(data.read().unwrap(), [7_000_000_003, 6_999_900_005]);
    });
}

#[test]
fn pointers_and_tuples_are_selected() {
    let compiled = compile(Target::Sm80, |k| {
        let [even, odd] = ["even", "odd"].map(|name| k.param::<Ptr<u32>>(name));
        k.device_entry(Launch::new(1, 4), || {
            let thread = k.thread_index();
            let is_odd = (thread & 1).eq(1);
            (is_odd.select_ptr(odd, even) + thread / 2).store(thread);
            let (other, value) = is_odd.select_tuple((even, thread + 10), (odd, thread + 20));
            (other + 2 + thread / 2).store(value);
        });
    });
    on_both(&compiled, |device, program| {
        let [even, odd] = [4; 2].map(|length| device.zeros::<u32>(length).unwrap());
        program.call("f", (&even, &odd)).unwrap();
        assert_eq!([even.read().unwrap(), odd.read().unwrap()], [[0, 2, 11, 13], [1, 3, 20, 22]]);
    });
}
