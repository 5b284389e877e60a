//! PTX, cubins and fatbins.

use ptx_toolkit::Ptxas;

use crate::harness::*;

fn cubin(ptxas: Ptxas, target: Target) -> Vec<u8> {
    // With line information in its input, ptxas would keep the PTX unasked.
    let lines = KERNELS.lines().filter(|line| !line.contains(".loc") && !line.contains(".file"));
    ptxas.assemble(&Vec::from_iter(lines).join("\n"), target).unwrap().cubin
}

/// The harness has installed it.
fn pinned() -> Ptxas {
    Ptxas::find().unwrap()
}

fn assert_runs(image: &[u8]) {
    let count = get!(cuModuleGetFunction(try_load(image).unwrap(), c"count".as_ptr()));
    let total = upload(&[0]);
    launch(count, 3, DEFAULT, &[total]);
    assert_eq!(read(total), [3]);
}

#[test]
fn a_cubin_of_either_abi_runs_from_its_ptx_on_its_own_family() {
    let program = || {
        for ptxas in [pinned(), ptx_toolkit::install_ptxas("12.4.131").unwrap()] {
            assert_runs(&cubin(ptxas.clone().line_info(), Target::Sm90));
            let older = cubin(ptxas.line_info(), Target::Sm80);
            assert_eq!(try_load(&older), Err(CUDA_ERROR_NO_BINARY_FOR_GPU));
        }
    };
    run(program, |report| _ = report.says(&["a cubin for sm_80 does not run on sm_90"]));
}

#[test]
fn what_cannot_run_is_refused_with_the_reason() {
    let load = |image: &dyn Fn() -> Vec<u8>, code, reason| {
        let program = || assert_eq!(try_load(&image()), Err(code));
        run(program, |report| _ = report.has_faults(&[]).says(&[reason]));
    };
    let edited = |old, new| KERNELS.replace(old, new).into_bytes();
    load(&|| cubin(pinned(), Target::Sm90), CUDA_ERROR_INVALID_IMAGE, "holds only machine code");
    load(&|| b"hello".into(), CUDA_ERROR_INVALID_IMAGE, "not PTX, a cubin or a fatbin");
    load(&|| edited("sm_80", "sm_100"), CUDA_ERROR_INVALID_PTX, "sm_100 does not run on sm_90");
    load(&|| edited("add.u32 %x", "ad.u32 %x"), CUDA_ERROR_INVALID_PTX, "`ad");
    let machine_code = || fatbin(&[(CUBIN, 0, &cubin(pinned(), Target::Sm90)), (LTO, 0, b"IR")]);
    load(&machine_code, CUDA_ERROR_INVALID_IMAGE, "holds only machine code");
    let too_new = edited("sm_80", "sm_100");
    load(&|| fatbin(&[(PTX, 0, &too_new[..]); 2]), CUDA_ERROR_NO_BINARY_FOR_GPU, "-gencode");
}

#[test]
fn a_caller_with_a_log_gets_the_reason_there() {
    run_quietly(|| {
        use sys::CUjit_option::*;
        let mut log = [0xff_u8; 10];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), 9 as *mut c_void];
        let image = c"hello".as_ptr().cast();
        let code = code!(cuModuleLoadDataEx(
            &mut null_mut(),
            image,
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr()
        ));
        assert_eq!((code, &log), (CUDA_ERROR_INVALID_IMAGE, b"it is no\0\xff"));
    });
}

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LTO: u64 = 8;

/// From each entry's kind, flags and contents. Compressed contents are stored in each format's way
/// of leaving bytes as they are.
fn fatbin(entries: &[(u64, u64, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(kind, flags, contents) in entries {
        let size = contents.len();
        let payload = match flags {
            0x2000 => lz4_flex::block::compress(contents),
            0x8000 => {
                let block = (size << 3 | 1).to_le_bytes();
                [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], &block[..3], contents].concat()
            }
            _ => contents.to_vec(),
        };
        let stored = payload.len() as u64;
        let header = [kind | 64 << 32, stored, stored, 0, 0, flags, 0, size as u64];
        body.extend(header.into_iter().flat_map(u64::to_le_bytes).chain(payload));
    }
    let header = [0x0010_0001_ba55_ed50, body.len() as u64];
    header.into_iter().flat_map(u64::to_le_bytes).chain(body).collect()
}

#[test]
fn a_fatbin_gives_the_ptx_that_is_nearest_to_the_gpu() {
    run_quietly(|| {
        let wrong = |target| KERNELS.replace("sm_80", target).replace("[%to], 1", "[%to], 2");
        let [older, newer] = ["sm_75", "sm_100"].map(wrong);
        for flags in [0, 0x2000, 0x8000] {
            let entries = [&older, KERNELS, &newer].map(|ptx| (PTX, flags, ptx.as_bytes()));
            let image = fatbin(&entries);
            assert_runs(&image);
            assert_runs(&[0x1_4662_43b1, image.as_ptr() as u64].map(u64::to_le_bytes).concat());
        }
    });
}

#[test]
fn a_wrapper_that_points_to_itself_is_refused() {
    let program = || {
        let mut wrapper = [0x1_4662_43b1_u64, 0];
        wrapper[1] = wrapper.as_ptr() as u64;
        let code = code!(cuModuleLoadData(&mut null_mut(), wrapper.as_ptr().cast()));
        assert_eq!(code, CUDA_ERROR_INVALID_IMAGE);
    };
    run(program, |report| _ = report.says(&["not PTX, a cubin or a fatbin"]));
}

#[test]
fn no_damage_to_an_image_makes_the_driver_panic() {
    let program = || {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = format!("{}\0", file.path().display());
        let load = |image: &[u8]| {
            std::fs::write(file.path(), image).unwrap();
            code!(cuModuleLoad(&mut null_mut(), path.as_ptr().cast()))
        };
        let packed = [0x2000, 0x8000].map(|flags| fatbin(&[(PTX, flags, KERNELS.as_bytes())]));
        for whole in packed.into_iter().chain([cubin(pinned().line_info(), Target::Sm90)]) {
            assert_eq!(load(&whole), CUDA_SUCCESS);
            for at in 0..100 {
                assert_ne!(load(&whole[..at]), CUDA_SUCCESS);
                let mut damaged = whole.clone();
                damaged[at] ^= 0xff;
                load(&damaged);
            }
        }
    };
    run(program, |report| assert!(!report.says(&["is damaged"]).err.contains("panicked")));
}

#[test]
fn the_linker_compiles_one_module() {
    let program = || {
        let mut linker = null_mut();
        ok!(cuLinkCreate_v2(0, null_mut(), null_mut(), &raw mut linker));
        let kind = sys::CUjitInputType::CU_JIT_INPUT_PTX;
        let ptx = KERNELS.as_ptr().cast_mut().cast();
        let add = || {
            code!(cuLinkAddData_v2(
                linker,
                kind,
                ptx,
                KERNELS.len(),
                null(),
                0,
                null_mut(),
                null_mut()
            ))
        };
        assert_eq!([add(), add()], [CUDA_SUCCESS, CUDA_ERROR_NOT_SUPPORTED]);
        let mut image = null_mut();
        let mut size = 0;
        ok!(cuLinkComplete(linker, &raw mut image, &raw mut size));
        // SAFETY: the linker holds so many bytes there.
        assert_runs(unsafe { std::slice::from_raw_parts(image.cast(), size) });
    };
    run(program, |report| _ = report.says(&["cannot link two modules"]));
}
