"""Allocates memory with the CUDA runtime API."""

from cuda.bindings import runtime
from gpu import check

check(runtime.cudaMalloc(256))
