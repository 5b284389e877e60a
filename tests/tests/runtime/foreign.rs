//! PTX from other compilers, on both kinds of device.

use tir::runtime::{Aggregate, Device, FaultKind, Grid};
use tir::{FindingKind, take_warnings};

use crate::devices;

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// `fill` writes `value + step * %cluster_nctarank` to each thread's element.
const KERNELS: &str = "
.visible .entry fill(.param .u8 step, .param .u64 data, .param .f32 value) .maxntid 8, 1, 1 {
    .reg .b32 %r<5>;
    .reg .b64 %rd<2>;
    ld.param.u8 %r0, [step];
    ld.param.u64 %rd0, [data];
    ld.param.f32 %r1, [value];
    mov.u32 %r2, %cluster_nctarank;
    mul.lo.u32 %r0, %r0, %r2;
    cvt.rn.f32.u32 %r0, %r0;
    add.f32 %r1, %r1, %r0;
    mov.u32 %r2, %ctaid.x;
    mov.u32 %r3, %ntid.x;
    mov.u32 %r4, %tid.x;
    mad.lo.u32 %r2, %r2, %r3, %r4;
    mad.wide.u32 %rd1, %r2, 4, %rd0;
    st.f32 [%rd1], %r1;
}
.visible .entry nothing() {}
";

fn text() -> String {
    format!("{HEADER}{KERNELS}")
}

#[test]
fn a_kernel_is_launched_prepared_and_recorded() {
    for device in devices() {
        let module = device.load_ptx(&text()).unwrap();
        assert_eq!(Vec::from_iter(module.kernel_names()), ["fill", "nothing"]);
        let data = device.zeros::<f32>(4).unwrap();
        module.launch("fill", Grid::new(2, 2), (1_u8, &data, 0.5_f32)).unwrap();
        assert_eq!(data.read().unwrap(), [1.5; 4]);

        let fill = module.kernel("fill").unwrap().on(&device.new_stream().unwrap()).unwrap();
        let pairs = Grid::new([2, 1], 1).cluster(2);
        fill.prepare(pairs, (3_u8, &data, 0.5_f32)).unwrap().launch().unwrap();
        assert_eq!(data.read().unwrap(), [6.5, 6.5, 1.5, 1.5]);

        let mut graph = device.graph();
        graph.record(|it| it.launch(&fill, Grid::new(1, 1), (0_u8, &data, 9.0_f32))).unwrap();
        graph.launch().unwrap();
        fill.launch(Grid::new(0, 1), (0_u8, &data, 0.0_f32)).unwrap();
        assert_eq!(data.read().unwrap(), [9.0, 6.5, 1.5, 1.5]);
    }
}

#[test]
fn a_launch_is_checked_against_the_declaration() {
    for device in devices() {
        let module = device.load_ptx(&text()).unwrap();
        let data = device.zeros::<f32>(16).unwrap();
        let stranger = Device::simulator().zeros::<f32>(1).unwrap();
        let one = Grid::new(1, 1);
        let with_grid = |grid| module.launch("fill", grid, (1_u8, &data, 0.5_f32));
        let refusals = [
            (module.launch("fil", one, ()), "no kernel `fil`; there is `fill`, `nothing`"),
            (module.launch("fill", one, &data), "`fill(u8, u64, f32)` takes 3 arguments, but 1"),
            (
                module.launch("fill", one, (1_u32, &data, 0.5_f32)),
                "parameter 0 of `fill` is a `u8`, but was given a `u32`",
            ),
            (module.launch("fill", one, (1_u8, &data, 1)), "is a `f32`, but was given a `s32`"),
            (module.launch("fill", one, (1_u8, 0.5, 0.5_f32)), "is a `u64`, but was given a `f64`"),
            (module.launch("fill", one, (1_u8, &stranger, 0.5_f32)), "belongs to another device"),
            (with_grid(Grid::new(1, 9)), "allows 8 threads in a block"),
            (with_grid(Grid::new(1, 0)), "is empty"),
            (with_grid(Grid::new(3, 1).cluster(2)), "does not divide the grid"),
            (with_grid(one.shared_bytes(1 << 20)), "bytes of shared memory"),
        ];
        for (outcome, words) in refusals {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
        assert_eq!(data.read().unwrap(), [0.0; 16]);
    }
}

#[test]
fn errors_and_warnings_name_the_line() {
    for device in devices() {
        let error = device.load_ptx(&text().replace("add.f32", "add.f33")).unwrap_err().to_string();
        assert!(error.contains("<PTX>:14:") && error.contains("`add.f32`"), "{error}");
        let error = device.load_ptx(&text().replace("sm_90", "sm_80")).unwrap_err().to_string();
        assert!(error.contains("<PTX>:11:") && error.contains("%cluster_nctarank"), "{error}");
        let later = text().replace("sm_90", "sm_100").replace("8.0", "8.6");
        assert!(device.load_ptx(&later).unwrap_err().to_string().contains("does not run on"));

        let unwritten = text().replace("ld.param.f32 %r1, [value];", "");
        let (module, warnings) = take_warnings(|| device.load_ptx(&unwritten));
        module.unwrap();
        assert_eq!(Vec::from_iter(warnings.iter().map(|it| it.kind)), [FindingKind::Unwritten]);
    }
}

#[test]
fn a_file_is_read_as_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.ptx");
    let device = Device::simulator();
    assert!(device.load_ptx_file(&path).unwrap_err().to_string().contains("k.ptx"));
    let saved = format!("\u{feff}{}", text().replace('\n', "\r\n"));
    std::fs::write(&path, Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    assert_eq!(device.load_ptx_file(&path).unwrap().kernel_names().count(), 2);
}

#[test]
fn the_simulator_holds_a_kernel_to_its_slice() {
    let device = Device::simulator();
    let data = device.zeros::<f32>(8).unwrap().slice(..2).unwrap();
    let module = device.load_ptx(&text()).unwrap();
    let error = module.launch("fill", Grid::new(1, 3), (1_u8, &data, 0.5_f32)).unwrap_err();
    assert_eq!(error.fault().unwrap().kind, FaultKind::OutOfBounds);
}

#[test]
fn an_aggregate_is_laid_out_as_a_c_struct() {
    let kernel = "
        .visible .entry put(.param .align 8 .b8 fields[24]) {
            .reg .b32 %r<2>;
            .reg .b64 %rd;
            ld.param.u8 %r0, [fields];
            ld.param.u64 %rd, [fields + 8];
            ld.param.u16 %r1, [fields + 16];
            st.v2.u32 [%rd], {%r0, %r1};
        }";
    for device in devices() {
        let put = device.load_ptx(&format!("{HEADER}{kernel}")).unwrap().kernel("put").unwrap();
        let data = device.zeros::<u32>(2).unwrap();
        put.launch(Grid::new(1, 1), Aggregate((7_u8, &data, 9_u16))).unwrap();
        assert_eq!(data.read().unwrap(), [7, 9]);
        let error = put.launch(Grid::new(1, 1), Aggregate((&data, 9_u16))).unwrap_err().to_string();
        assert!(error.ends_with("`b8[24]`, but was given an `Aggregate` of 16 bytes"), "{error}");
    }
}
