//! Wrote `stored`, built against the release itself. `open.rs` says what each file must still give.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tir::prelude::*;
use tir::{Artifact, Cache, Compiled};

// Declares the release's own module `examples`.
include!(env!("RELEASE_EXAMPLES"));

fn stored(file: &str) -> PathBuf {
    let path = Path::new(env!("STORED")).join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}

/// Each back end, with no cubin and with one.
const KINDS: [(Backend, bool); 4] = [
    (Backend::Direct, false),
    (Backend::Direct, true),
    (Backend::Nvrtc, false),
    (Backend::Nvrtc, true),
];

fn write_artifact(name: &str, compiled: &Compiled, (backend, has_cubin): (Backend, bool)) {
    // The user's cache may hold what another tir assembled.
    let empty = tempfile::tempdir().unwrap();
    let (artifact, code) = match has_cubin {
        true => (Cache::at(empty.path()).assemble(compiled, backend), "cubin"),
        false => (Artifact::new(compiled, backend), "ptx"),
    };
    let file = stored(&format!("{name}.{backend}.{code}.artifact"));
    fs::write(file, artifact.unwrap().to_bytes()).unwrap();
}

/// Writes the module's text, before and after it is compiled, and every kind of artifact.
fn write_module(name: &str, module: Module) {
    let file = format!("{name}.tir");
    fs::write(stored(&file), module.to_string()).unwrap();
    // The stand-in driver runs only cubins with line information. So that it names no folder, it
    // points into the text, and NVRTC finds that in the root.
    std::env::set_current_dir("/").unwrap();
    let parsed = Module::parse(&module.to_string(), &file).unwrap();
    let compiled = parsed.compile(Target::Sm90).unwrap().with_line_info();
    fs::write(stored(&format!("{name}.split.tir")), compiled.ir().to_string()).unwrap();
    KINDS.into_iter().for_each(|kind| write_artifact(name, &compiled, kind));
}

#[test]
fn the_examples() {
    for (example, kind) in examples::all().iter().zip(KINDS.into_iter().cycle()) {
        let name = format!("examples/{}", example.name);
        let compiled = (example.compile)(example.target, &[]).unwrap();
        fs::write(stored(&format!("{name}.tir")), compiled.ir().to_string()).unwrap();
        write_artifact(&name, &compiled, kind);
    }
}

/// A guard, a loop, a branch, a call and a result on the host, around four kernels.
#[test]
fn host_logic() {
    let m = ModuleBuilder::new();
    let blocks = m.private("blocks", |_, n: Reg<u32>| n.div_ceil(4));
    m.exposed("steps", |k| {
        let x = k.param::<Ptr<u32>>("x");
        let [n, rounds] = ["n", "rounds"].map(|name| k.param::<Reg<u32>>(name));
        k.require(rounds.le(8), "there are at most 8 rounds");
        let each = |change: &dyn Fn(Reg<u32>) -> Reg<u32>| {
            k.device_entry(Launch::new(k.call(blocks, n), 4), || {
                let i = k.global_index32();
                k.if_(i.lt(n), || (x + i).store(change((x + i).load())));
            });
        };
        let mut total = k.var(0_u32);
        k.for_(range(0, rounds), |round| {
            total += round;
            each(&|value| value * 2 + round);
        });
        k.if_else(total.gt(2), || each(&|value| value + 1000), || each(&|value| value + total));
        total
    });
    m.exposed("squares", |k| {
        let x = k.param::<Ptr<u32>>("x");
        k.thread_loop(Axis::ThreadX, 1, 4, |i| (x + i).store(i * i));
    });
    write_module("host_logic", m.finish().unwrap());
}

/// Kernels that this release took without a word, and that later ones refuse or warn of.
#[test]
fn mistakes() {
    let m = ModuleBuilder::new();
    let kernel = |name, launch, body: fn(&Kernel, Ptr<i32>)| {
        m.exposed(name, |k| {
            let x = k.param::<Ptr<i32>>("x");
            k.device_entry(launch, || body(k, x));
        });
    };
    let one = Launch::new(1, 1);
    kernel("assignment", one, |k, x| {
        let mut s = k.var(0);
        k.for_(0..10, |i| s = s + i);
        x.store(s);
    });
    kernel("one_register_twice", one, |k, x| {
        let d = [k.var(0); 4];
        ptx!(k, ld.global.v4.s32 d, [x]);
        x.store(d[0] + 1);
    });
    kernel("no_wait", one.programmatic(), |_, x| x.store(x.load() + 1));
    kernel("written_variable", one, |k, x| {
        let mut turns = k.var(0);
        k.for_(range(0, 8).unroll(Unroll::Full), |i| {
            turns += 1;
            k.if_(i.eq(1), || i.set(8));
        });
        x.store(turns);
    });
    kernel("negative_step", one, |k, x| {
        let mut turns = k.var(0);
        k.for_(range(5, 0).step(k.var(-1)), |_| turns += 1);
        x.store(turns);
    });
    m.exposed("host_assignment", |k| {
        let x = k.param::<Ptr<i32>>("x");
        let mut s = k.var(0);
        k.for_(0..10, |i| s = s + i);
        k.device_entry(one, || x.store(s));
    });
    m.exposed("device_writes_host", |k| {
        let x = k.param::<Ptr<i32>>("x");
        let value = k.var(3);
        k.device_entry(one, || value.set(7));
        k.device_entry(one, || x.store(value));
    });
    write_module("mistakes", m.finish().unwrap());
}

/// A launch file with every key and every kind of parameter.
const FULL: &str = r#"{
  "version": 1,
  "module": "nvrtc.ptx",
  "entry": "scale_kernel",
  "grid": [2, 1, 1],
  "block": [2, 1],
  "cluster": [2, 1, 1],
  "dynamic_shared_bytes": 16,
  "params": [
    {"kind": "buffer", "name": "x", "type": "f32", "bytes": 16, "input": "x.bin"},
    {"kind": "scalar", "name": "a", "type": "f32", "value": 2.5, "hex": "00002040"},
    {"kind": "null", "name": "unused"},
    {
      "kind": "tensor_map", "name": "map", "data_type": "FLOAT16", "global_dim": [64, 2],
      "global_strides": [128], "box_dim": [64, 1], "element_strides": [1, 1], "interleave": "NONE",
      "swizzle": "128B", "l2_promotion": "L2_128B", "oob_fill": "NONE",
      "buffer": {"kind": "buffer", "name": "tensor", "bytes": 256}
    }
  ]
}
"#;

/// The same launch, with all left out that may be.
const SHORT: &str = r#"{
  "module": "direct.ptx",
  "block": 4,
  "params": [
    {"kind": "buffer", "name": "x", "input": "x.bin"},
    {"kind": "scalar", "type": "f32", "value": "2.5"},
    {"kind": "scalar", "type": "bytes", "hex": "0000000000000000"},
    {
      "kind": "tensor_map", "data_type": "FLOAT16", "global_dim": [64, 2], "box_dim": [64, 1],
      "buffer": {"kind": "buffer", "name": "tensor", "bytes": 256}
    }
  ]
}
"#;

/// tir reads launch files and writes none, so here the release writes their PTX and runs them.
#[test]
fn launch_files() {
    let module = Module::build("scale", |k| {
        let x = k.param::<Ptr<f32>>("x");
        let a = k.param::<Reg<f32>>("a");
        k.param::<Ptr<f32>>("unused");
        k.param::<TensorMapPtr>("map");
        k.device_entry(Launch::new(1, k.var(4)), || {
            let mine = x + k.global_index();
            mine.store(mine.load() * a);
        });
    });
    let compiled = module.unwrap().compile(Target::Sm90).unwrap();
    for backend in [Backend::Direct, Backend::Nvrtc] {
        let ptx = compiled.ptx_from(backend).unwrap();
        fs::write(stored(&format!("launch/{backend}.ptx")), ptx).unwrap();
    }
    let input = [1.0_f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes);
    fs::write(stored("launch/x.bin"), input.concat()).unwrap();
    let utf16 = "\u{feff}".encode_utf16().chain(SHORT.encode_utf16()).flat_map(u16::to_le_bytes);
    for (name, text) in [("full", FULL.into()), ("short", SHORT.into()), ("utf16", utf16.collect())]
    {
        let file = stored(&format!("launch/{name}.json"));
        fs::write::<_, Vec<u8>>(&file, text).unwrap();
        assert!(Command::new(env!("TIR")).arg("run").arg(file).status().unwrap().success());
    }
}
