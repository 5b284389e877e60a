/* What all libraries share, so that a program can include several headers. */
#ifndef TIR_COMMON_1
#define TIR_COMMON_1

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a call returns. After a failure, the library's `last_error` says why. */
enum {
    TIR_OK = 0,
    TIR_TYPE_ERROR = 1,   /* An argument has the wrong type. */
    TIR_VALUE_ERROR = 2,  /* An argument has the wrong shape, stride, alignment or value. */
    TIR_RUNTIME_ERROR = 3 /* Anything else, such as a fault or a failure of the driver. */
};

/* The types of a tensor's elements. */
enum {
/* ELEMENTS */
};

/* Where a call runs, which is also where its pointers and tensors are. */
typedef struct {
    bool is_gpu;
    int32_t gpu;
    void *stream;
} tir_place;

/* The GPU of this number. `stream` is a CUstream or a cudaStream_t, and may be NULL. */
static inline tir_place tir_gpu(int32_t gpu, void *stream) {
    tir_place place = {true, gpu, stream};
    return place;
}

/* The simulator, on the host's memory. */
static inline tir_place tir_simulator(void) {
    tir_place place = {false, 0, NULL};
    return place;
}

/* Sizes and strides count elements, with the outermost first. NULL strides mean contiguous. */
typedef struct {
    void *data;
    uint32_t type;
    int32_t rank;
    const int64_t *shape;
    const int64_t *strides;
} tir_tensor;

/* How the functions below pass an argument or get a result. They ask for a result by its tag, with
   its width in bits as the integer. */
enum { TIR_TAG_NONE, TIR_TAG_SIGNED, TIR_TAG_UNSIGNED, TIR_TAG_REAL, TIR_TAG_TENSOR };

typedef struct {
    int32_t tag;
    uint64_t integer;
    double real;
    const tir_tensor *tensor;
} tir_value;

#endif
