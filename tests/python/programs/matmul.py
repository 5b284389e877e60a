"""C = A B in Triton. It prints its PTX, to show which instructions ran.

The first argument says how tiles are loaded: by `pointers`, or by descriptors that are made on the
`host` or the `device`. With the argument `faulty`, blocks write tiles that overlap.
"""

import sys

import numpy as np
import triton
import triton.language as tl
from gpu import Array, start
from triton.tools.tensor_descriptor import TensorDescriptor

# No size is a multiple of its tile, and the tiles take more than 48 KiB of shared memory.
M, N, K = 200, 144, 272
TILE = tl.constexpr(128)
STEP = tl.constexpr(64)


@triton.jit
def write_tile(c, total, m, n, FAULTY: tl.constexpr):
    rows = tl.program_id(0) * (TILE - FAULTY) + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))  # the fault


@triton.jit
def by_pointers(a, b, c, m, n, k, FAULTY: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, STEP):
        across = first + tl.arange(0, STEP)[None, :]
        down = first + tl.arange(0, STEP)[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * n + columns, mask=(down < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    write_tile(c, total, m, n, FAULTY)


@triton.jit
def by_descriptors(a, b, c, m, n, k, FAULTY: tl.constexpr):
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, STEP):
        left = a.load([tl.program_id(0) * TILE, first])
        right = b.load([first, tl.program_id(1) * TILE])
        total = tl.dot(left, right, total)
    write_tile(c, total, m, n, FAULTY)


@triton.jit
def by_own_descriptors(a, b, c, m, n, k, FAULTY: tl.constexpr):
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, STEP])
    b_tiles = tl.make_tensor_descriptor(b, [k, n], [n, 1], [STEP, TILE])
    by_descriptors(a_tiles, b_tiles, c, m, n, k, FAULTY)


start()
triton.set_allocator(lambda size, alignment, stream: Array(np.zeros(size, np.uint8)))
# Small integers make every sum exact, in whatever order it is taken.
random = np.random.default_rng(0)
a_values = random.integers(-4, 5, (M, K)).astype(np.float16)
b_values = random.integers(-4, 5, (K, N)).astype(np.float16)
a = Array(a_values)
b = Array(b_values)
c = Array(np.zeros((M, N), np.float32))

way = sys.argv[1]
if way == "host":
    a = TensorDescriptor(a, [M, K], [K, 1], [TILE.value, STEP.value])
    b = TensorDescriptor(b, [K, N], [N, 1], [STEP.value, TILE.value])
kernel = {"pointers": by_pointers, "host": by_descriptors, "device": by_own_descriptors}[way]
grid = (triton.cdiv(M, TILE.value), triton.cdiv(N, TILE.value))
compiled = kernel[grid](a, b, c, M, N, K, FAULTY=int("faulty" in sys.argv))
np.testing.assert_array_equal(c.read(), a_values.astype(np.float32) @ b_values.astype(np.float32))
assert compiled.metadata.shared > 48 * 1024
print("correct", compiled.asm["ptx"])
