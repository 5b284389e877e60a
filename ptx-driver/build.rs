//! Links the library as a driver is linked, and makes its stamp.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

/// The source of the library. Only the first is there in a package, whose version fixes the rest.
const SOURCES: [&str; 6] = [
    "src",
    "../ptx-program/src",
    "../ptx-read/src",
    "../ptx-render/src",
    "../ptx-sim/src",
    "../ptx-table/src",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        link();
        stamp()?;
    }
    Ok(())
}

/// Cargo would hand `rustc-link-arg-cdylib` on to the libraries of packages that depend on this one.
fn link() {
    // Programs that link against the driver record this name.
    println!("cargo::rustc-link-arg=-Wl,-soname,libcuda.so.1");
    // Some programs close the library and open it again, and expect their handles to last.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    // An executable with the driver's name would find itself when it looks for the driver.
    println!("cargo::rustc-link-arg-examples=-Wl,-soname,example");
    println!("cargo::rustc-link-arg-tests=-Wl,-soname,test");
}

fn stamp() -> Result<(), Box<dyn Error>> {
    let mut digest = hmac_sha256::Hash::new();
    for folder in SOURCES.into_iter().filter(|folder| Path::new(folder).is_dir()) {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                digest.update(fs::read(path)?);
            }
        }
    }
    let digest: String = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    let version = env::var("CARGO_PKG_VERSION")?;
    let profile = if env::var("PROFILE")? == "release" { "release" } else { "dev" };
    println!("cargo::rustc-env=PTX_DRIVER_PROFILE={profile}");
    println!("cargo::rustc-env=PTX_DRIVER_STAMP={version} {profile} {digest}");
    Ok(())
}
