"""Exported functions, called through tvm-ffi with NumPy's arrays, which run on the simulator."""

import mmap
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tvm_ffi
from export_support import BFLOAT, CUDA, attention, described, product, random


@pytest.fixture(scope="module")
def ready(built):
    return tvm_ffi.load_module(built / "libready.so")


@pytest.fixture(scope="module")
def cases(built):
    return tvm_ffi.load_module(built / "libcases.so")


def raises(kind, text):
    return pytest.raises(kind, match=re.escape(text))


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize("gpu", ["", "sm_90a", "sm_100a"])
@pytest.mark.parametrize("m, n, k", [(40, 24, 72), (5, 3, 7), (8, 8, 1024)])
def test_gemm(ready, monkeypatch, gpu, m, n, k):
    monkeypatch.setenv("TIR_SIMULATOR_GPU", gpu)
    monkeypatch.setenv("TIR_SIMULATOR_STRICT", "true")
    a, b = random(m, k), random(n, k + 1)[:, 1:].copy()
    d = np.full((m, n), np.nan, np.float32)
    assert ready.gemm(a, b, d) is None
    np.testing.assert_array_equal(d, product(a, b))


def test_gemm_in_bfloat16(ready):
    a, b = random(9, 16, dtype=np.float32), random(8, 16, dtype=np.float32)
    halves = [(it.view(np.uint32) >> 16).astype(np.uint16) for it in (a, b, np.zeros((9, 8), "f"))]
    ready.gemm(*(described(it, code=BFLOAT) for it in halves))
    np.testing.assert_array_equal((halves[2].astype(np.uint32) << 16).view("f"), product(a, b))


@pytest.mark.parametrize("gpu", ["", "sm_90a", "sm_100a"])
@pytest.mark.parametrize("options", [(), (True,), (None, 0.25)])
def test_attention(ready, monkeypatch, gpu, options):
    monkeypatch.setenv("TIR_SIMULATOR_GPU", gpu)
    q, (k, v) = random(2, 5, 2, 64), random(2, 2, 9, 1, 64)
    output = np.full_like(q, np.nan)
    ready.attention(q, k, v, output, *options)
    np.testing.assert_allclose(output, attention(q, k, v, *options), atol=2e-3)


def test_an_exposed_function_changes_its_array_in_place(ready):
    x, y = floats(3, 100), np.ones(301, np.float32)
    ready.saxpy(2, x, y, 300)
    np.testing.assert_array_equal(y, [*(2 * x.ravel() + 1), 1])


X = floats(8)
UNALIGNED = np.zeros(33, np.uint8)[1:].view(np.float32)
REFUSALS = [
    ((1.0, X, X), TypeError, "`saxpy(a, x, y, n)` takes 4 arguments, not 3; `n` is missing"),
    ((1.0, X, X, 8, 8), TypeError, "takes 4 arguments, not 5"),
    ((1.0, X, np.ones(8), 8), TypeError, "`y` must be a tensor of float32, not of float64"),
    ((1.0, X, np.ones(8, "F"), 8), TypeError, "`y` has elements that no kernel takes"),
    ((1.0, [1.0], X, 1), TypeError, "`x` must be a tensor, not a list"),
    ((1.0, None, X, 1), TypeError, "`x` must be a tensor, not None"),
    (("two", X, X, 8), TypeError, "`a` must be a number, not a string"),
    ((X, X, X, 8), TypeError, "`a` must be a number, not a tensor"),
    ((1.0, X, X, 8.0), TypeError, "`n` must be an integer, not the float 8.0"),
    ((1.0, X, X, -1), ValueError, "`n` must be from 0 to 4294967295, not -1"),
    ((1.0, X, X, 1 << 32), ValueError, "`n` must be from 0 to 4294967295, not 4294967296"),
    ((1e39, X, X, 8), ValueError, "`a` is 1e39, which no float32 can hold"),
    ((1.0, X[::2], X, 4), ValueError, "`x` must be contiguous, but has the shape [4] with the"),
    ((1.0, X, floats(2, 4).T, 8), ValueError, "`y` must be contiguous"),
    ((1.0, X[::-1], X, 8), ValueError, "`x` has a negative stride"),
    ((1.0, UNALIGNED, X, 8), ValueError, "`x` is not aligned to the 4 bytes of its elements"),
    ((1.0, described(X, data=0), X, 8), ValueError, "`x` has elements, but its data is null"),
    ((1.0, X, described(X, device_type=10), 8), ValueError, "`y` is on a device of DLPack's"),
    ((1.0, X, described(X, device_type=CUDA, device_id=99), 8), RuntimeError, "no GPU"),
]


@pytest.mark.parametrize("arguments, kind, text", REFUSALS, ids=[it[2] for it in REFUSALS])
def test_a_wrong_argument_is_named(ready, arguments, kind, text):
    with raises(kind, text):
        ready.saxpy(*arguments)
    np.testing.assert_array_equal(X, floats(8))


def test_a_rust_function_names_its_arguments(ready):
    a, d = random(8, 8), np.zeros((8, 8), np.float16)
    with raises(ValueError, "`a` must have 2 dimensions, but has the shape [8]"):
        ready.gemm(a[0], a, d)
    with raises(ValueError, "`d` must have the shape [8, 8], not [4, 8]"):
        ready.gemm(a, a, d[:4])
    with raises(TypeError, "`a` must be a tensor of float16 or bfloat16, not of float32"):
        ready.gemm(floats(8, 8), a, d)
    with raises(TypeError, "`b` must be a tensor of float16, not of float32"):
        ready.gemm(a, floats(8, 8), d)
    with raises(ValueError, "`b` must be contiguous"):
        ready.gemm(a, a.T, d)
    with raises(ValueError, "`d` overlaps `b`"):
        ready.gemm(a, d, d)
    q = random(1, 1, 1, 64)
    with raises(ValueError, "`k` must start at a multiple of 16 bytes"):
        ready.attention(q, random(65)[1:].reshape(q.shape), q, q.copy())
    with raises(TypeError, "takes 4 to 6 arguments, not 3; `output` is missing"):
        ready.attention(q, q, q)


def test_a_failed_guard_names_the_argument_though_its_author_did_not(cases):
    x = floats(12)
    with pytest.raises(ValueError, match="requires: 16-byte alignment, at .*depends on `x`$"):
        cases.in_fours(x[1:], 4)
    with pytest.raises(ValueError, match="requires: a multiple of 4, at .*depends on `n`$"):
        cases.in_fours(x, 3)
    with pytest.raises(ValueError, match="cannot launch .*depends on `n`$"):
        cases.in_fours(x, 2048)
    cases.in_fours(x[4:], 4)
    assert list(x[3:9]) == [3, 4, 4, 4, 4, 8]


def test_a_fault_is_an_exception_and_changes_nothing(ready, cases):
    y = floats(16)
    with pytest.raises(RuntimeError, match=r"(?s)`y`.*examples/export/src/lib\.rs:\d+"):
        ready.saxpy(1.0, floats(9), y[1:9], 9)
    np.testing.assert_array_equal(y, floats(16))
    with pytest.raises(RuntimeError, match=r"(?s)race.*tests/export/src/lib\.rs:\d+"):
        cases.race(np.zeros(1, np.uint32))
    ready.saxpy(1.0, floats(16), y, 16)
    np.testing.assert_array_equal(y, 2 * floats(16))


def test_a_panic_is_an_exception(cases):
    with raises(RuntimeError, r"panicked: on purpose, with a \0 in it"):
        cases.panics()
    assert cases.scale(floats(3)) == 3


def test_overlapping_arguments_share_their_memory(cases):
    x = np.ones(6, np.float32)
    cases.add(x[:5], x[1:], 5)
    assert list(x) == [1, 2, 3, 4, 5, 6]
    cases.add(x, x, 6)
    assert list(x) == [2, 4, 6, 8, 10, 12]
    with raises(RuntimeError, "`x`"):
        cases.add(x[:2], x, 3)


def test_a_byte_offset_is_added(cases):
    x = floats(6)
    cases.scale(described(x[:3], byte_offset=8), 10)
    assert list(x) == [0, 1, 20, 30, 40, 5]


def test_an_input_in_read_only_memory_is_never_written(cases):
    x = np.frombuffer(mmap.mmap(-1, 16, prot=mmap.PROT_READ), np.float32)
    y = floats(4)
    # NumPy lends a read-only array only by the versioned protocol, which tvm-ffi does not ask for.
    with pytest.raises(BufferError):
        cases.add(x, y, 4)
    cases.add(tvm_ffi.from_dlpack(x.__dlpack__(max_version=(1, 0))), y, 4)
    assert list(y) == [0, 1, 2, 3]


def test_empty_tensors_and_those_of_one_element(ready, cases):
    assert cases.scale(described(floats(0, 3), data=0)) == 0
    ready.gemm(random(0, 8), random(4, 8), random(0, 4))
    d = np.ones((2, 4), np.float32)
    ready.gemm(random(2, 0), random(4, 0), d)
    assert not d.any()
    with raises(RuntimeError, "`x`"):
        cases.add(floats(0), floats(1), 1)
    scalar = np.array(3, np.float32)
    assert cases.scale(scalar) == 1 and scalar == 6
    # The stride of an axis with one element does not matter.
    assert cases.scale(floats(4, 4)[::4, :2]) == 2


def test_strides_and_optional_tensors(cases):
    x, sums = floats(4, 6)[:, 1:4], np.zeros(3, np.float32)
    cases.column_sums(x, sums)
    np.testing.assert_array_equal(sums, x.sum(0))
    cases.column_sums(x, sums, floats(3))
    np.testing.assert_array_equal(sums, x.sum(0) + floats(3))
    with raises(ValueError, "`in` must have 2 dimensions"):
        cases.column_sums(sums, sums)


def test_numbers_go_in_and_come_out(cases):
    assert list(cases.echo(True, -128, (1 << 64) - 1, 0.1)) == [
        True,
        -128,
        (1 << 64) - 1,
        float(np.float16(0.1)),
    ]
    assert list(cases.echo(0, np.int8(5), 7, np.float32(2))) == [False, 5, 7, 2.0]
    with raises(ValueError, "`small` must be from -128 to 127, not 128"):
        cases.echo(True, 128, 0, 0)
    with raises(ValueError, "`large` must be from 0 to"):
        cases.echo(True, 0, 1 << 64, 0)
    with raises(TypeError, "`large` must be an integer, not one of more than 128 bits"):
        cases.echo(True, 0, 1 << 200, 0)
    assert cases.awkward(1, 2, 3, 4, 5, 6) == 123456


def test_untyped_bits_and_fp8(cases):
    words, narrow = np.arange(4, dtype=np.int16), np.zeros(1, np.uint8)
    cases.untyped(words, narrow)
    assert list(words) == [0, 1, 0, 1]
    cases.untyped(words, described(narrow, code=10))
    with raises(TypeError, "`narrow` must be a tensor of float8_e4m3fn, not of float8_e5m2"):
        cases.untyped(words, described(narrow, code=12))
    with raises(ValueError, "`words` of `untyped` is not aligned to 4 bytes"):
        cases.untyped(words[1:], narrow)


def test_a_tensor_map_has_the_shape_and_strides_of_its_tensor(cases):
    whole, out = floats(6, 12), floats(4, 8)
    for source in whole, whole[1::2, 4:9], floats(1, 5):
        cases.corner(source, out)
        np.testing.assert_array_equal(out, np.pad(source, (0, 8))[:4, :8])
    for source in whole.T, whole[:, 1:], floats(3, 5), floats(0, 8), floats(32):
        with pytest.raises(
            ValueError, match="`source`, with the shape .* cannot have a tensor map"
        ):
            cases.corner(source, out)
    with raises(TypeError, "`source` must be a tensor of float32, not of float16"):
        cases.corner(random(4, 8), out)


def test_the_environment_chooses_the_simulator(cases, monkeypatch):
    assert (cases.target(), cases.stored_target()) == (80, 75)
    monkeypatch.setenv("TIR_SIMULATOR_GPU", "sm_86")
    assert (cases.target(), cases.stored_target()) == (86, 75)
    with raises(RuntimeError, "sm_90"):
        cases.corner(floats(4, 8), floats(4, 8))
    monkeypatch.setenv("TIR_SIMULATOR_SEED", "some")
    with raises(RuntimeError, "TIR_SIMULATOR_SEED must be a whole number, not `some`"):
        cases.target()


def test_threads_call_at_once(ready, monkeypatch):
    # With a simulator of their own, they also meet while it loads. Each call splits K through the
    # stream's scratch memory.
    monkeypatch.setenv("TIR_SIMULATOR_SEED", "5")

    def work(rows):
        a, b, d = random(rows, 1024), random(8, 1024), np.zeros((rows, 8), np.float32)
        for _ in range(3):
            ready.gemm(a, b, d)
            np.testing.assert_array_equal(d, product(a, b))
            with raises(ValueError, f"`d` must have the shape [{rows}, 8]"):
                ready.gemm(a, b, d[:0])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(1, 9)))


def test_a_doc_comment_reaches_python(ready):
    assert ready.get_function_doc("saxpy") == "`y[:n] += a * x[:n]`, in float32."
