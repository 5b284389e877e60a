//! A cubin or a fatbin, as a program hands it to the simulated driver.

#![no_main]
#![expect(dead_code, reason = "only the driver reads the errors")]

#[path = "../../ptx-driver/src/image/mod.rs"]
mod image;

use ptx_table::Target;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for format in image::FORMATS {
        _ = bytes.get(..format.header_bytes).map(format.length);
    }
    let Ok(image) = image::Image::parse(bytes) else { return };
    for gpu in [Target::Sm80, Target::Sm90, Target::Sm100] {
        _ = image.ptx_for(gpu);
    }
});
