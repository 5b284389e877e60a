"""Reverses rows through shared memory, with cuda-bindings and NVRTC.

Arguments: `faulty` leaves out the barrier, `careless` never waits for the kernel, and `cubin`
loads machine code.
"""

import ctypes
import sys

import numpy as np
from cuda.bindings import driver, nvrtc
from gpu import Array, check, start

SOURCE = b"""extern "C" __global__ void reverse(int* rows, int add) {
    __shared__ int row[128];
    int* mine = rows + blockIdx.x * 128 + threadIdx.x;
    row[threadIdx.x] = *mine;
#ifndef FAULTY
    __syncthreads();
#endif
    *mine = row[127 - threadIdx.x] + add;
}
"""


def compile_image():
    program = check(nvrtc.nvrtcCreateProgram(SOURCE, b"reverse.cu", 0, [], []))
    if "cubin" in sys.argv:
        options = [b"-arch=sm_90"]
        get_size, get = nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN
    else:
        options = [b"-arch=compute_80", b"-lineinfo"]
        get_size, get = nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX
    if "faulty" in sys.argv:
        options.append(b"-DFAULTY")
    check(nvrtc.nvrtcCompileProgram(program, len(options), options))
    image = bytearray(check(get_size(program)))
    check(get(program, image))
    return bytes(image)


start()
module = check(driver.cuModuleLoadData(compile_image()))
kernel = check(driver.cuModuleGetFunction(module, b"reverse"))
stream = check(driver.cuStreamCreate(0))
values = np.arange(3 * 128, dtype=np.int32).reshape(3, 128)
rows = Array(values)
arguments = ((rows.data_ptr(), 5), (ctypes.c_void_p, ctypes.c_int))
check(driver.cuLaunchKernel(kernel, 3, 1, 1, 128, 1, 1, 0, stream, arguments, 0))
print("launched")
if "careless" not in sys.argv:
    check(driver.cuStreamSynchronize(stream))
    np.testing.assert_array_equal(rows.read(), values[:, ::-1] + 5)
    print("correct")
