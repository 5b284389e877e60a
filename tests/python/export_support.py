"""What the tests of exported libraries share: references, and tensors of any description."""

import ctypes

import numpy as np
import tvm_ffi

CUDA = 2
BFLOAT = 4


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    ]


def described(array, **fields):
    """`array` as a tensor, with other values in these fields of its `DLTensor`."""
    capsule = array.__dlpack__()
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype = ctypes.c_void_p
    tensor = DLTensor.from_address(pointer(ctypes.py_object(capsule), b"dltensor"))
    for name, value in fields.items():
        setattr(tensor, name, value)
    return tvm_ffi.from_dlpack(capsule)


def random(*shape, dtype=np.float16):
    """Quarters from -1 to 1, whose products and sums are exact in every type."""
    return (np.random.default_rng(shape).integers(-4, 5, shape) / 4).astype(dtype)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32).T


def attention(q, k, v, causal=False, scale=None):
    """Each tensor is [batch, tokens, heads, head size]."""
    k, v = (it.repeat(q.shape[2] // it.shape[2], axis=2).astype(float) for it in (k, v))
    scores = np.einsum("bqhd,bkhd->bhqk", q.astype(float), k) * (scale or q.shape[3] ** -0.5)
    if causal:
        queries, keys = scores.shape[2:]
        scores = np.where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), v)
