"""The softmax of each row, in Triton. With the argument `faulty`, the store has no mask."""

import sys

import numpy as np
import triton
import triton.language as tl
from gpu import Array, start


@triton.jit
def softmax(scores, shares, width, PADDED: tl.constexpr, FAULTY: tl.constexpr):
    columns = tl.arange(0, PADDED)
    inside = columns < width
    places = tl.program_id(0) * width + columns
    row = tl.load(scores + places, mask=inside, other=float("-inf"))
    powers = tl.exp(row - tl.max(row))
    result = powers / tl.sum(powers)
    if FAULTY:
        tl.store(shares + places, result)  # the fault
    else:
        tl.store(shares + places, result, mask=inside)


start()
faulty = "faulty" in sys.argv
# With one row, the only fault is the overrun. With more, the rows would race as well.
height = 1 if faulty else 6
scores = np.random.default_rng(0).normal(size=(height, 300)).astype(np.float32)
shares = Array(np.zeros_like(scores))
softmax[(height,)](Array(scores), shares, 300, PADDED=512, FAULTY=faulty)
powers = np.exp(scores.astype(np.float64))
np.testing.assert_allclose(shares.read(), powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
print("correct")
