/* Calls the exported libraries from C. With `gpu`, it uses a GPU's memory and a stream of its own.
   With `elsewhere`, it gives the library another stream than the one that it copies on. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"
#include "ready.h"

#ifdef __cplusplus
extern "C" {
#endif
int cuInit(unsigned flags);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamSynchronize(void *stream);
int cuMemAlloc_v2(void **address, size_t bytes);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream);
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream);
#ifdef __cplusplus
}
#endif

#define CHECK(condition)                                                                           \
    if (!(condition)) {                                                                            \
        fprintf(stderr, "line %d: %s\n%s\n%s\n", __LINE__, #condition, ready_last_error(),         \
                cases_last_error());                                                               \
        exit(3);                                                                                   \
    }

enum { NON_BLOCKING = 1, M = 5, N = 8, K = 16, KEYS = 4, HEAD = 64 };

/* 0 to 3 in float16. */
static const uint16_t HALVES[] = {0x0000, 0x3c00, 0x4000, 0x4200};

static tir_place place;
static void *stream;

static void *upload(const void *values, size_t bytes) {
    void *copy = NULL;
    if (!place.is_gpu) {
        return memcpy(malloc(bytes), values, bytes);
    }
    CHECK(cuMemAlloc_v2(&copy, bytes) == 0)
    CHECK(cuMemcpyHtoDAsync_v2(copy, values, bytes, stream) == 0)
    return copy;
}

static void download(void *values, const void *copy, size_t bytes) {
    if (!place.is_gpu) {
        memcpy(values, copy, bytes);
        return;
    }
    CHECK(cuMemcpyDtoHAsync_v2(values, copy, bytes, stream) == 0)
    CHECK(cuStreamSynchronize(stream) == 0)
}

static void saxpy(void) {
    float values[] = {1, 2, 3};
    float *x = (float *)upload(values, sizeof values);
    float *y = (float *)upload(values, sizeof values);
    CHECK(ready_saxpy(place, 10, x, 3, y, 3, 2) == TIR_OK)
    download(values, y, sizeof values);
    CHECK(values[0] == 11 && values[1] == 22 && values[2] == 3)

    CHECK(ready_saxpy(place, 10, NULL, 3, y, 3, 2) == TIR_VALUE_ERROR)
    CHECK(strstr(ready_last_error(), "`x` has elements, but its data is null"))
    CHECK(ready_saxpy(place, 10, x, (size_t)-1, y, 3, 2) == TIR_VALUE_ERROR)
    CHECK(cases_in_fours(place, x, 3, 3) == TIR_VALUE_ERROR)
    CHECK(strstr(cases_last_error(), "a multiple of 4"))
    if (place.is_gpu) {
        CHECK(ready_saxpy(place, 10, x, (size_t)1 << 31, y, 3, 2) == TIR_VALUE_ERROR)
        CHECK(strstr(ready_last_error(), "`x` must have fewer than 2^31 elements"))
    } else {
        CHECK(ready_saxpy(place, 10, x, 2, y, 3, 3) == TIR_RUNTIME_ERROR)
    }
}

static void gemm(void) {
    uint16_t a[M * K], b[N * K];
    float d[M * N] = {0};
    for (int i = 0; i < M * K; i++) a[i] = HALVES[i % 3];
    for (int i = 0; i < N * K; i++) b[i] = HALVES[i % 7 % 4];
    int64_t a_shape[] = {M, K}, b_shape[] = {N, K}, d_shape[] = {M, N};
    tir_tensor a_tensor = {upload(a, sizeof a), TIR_FLOAT16, 2, a_shape, NULL};
    tir_tensor b_tensor = {upload(b, sizeof b), TIR_FLOAT16, 2, b_shape, NULL};
    tir_tensor d_tensor = {upload(d, sizeof d), TIR_FLOAT32, 2, d_shape, NULL};
    CHECK(ready_gemm(place, &a_tensor, &b_tensor, &d_tensor) == TIR_OK)
    download(d, d_tensor.data, sizeof d);
    for (int at = 0; at < M * N; at++) {
        int sum = 0;
        for (int i = 0; i < K; i++) sum += (at / N * K + i) % 3 * ((at % N * K + i) % 7 % 4);
        CHECK(d[at] == (float)sum)
    }

    CHECK(ready_gemm(place, &a_tensor, NULL, &d_tensor) == TIR_TYPE_ERROR)
    b_tensor.type = TIR_INT16;
    CHECK(ready_gemm(place, &a_tensor, &b_tensor, &d_tensor) == TIR_TYPE_ERROR)
    CHECK(strstr(ready_last_error(), "`b` must be a tensor of float16, not of int16"))
    b_tensor.shape = NULL;
    CHECK(ready_gemm(place, &a_tensor, &b_tensor, &d_tensor) == TIR_TYPE_ERROR)
}

/* All scores are equal, so each result is the mean of the values that its query sees. */
static void attention(void) {
    static const uint16_t MEANS[] = {0x0000, 0x3800, 0x3c00, 0x3e00};
    uint16_t zeros[KEYS * HEAD] = {0}, values[KEYS * HEAD];
    for (int i = 0; i < KEYS * HEAD; i++) values[i] = HALVES[i / HEAD];
    int64_t shape[] = {1, KEYS, 1, HEAD};
    tir_tensor q = {upload(zeros, sizeof zeros), TIR_FLOAT16, 4, shape, NULL};
    tir_tensor v = {upload(values, sizeof values), TIR_FLOAT16, 4, shape, NULL};
    tir_tensor output = {upload(zeros, sizeof zeros), TIR_FLOAT16, 4, shape, NULL};
    CHECK(ready_attention(place, &q, &q, &v, &output, true, NULL) == TIR_OK)
    download(values, output.data, sizeof values);
    for (int i = 0; i < KEYS * HEAD; i++) CHECK(values[i] == MEANS[i / HEAD])

    float scale = -1;
    CHECK(ready_attention(place, &q, &q, &v, &output, true, &scale) == TIR_VALUE_ERROR)
    CHECK(strstr(ready_last_error(), "the scale is -1"))
}

static void numbers(void) {
    int8_t small = 0;
    uint64_t large = 0;
    float half = 0;
    CHECK(cases_echo(place, true, -7, UINT64_MAX, 1.5f, NULL, &small, &large, &half) == TIR_OK)
    CHECK(small == -7 && large == UINT64_MAX && half == 1.5f)
    uint32_t digits = 0;
    CHECK(cases_awkward(place, 1, 2, 3, 4, 5, 6, &digits) == TIR_OK && digits == 123456)
    CHECK(cases_panics(place) == TIR_RUNTIME_ERROR)
    CHECK(cases_target(tir_gpu(99, NULL), &digits) == TIR_RUNTIME_ERROR)
    CHECK(strstr(cases_last_error(), "no GPU"))
}

/* What a header would do if it was made when `target` returned something else. */
static void stale_header(void) {
    tir_value narrower[] = {{TIR_TAG_UNSIGNED, 16, 0, NULL}};
    tir_value real[] = {{TIR_TAG_REAL, 32, 0, NULL}};
    tir_value two[] = {{TIR_TAG_UNSIGNED, 32, 0, NULL}, {TIR_TAG_UNSIGNED, 32, 0, NULL}};
    CHECK(cases_tir_call("target", place, narrower, 0, 1) == TIR_TYPE_ERROR)
    CHECK(cases_tir_call("target", place, real, 0, 1) == TIR_TYPE_ERROR)
    CHECK(cases_tir_call("target", place, two, 0, 2) == TIR_TYPE_ERROR)
    CHECK(strstr(cases_last_error(), "`target` has no result 1"))
    CHECK(cases_tir_call("target", place, two, 0, 1) == TIR_OK && two[0].integer >= 80)
}

int main(int count, char **arguments) {
    place = tir_simulator();
    if (count > 1) {
        void *context = NULL;
        CHECK(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0)
        CHECK(cuStreamCreate(&stream, NON_BLOCKING) == 0)
        place = tir_gpu(0, stream);
        if (strcmp(arguments[1], "elsewhere") == 0) {
            CHECK(cuStreamCreate(&place.stream, NON_BLOCKING) == 0)
        }
    }
    saxpy();
    gemm();
    attention();
    numbers();
    stale_header();
    puts("all right");
    return 0;
}
