//! The order in which blocks take tiles.

use tir::library::Schedule;
use tir::prelude::*;
use tir::runtime::Result;

use crate::{call, strict};

/// How often 5 persistent blocks visit each tile of 4 by 2, in `layers` matrices of `m` by `n`.
fn visits(m: u32, n: u32, layers: u32) -> Result<Vec<u32>> {
    let module = Module::build("test", |k| {
        let counts = k.param::<Ptr<u32>>("counts");
        let [m, n, layers] = ["m", "n", "layers"].map(|name| k.param::<Reg<u32>>(name));
        let schedule = Schedule::new(k, [m, n], [4, 2]).layers(k, layers);
        k.device_entry(Launch::new(5, 1), || {
            schedule.for_each(k, 1, |index| {
                let [top, left] = schedule.origin(index);
                let row = schedule.layer(index) * m.div_ceil(4) + top / 4;
                ptx!(k, red.global.add.u32[(counts + (row * n.div_ceil(2) + left / 2))], 1);
            });
        });
    })?;
    let device = strict().open();
    let counts = device.zeros::<u32>(99)?;
    call(&device, &module.compile(Target::Sm80)?, Backend::Direct, (&counts, m, n, layers))?;
    counts.read()
}

#[test]
fn every_tile_of_every_layer_is_visited_once() {
    // Eleven rows of tiles are a whole band and a short one.
    assert_eq!(visits(41, 5, 3).unwrap(), [1; 99]);
}

#[test]
fn no_tiles_or_too_many_are_refused() {
    let cases = [
        ([0, 5, 1], "must not be 0"),
        ([4, 5, 0], "at least one matrix"),
        ([1 << 20, 1 << 20, 1], "too many tiles"),
        ([1 << 12, 1 << 12, 1 << 12], "too many tiles"),
    ];
    for ([m, n, layers], words) in cases {
        let error = visits(m, n, layers).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
