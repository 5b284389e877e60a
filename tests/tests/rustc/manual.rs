//! The manual's way from an empty crate to a result.

use tir::runtime::{Device, Grid};

use crate::build::{Crate, root};

const PAGE: &str = include_str!("../../../docs/rustc.md");

/// The page's block of code that starts with `start`.
fn block(start: &str) -> &'static str {
    let mut blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n'));
    blocks.find(|(_, code)| code.starts_with(start)).unwrap().1
}

#[test]
fn the_first_kernel_builds_and_runs() {
    let config = block("# .cargo/config.toml");
    let of_examples = include_str!("../../../ptx-asm/kernels/.cargo/config.toml");
    assert_eq!(config.split_once('\n').unwrap().1, of_examples);

    let path = format!("{:?}", root().join("ptx-asm"));
    // The crate is inside this repository's folder, but not of its workspace.
    let manifest = block("# Cargo.toml").replace("\"../tir/ptx-asm\"", &path) + "[workspace]\n";
    let files = [
        ("Cargo.toml", &manifest[..]),
        (".cargo/config.toml", config),
        ("src/lib.rs", block("// src/lib.rs")),
    ];
    let arguments: Vec<&str> = block("cargo rustc").split_whitespace().skip(1).collect();
    let ptx = Crate::with_files("manual", &files).cargo(&arguments);
    let ptx = ptx.unwrap_or_else(|errors| panic!("{errors}"));

    let device = Device::simulator();
    let values = device.upload(&Vec::from_iter((0..32_u8).map(f32::from))).unwrap();
    let total = device.upload(&[f32::NAN]).unwrap();
    device.load_ptx(&ptx).unwrap().launch("sum", Grid::new(1, 32), (&values, &total)).unwrap();
    assert_eq!(total.read().unwrap(), [496.0]);
}
