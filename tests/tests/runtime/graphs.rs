//! Graphs behave the same on both kinds of device.

use tir::runtime::{Buffer, Device, Function, Recorder, Result, Results};

use crate::{add, assert_fails, compile, devices, load};

const LENGTH: usize = 37;

pub struct Adder {
    device: Device,
    function: Function,
}

impl Adder {
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            function: load(device, &compile(add)).function("f").unwrap(),
        }
    }

    pub fn filled(&self, value: i32) -> Buffer<i32> {
        self.device.upload(&[value; LENGTH]).unwrap()
    }

    /// Only the graph refers to the inputs.
    pub fn add(
        &self,
        recorder: &mut Recorder,
        [a, b]: [i32; 2],
        sum: &Buffer<i32>,
    ) -> Result<Results> {
        recorder.call(&self.function, (&self.filled(a), &self.filled(b), sum, LENGTH as u32))
    }

    pub fn copy_and_add(
        &self,
        recorder: &mut Recorder,
        [a, b]: [i32; 2],
        sum: &Buffer<i32>,
    ) -> Result<Results> {
        recorder.copy(&self.filled(a), sum)?;
        recorder.call(&self.function, (sum, &self.filled(b), sum, LENGTH as u32))
    }
}

#[track_caller]
fn assert_hold<const N: usize>(buffers: &[Buffer<i32>; N], values: [i32; N]) {
    assert_eq!(buffers.each_ref().map(|it| it.read().unwrap()), values.map(|it| vec![it; LENGTH]));
}

#[test]
fn each_recording_of_one_function_keeps_its_own_commands() {
    for device in devices() {
        for record in [Adder::add, Adder::copy_and_add] {
            let adder = Adder::new(&device);
            let mut graph = device.graph();
            let sums = [0; 4].map(|zero| adder.filled(zero));
            let first = graph.record(|it| record(&adder, it, [1, 2], &sums[0])).unwrap();
            let second = graph.record(|it| record(&adder, it, [10, 20], &sums[1])).unwrap();
            assert_hold(&sums, [0; 4]);
            graph.launch().unwrap();
            graph.update(first, |it| record(&adder, it, [40, 50], &sums[2])).unwrap();
            graph.update(second, |it| record(&adder, it, [100, 200], &sums[3])).unwrap();
            graph.launch().unwrap();
            assert_hold(&sums, [3, 30, 90, 300]);

            graph.update(first, |it| record(&adder, it, [5, 6], &sums[0])).unwrap();
            sums.iter().for_each(|sum| sum.write(&[0; LENGTH]).unwrap());
            graph.launch().unwrap();
            assert_hold(&sums, [11, 0, 0, 300]);
        }
    }
}

#[test]
fn an_update_may_have_other_commands_than_the_recording() {
    for device in devices() {
        let adder = Adder::new(&device);
        let mut graph = device.graph();
        let sums = [0; 3].map(|zero| adder.filled(zero));
        graph.launch().unwrap();
        let first = graph.record(|_| Ok(())).unwrap();
        let second = graph.record(|it| it.copy(&sums[0], &sums[1])).unwrap();
        graph.launch().unwrap();
        graph.update(first, |it| adder.copy_and_add(it, [3, 4], &sums[0])).unwrap();
        graph.launch().unwrap();
        assert_hold(&sums, [7, 7, 0]);
        // The second recording's node has moved.
        graph.update(second, |it| it.copy(&sums[0], &sums[2])).unwrap();
        graph.launch().unwrap();
        assert_hold(&sums, [7, 7, 7]);
    }
}

#[test]
fn a_refused_change_leaves_the_graph_as_it_was() {
    for device in devices() {
        let adder = Adder::new(&device);
        let mut graph = device.graph();
        let sums = [0; 2].map(|zero| adder.filled(zero));
        let recording = graph.record(|it| adder.add(it, [1, 2], &sums[0])).unwrap();
        let half_right = |it: &mut Recorder| {
            adder.add(it, [7, 7], &sums[1])?;
            it.copy(&sums[0].slice(1..)?, &sums[1])
        };
        assert_fails(graph.update(recording, half_right), "cannot copy 36 elements");
        assert_fails(graph.record(half_right), "cannot copy 36 elements");
        assert_fails(device.graph().update(recording, |_| Ok(())), "belongs to another graph");
        let foreign = Adder::new(&Device::simulator());
        assert_fails(graph.record(|it| foreign.add(it, [1, 1], &sums[1])), "another device");
        graph.launch().unwrap();
        assert_hold(&sums, [3, 0]);
    }
}
