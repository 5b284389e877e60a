//! Where a module's variables live.

use ptx_program::{FunctionId, FunctionKind, Linkage, Module, Parameter, Symbol, Variable};
use ptx_table::Space;

use super::Routine;
use crate::memory::{Heap, window};
use crate::{Device, Error, limits};

#[derive(Clone, Copy)]
pub(crate) enum Home {
    /// An allocation of its own, at this generic address.
    Device(u64),
    /// Each kernel lays out the shared variables that it uses.
    Shared,
    /// This far into its function's frame.
    Frame(u32),
    /// This far into its kernel's parameters.
    Parameter(u32),
    /// It is opaque, defined in another module, or local at module scope.
    Nowhere,
}

pub(crate) fn function_address(function: FunctionId) -> u64 {
    window::FUNCTIONS + function.index() as u64
}

/// What a variable takes of its frame. The open array that takes a function's variable arguments
/// has room for the largest that any call can pass.
pub(super) fn frame_bytes(module: &Module, variable: &Variable) -> u64 {
    let arguments = module.variables.iter().filter(|other| other.space == Space::Param);
    match variable.size {
        0 => arguments.map(|argument| argument.size).max().unwrap_or(0),
        size => size,
    }
}

/// Finds each variable a home, and each routine the size of its frame.
pub(crate) fn lay_out(
    module: &Module,
    device: &mut Device,
) -> Result<(Vec<Home>, Vec<Routine>), Error> {
    let mut homes = vec![Home::Nowhere; module.variables.len()];
    let mut routines: Vec<_> = module.functions.iter().map(|_| Routine::default()).collect();
    for kernel in module.functions.iter().filter(|kernel| kernel.kind == FunctionKind::Entry) {
        let mut end = 0;
        for parameter in &kernel.parameters {
            if let Parameter::Variable(id) = *parameter {
                let variable = &module[id];
                let start = place(
                    &mut end,
                    variable,
                    variable.size,
                    1,
                    limits::PARAMETER_BYTES,
                    "parameters",
                )?;
                homes[id.index()] = Home::Parameter(start);
            }
        }
    }
    let on_device = |variable: &Variable| {
        matches!(variable.space, Space::Global | Space::Const)
            && variable.opaque.is_none()
            && variable.linkage != Linkage::Extern
    };
    for (variable, home) in module.variables.iter().zip(&mut homes) {
        match (variable.space, variable.owner, *home) {
            (Space::Shared, ..) => *home = Home::Shared,
            (Space::Local | Space::Param, Some(owner), Home::Nowhere) => {
                let routine = &mut routines[owner.index()];
                routine.local_alignment = routine.local_alignment.max(variable.align);
                // Calls copy whole words.
                let end = &mut routine.local_bytes;
                *home = Home::Frame(place(
                    end,
                    variable,
                    frame_bytes(module, variable),
                    4,
                    limits::STACK_BYTES,
                    "local memory",
                )?);
            }
            (Space::Const, ..) => limits::check(
                "bytes in a `.const` variable",
                variable.size,
                limits::CONSTANT_BYTES,
            )?,
            _ => {}
        }
    }
    let sizes = module.variables.iter().filter(|variable| on_device(variable));
    device.require_room(sizes.fold(0, |sum, variable| variable.size.saturating_add(sum)))?;
    for (variable, home) in module.variables.iter().zip(&mut homes) {
        if on_device(variable) {
            let is_constant = variable.space == Space::Const;
            *home =
                Home::Device(device.insert(variable.size, Some(&variable.name), is_constant)?);
        }
    }
    for (variable, home) in module.variables.iter().zip(&homes) {
        if let Home::Device(address) = *home {
            initialize(device, address, variable, module, &homes)?;
        }
    }
    Ok((homes, routines))
}

/// Puts a variable at `end`, rounded up to `grain`, and moves `end` past it.
fn place(
    end: &mut u32,
    variable: &Variable,
    size: u64,
    grain: u64,
    limit: u64,
    what: &str,
) -> Result<u32, Error> {
    let start = u64::from(*end).next_multiple_of(grain.max(variable.align.into()));
    let after = start.saturating_add(size);
    limits::check(format_args!("bytes of {what} up to `{}`", variable.name), after, limit)?;
    *end = after.next_multiple_of(grain) as u32;
    Ok(start as u32)
}

fn initialize(
    device: &mut Device,
    address: u64,
    variable: &Variable,
    module: &Module,
    homes: &[Home],
) -> Result<(), Error> {
    device.write_bytes(address, variable.initializer.as_deref().unwrap_or_default())?;
    for relocation in &variable.relocations {
        let target = match relocation.symbol {
            Symbol::Function(function) => function_address(module.definition(function)),
            Symbol::Variable(id) => match (homes[id.index()], module[id].space) {
                (Home::Device(target), Space::Const) if !relocation.generic => {
                    Heap::generic_to_constant(target)
                }
                (Home::Device(target), _) => target,
                (Home::Shared | Home::Frame(_) | Home::Parameter(_) | Home::Nowhere, _) => {
                    let what = format!("the address of `{}` in an initialiser", module[id].name);
                    return Err(Error::Unmodelled { line: variable.span.line, what });
                }
            },
        };
        let bytes =
            (target.wrapping_add_signed(relocation.addend) >> relocation.shift).to_le_bytes();
        device.write_bytes(address + relocation.offset, &bytes[..relocation.size.into()])?;
    }
    Ok(())
}
