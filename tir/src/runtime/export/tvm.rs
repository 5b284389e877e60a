//! The ABI of apache-tvm-ffi, which is stable from its version 0.1.
//!
//! Its makers' crates link `libtvm_ffi`, and need its Python package in order to build. A library
//! that C programs load too cannot depend on that. So the one struct is declared here, and the few
//! functions are looked up in the process, where whoever calls through this ABI has loaded them.

#![expect(unsafe_code, reason = "this is a C ABI")]

use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::{ptr, slice};

use dlpack_ffi::{DLDevice, DLDeviceType, DLTensor};

use super::element::packed;
use super::error::{c_string, contained};
use super::library::Library;
use super::number::Number;
use super::place::{Location, Place};
use super::signature::Value;
use super::tensor::{Described, read_axes};
use super::{Error, ErrorKind, Result};

/// `TVMFFIAny`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Any {
    type_index: i32,
    padding: u32,
    bits: u64,
}

/// `TVMFFIByteArray`.
#[repr(C)]
struct Bytes(*const u8, usize);

// From `TVMFFITypeIndex`.
const NONE: i32 = 0;
const INT: i32 = 1;
const BOOL: i32 = 2;
const FLOAT: i32 = 3;
const TENSOR_POINTER: i32 = 7;
const STRINGS: [i32; 3] = [8, 11, 65];
const FIRST_OBJECT: i32 = 64;
const TENSOR: i32 = 70;
const LISTS: [i32; 2] = [71, 75];
const BIG_INT: i32 = 78;

/// The size of `TVMFFIObject`, after which a tensor has its `DLTensor`.
const OBJECT_HEADER_BYTES: usize = 24;

/// Calls a function of `libtvm_ffi`, whose declaration is given with its arguments.
macro_rules! call {
    ($name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {
        function::<unsafe extern "C" fn($($ty),*) -> $result>(stringify!($name))
            .map(|function| function($($argument),*))
    };
}

/// # Safety
///
/// `F` is the function's type.
unsafe fn function<F: Copy>(name: &str) -> Result<F> {
    let missing = |error| Error::of_runtime(format!("tvm-ffi does not give {name}: {error}"));
    #[cfg(unix)]
    let process = libloading::os::unix::Library::this();
    #[cfg(windows)]
    let process =
        libloading::os::windows::Library::open_already_loaded("tvm_ffi.dll").map_err(missing)?;
    // SAFETY: the caller vouches for the type, and tvm-ffi stays loaded while it calls us.
    unsafe { process.get::<F>(name) }.map(|function| *function).map_err(missing)
}

/// Makes an error of the status that the function `name` gave.
fn succeeded(status: c_int, name: &str) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::of_runtime(format!("tvm-ffi could not make {name}")))
    }
}

/// The body of `__tvm_ffi_NAME`.
///
/// # Safety
///
/// The pointers are as the ABI says, and each tensor describes its memory truly.
pub unsafe fn call_from_tvm(
    library: &Library,
    name: &str,
    arguments: *const Any,
    count: i32,
    result: *mut Any,
) -> c_int {
    // SAFETY: the caller vouches for `count` arguments, what they refer to, and room for a result.
    let call = || unsafe {
        let arguments = (0..count).map(|at| value(&*arguments.offset(at as isize)));
        let values = arguments.collect::<Result<Vec<_>>>()?;
        let numbers = library.export(name)?.call(&place(&values)?, values)?;
        result.write(returned(&numbers)?);
        Ok(())
    };
    status(contained(call))
}

/// The body of `__tvm_ffi__doc_NAME`.
///
/// # Safety
///
/// `result` has room for a value.
pub unsafe fn doc_for_tvm(library: &Library, name: &str, result: *mut Any) -> c_int {
    status(contained(|| {
        let doc = library.export(name)?.doc();
        let bytes = Bytes(doc.as_ptr(), doc.len());
        // SAFETY: the declaration is the header's, and the bytes are copied before it returns.
        let status = unsafe {
            call!(TVMFFIStringFromByteArray(&bytes => &Bytes, result => *mut Any) -> c_int)
        };
        succeeded(status?, "a string")
    }))
}

fn status(outcome: Result<()>) -> c_int {
    let Err(error) = outcome else { return 0 };
    let kind = match error.kind() {
        ErrorKind::Type => c"TypeError",
        ErrorKind::Value => c"ValueError",
        ErrorKind::Runtime => c"RuntimeError",
    };
    let message = c_string(&error.to_string());
    // SAFETY: the declaration is the header's, and both strings are copied before it returns.
    let raised = unsafe {
        call!(TVMFFIErrorSetRaisedFromCStr(
            kind.as_ptr() => *const c_char,
            message.as_ptr() => *const c_char
        ) -> ())
    };
    if let Err(reason) = raised {
        writeln!(std::io::stderr(), "{error}\n{reason}").ok();
    }
    -1
}

/// The first GPU that has one of the tensors, on the caller's stream, or else the simulator.
///
/// # Safety
///
/// As for [`Place::gpu`], of the streams that tvm-ffi gives.
unsafe fn place(values: &[Value]) -> Result<Place> {
    let gpu = values.iter().filter_map(Value::location).find_map(|location| match location {
        Location::Gpu(ordinal) => Some(ordinal),
        Location::Host | Location::Other(_) => None,
    });
    let Some(ordinal) = gpu else { return Place::simulator() };
    let cuda = DLDeviceType::kDLCUDA.0.cast_signed();
    // SAFETY: the declaration is the header's, and the caller vouches for the stream.
    unsafe {
        Place::gpu(ordinal, call!(TVMFFIEnvGetStream(cuda => i32, ordinal => i32) -> *mut c_void)?)
    }
}

/// # Safety
///
/// `any` holds what its type says.
unsafe fn value(any: &Any) -> Result<Value> {
    let pointer = ptr::with_exposed_provenance::<DLTensor>(any.bits as usize);
    Ok(match any.type_index {
        NONE => Value::None,
        INT => Value::Number(Number::Integer(any.bits.cast_signed().into())),
        BOOL => Value::Number(Number::Bool(any.bits != 0)),
        FLOAT => Value::Number(Number::Float(f64::from_bits(any.bits))),
        // SAFETY: the caller vouches for the pointer.
        TENSOR_POINTER => unsafe { pointer.as_ref().map_or(Value::None, |it| tensor(it)) },
        // SAFETY: as above.
        TENSOR => unsafe { tensor(&*pointer.byte_add(OBJECT_HEADER_BYTES)) },
        BIG_INT => {
            // SAFETY: the declaration is the header's. It gives whole words, which `any` keeps alive.
            let words = unsafe {
                let bytes = call!(TVMFFIBigIntGetContentByteArray(any => &Any) -> Bytes)?;
                slice::from_raw_parts(bytes.0.cast::<i64>(), bytes.1 / size_of::<i64>())
            };
            let &[low, high] = words else { return Ok(Value::Other("one of more than 128 bits")) };
            Value::Number(Number::Integer(i128::from(high) << 64 | i128::from(low.cast_unsigned())))
        }
        index if STRINGS.contains(&index) => Value::Other("a string"),
        index if LISTS.contains(&index) => Value::Other("a list"),
        _ => Value::Other("an object of another type"),
    })
}

/// # Safety
///
/// Its shape and its strides are null, or have an entry for each dimension.
unsafe fn tensor(tensor: &DLTensor) -> Value {
    let &DLTensor { data, device, ndim, dtype, shape, strides, byte_offset } = tensor;
    // SAFETY: the caller has made the same promise.
    let Some((shape, strides)) = (unsafe { read_axes(ndim, shape, strides) }) else {
        return Value::Other("one with no shape");
    };
    let DLDevice { device_type, device_id } = device;
    let location = match device_type {
        DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost => Location::Host,
        DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged => Location::Gpu(device_id),
        DLDeviceType(other) => Location::Other(other),
    };
    let start = data.expose_provenance() as u64;
    let address = if data.is_null() { 0 } else { start.saturating_add(byte_offset) };
    Value::Tensor(Described { location, address, code: packed(dtype), shape, strides })
}

/// `None`, a number, or an array of several.
fn returned(numbers: &[Number]) -> Result<Any> {
    let mut items = numbers.iter().map(|&it| number(it)).collect::<Result<Vec<_>>>()?;
    if items.len() < 2 {
        return Ok(items.pop().unwrap_or_default());
    }
    let name = "ffi.Array";
    let name = Bytes(name.as_ptr(), name.len());
    let mut constructor = 0;
    let mut array = Any::default();
    // SAFETY: the declarations are the header's, where a handle is an address. The array takes its
    // own references to its items, so ours are given up.
    unsafe {
        let found =
            call!(TVMFFIFunctionGetGlobal(&name => &Bytes, &mut constructor => &mut u64) -> c_int)?;
        succeeded(found | c_int::from(constructor == 0), "an array")?;
        let made = call!(TVMFFIFunctionCall(
            constructor => u64,
            items.as_mut_ptr() => *mut Any,
            items.len() as i32 => i32,
            &mut array => &mut Any
        ) -> c_int)?;
        let objects = items.iter().filter(|item| item.type_index >= FIRST_OBJECT);
        for handle in objects.map(|item| item.bits).chain([constructor]) {
            call!(TVMFFIObjectDecRef(handle => u64) -> c_int)?;
        }
        succeeded(made, "an array").map(|()| array)
    }
}

fn number(number: Number) -> Result<Any> {
    let (type_index, bits) = match number {
        Number::Bool(value) => (BOOL, value.into()),
        Number::Float(value) => (FLOAT, value.to_bits()),
        Number::Integer(value) if i64::try_from(value).is_ok() => (INT, value as u64),
        Number::Integer(value) => {
            let words = [value as u64, (value >> 64) as u64];
            let bytes = Bytes(words.as_ptr().cast(), size_of_val(&words));
            let mut big = Any::default();
            // SAFETY: the declaration is the header's, and the words are copied before it returns.
            let status = unsafe {
                call!(TVMFFIBigIntFromByteArray(&bytes => &Bytes, &mut big => &mut Any) -> c_int)
            };
            return succeeded(status?, "an integer").map(|()| big);
        }
    };
    Ok(Any { type_index, padding: 0, bits })
}
