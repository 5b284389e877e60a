//! Devices, contexts and the kinds of memory.

use sys::CUdevice_attribute::*;
use sys::CUmemorytype::*;
use sys::CUpointer_attribute::*;

use crate::harness::*;

#[test]
fn each_gpu_has_the_attributes_of_its_target() {
    let program = || {
        assert_eq!(get!(cuDeviceGetCount()), 2);
        let attributes = [
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
        ];
        let of = |device| attributes.map(|it| get!(cuDeviceGetAttribute(it, device)));
        assert_eq!(of(0), [8, 6, 99 << 10, 100 << 10, 1536, 0]);
        assert_eq!(of(1), [10, 0, 227 << 10, 228 << 10, 2048, 1]);
        assert_eq!(code!(cuDeviceGet(&mut 0, 2)), CUDA_ERROR_INVALID_DEVICE);
        assert_eq!(code!(cuDeviceGetCount(null_mut())), CUDA_ERROR_INVALID_VALUE);
    };
    run_with(on(&[Target::Sm86, Target::Sm100a]), program, |report| _ = report.is_quiet());
}

#[test]
fn a_context_takes_what_it_owns_with_it() {
    let program = || {
        assert_eq!(code!(cuDeviceGetCount(&mut 0)), CUDA_ERROR_NOT_INITIALIZED);
        ok!(cuInit(0));
        assert_eq!(code!(cuMemAlloc_v2(&mut 0, 4)), CUDA_ERROR_INVALID_CONTEXT);
        let outer = get!(cuCtxCreate_v4(null_mut(), 0, 0));
        let free = || get!(cuMemGetInfo_v2(&mut 0));
        let before = free();
        let foreign = function(KERNELS, c"count");
        let inner = get!(cuCtxCreate_v4(null_mut(), 0, 0));
        let stream = blocking();
        assert_eq!(
            try_launch(foreign, 1, 0, stream, &[upload(&[0; 64])]),
            CUDA_ERROR_INVALID_HANDLE
        );
        assert_eq!(free(), before - 256);
        ok!(cuCtxDestroy_v2(inner));
        assert_eq!((get!(cuCtxGetCurrent()), free()), (outer, before));
        assert_eq!(code!(cuStreamSynchronize(stream)), CUDA_ERROR_INVALID_HANDLE);
        assert_eq!(code!(cuCtxSetCurrent(inner)), CUDA_ERROR_INVALID_CONTEXT);
    };
    run_bare(Settings::default(), program, |report| _ = report.says(&["in another context"]));
}

#[test]
fn the_host_and_kernels_share_pinned_managed_and_registered_memory() {
    run_quietly(|| {
        let add = function(KERNELS, c"add");
        // Enough to use up the addresses that the host can have.
        (0..2100).for_each(|_| _ = get!(cuMemAlloc_v2(1)));
        let mut own = vec![0_u32; 2];
        let own = own.as_mut_ptr().cast::<c_void>();
        ok!(cuMemHostRegister_v2(own, 8, 0));
        assert_eq!(
            code!(cuMemHostRegister_v2(own, 4, 0)),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
        );
        let pinned = get!(cuMemHostAlloc(8, 0));
        let managed = get!(cuMemAllocManaged(8, 1));
        let registered = get!(cuMemHostGetDevicePointer_v2(own, 0));
        for (host, device) in
            [(pinned, pinned as u64), (managed as *mut c_void, managed), (own, registered)]
        {
            let host = host.cast::<[u32; 2]>();
            // SAFETY: each allocation has two words.
            unsafe { host.write([5, 0]) };
            launch(add, 1, DEFAULT, &[device + 4, device]);
            ok!(cuMemsetD32_v2(device, 9, 1));
            // SAFETY: as above.
            assert_eq!(unsafe { host.read() }, [9, 6]);
        }
        ok!(cuMemHostUnregister(own));
        ok!(cuMemFreeHost(pinned));
        ok!(cuMemFree_v2(managed));
    });
}

#[test]
fn a_kernel_sees_the_hosts_writes_far_from_its_arguments_and_takes_effect_once() {
    /// It counts its runs, and then adds 1 to the word that a pointer 1 MiB into `table` points to.
    const FAR: &str = ".version 8.0\n.target sm_80\n.address_size 64
        .entry far(.param .u64 runs, .param .u64 table) {
            .reg .b64 %p;
            ld.param.u64 %p, [runs]; red.global.add.u32 [%p], 1;
            ld.param.u64 %p, [table]; ld.global.u64 %p, [%p + 0x100000]; red.global.add.u32 [%p], 1;
        }";
    let program = || {
        let far = function(FAR, c"far");
        let runs = upload(&[0]);
        let table = get!(cuMemAllocManaged(2 << 20, 1));
        let word = get!(cuMemAllocHost_v2(4)).cast::<u32>();
        // SAFETY: the table is that long.
        unsafe { ((table + (1 << 20)) as *mut u64).write(word as u64) };
        for value in [10, 20, 21] {
            // SAFETY: it is pinned, and no kernel is running.
            unsafe { word.write(value) };
            launch(far, 1, DEFAULT, &[runs, table]);
            assert_eq!(read(word as u64), [value + 1]);
        }
        assert_eq!(read(runs), [3]);
    };
    for checks in [true, false] {
        run_with(Settings { checks, ..Settings::default() }, program, |it| _ = it.is_quiet());
    }
}

#[test]
fn a_pointer_says_what_it_is() {
    run_quietly(|| {
        let ask = |attribute, pointer| {
            let mut value = 0_u64;
            let code = code!(cuPointerGetAttribute((&raw mut value).cast(), attribute, pointer));
            (code == CUDA_SUCCESS).then_some(value)
        };
        let device = upload(&[0; 4]);
        let pinned = get!(cuMemAllocHost_v2(4)) as u64;
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, device + 4), Some(device + 4));
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 4), Some(device));
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_RANGE_SIZE, device), Some(16));
        assert_eq!(ask(CU_POINTER_ATTRIBUTE_HOST_POINTER, device), None);
        let stack = (&raw const device) as u64;
        let types = [device, pinned, stack].map(|it| ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, it));
        assert_eq!(
            types,
            [Some(CU_MEMORYTYPE_DEVICE as u64), Some(CU_MEMORYTYPE_HOST as u64), None]
        );
    });
}

#[test]
fn memsets_and_copies_of_rows_keep_to_their_rows() {
    run_quietly(|| {
        let grid = upload(&[0; 12]);
        ok!(cuMemsetD2D16_v2(grid + 4, 16, 0x0102, 2, 3));
        let source = [1_u32, 2, 3, 4, 5, 6];
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 4,
            srcY: 0,
            srcMemoryType: CU_MEMORYTYPE_HOST,
            srcHost: source.as_ptr().cast(),
            srcDevice: 0,
            srcArray: null_mut(),
            srcPitch: 12,
            dstXInBytes: 8,
            dstY: 1,
            dstMemoryType: CU_MEMORYTYPE_DEVICE,
            dstHost: null_mut(),
            dstDevice: grid,
            dstArray: null_mut(),
            dstPitch: 16,
            WidthInBytes: 8,
            Height: 2,
        };
        ok!(cuMemcpy2D_v2(&raw const copy));
        let set = 0x0102_0102;
        assert_eq!(read(grid), [0, set, 0, 0, 0, set, 2, 3, 0, set, 5, 6]);

        let long = get!(cuMemAlloc_v2(200_000));
        ok!(cuMemsetD32_v2(long, 7, 49_999));
        assert_eq!(read(long + 199_992), [7, 0xa5a5_a5a5]);
    });
}

#[test]
fn a_bad_copy_or_free_is_an_error_that_says_where() {
    let program = || {
        let x = upload(&[0; 4]);
        let freed = upload(&[0]);
        ok!(cuMemFree_v2(freed));
        let codes = [
            code!(cuMemcpyHtoD_v2(x + 4, [0_u8; 16].as_ptr().cast(), 16)),
            code!(cuMemcpyDtoH_v2(null_mut(), x, 4)),
            code!(cuMemcpy(x, freed, 4)),
            code!(cuMemsetD8_v2(x, 0, usize::MAX)),
            code!(cuMemsetD32_v2(x + 2, 0, 1)),
            code!(cuMemFree_v2(x + 4)),
            code!(cuMemFree_v2(freed)),
        ];
        assert_eq!(codes, [CUDA_ERROR_INVALID_VALUE; 7]);
        assert_eq!(code!(cuMemAlloc_v2(&mut 0, usize::MAX)), CUDA_ERROR_OUT_OF_MEMORY);
        assert_eq!(read(x), [0; 4]);
    };
    let parts = [
        "cuMemcpyHtoD_v2 gives CUDA_ERROR_INVALID_VALUE: no room for 16 bytes at byte 4 of",
        "in a buffer that was freed",
    ];
    run(program, |report| _ = report.has_faults(&[]).says(&parts));
}
