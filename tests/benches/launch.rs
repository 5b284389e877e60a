//! What a launch costs on the host, beyond the driver: the spy here returns at once.

#![expect(unsafe_code, reason = "it opens a GPU")]

use std::hint::black_box;
use std::time::Instant;

use tir::prelude::*;
use tir::runtime::{Device, Result};

const ROUNDS: u32 = 9;
const LAUNCHES: u32 = 100_000;

fn report(name: &str, launch: impl Fn() -> Result<()>) -> Result<()> {
    launch()?;
    let allocations = allocation_counter::measure(|| _ = black_box(launch())).count_total;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| black_box(&launch)())?;
        rounds.push(start.elapsed().as_secs_f64() * 1e9 / f64::from(LAUNCHES));
    }
    rounds.sort_by(f64::total_cmp);
    println!("{name:<40} {:>7.0} ns {allocations:>3} allocations", rounds[rounds.len() / 2]);
    Ok(())
}

fn main() -> Result<()> {
    let module = Module::build("scale", |k| {
        let [x, y] = ["x", "y"].map(|name| k.param::<Ptr<f32>>(name));
        let a = k.param::<Reg<f32>>("a");
        let n = k.param::<Reg<u32>>("n");
        k.require((n % 4).eq(0), "`n` is a multiple of 4");
        k.device_entry(Launch::new(n.div_ceil(256), 256), || {
            let i = k.global_index32();
            k.if_(i.lt(n), || (y + i).store((x + i).load() * a));
        });
    })?;
    driver_spy::install();
    // SAFETY: the driver is the simulator.
    let device = unsafe { Device::gpu(0) }?;
    let scale = device.load(&module.compile(Target::Sm80)?, Backend::Direct)?.function("scale")?;
    let x = device.zeros::<f32>(1000)?;
    let y = device.zeros::<f32>(1000)?;
    let arguments = (&x, &y, 2.0_f32, 1000_u32);
    let prepared = scale.prepare(arguments)?;
    driver_spy::drop_launches();
    report("prepared launch", || prepared.launch())?;
    report("call, with its guard and host part", || scale.call(arguments).map(drop))
}
