//! Graphs, captured and built by hand.

use sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use sys::{CUgraph, CUgraphNode};

use crate::harness::*;

fn try_capture(stream: CUstream, work: impl FnOnce()) -> Result<CUgraph, CUresult> {
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    let mut graph = null_mut();
    code!(cuStreamEndCapture(stream, &raw mut graph)).result().map(|()| graph).map_err(|it| it.0)
}

#[test]
fn a_capture_runs_nothing_and_its_graph_runs_each_time() {
    run_quietly(|| {
        let add = function(KERNELS, c"add");
        let x = upload(&[0; 2]);
        let [main, side] = [(); 2].map(|()| non_blocking());
        let work = |second: u64| {
            let scratch = get!(cuMemAllocAsync(4, main));
            order(main, side);
            launch(add, 1, main, &[scratch, x]);
            launch(add, 1, side, &[second, second]);
            order(side, main);
            ok!(cuMemcpyDtoDAsync_v2(x, scratch, 4, main));
            ok!(cuMemFreeAsync(scratch, main));
        };
        let graph = try_capture(main, || work(x + 4)).unwrap();
        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
        ok!(cuGraphDestroy(graph));
        assert_eq!(read(x), [0, 0]);
        [main, side, main].into_iter().for_each(|stream| ok!(cuGraphLaunch(executable, stream)));
        assert_eq!(read(x), [3, 3]);

        let y = upload(&[10]);
        let update = |graph| code!(cuGraphExecUpdate_v2(executable, graph, &mut zeroed()));
        assert_eq!(update(try_capture(main, || {}).unwrap()), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        assert_eq!(update(try_capture(main, || work(y)).unwrap()), CUDA_SUCCESS);
        ok!(cuGraphLaunch(executable, main));
        assert_eq!((read(x), read(y)), ([4, 3], [11]));
    });
}

#[test]
fn a_capture_refuses_what_a_gpu_refuses() {
    let program = || {
        let x = upload(&[0]);
        let main = blocking();
        let spoilt = Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        let waits =
            || assert_eq!(code!(cuStreamSynchronize(main)), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        assert_eq!(try_capture(main, waits), spoilt);
        let uses_legacy =
            || assert_eq!(code!(cuMemsetD8_v2(x, 0, 1)), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        assert_eq!(try_capture(main, uses_legacy), spoilt);
        let side = non_blocking();
        let forks = || {
            order(main, side);
            ok!(cuMemsetD8Async(x, 0, 1, side));
        };
        assert_eq!(try_capture(main, forks), Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
        ok!(cuMemsetD8Async(x, 1, 1, side));
        assert_eq!(read(x), [1]);
    };
    run(program, |report| _ = report.has_faults(&[]));
}

fn kernel_node(function: CUfunction, pointers: &mut [*mut c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: function,
        gridDimX: 1,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: 1,
        blockDimY: 1,
        blockDimZ: 1,
        kernelParams: pointers.as_mut_ptr(),
        ..zeroed()
    }
}

/// A kernel that adds 1 to `x`, and a memset of it to 5 that is added later, with no edge yet.
fn two_nodes(x: u64) -> (CUgraph, CUgraphNode, CUgraphNode) {
    let graph = get!(cuGraphCreate(0));
    let arguments = [x, x];
    let mut pointers = pointers(&arguments);
    let kernel = kernel_node(function(KERNELS, c"add"), &mut pointers);
    let add = get!(cuGraphAddKernelNode_v2(graph, null(), 0, &raw const kernel));
    let memset = sys::CUDA_MEMSET_NODE_PARAMS {
        dst: x,
        pitch: 0,
        value: 5,
        elementSize: 4,
        width: 1,
        height: 1,
    };
    let set =
        get!(cuGraphAddMemsetNode(graph, null(), 0, &raw const memset, get!(cuCtxGetCurrent())));
    (graph, add, set)
}

#[test]
fn branches_with_no_edge_between_them_race() {
    let program = || {
        let (graph, ..) = two_nodes(upload(&[0]));
        ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(graph, 0)), DEFAULT));
        assert_eq!(code!(cuStreamSynchronize(DEFAULT)), CUDA_ERROR_LAUNCH_FAILED);
    };
    let names = ["a memset in node 1 of a graph on the legacy", "the kernel `add` in node 0"];
    run(program, |report| _ = report.has_faults(&["race"]).says(&names));
}

#[test]
fn nodes_run_in_the_order_of_their_edges_and_can_be_changed() {
    let program = || {
        let x = upload(&[0, 0]);
        let (graph, add, set) = two_nodes(x);
        ok!(cuGraphAddDependencies_v2(graph, &raw const set, &raw const add, null(), 1));
        let parent = get!(cuGraphCreate(0));
        get!(cuGraphAddChildGraphNode(parent, null(), 0, get!(cuGraphClone(graph))));
        ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(parent, 0)), DEFAULT));
        assert_eq!(read(x), [6, 0]);

        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
        let mut kernel = zeroed();
        ok!(cuGraphKernelNodeGetParams_v2(add, &raw mut kernel));
        // SAFETY: the kernel has two parameters.
        let from = unsafe { *(*kernel.kernelParams.add(1)).cast::<u64>() };
        let arguments = [x + 4, from];
        let mut pointers = pointers(&arguments);
        kernel.kernelParams = pointers.as_mut_ptr();
        assert_eq!(
            code!(cuGraphExecKernelNodeSetParams_v2(executable, set, &raw const kernel)),
            CUDA_ERROR_INVALID_VALUE
        );
        ok!(cuGraphExecKernelNodeSetParams_v2(executable, add, &raw const kernel));
        ok!(cuGraphNodeSetEnabled(executable, set, 0));
        ok!(cuGraphLaunch(executable, DEFAULT));
        assert_eq!(read(x), [6, 7]);

        ok!(cuGraphAddDependencies_v2(graph, &raw const add, &raw const set, null(), 1));
        assert_eq!(
            code!(cuGraphInstantiateWithFlags(&mut null_mut(), graph, 0)),
            CUDA_ERROR_INVALID_VALUE
        );
    };
    run(program, |report| _ = report.has_faults(&[]).says(&["another kind", "has a cycle"]));
}

#[test]
fn one_call_adds_any_kind_of_node() {
    use sys::CUgraphNodeType::*;
    run_quietly(|| {
        let x = upload(&[0]);
        let graph = get!(cuGraphCreate(0));
        let mut last = get!(cuGraphAddEmptyNode(graph, null(), 0));
        let mut append = |type_, fill: &dyn Fn(&mut sys::CUgraphNodeParams)| {
            let mut node = sys::CUgraphNodeParams { type_, ..zeroed() };
            fill(&mut node);
            last = get!(cuGraphAddNode_v2(graph, &raw const last, null(), 1, &raw mut node));
            node.__bindgen_anon_1
        };
        let allocated =
            append(CU_GRAPH_NODE_TYPE_MEM_ALLOC, &|it| it.__bindgen_anon_1.alloc.bytesize = 4);
        // SAFETY: it is a node of that kind.
        let scratch = unsafe { allocated.alloc.dptr };
        append(CU_GRAPH_NODE_TYPE_MEMSET, &|it| {
            it.__bindgen_anon_1.memset = sys::CUDA_MEMSET_NODE_PARAMS_v2 {
                dst: scratch,
                value: 7,
                elementSize: 4,
                width: 1,
                height: 1,
                ..zeroed()
            };
        });
        append(CU_GRAPH_NODE_TYPE_MEMCPY, &|it| {
            let device = sys::CUmemorytype::CU_MEMORYTYPE_DEVICE;
            it.__bindgen_anon_1.memcpy.copyParams.srcMemoryType = device;
            it.__bindgen_anon_1.memcpy.copyParams.srcDevice = scratch;
            it.__bindgen_anon_1.memcpy.copyParams.dstMemoryType = device;
            it.__bindgen_anon_1.memcpy.copyParams.dstDevice = x;
            it.__bindgen_anon_1.memcpy.copyParams.WidthInBytes = 4;
            it.__bindgen_anon_1.memcpy.copyParams.Height = 1;
            it.__bindgen_anon_1.memcpy.copyParams.Depth = 1;
        });
        append(CU_GRAPH_NODE_TYPE_MEM_FREE, &|it| it.__bindgen_anon_1.free.dptr = scratch);
        ok!(cuGraphLaunch(get!(cuGraphInstantiateWithFlags(graph, 0)), DEFAULT));
        assert_eq!(read(x), [7]);
    });
}

#[test]
fn a_graphs_memory_can_be_freed_between_its_launches_and_goes_with_the_graph() {
    run_quietly(|| {
        let free = || get!(cuMemGetInfo_v2(&mut 0));
        let before = free();
        let stream = non_blocking();
        let mut result = 0;
        let work = || {
            ok!(cuMemFreeAsync(get!(cuMemAllocAsync(8, stream)), stream));
            result = get!(cuMemAllocAsync(4, stream));
            ok!(cuMemsetD32Async(result, 7, 1, stream));
        };
        let graph = try_capture(stream, work).unwrap();
        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
        ok!(cuGraphDestroy(graph));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuMemFreeAsync(result, stream));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuMemFree_v2(result));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuGraphExecDestroy(executable));
        assert_eq!((read(result), free()), ([7], before - 4));
        ok!(cuMemFree_v2(result));
        assert_eq!(free(), before);
    });
}
