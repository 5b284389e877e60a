//! IR text.

use fastrand::Rng;
use pretty_assertions::assert_eq;
use tir::prelude::*;

use crate::mistake;

/// Format 1, with every kind of statement. It must open, unchanged, in every later release.
const FORMAT_1: &str = include_str!("golden/format_1.tir");

fn everything() -> Module {
    let m = ModuleBuilder::new();
    let halve = m.private("halve \"it\"", |_, n: Reg<u32>| (n / 2, n.cast::<f64>() * -0.5));
    m.exposed("everything", |k| {
        let data = k.param::<Ptr<f32>>("data");
        let n = k.param::<Reg<u32>>("n");
        let map = k.param::<TensorMapPtr>("map");
        k.require((n % 2).eq(0), "n is even");
        let (blocks, _) = k.call(halve, n);
        let launch = Launch::new(blocks, (32, 2)).shared_bytes(256).cluster(2, 1, 1).max_threads(64).min_blocks(2).programmatic();
        k.device_entry(launch, || {
            let i = k.global_index32();
            let tile = k.dynamic_shared::<f32>(128);
            let x = k.regs::<f32, 2>();
            let p = i.lt(n);
            let barrier = k.shared::<u64>("barrier", 1);
            ptx!(k, {
                @p ld.global.nc.v2.f32 x, [(data + i) - 8];
                #[preserve_dst] @!p mov.b64 x, 0;
                vmad.s32.s32.u32 i, -i, n.b1, n;
                setp.lt.and.f32 p|_, x[0], 0.25, !p;
                cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [map, {i}], [barrier];
            });
            k.for_(range(0, n).step(2).unroll(Unroll::By(2)), |turn| k.if_else(p, || k.continue_(), || k.break_if(turn.gt(9))));
            k.while_(|| data.load().lt(0.0), || k.printf("waiting\t%u\n", k.call(halve, i).0));
            k.assume_defined(k.local::<i16>("scratch", 4));
            k.assert(!p, "done");
            k.return_(());
        });
        k.thread_extent(Axis::BlockZ, n, |_| k.thread_loop(Axis::ThreadY, 1, n, |_| k.virtual_thread(2, |_| ())));
        blocks
    });
    m.finish().unwrap()
}

#[test]
fn the_stored_format_opens_and_every_stage_prints_and_parses_back() {
    let module = everything();
    tests::golden("tests/pipeline/golden/format_1.tir", &module.to_string());
    assert_eq!(Module::parse(FORMAT_1, "text").unwrap(), module);
    let compiled = module.compile(Target::Sm90a).unwrap();
    assert_eq!(&Module::parse(&compiled.ir().to_string(), "text").unwrap(), compiled.ir());
    tests::golden("tests/pipeline/golden/everything.ptx", &compiled.ptx());
    tests::golden("tests/pipeline/golden/everything.cu", &compiled.cuda());
    tests::assemble(&compiled);
}

#[test]
fn markers_count_and_the_way_a_file_was_saved_does_not() {
    let parse = |text: &str| Module::parse(text, "text").unwrap();
    assert_ne!(parse(&FORMAT_1.replace("[pred,keep]", "[pred]")), parse(FORMAT_1));
    let saved = format!(
        "\u{feff}// é\r\n{}",
        FORMAT_1.replace("  ", "\t").replace('\n', " // a comment\r\n").trim_end()
    );
    assert_eq!(parse(&saved), parse(FORMAT_1));
    assert_eq!(parse(FORMAT_1.strip_prefix("tir 1").unwrap()), parse(FORMAT_1));
}

#[test]
fn bad_text_is_an_error_with_its_place() {
    let cases = [
        ("tir 1", "tir 3", "this is IR format 3"),
        ("[pred] @", "@", "starts with `[pred]`"),
        ("= div %0, 2", "= div %0, 0f40000000", "do not fit"),
        ("= div %0, 2", "= div %0, %999", "`%999` is not declared"),
        ("ld.global.nc", "ld.shared.nc", "`.nc`"),
        ("call \"halve", "call \"double", "there is no function"),
    ];
    for (old, new, cause) in cases {
        let text = FORMAT_1.replacen(old, new, 1);
        let line = FORMAT_1[..FORMAT_1.find(old).unwrap()].matches('\n').count() as u32 + 1;
        let parsed = Module::parse(&text, "stored.tir");
        let place = parsed.clone().unwrap_err().findings()[0].location.clone().unwrap();
        assert_eq!((place.file.as_str(), place.line), ("stored.tir", line));
        assert!(mistake(parsed).contains(cause), "{cause}");
    }
}

#[test]
fn damaged_text_is_refused_or_round_trips_and_compiles_without_a_panic() {
    let mut random = Rng::with_seed(3);
    let words: Vec<&str> = FORMAT_1.split_inclusive([' ', '\n']).collect();
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut damaged = words.clone();
        damaged[random.usize(..words.len())] =
            random.choice(&words).filter(|_| random.bool()).map_or("", |word| word);
        let Ok(module) = Module::parse(&damaged.concat(), "text") else { continue };
        assert_eq!(Module::parse(&module.to_string(), "text").unwrap(), module);
        accepted += module
            .compile(Target::Sm90a)
            .map_or(0, |compiled| usize::from(compiled.ptx().len() + compiled.cuda().len() > 0));
    }
    assert!(accepted > 100, "only {accepted} damaged texts reached the back ends");
}
