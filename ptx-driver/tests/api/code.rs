//! Modules, libraries, and the ways to launch their kernels.

use sys::CUfunction_attribute::*;
use sys::CUlaunchAttributeID::{self, *};

use crate::harness::*;

/// `shape` writes its cluster's size and its dynamic shared memory. `early` reads a word with no
/// wait for the kernel before it. `put` fills the second row of a tensor with ones.
const HOPPER: &str = ".version 8.0
.target sm_90
.address_size 64
.global .u32 seen[2] = {3, 4};
.entry shape() {
    .reg .b32 %a, %b; .shared .b8 fixed[1024]; .reg .pred %p;
    st.shared.u8 [fixed], 0;
    mov.u32 %a, %ctaid.x; setp.ne.u32 %p, %a, 0; @%p ret;
    mov.u32 %a, %cluster_nctarank; mov.u32 %b, %dynamic_smem_size;
    st.global.u32 [seen], %a; st.global.u32 [seen+4], %b;
}
.entry early() { .reg .b32 %a; ld.global.u32 %a, [seen]; st.global.u32 [seen+4], %a; }
.entry put(.param .align 64 .b8 map[128]) {
    .shared .align 128 .b8 box[16]; .reg .b64 %map;
    st.shared.v2.b64 [box], {-1, -1}; fence.proxy.async; cvta.param.u64 %map, map;
    cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 1}], [box];
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
}
";

fn launch_with(
    kernel: CUfunction,
    blocks: u32,
    id: CUlaunchAttributeID,
    value: [u32; 3],
) -> CUresult {
    let mut attribute = sys::CUlaunchAttribute { id, ..zeroed() };
    attribute.value.clusterDim.x = value[0];
    attribute.value.clusterDim.y = value[1];
    attribute.value.clusterDim.z = value[2];
    let config = sys::CUlaunchConfig {
        gridDimX: blocks,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: 1,
        blockDimY: 1,
        blockDimZ: 1,
        attrs: &raw mut attribute,
        numAttrs: 1,
        ..zeroed()
    };
    code!(cuLaunchKernelEx(&raw const config, kernel, null_mut(), null_mut()))
}

fn hopper(name: &CStr) -> (CUfunction, u64) {
    let kernel = function(HOPPER, name);
    let module = get!(cuFuncGetModule(kernel));
    (kernel, get!(cuModuleGetGlobal_v2(null_mut(), module, c"seen".as_ptr())))
}

#[test]
fn shared_memory_and_large_clusters_need_their_opt_ins() {
    let program = || {
        let (shape, seen) = hopper(c"shape");
        assert_eq!(read(seen), [3, 4]);
        let allow = |bytes| {
            code!(cuFuncSetAttribute(shape, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes))
        };
        let fitting = |bytes| get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(shape, 256, bytes));
        assert_eq!(try_launch(shape, 1, 47 << 10, DEFAULT, &[]), CUDA_SUCCESS);
        assert_eq!(try_launch(shape, 1, 48 << 10, DEFAULT, &[]), CUDA_ERROR_INVALID_VALUE);
        assert_eq!([fitting(0), fitting(100 << 10)], [8, 0]);
        assert_eq!([allow(227 << 10), allow(226 << 10)], [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
        assert_eq!(fitting(100 << 10), 2);
        assert_eq!(try_launch(shape, 1, 226 << 10, DEFAULT, &[]), CUDA_SUCCESS);
        assert_eq!(read(seen), [1, 226 << 10]);

        let clustered =
            || launch_with(shape, 16, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [16, 1, 1]);
        assert_eq!(clustered(), CUDA_ERROR_INVALID_CLUSTER_SIZE);
        ok!(cuFuncSetAttribute(shape, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
        assert_eq!((clustered(), read(seen)), (CUDA_SUCCESS, [16, 0]));
    };
    run(program, |report| _ = report.has_faults(&[]).says(&["help: opt into more"]));
}

#[test]
fn a_cooperative_launch_must_fit() {
    let program = || {
        let (shape, _) = hopper(c"shape");
        let most = 132 * get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(shape, 1, 0)) as u32;
        let codes = [most, most + 1]
            .map(|it| launch_with(shape, it, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0]));
        assert_eq!(codes, [CUDA_SUCCESS, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE]);
        let mut block = 0;
        let grid = get!(cuOccupancyMaxPotentialBlockSize(&raw mut block, shape, None, 0, 0));
        assert_eq!([grid, block], [2 * 132, 1024]);
    };
    run(program, |report| _ = report.has_faults(&[]));
}

#[test]
fn a_programmatic_launch_overlaps_only_the_kernel_just_before_it() {
    for (waits, faults) in [(false, &["race"][..]), (true, &[])] {
        let program = || {
            let (shape, _) = hopper(c"shape");
            let early = get!(cuModuleGetFunction(get!(cuFuncGetModule(shape)), c"early".as_ptr()));
            launch(shape, 1, DEFAULT, &[]);
            if waits {
                ok!(cuStreamSynchronize(DEFAULT));
            }
            let id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            assert_eq!(launch_with(early, 1, id, [1, 0, 0]), CUDA_SUCCESS);
        };
        run(program, |report| _ = report.has_faults(faults));
    }
}

#[test]
fn arguments_may_come_packed_in_one_buffer() {
    let program = || {
        let add = function(KERNELS, c"add");
        let x = upload(&[1, 0]);
        let packed = [x + 4, x];
        let launch = |size: usize| {
            let words = [1, packed.as_ptr() as usize, 2, (&raw const size) as usize, 0];
            let mut extra = words.map(|word| word as *mut c_void);
            code!(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, DEFAULT, null_mut(), extra.as_mut_ptr()))
        };
        assert_eq!([launch(8), launch(16)], [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]);
        assert_eq!(read(x), [1, 2]);
    };
    run(program, |report| _ = report.says(&["`add` has 16 bytes of parameters, not 8"]));
}

#[test]
fn a_librarys_kernel_runs_in_any_context_of_any_gpu() {
    let program = || {
        ok!(cuInit(0));
        let ptx = format!("{KERNELS}\0");
        let library = get!(cuLibraryLoadData(
            ptx.as_ptr().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
            null_mut(),
            0
        ));
        let kernel = get!(cuLibraryGetKernel(library, c"count".as_ptr()));
        assert_eq!(
            code!(cuLibraryGetKernel(&mut null_mut(), library, c"no".as_ptr())),
            CUDA_ERROR_NOT_FOUND
        );
        for device in [0, 1, 1] {
            get!(cuCtxCreate_v4(null_mut(), 0, device));
            let total = upload(&[0]);
            launch(kernel.cast(), 2, DEFAULT, &[total]);
            launch(get!(cuKernelGetFunction(kernel)), 3, DEFAULT, &[total]);
            assert_eq!(read(total), [5]);
        }
        ok!(cuLibraryUnload(library));
        assert_eq!(try_launch(kernel.cast(), 1, 0, DEFAULT, &[0]), CUDA_ERROR_INVALID_HANDLE);
    };
    run_bare(on(&[Target::Sm80, Target::Sm120]), program, |report| _ = report.is_quiet());
}

#[test]
fn a_tensor_map_works_with_bit_85_either_way_and_at_another_address() {
    let program = || {
        let (put, _) = hopper(c"put");
        let mut map: sys::CUtensorMap = zeroed();
        let mut encode = |address: u64, stride: u64| {
            code!(cuTensorMapEncodeTiled(
                &raw mut map,
                sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
                2,
                address as *mut c_void,
                [4, 2].as_ptr(),
                &raw const stride,
                [4, 1].as_ptr(),
                [1, 1].as_ptr(),
                zeroed(),
                zeroed(),
                zeroed(),
                zeroed(),
            ))
        };
        let first = upload(&[0; 12]);
        assert_eq!(
            [encode(first, 20), encode(first, 32)],
            [CUDA_ERROR_INVALID_VALUE, CUDA_SUCCESS]
        );
        for tensor in [first, upload(&[0; 12])] {
            ok!(cuTensorMapReplaceAddress(&raw mut map, tensor as *mut c_void));
            map.opaque[1] ^= u64::from(tensor == first) << (85 - 64);
            let mut arguments = [(&raw mut map).cast()];
            ok!(cuLaunchKernel(
                put,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                DEFAULT,
                arguments.as_mut_ptr(),
                null_mut()
            ));
            assert_eq!(read(tensor + 28), [0, !0, !0, !0, !0]);
        }
    };
    run(program, |report| _ = report.has_faults(&[]).says(&["cuTensorMapEncodeTiled gives"]));
}
