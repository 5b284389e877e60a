//! The names and meanings of error codes.

use std::ffi::c_char;

use crate::prelude::*;

/// Each code, with its name and its meaning as strings for C.
macro_rules! errors {
    ($($code:ident: $meaning:literal,)*) => {
        &[$(($code, concat!(stringify!($code), "\0"), concat!($meaning, "\0"))),*]
    };
}

/// Those that this driver gives, and a few more that programs make up for themselves.
const ERRORS: &[(CUresult, &str, &str)] = errors! {
    CUDA_SUCCESS: "no error",
    CUDA_ERROR_INVALID_VALUE: "an argument is out of range",
    CUDA_ERROR_OUT_OF_MEMORY: "out of memory",
    CUDA_ERROR_NOT_INITIALIZED: "cuInit has not been called",
    CUDA_ERROR_DEINITIALIZED: "the driver is shutting down",
    CUDA_ERROR_NO_DEVICE: "there is no GPU",
    CUDA_ERROR_INVALID_DEVICE: "no GPU has that number",
    CUDA_ERROR_INVALID_IMAGE: "the image holds no code that can run",
    CUDA_ERROR_INVALID_CONTEXT: "no valid context is current",
    CUDA_ERROR_NO_BINARY_FOR_GPU: "the image has no code for this GPU",
    CUDA_ERROR_UNSUPPORTED_LIMIT: "this GPU has no such limit",
    CUDA_ERROR_PEER_ACCESS_UNSUPPORTED: "those GPUs cannot reach each other",
    CUDA_ERROR_INVALID_PTX: "the PTX was refused",
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION: "the PTX is newer than the driver",
    CUDA_ERROR_FILE_NOT_FOUND: "the file cannot be read",
    CUDA_ERROR_INVALID_HANDLE: "the handle names no such object",
    CUDA_ERROR_ILLEGAL_STATE: "the object is in the wrong state for that",
    CUDA_ERROR_NOT_FOUND: "nothing has that name",
    CUDA_ERROR_NOT_READY: "the work has not ended yet",
    CUDA_ERROR_ILLEGAL_ADDRESS: "a kernel made an illegal memory access",
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: "the launch needs more than the GPU has",
    CUDA_ERROR_LAUNCH_TIMEOUT: "a kernel did not end",
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED: "peer access is already on",
    CUDA_ERROR_PEER_ACCESS_NOT_ENABLED: "peer access is off",
    CUDA_ERROR_CONTEXT_IS_DESTROYED: "the context has been destroyed",
    CUDA_ERROR_ASSERT: "an assertion failed in a kernel",
    CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED: "that memory is already registered",
    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED: "that memory is not registered",
    CUDA_ERROR_HARDWARE_STACK_ERROR: "a kernel overflowed its stack",
    CUDA_ERROR_ILLEGAL_INSTRUCTION: "a kernel gave an instruction an illegal operand",
    CUDA_ERROR_MISALIGNED_ADDRESS: "a kernel used a misaligned address",
    CUDA_ERROR_LAUNCH_FAILED: "work on the GPU faulted",
    CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE: "the blocks of a cooperative launch do not all fit",
    CUDA_ERROR_NOT_PERMITTED: "that is not permitted here",
    CUDA_ERROR_NOT_SUPPORTED: "the simulator's driver does not support that",
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED: "that cannot be done during a capture",
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED: "an earlier error spoilt the capture",
    CUDA_ERROR_STREAM_CAPTURE_MERGE: "two captures cannot be joined",
    CUDA_ERROR_STREAM_CAPTURE_UNMATCHED: "the capture began on another stream",
    CUDA_ERROR_STREAM_CAPTURE_UNJOINED: "a stream of the capture was not joined",
    CUDA_ERROR_STREAM_CAPTURE_ISOLATION: "a capture cannot wait for work outside it",
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: "the legacy stream would wait for a capture",
    CUDA_ERROR_CAPTURED_EVENT: "the event was last recorded in a capture",
    CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE: "the graphs differ too much for an update",
    CUDA_ERROR_INVALID_CLUSTER_SIZE: "the cluster's size is not allowed",
    CUDA_ERROR_UNKNOWN: "an unknown error",
};

/// Gives null for an unknown code.
fn give(text: Out<*const c_char>, found: Option<&'static str>) -> Outcome {
    text.set(found.map_or(std::ptr::null(), |found| found.as_ptr().cast()))?;
    require(found.is_some(), CUDA_ERROR_INVALID_VALUE)
}

fn find(code: u32) -> Option<&'static (CUresult, &'static str, &'static str)> {
    ERRORS.iter().find(|(known, ..)| *known as u32 == code)
}

export! {
    fn cuGetErrorName((), code: u32, text: Out<*const c_char>) {
        give(text, find(code).map(|&(_, name, _)| name))
    }

    fn cuGetErrorString((), code: u32, text: Out<*const c_char>) {
        give(text, find(code).map(|&(.., meaning)| meaning))
    }
}
