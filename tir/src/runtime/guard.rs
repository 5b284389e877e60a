//! What must hold before anything is launched.

use std::fmt;

use ptx_table::limits;
use ptx_table::{Modifier, Space, Target, Type};

use super::argument::{Given, Memory};
use super::driver::{Facts, KernelLaunch};
use super::{Error, Result};
use crate::ir::{FORMATS, Function, Parameter, ValueType, size_of_type};

/// The first count of elements whose indices a signed 32-bit register may not hold.
const NARROW_ELEMENTS: u64 = 1 << 31;

/// A parameter as errors name it. Nothing is formatted unless there is an error.
struct Named<'a>(&'a Function, &'a Parameter);

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` of `{}`", self.1.name, self.0.name)
    }
}

/// Checks the arguments against the function's signature.
pub(super) fn signature(function: &Function, arguments: &[Given], device: &Facts) -> Result<()> {
    let Function { name, parameters, .. } = function;
    if parameters.len() != arguments.len() {
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        return Err(Error::Argument(format!(
            "`{name}({})` takes {} arguments, but {} were given",
            names.join(", "),
            names.len(),
            arguments.len()
        )));
    }
    for (parameter, given) in parameters.iter().zip(arguments) {
        let what = Named(function, parameter);
        match (function.type_of(parameter.register), given) {
            (ValueType::Scalar(wanted), &Given::Scalar { ty, format, .. })
                if holds(wanted, ty) && !is_other_format(parameter, format) => {}
            (ValueType::Pointer(Space::Global | Space::Generic, wanted), Given::Memory(memory))
                if points_to(parameter, wanted, memory) =>
            {
                device.require_own(memory.device, &what)?;
                let size = size_of_type(wanted);
                if !memory.address.is_multiple_of(size.into()) {
                    return Err(Error::Argument(format!("{what} is not aligned to {size} bytes")));
                }
            }
            (ValueType::TensorMap, Given::TensorMap(map)) => {
                device.require_own(map.device, &what)?;
            }
            (wanted, _) => {
                let wanted = describe(wanted, parameter.format);
                return Err(Error::Argument(format!("{what} is {wanted}, but was given {given}")));
            }
        }
    }
    Ok(())
}

/// Whether a register of the type `wanted` may hold a number of the type `given`.
fn holds(wanted: Type, given: Type) -> bool {
    wanted == given || (wanted.is_bits() && wanted.bits() == given.bits())
}

/// Whether the two are different FP8 or FP4 formats. A plain integer may stand for any of them,
/// since that is how other libraries hold them.
fn is_other_format(parameter: &Parameter, given: Modifier) -> bool {
    FORMATS.contains(&given) && parameter.format.is_some_and(|wanted| wanted != given)
}

/// Whether `parameter`, a pointer to `wanted`, may point into `memory`.
pub(super) fn points_to(parameter: &Parameter, wanted: Type, memory: &Memory) -> bool {
    const STORED_AS: [(Modifier, Modifier); 5] = [
        (Modifier::F16x2, Modifier::F16),
        (Modifier::Bf16x2, Modifier::Bf16),
        (Modifier::E4m3x2, Modifier::E4m3),
        (Modifier::E5m2x2, Modifier::E5m2),
        (Modifier::Pred, Modifier::U8),
    ];
    let is_same = wanted == memory.element && !is_other_format(parameter, memory.format);
    let wanted_format = || parameter.format.unwrap_or(Modifier::of_type(wanted));
    is_same || wanted.is_bits() || STORED_AS.contains(&(wanted_format(), memory.format))
}

fn describe(ty: ValueType, format: Option<Modifier>) -> String {
    let name = |ty| format.unwrap_or(Modifier::of_type(ty)).text();
    match ty {
        ValueType::Scalar(ty) => format!("a `{}`", name(ty)),
        ValueType::Pointer(Space::Global | Space::Generic, ty) => {
            format!("a pointer to `{}`", name(ty))
        }
        ValueType::Pointer(..) => "a pointer outside global memory, which no host has".to_owned(),
        ValueType::TensorMap => "a tensor map".to_owned(),
    }
}

/// Refuses a buffer that a function which indexes with 32 bits could not reach the end of.
pub(super) fn narrow_buffers(function: &Function, arguments: &[Given]) -> Result<()> {
    for (parameter, given) in function.parameters.iter().zip(arguments) {
        let (ValueType::Pointer(_, pointee), &Given::Memory(Memory { element, len, .. })) =
            (function.type_of(parameter.register), given)
        else {
            continue;
        };
        let bytes = len as u64 * u64::from(size_of_type(element));
        let elements = bytes / u64::from(size_of_type(pointee).min(size_of_type(element)));
        if elements >= NARROW_ELEMENTS {
            return Err(Error::refused(format!(
                "`{}` indexes with 32 bits, so `{}` must have fewer than 2^31 elements, not {elements}",
                function.name, parameter.name
            )));
        }
    }
    Ok(())
}

/// Why the device cannot take a launch of this shape, if it cannot.
pub(super) fn shape(launch: &KernelLaunch, shared_limit: u32, narrow: bool) -> Option<String> {
    let KernelLaunch { ref kernel, grid, block, dynamic_shared_bytes, .. } = *launch;
    let exceeds = |extent: [u32; 3], most: [u32; 3]| (0..3).any(|axis| extent[axis] > most[axis]);
    let cluster = kernel.attributes.cluster.unwrap_or([1; 3]);
    let shared = u64::from(kernel.static_shared_bytes) + u64::from(dynamic_shared_bytes);
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    let threads_along_x = u64::from(grid[0]) * u64::from(block[0]);
    Some(if block.contains(&0) || cluster.contains(&0) {
        format!("the block {block:?} or the cluster {cluster:?} is empty")
    } else if exceeds(grid, limits::GRID) {
        format!("the grid {grid:?} is larger than {:?}", limits::GRID)
    } else if exceeds(block, Target::MAX_BLOCK) {
        format!("the block {block:?} is larger than {:?}", Target::MAX_BLOCK)
    } else if threads > kernel.max_threads {
        format!("the block {block:?} has more than the kernel's {} threads", kernel.max_threads)
    } else if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
        format!("the cluster {cluster:?} does not divide the grid {grid:?}")
    } else if shared > shared_limit.into() {
        format!(
            "{} static and {dynamic_shared_bytes} dynamic bytes of shared memory are more than \
             the {shared_limit} that a block can have",
            kernel.static_shared_bytes
        )
    } else if narrow && threads_along_x > 1 << 32 {
        format!("a 32-bit index cannot tell {threads_along_x} threads apart")
    } else {
        return None;
    })
}
