"""Times the Python peers on the workloads of `build/workloads.rs`, and prints one JSON object.

`cargo xtask bench --python` installs the peers and runs this. Each figure is the median
milliseconds from nothing to source text; `tvm_nvrtc_ms` goes on through NVRTC to PTX.
"""

import json
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pyptx
import pyptx.types
import tvm
from tvm.script import tirx
from tvm.script.ir_builder import IRBuilder
from tvm.support.nvcc import compile_cuda
from tvm.tirx.build import codegen_build, split_host_device_mods
from tvm.tirx.script import builder

ARCH = "sm_100a"
# Groups of five instructions; gamma is a kernel of its own.
WORKLOADS = {"gamma": 0, "chain1k": 200, "chain10k": 2000}


def tvm_function(groups: int) -> Any:
    ptx, emit, u32 = tirx.ptx, builder.evaluate, tirx.uint32

    def reg(dtype: str) -> Any:
        return builder.alloc_local((1,), dtype)[0]

    with IRBuilder() as ir, builder.prim_func():
        builder.func_name("k")
        size = (32 * max(groups, 2),)
        src = builder.arg("src", builder.Buffer(size, "float32"))
        out = builder.arg("out", builder.Buffer(size, "uint16" if groups else "float32"))
        builder.device_entry()
        builder.cta_id([1])
        tid = builder.thread_id([32])
        p = reg("uint32")
        x, a, b, g = (reg("float32") for _ in range(4))
        emit(ptx.setp.lt.s32(p, tid, tirx.int32(16)))
        if groups:
            half, source, target = reg("uint16"), src.ptr_to([tid]), out.ptr_to([tid])
            clamp, mask = u32(31), u32(0xFFFFFFFF)
            emit(ptx.mov.b32(a, tirx.float32(0)))
            for i in range(groups):
                emit(ptx.ld.global_.f32(x, ptx.addr(source, 128 * i)))
                emit(ptx.fma.rn.f32(a, x, x, a))
                emit(ptx.shfl_sync.bfly.b32(b, a, u32(1 << i % 5), clamp, mask))
                emit(ptx.cvt.rn.f16.f32(half, b))
                emit(ptx.st.global_.b16(ptx.addr(target, 64 * i), half, pred=p))
        else:
            s = builder.alloc_buffer((64,), "float32", scope="shared")
            for offset in (0, 32):
                emit(ptx.ld.global_.f32(x, src.ptr_to([tid + offset])))
                emit(ptx.st.shared.f32(s.ptr_to([tid + offset]), x))
            emit(ptx.bar.sync(u32(0)))
            emit(ptx.ld.shared.f32(a, s.ptr_to([tid]), pred=p))
            emit(ptx.ld.shared.f32(b, s.ptr_to([tid + 32]), pred=p))
            emit(ptx.sub.f32(g, a, b))
            emit(ptx.selp.f32(g, g, tirx.float32(0), ptx.pred(p)))
            emit(ptx.ex2.approx.ftz.f32(g, g, pred=p, preserve_dst=True))
            emit(ptx.st.global_.f32(out.ptr_to([tid]), g))
    return ir.get()


def tvm_cuda(groups: int) -> str:
    """The steps of `tvm.tirx.build`, without generating the host's code."""
    function = tvm_function(groups)
    host = "llvm" if tvm.runtime.enabled("llvm") else "c"
    with tvm.target.Target({"kind": "cuda", "arch": ARCH}, host=host) as target:
        module = tvm.tirx.transform.BindTarget(target)(tvm.IRModule({"k": function}))
        pipeline, _, finalize = tvm.tirx.get_tir_pipeline("tirx")
        ((gpu, device),) = split_host_device_mods(pipeline(module))[1].items()
        return str(codegen_build(finalize()(device), gpu).inspect_source("cuda"))


def tvm_nvrtc() -> object:
    # TVM does not look for libcu++ where NVIDIA's wheels put it.
    options = ["--no-cache", f"-I{os.environ['CUDA_PATH']}/include/cccl"]
    return compile_cuda(tvm_cuda(0), "ptx", ARCH, options=options, compiler="nvrtc")


def pyptx_chain(groups: int) -> object:
    ptx, reg, types = pyptx.ptx, pyptx.reg, pyptx.types
    inst = ptx.inst

    def element(name: str, tid: Any, size: int) -> Any:
        base, offset = ptx.param(types.u64, name), reg.scalar(types.u64)
        inst.mul.wide.u32(offset, tid, size)
        inst.add.u64(base, base, offset)
        return base

    def k() -> None:
        tid = reg.from_(ptx.special.tid.x(), types.u32)
        source, target = element("src", tid, 4), element("out", tid, 2)
        p, x, s, half = map(reg.scalar, (types.pred, types.f32, types.f32, types.b16))
        acc = reg.scalar(types.f32, init=0.0)
        inst.setp.lt.u32(p, tid, 16)
        for i in range(groups):
            inst.ld.global_.f32(x, ptx.addr(source, 128 * i))
            inst.fma.rn.f32(acc, x, x, acc)
            inst.shfl.sync.bfly.b32(s, acc, 1 << i % 5, 31, 0xFFFFFFFF)
            inst.cvt.rn.f16.f32(half, s)
            inst.st.global_.b16(ptx.addr(target, 64 * i), half, pred=p)
        ptx.ret()

    parameters = [("u64", "src"), ("u64", "out")]
    return pyptx.kernel(arch=ARCH, block=(32, 1, 1), raw_params=parameters)(k).ptx()


def median_ms(work: Callable[[], object]) -> float:
    samples = []
    for _ in range(4):
        start = time.perf_counter()
        work()
        samples.append(1e3 * (time.perf_counter() - start))
    # The first run pays for lazy initialisation.
    return statistics.median(samples[1:])


def main() -> None:
    figures = {}
    for name, groups in WORKLOADS.items():
        figures[name] = {"tvm_cuda_ms": median_ms(partial(tvm_cuda, groups))}
        if groups:
            figures[name]["pyptx_ms"] = median_ms(partial(pyptx_chain, groups))
    figures["gamma"]["tvm_nvrtc_ms"] = median_ms(tvm_nvrtc)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
