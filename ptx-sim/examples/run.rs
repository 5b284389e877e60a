//! Runs a launch file: `run run --device sim FILE --out DIR`.
fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let mut device = ptx_sim::Device::new();
    let number = |name| std::env::var(name).map_or(0, |text| text.parse().unwrap());
    device.options.seed = number("SEED");
    device.options.checks = number("NOCHECK") == 0;
    let result = ptx_sim::launch_file::LaunchFile::open(&arguments[4])
        .and_then(|file| file.write_outputs(arguments[6].as_ref(), &file.run(&mut device)?));
    print!("{}", device.take_output());
    if let Err(error) = result {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
