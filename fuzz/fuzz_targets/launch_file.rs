//! A launch file, which is read and then, if it is small, run on a kernel of `launch.ptx`.

#![no_main]

#[path = "shared/mutator.rs"]
mod mutator;

use std::fs;

use ptx_sim::Device;
use ptx_sim::launch_file::{LaunchFile, Value};

const PTX: &str = include_str!("shared/launch.ptx");

const MOST_BYTES: usize = 1 << 16;
const MOST_THREADS: u32 = 128;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With no separator and no escape, a path names only the files that are written here.
    if bytes.contains(&b'/') || bytes.contains(&b'\\') {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in [("a.json", bytes), ("a.ptx", PTX.as_bytes()), ("x.bin", &[0; 16])] {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    let file = match LaunchFile::open(folder.path().join("a.json")) {
        Ok(file) => file,
        Err(error) => return drop(error.to_string()),
    };
    for parameter in &file.parameters {
        let encoded = match parameter {
            Value::TensorMap(map, _) => map.encode(0x1000),
            Value::Im2colMap(map, _) => map.encode(0x1000),
            _ => continue,
        };
        encoded.expect("a map that was accepted can be encoded");
    }

    let threads =
        file.config.grid.into_iter().chain(file.config.block).fold(1, u32::saturating_mul);
    if threads <= MOST_THREADS && file.buffers.iter().all(|buffer| buffer.bytes <= MOST_BYTES) {
        let mut device = Device::new();
        device.options.threads = 1;
        _ = file.run(&mut device).map_err(|error| error.to_string());
    }
});
