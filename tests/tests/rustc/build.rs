//! Builds a crate for the GPU, as the manual says to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ptx_sim::{Device, Options};
use ptx_table::Target;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("rustc")
}

pub struct Crate {
    folder: PathBuf,
    has_safe_flags: bool,
}

impl Crate {
    /// A crate with these files. Its dependencies have the workspace's versions.
    pub fn with_files(name: &str, files: &[(&str, &str)]) -> Self {
        let folder = scratch().join(name);
        for (path, text) in files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self { folder, has_safe_flags: true }
    }

    /// A crate that is set up as the examples are, whose root is `library`.
    fn rooted_at(name: &str, library: &Path) -> Self {
        let read = |file| fs::read_to_string(root().join("ptx-asm/kernels").join(file)).unwrap();
        let manifest = read("Cargo.toml")
            .replace("\"kernels\"", &format!("{name:?}"))
            .replace("\"..\"", &format!("{:?}", root().join("ptx-asm")))
            .replace("[lib]", &format!("[lib]\npath = {library:?}"));
        let config = read(".cargo/config.toml");
        Self::with_files(name, &[("Cargo.toml", &manifest), (".cargo/config.toml", &config)])
    }

    pub fn examples(target: Target) -> Self {
        Self::rooted_at(&format!("examples_{target}"), &root().join("ptx-asm/kernels/src/lib.rs"))
    }

    /// A crate with these items.
    pub fn new(name: &str, items: &str) -> Self {
        const HEAD: &str = "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch)]\n\
            use ptx_asm::*;\n#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";
        let made = Self::rooted_at(name, Path::new("lib.rs"));
        fs::write(made.folder.join("lib.rs"), format!("{HEAD}{items}")).unwrap();
        made
    }

    pub fn without_safe_flags(self) -> Self {
        Self { has_safe_flags: false, ..self }
    }

    /// Runs cargo with these arguments, which must write `kernels.ptx`. Gives that, or the errors.
    pub fn cargo(&self, arguments: &[&str]) -> Result<String, String> {
        let source = std::env::var_os("TIR_RUST_SOURCE").expect("run `cargo xtask rustc-kernels`");
        let ptx = self.folder.join("kernels.ptx");
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .current_dir(&self.folder)
            .env("CARGO_TARGET_DIR", scratch().join("target"));
        // These stand for a nightly toolchain with its `rust-src`.
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
        // Flags in the environment take the place of those in `config.toml`.
        cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        if !self.has_safe_flags {
            cargo.env("RUSTFLAGS", "");
        }
        let done = cargo.output().unwrap();
        let said = String::from_utf8_lossy(&done.stderr).into_owned();
        match done.status.success() {
            true => Ok(fs::read_to_string(ptx).unwrap()),
            false => Err(said),
        }
    }

    /// The PTX for `target`. rustc's warnings are errors.
    pub fn try_build(&self, target: Target) -> Result<String, String> {
        let cpu = format!("-Ctarget-cpu={target}");
        let flags = [
            &cpu,
            "-Ctarget-feature=+ptx90",
            "-Dunused",
            "-Dunexpected_cfgs",
            "--emit=asm=kernels.ptx",
        ];
        self.cargo(&[&["rustc", "--release", "--"], &flags[..]].concat())
    }

    pub fn build(&self, target: Target) -> String {
        self.try_build(target).unwrap_or_else(|errors| panic!("{errors}"))
    }
}

/// A simulator on which warnings are errors.
pub fn strict(seed: u64) -> Device {
    let mut options = Options::default();
    options.strict = true;
    options.seed = seed;
    Device::with_options(options)
}

/// The text of one kernel.
pub fn body<'a>(ptx: &'a str, kernel: &str) -> &'a str {
    let start = ptx.find(&format!(".entry {kernel}(")).unwrap_or_else(|| panic!("no `{kernel}`"));
    let rest = &ptx[start..];
    &rest[..rest.find("\n}").unwrap()]
}
