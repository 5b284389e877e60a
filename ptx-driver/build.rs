//! Links the library as a driver is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Programs that link against the driver record this name.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcuda.so.1");
        // Some programs close the library and open it again, and expect their handles to last.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
