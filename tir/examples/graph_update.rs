//! Records one function twice in a graph, as an unrolled loop would, and then rebinds each recording
//! to other buffers. A recording here is a copy and a launch.

mod common;

use common::{Example, NoFlags, Output};
use tir::prelude::*;
use tir::runtime::{Buffer, Device, Program, Recorder, Result};

const LENGTH: usize = 100;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("add_to", |k| {
        let [sum, addend] = ["sum", "addend"].map(|name| k.param::<Ptr<i32>>(name));
        let n = k.param::<Reg<u32>>("n");
        k.device_entry(Launch::new(n.div_ceil(64), 64), || {
            let i = k.global_index32();
            k.if_(i.lt(n), || (sum + i).store((sum + i).load() + (addend + i).load()));
        });
    })
}

fn run(device: &Device, program: &Program, _: &NoFlags) -> Result<Vec<Output>> {
    let add_to = program.function("add_to")?;
    // The graph keeps the buffers alive.
    let add = |recorder: &mut Recorder, a: i32, b: i32, sum: &Buffer<i32>| {
        recorder.copy(&device.upload(&[a; LENGTH])?, sum)?;
        recorder.call(&add_to, (sum, &device.upload(&[b; LENGTH])?, LENGTH as u32))
    };
    let [first, second, third, fourth] = [(); 4].map(|()| device.zeros::<i32>(LENGTH));
    let first = first?;
    let second = second?;
    let third = third?;
    let fourth = fourth?;

    let mut graph = device.graph();
    let one = graph.record(|recorder| add(recorder, 1, 2, &first))?;
    let other = graph.record(|recorder| add(recorder, 10, 20, &second))?;
    graph.launch()?;

    graph.update(one, |recorder| add(recorder, 40, 50, &third))?;
    graph.update(other, |recorder| add(recorder, 100, 200, &fourth))?;
    graph.launch()?;

    Ok(vec![
        Output::exact("1 + 2", first.read()?, [3; LENGTH]),
        Output::exact("10 + 20", second.read()?, [30; LENGTH]),
        Output::exact("40 + 50", third.read()?, [90; LENGTH]),
        Output::exact("100 + 200", fourth.read()?, [300; LENGTH]),
    ])
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example = Example {
    name: "graph_update",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: None,
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
