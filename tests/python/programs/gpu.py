"""Arrays on the GPU, through cuda-bindings. The programs beside this know nothing of tir."""

import numpy as np
from cuda.bindings import driver


def check(result):
    """What a call of cuda-bindings gave, unless it failed."""
    status, *values = result
    if status != 0:
        raise RuntimeError(status.name)
    return values[0] if values else None


def start():
    check(driver.cuInit(0))
    device = check(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(device))))


class Array:
    """A copy of a NumPy array, with what Triton asks of a tensor."""

    def __init__(self, values):
        self.dtype = values.dtype
        self.shape = values.shape
        self.address = check(driver.cuMemAlloc(values.nbytes))
        check(driver.cuMemcpyHtoD(self.address, np.ascontiguousarray(values), values.nbytes))

    def data_ptr(self):
        return int(self.address)

    def read(self):
        values = np.empty(self.shape, self.dtype)
        check(driver.cuMemcpyDtoH(values, self.address, values.nbytes))
        return values
