//! The C ABI, whose types are declared in `common.h`.
//!
//! A module's signatures are not known when rustc runs. So the library has one symbol for all calls,
//! which takes tagged values, and the header wraps it in a typed function for each export. A header
//! that is out of date then gives an error where its types differ, and no undefined behaviour.

#![expect(unsafe_code, reason = "this is a C ABI")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::slice;

use ptx_table::Type;

use super::error::{c_string, contained};
use super::library::{Export, Library};
use super::number::{Class, Number};
use super::place::{Location, Place};
use super::signature::Value;
use super::tensor::{Described, read_axes};
use super::{Error, ErrorKind, Result};

/// `tir_place`.
#[repr(C)]
pub struct CPlace {
    is_gpu: bool,
    gpu: i32,
    stream: *mut c_void,
}

/// `tir_tensor`.
#[repr(C)]
struct CTensor {
    data: *mut c_void,
    code: u32,
    rank: i32,
    shape: *const i64,
    strides: *const i64,
}

/// `tir_value`.
#[repr(C)]
pub struct CValue {
    tag: i32,
    integer: u64,
    real: f64,
    tensor: *const CTensor,
}

const NONE: i32 = 0;
const SIGNED: i32 = 1;
const UNSIGNED: i32 = 2;
const REAL: i32 = 3;
const TENSOR: i32 = 4;

/// The bits of the type that C has for a `ty`.
pub(super) fn width_in_c(ty: Type) -> u32 {
    match Class::of(ty) {
        Class::Bool => 1,
        Class::Signed(width) | Class::Unsigned(width) => width,
        Class::Float => u32::from(ty.bits()).max(32),
    }
}

impl CValue {
    /// Whether it asks for a result of this type. It does so by its tag, with a width as its integer.
    fn asks_for(&self, ty: Type) -> bool {
        let tag = match Class::of(ty) {
            Class::Signed(_) => SIGNED,
            Class::Bool | Class::Unsigned(_) => UNSIGNED,
            Class::Float => REAL,
        };
        self.tag == tag && self.integer == u64::from(width_in_c(ty))
    }
}

thread_local! {
    /// The last text that this thread gave to C.
    static TEXT: RefCell<CString> = RefCell::default();
}

/// The body of `LIBRARY_last_error`. The text lasts until the thread's next failure.
pub fn last_error() -> *const c_char {
    TEXT.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"the thread is ending".as_ptr())
}

fn keep(text: &str) {
    TEXT.try_with(|kept| kept.replace(c_string(text))).ok();
}

fn status(outcome: Result<()>) -> c_int {
    let Err(error) = outcome else { return 0 };
    keep(&error.to_string());
    match error.kind() {
        ErrorKind::Type => 1,
        ErrorKind::Value => 2,
        ErrorKind::Runtime => 3,
    }
}

/// The body of `tir_export_header`, which gives the header, or else an error, as `text`.
pub fn header_for_c(library: &Library, text: &mut *const c_char) -> c_int {
    let status = status(contained(|| library.header().map(|header| keep(&header))));
    *text = last_error();
    status
}

/// The body of `LIBRARY_tir_call`. `values` has `count` arguments, and then `room` for results.
///
/// # Safety
///
/// `name` is a string, `values` is not null and has that many, and each tensor describes memory at
/// `place`.
pub unsafe fn call_from_c(
    library: &Library,
    name: *const c_char,
    place: CPlace,
    values: *mut CValue,
    count: usize,
    room: usize,
) -> c_int {
    // SAFETY: the caller vouches for the name, the stream, the values and what they refer to.
    let call = || unsafe {
        let export = library.export(&CStr::from_ptr(name).to_string_lossy())?;
        let CPlace { is_gpu, gpu, stream } = place;
        let place = if is_gpu { Place::gpu(gpu, stream) } else { Place::simulator() }?;
        let (arguments, results) =
            slice::from_raw_parts_mut(values, count + room).split_at_mut(count);
        require_results(export, &place, results)?;
        let arguments = arguments.iter().map(|argument| value(argument, place.location));
        let numbers = export.call(&place, arguments.collect())?;
        for (result, number) in results.iter_mut().zip(numbers) {
            match number {
                Number::Bool(value) => result.integer = value.into(),
                Number::Integer(value) => result.integer = value as u64,
                Number::Float(value) => result.real = value,
            }
        }
        Ok(())
    };
    status(contained(call))
}

/// Refuses a header that asks for a result which the function does not give.
fn require_results(export: &Export, place: &Place, wanted: &[CValue]) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let given = export.signature(place)?.results;
    let is_given = |&at: &usize| given.get(at).is_some_and(|&ty| wanted[at].asks_for(ty));
    let Some(at) = (0..wanted.len()).find(|at| !is_given(at)) else { return Ok(()) };
    Err(Error::of_type(format!(
        "`{}` has no result {at} of the type in the header; generate the header again",
        export.name
    )))
}

/// # Safety
///
/// A tensor is null, or has a shape and strides that are null or as long as its rank.
unsafe fn value(value: &CValue, location: Location) -> Value {
    match value.tag {
        NONE => Value::None,
        SIGNED => Value::Number(Number::Integer(value.integer.cast_signed().into())),
        UNSIGNED => Value::Number(Number::Integer(value.integer.into())),
        REAL => Value::Number(Number::Float(value.real)),
        TENSOR => {
            // SAFETY: the caller vouches for the pointer.
            let Some(tensor) = (unsafe { value.tensor.as_ref() }) else { return Value::None };
            let &CTensor { data, code, rank, shape, strides } = tensor;
            // SAFETY: the caller vouches for these two as well.
            let Some((shape, strides)) = (unsafe { read_axes(rank, shape, strides) }) else {
                return Value::Other("one with no shape");
            };
            let address = data.expose_provenance() as u64;
            Value::Tensor(Described { location, address, code, shape, strides })
        }
        _ => Value::Other("a value from a newer header"),
    }
}
