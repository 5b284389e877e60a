//! Splits host from device: each outermost `device_entry` becomes a kernel, and a launch of it.

use std::ops::Range;

use ptx_table::Target;
use rustc_hash::FxHashMap;

use crate::ir::*;

/// Splits every host function of a module that is bound, and whose other GPU scopes are lowered.
/// A function merely marked as host launches on `target`.
pub(crate) fn split(module: &mut Module, target: Target) {
    let mut names = FreshNames::new(module);
    for index in 0..module.functions.len() {
        let first_id = module.functions.len();
        let function = &mut module.functions[index];
        let target = match function.binding {
            Binding::Device(_) | Binding::Unbound => continue,
            Binding::DeviceWithHost(own) => own,
            Binding::Host => target,
        };
        for kernel in take_kernels(function, first_id) {
            let name = names.take(&format!("{}_kernel", kernel.name));
            module.functions.push(Function { name, binding: Binding::Device(target), ..kernel });
        }
    }
}

/// Leaves the host part in `function`, and returns the kernels, which are numbered from `first_id`.
fn take_kernels(function: &mut Function, first_id: usize) -> Vec<Function> {
    let scopes = function.gpu_scopes();
    if scopes.is_empty() {
        return Vec::new();
    }
    let statements = std::mem::take(&mut function.statements);
    let arena = std::mem::take(&mut function.arena);
    let whole = Function { statements, arena, ..function.clone() };
    let host_ranges = gaps(&scopes, whole.statements.len());

    let mut is_host_value = vec![false; whole.registers.len()];
    for statement in host_ranges.iter().flat_map(|range| &whole.statements[range.clone()]) {
        whole.writes(statement).for_each(|register| is_host_value[register.index()] = true);
    }
    whole.parameters.iter().for_each(|parameter| is_host_value[parameter.register.index()] = false);

    let mut extractor = Extractor { whole: &whole, numbers: vec![None; whole.registers.len()] };
    let mut kernels = Vec::new();
    for (at, range) in host_ranges.into_iter().enumerate() {
        for statement in &whole.statements[range] {
            function.push(statement.op, statement.guard, whole.operands(statement), statement.site);
        }
        let Some(scope) = scopes.get(at) else { break };
        let opening = &whole.statements[scope.start];
        let (kernel, arguments) = extractor.kernel(scope.clone(), &is_host_value);
        let mut launch = whole.operands(opening).to_vec();
        launch.extend(arguments.into_iter().map(Operand::from));
        function.push(Op::Launch(FunctionId((first_id + at) as u32)), None, &launch, opening.site);
        kernels.push(kernel);
    }
    kernels
}

/// What lies before, between and after `scopes`, in a body of `length` statements.
fn gaps(scopes: &[Range<usize>], length: usize) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(scopes.iter().map(|scope| scope.end));
    let ends = scopes.iter().map(|scope| scope.start).chain([length]);
    starts.zip(ends).map(|(start, end)| start..end).collect()
}

/// Copies a scope into a function that declares only what the scope uses. Otherwise many scopes
/// would take quadratic time and space.
struct Extractor<'a> {
    whole: &'a Function,
    /// Each register's number in the kernel at hand. All are `None` between kernels.
    numbers: Vec<Option<Register>>,
}

impl Extractor<'_> {
    /// The kernel, and the host's registers that are its arguments.
    fn kernel(&mut self, scope: Range<usize>, is_host_value: &[bool]) -> (Function, Vec<Register>) {
        let whole = self.whole;
        let opening = &whole.statements[scope.start];
        let Op::DeviceEntry(id) = opening.op else { unreachable!("other scopes are lowered") };
        let mut kernel = Function {
            kernel: Some(whole.attributes[id.index()].with_constants_of(whole.operands(opening))),
            narrow_indexing: whole.narrow_indexing,
            // It takes the function's own parameters first, all of them, so that whoever loads its
            // PTX finds the signature that they wrote.
            parameters: whole.parameters.clone(),
            ..Function::new(whole.name.clone(), opening.site)
        };
        self.copy_body(&whole.statements[scope.start + 1..scope.end - 1], &mut kernel);

        let used = self.used_registers(&kernel);
        let captured = used.iter().filter(|register| is_host_value[register.index()]);
        let captured = captured.map(|&register| Parameter::new("value".to_owned(), register));
        kernel.parameters.extend(captured);
        let arguments = kernel.parameters.iter().map(|parameter| parameter.register).collect();
        for &register in &used {
            self.numbers[register.index()] = Some(kernel.add_register(whole.type_of(register)));
        }
        kernel.rename_registers(|register| self.numbers[register.index()].unwrap_or(register));
        used.iter().for_each(|register| self.numbers[register.index()] = None);
        (kernel, arguments)
    }

    fn copy_body(&self, body: &[Statement], kernel: &mut Function) {
        let whole = self.whole;
        let mut arrays = FxHashMap::default();
        kernel.statements.reserve(body.len());
        kernel.arena.reserve(body.iter().map(|statement| whole.operands(statement).len()).sum());
        for statement in body {
            let op = match statement.op {
                Op::AddressOf(id) => Op::AddressOf(*arrays.entry(id).or_insert_with(|| {
                    kernel.arrays.push(whole.arrays[id.index()].clone());
                    ArrayId(kernel.arrays.len() as u32 - 1)
                })),
                op => kernel.adopt(op, whole),
            };
            kernel.push(op, statement.guard, whole.operands(statement), statement.site);
        }
    }

    /// The registers that `kernel` names, in rising order.
    fn used_registers(&mut self, kernel: &Function) -> Vec<Register> {
        let parameters = kernel.parameters.iter().map(|parameter| parameter.register);
        let operands = kernel.arena.iter().filter_map(|operand| operand.register());
        let guards = kernel.statements.iter().filter_map(|it| Some(it.guard?.register));
        let is_new =
            |register: &Register| self.numbers[register.index()].replace(*register).is_none();
        let mut used: Vec<Register> =
            parameters.chain(operands).chain(guards).filter(is_new).collect();
        used.sort_unstable();
        used
    }
}
