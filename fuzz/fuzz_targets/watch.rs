//! What `--watch` takes, which is parsed and then watched in a small launch.

#![no_main]

use ptx_sim::{Device, LaunchConfig, Watch};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(watch) = text.parse::<Watch>() else { return };
    let mut device = Device::new();
    device.options.watches = vec![watch];
    device.options.threads = 1;
    let kernel = device.load(include_str!("shared/launch.ptx")).unwrap().kernel("write").unwrap();
    let x = device.upload(&[0.0_f32; 4]).unwrap();
    let config = LaunchConfig::new([2, 2], 3).with_cluster(2);
    device.launch(&kernel, config, &[&x, &1.5_f32]).expect("a watch stops no launch");
});
