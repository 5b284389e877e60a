//! What a kernel's fault does to its program, and the settings that help to find one.

use ptx_sim::launch_file::{self, LaunchFile};

use crate::harness::*;

#[test]
fn a_fault_is_printed_at_once_and_fails_the_next_wait_until_a_reset() {
    let program = || {
        let add = function(KERNELS, c"add");
        let x = upload(&[0; 4]);
        launch(add, 5, DEFAULT, &[x, x]);
        launch(add, 5, DEFAULT, &[x, x]);
        let codes = [
            code!(cuStreamSynchronize(DEFAULT)),
            code!(cuCtxSynchronize()),
            code!(cuMemAlloc_v2(&mut 0, 4)),
            try_launch(add, 1, 0, DEFAULT, &[x, x]),
        ];
        assert_eq!(codes, [CUDA_ERROR_ILLEGAL_ADDRESS; 4]);
        ok!(cuDevicePrimaryCtxReset_v2(0));
        assert_eq!(read(upload(&[1])), [1]);
    };
    let parts = ["error[out_of_bounds]", "thread (4, 0, 0)", "kernels.cu:7", "in the kernel `add`"];
    run(program, |report| _ = report.has_faults(&["out_of_bounds"]).says(&parts));
}

#[test]
fn each_kind_of_fault_has_the_code_of_a_gpu() {
    for (body, kind, code) in [
        (
            "ld.global.u32 %r, [%x+2]; st.global.u32 [%x], %r;",
            "misaligned",
            CUDA_ERROR_MISALIGNED_ADDRESS,
        ),
        ("trap;", "trap", CUDA_ERROR_LAUNCH_FAILED),
        ("mov.u32 %r, %tid.x; st.global.u32 [%x], %r;", "race", CUDA_ERROR_LAUNCH_FAILED),
        (
            "mov.u32 %r, 0; again: add.u32 %r, %r, 1; bra again;",
            "step_limit",
            CUDA_ERROR_LAUNCH_TIMEOUT,
        ),
        // Only the copy back shows that it matters.
        (
            "ld.shared.u32 %r, [s]; mov.u32 %t, %tid.x; mad.wide.u32 %x, %t, 4, %x; st.global.u32 [%x], %r;",
            "uninitialized_shared_read",
            CUDA_ERROR_LAUNCH_FAILED,
        ),
    ] {
        let program = || {
            let ptx = format!(
                ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 x) {{
                    .reg .b32 %r, %t; .reg .b64 %x; .shared .u32 s; ld.param.u64 %x, [x]; {body} }}"
            );
            let x = upload(&[0; 64]);
            launch(function(&ptx, c"k"), 64, DEFAULT, &[x]);
            assert_eq!(code!(cuMemcpyDtoH_v2([0_u32].as_mut_ptr().cast(), x, 4)), code);
        };
        let settings = Settings { step_limit: 10_000, ..Settings::default() };
        run_with(settings, program, |report| _ = report.has_faults(&[kind]));
    }
}

/// It follows a pointer in memory, and goes as far from there as a variable and an argument say.
const CHASE: &str = ".version 8.0
.target sm_80
.address_size 64
.global .u64 distance = 0;
.extern .shared .b8 dynamic[];
.entry chase(.param .u64 table, .param .u64 alias) {
    .reg .b64 %at, %more;
    st.shared.u8 [dynamic+200000], 0;
    ld.param.u64 %at, [table]; ld.global.u64 %more, [%at+8]; st.global.u64 [%at+8], 0;
    ld.global.u64 %at, [%at]; add.u64 %at, %at, %more;
    ld.param.u64 %more, [alias]; st.global.u64 [%more], 4;
    ld.global.u64 %more, [distance]; add.u64 %at, %at, %more;
    st.global.u32 [%at], 0;
}
";

#[test]
fn a_saved_launch_repeats_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let program = || {
        let chase = function(CHASE, c"chase");
        let opt_in = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        ok!(cuFuncSetAttribute(chase, opt_in, 200_001));
        let module = get!(cuFuncGetModule(chase));
        let distance = get!(cuModuleGetGlobal_v2(null_mut(), module, c"distance".as_ptr()));
        upload(&[0; 100]);
        let target = upload(&[0; 4]) + 4;
        let table = upload(&[0, 0, target as u32, (target >> 32) as u32, 8, 0]);
        assert_eq!(try_launch(chase, 1, 200_001, DEFAULT, &[table + 8, distance]), CUDA_SUCCESS);
    };
    let settings =
        Settings { seed: 3, save_faults: Some(folder.path().join("new")), ..Settings::default() };
    run_with(settings, program, |report| {
        report.says(&["byte 16 of the 16-byte buffer", "PTX line 13"]);
        let command = report.err.split_once("tir run ").unwrap().1;
        let file = LaunchFile::open(command.trim_end().strip_suffix(" --seed 3").unwrap()).unwrap();
        assert_eq!(Vec::from_iter(file.buffers.iter().map(|it| it.bytes)), [8, 16, 24]);
        let Err(launch_file::Error::Simulator(error)) = file.run(&mut ptx_sim::Device::new())
        else {
            panic!("it does not fault");
        };
        let fault = error.fault().unwrap();
        assert!(
            fault.message.contains("byte 16 of `buffer1`") && fault.place.line == 13,
            "{fault}"
        );
    });
}

#[test]
fn a_folder_that_cannot_be_written_does_not_hide_the_fault() {
    let settings = Settings { save_faults: Some(library().join("below")), ..Settings::default() };
    let program = || launch(function(KERNELS, c"count"), 1, DEFAULT, &[0]);
    run_with(settings, program, |report| {
        _ = report.says(&["out_of_bounds", "is not saved: cannot write"])
    });
}

#[test]
fn a_kernel_prints_to_standard_output_and_its_profile_goes_to_standard_error() {
    const HELLO: &str = ".version 8.0\n.target sm_80\n.address_size 64
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[4] = {104, 105, 33, 0};
        .entry hello() {
            .reg .b64 %text; .param .b64 format; .param .b64 values; .param .b32 count;
            cvta.global.u64 %text, text; st.param.b64 [format], %text; st.param.b64 [values], 0;
            call (count), vprintf, (format, values);
        }";
    let settings = Settings { profile: true, ..Settings::default() };
    let program = || launch(function(HELLO, c"hello"), 2, DEFAULT, &[]);
    run_with(settings, program, |report| {
        assert!(report.says(&["hello", "instructions"]).out.ends_with("hi!hi!"), "{}", report.out);
    });
}
