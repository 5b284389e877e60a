"""Exported functions on a GPU's tensors. `test_export_gpu.py` runs these tests under `tir exec`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tvm_ffi
from cuda.bindings import driver as cu
from export_support import CUDA, attention, described, product, random


def checked(outcome):
    status, *results = outcome
    assert status == cu.CUresult.CUDA_SUCCESS, status
    return results[0] if results else None


def new_stream():
    return checked(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))


def on(stream, gpu=0):
    return tvm_ffi.use_raw_stream(tvm_ffi.device(f"cuda:{gpu}"), int(stream))


class OnGpu:
    """A copy of an array. All its copying is on `stream`, which no other stream waits for."""

    def __init__(self, array, stream, gpu=0):
        self.array, self.stream = array.copy(), stream
        self.address = checked(cu.cuMemAlloc(array.nbytes))
        checked(cu.cuMemcpyHtoDAsync(self.address, self.array, array.nbytes, stream))
        self.tensor = described(self.array, data=int(self.address), device_type=CUDA, device_id=gpu)

    def read(self):
        result = np.empty_like(self.array)
        checked(cu.cuMemcpyDtoHAsync(result, self.address, result.nbytes, self.stream))
        checked(cu.cuStreamSynchronize(self.stream))
        return result


def primary(gpu):
    return checked(cu.cuDevicePrimaryCtxRetain(checked(cu.cuDeviceGet(gpu))))


@pytest.fixture(autouse=True)
def context():
    checked(cu.cuInit(0))
    checked(cu.cuCtxSetCurrent(primary(0)))


@pytest.fixture(scope="module")
def ready(built):
    return tvm_ffi.load_module(built / "libready.so")


def multiply(ready, stream, m, k, gpu=0):
    arrays = random(m, k), random(24, k), np.zeros((m, 24), np.float32)
    a, b, d = (OnGpu(it, stream, gpu) for it in arrays)
    with on(stream, gpu):
        ready.gemm(a.tensor, b.tensor, d.tensor)
    np.testing.assert_array_equal(d.read(), product(a.array, b.array))


def test_gemm_is_ordered_with_the_callers_stream(ready):
    multiply(ready, new_stream(), 40, 72)
    multiply(ready, cu.CUstream(0), 40, 72)


def test_attention(ready):
    stream = new_stream()
    arrays = random(2, 5, 2, 64), *random(2, 2, 9, 1, 64), np.zeros((2, 5, 2, 64), np.float16)
    tensors = [OnGpu(it, stream) for it in arrays]
    with on(stream):
        ready.attention(*(it.tensor for it in tensors), True)
    np.testing.assert_allclose(tensors[3].read(), attention(*arrays[:3], True), atol=2e-3)


def test_each_stream_has_its_own_scratch_memory(ready):
    def work(rows):
        checked(cu.cuCtxSetCurrent(primary(0)))
        multiply(
            ready, new_stream() if rows % 2 else cu.CUstream(cu.CU_STREAM_PER_THREAD), rows, 1024
        )

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, range(1, 7)))


def test_the_tensors_choose_the_gpu_and_the_current_context_is_kept(ready):
    checked(cu.cuCtxSetCurrent(primary(1)))
    stream = new_stream()
    x = OnGpu(np.ones(4, np.float32), stream, gpu=1)
    for current in primary(0), cu.CUcontext(0):
        checked(cu.cuCtxSetCurrent(current))
        with on(stream, gpu=1):
            ready.saxpy(2.0, x.tensor, x.tensor, 4)
        assert int(checked(cu.cuCtxGetCurrent())) == int(current)
    checked(cu.cuCtxSetCurrent(primary(1)))
    assert list(x.read()) == [9] * 4


def test_a_context_of_the_callers_own_may_come_and_go(ready):
    for _ in range(2):
        own = checked(cu.cuCtxCreate(None, 0, checked(cu.cuDeviceGet(0))))
        multiply(ready, new_stream(), 8, 8)
        checked(cu.cuCtxDestroy(own))


def test_a_tensor_on_another_device_is_named(ready):
    array = np.ones(4, np.float32)
    x = OnGpu(array, new_stream())
    with pytest.raises(ValueError, match="`x` is on the CPU, but `y` is on cuda:0"):
        ready.saxpy(1.0, array, x.tensor, 4)
    with pytest.raises(ValueError, match="`y` is on cuda:1, but `x` is on cuda:0"):
        ready.saxpy(1.0, x.tensor, described(array, device_type=CUDA, device_id=1), 4)


def test_a_captured_call_outlasts_a_call_that_needs_more_scratch_memory(ready):
    stream = new_stream()
    arrays = random(2, 1024), random(8, 1024), np.zeros((2, 8), np.float32)
    a, b, d, spare = (OnGpu(it, stream) for it in (*arrays, arrays[2]))
    with on(stream):
        ready.gemm(a.tensor, b.tensor, spare.tensor)
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        checked(cu.cuStreamBeginCapture(stream, mode))
        ready.gemm(a.tensor, b.tensor, d.tensor)
        graph = checked(cu.cuGraphInstantiate(checked(cu.cuStreamEndCapture(stream)), 0))
    multiply(ready, stream, 30, 1024)
    assert not d.read().any()
    checked(cu.cuGraphLaunch(graph, stream))
    np.testing.assert_array_equal(d.read(), product(a.array, b.array))
