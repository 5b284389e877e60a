//! Exports that reach the corners of `tir::export!`, for `tests/python/test_export*.py`.

use tir::library::{Pipeline, SharedPool, Swizzle, TileShape};
use tir::prelude::*;
use tir::runtime::export::{Result, TensorView};
use tir::runtime::{self, Device, Program};
use tir::{Artifact, E4m3};

const TILE: TileShape<f32> = TileShape::new(4, 8, Swizzle::None);

tir::export! {
    library cases;

    from vectors {
        /// Adds `x` to `y`. Text such as */, /* and ??/
        /// stays a comment in C.
        exposed add;
        exposed in_fours;
        exposed race;
        exposed echo;
        exposed untyped;
        exposed awkward;
        fn scale(x, scale = 2.0);
        fn column_sums(r#in, sums, bias);
        fn panics();
    }

    from tiles {
        exposed corner(source = TILE);
    }

    from for_target {
        exposed target;
    }

    from stored {
        fn stored_target();
    }
}

#[derive(tir::Parameters)]
struct Size {
    rows: u32,
    stride: u32,
}

fn vectors() -> tir::Result<Module> {
    let module = ModuleBuilder::new();
    module.exposed("add", |k| {
        let [x, y] = ["x", "y"].map(|name| k.param::<Ptr<f32>>(name));
        let n = k.param::<Reg<u32>>("n");
        // One thread goes through them in order, so the arrays may overlap.
        k.device_entry(Launch::new(1, 1), || {
            k.for_(range(0, n), |i| (y + i).store((x + i).load() + (y + i).load()));
        });
    });
    let require_fours = module.private("require_fours", |k, n: Reg<u32>| {
        k.require((n % 4).eq(0), "a multiple of 4");
    });
    module.exposed("in_fours", |k| {
        let x = k.param::<Ptr<f32>>("x");
        let n = k.param::<Reg<u32>>("n");
        k.require((x.addr() % 16).eq(0), "16-byte alignment");
        k.call(require_fours, n);
        k.device_entry(Launch::new(1, n), || (x + k.thread_index()).store(4.0));
    });
    module.exposed("race", |k| {
        let x = k.param::<Ptr<u32>>("x");
        k.device_entry(Launch::new(1, 64), || x.store(k.thread_index()));
    });
    module.exposed("echo", |k| {
        let flag = k.param::<Reg<bool>>("flag");
        let small = k.param::<Reg<i8>>("small");
        let large = k.param::<Reg<u64>>("large");
        (flag, small, large, k.param::<Reg<f16>>("half"))
    });
    module.exposed("untyped", |k| {
        let words = k.param::<Ptr<B32>>("words");
        k.param::<Ptr<E4m3>>("narrow");
        k.device_entry(Launch::new(1, 1), || (words + 1).store(words.load()));
    });
    module.exposed("awkward", |k| {
        let names = ["int", "class", "status", "a b", "a_b", "9"];
        let numbers = names.map(|name| k.param::<Reg<u32>>(name));
        numbers.into_iter().fold(k.var(0_u32), |digits, digit| digits * 10 + digit)
    });
    module.exposed("multiply", |k| {
        let x = k.param::<Ptr<f32>>("x");
        let factor = k.param::<Reg<f32>>("factor");
        let n = k.param::<Reg<u32>>("n");
        k.device_entry(Launch::new(n, 1), || {
            let mine = x + k.global_index();
            mine.store(mine.load() * factor);
        });
    });
    module.exposed("sum_columns", |k| {
        let [x, sums] = ["x", "sums"].map(|name| k.param::<Ptr<f32>>(name));
        let size = k.params::<Size>("size");
        let columns = k.param::<Reg<u32>>("columns");
        k.device_entry(Launch::new(1, columns), || {
            let column = k.thread_index();
            let sum = k.var(0.0_f32);
            k.for_(range(0, size.rows), |row| {
                sum.set(sum + (x + (row * size.stride + column)).load())
            });
            (sums + column).store(sum);
        });
    });
    module.finish()
}

fn scale(program: &Program, x: TensorView, scale: f32) -> Result<u32> {
    let count = x.count()?;
    program.call("multiply", (x.array::<f32>()?, scale, count))?;
    Ok(count)
}

fn column_sums(
    program: &Program,
    x: TensorView,
    sums: TensorView,
    bias: Option<TensorView>,
) -> Result<()> {
    let [rows, columns] = x.sizes()?;
    sums.require_shape(&[columns])?;
    let size = Size { rows, stride: x.strides()[0] as u32 };
    program.call("sum_columns", (x.strided::<f32>()?, sums.array::<f32>()?, size, columns))?;
    if let Some(bias) = bias {
        program.call("add", (bias.array::<f32>()?, sums.array::<f32>()?, columns))?;
    }
    Ok(())
}

fn panics(_: &Program) -> Result<()> {
    panic!("on purpose, with a \0 in it")
}

/// Copies the first tile of `source` to `out`. It needs sm_90.
fn tiles() -> tir::Result<Module> {
    Module::build("corner", |k| {
        let source = k.param::<TensorMapPtr>("source");
        let out = k.param::<Ptr<f32>>("out");
        k.device_entry(Launch::new(1, 1), || {
            let pool = SharedPool::new(k);
            let tile = pool.tiles_of(TILE, 1).at(0);
            let pipeline = Pipeline::new(pool, 1, 1, 1);
            ptx!(k, bar.sync 0);
            let stage = pipeline.producer().acquire();
            stage.full.arrive_expecting(TILE.bytes());
            source.load(tile, &[k.var(0), k.var(0)], stage.full);
            let stage = pipeline.consumer().acquire();
            k.for_(range(0, 32_u32), |i| (out + i).store(tile.element(i / 8, i % 8).load()));
            stage.empty.arrive();
        });
    })
}

fn for_target(target: Target) -> tir::Result<Module> {
    Module::build("target", |k| k.var(target.number()))
}

/// As a library that embeds what its `build.rs` made.
fn stored(device: &Device) -> runtime::Result<Program> {
    let compiled = for_target(Target::Sm75)?.compile(Target::Sm75)?;
    device.load_artifacts([&Artifact::new(&compiled, Backend::Direct)?])
}

fn stored_target(program: &Program) -> runtime::Result<u32> {
    program.call("target", ())?.get(0)
}
