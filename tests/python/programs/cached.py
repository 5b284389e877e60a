"""Compiles a Triton kernel for sm_90, which needs no GPU, and says what kind of image it got.

With the argument `launch` it then runs the kernel, which overruns its array.
"""

import sys

import numpy as np
import triton
import triton.language as tl
from gpu import Array, start
from triton.backends.compiler import GPUTarget


@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 128), 1)  # the fault


source = triton.compiler.ASTSource(fill, {"out": "*i32"})
kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32))
print("cubin" if kernel.kernel.startswith(b"\x7fELF") else "text")
if "launch" in sys.argv:
    start()
    out = Array(np.zeros(100, np.int32))
    kernel[(1, 1, 1)](out)
    out.read()
