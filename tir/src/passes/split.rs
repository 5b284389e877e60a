//! Splits host from device: each outermost GPU scope becomes a kernel, and a launch of it.

use std::mem::take;
use std::ops::Range;

use ptx_table::{Role, Target, Type};

use crate::ir::*;
use crate::{Finding, FindingKind};

/// Splits every host function of a bound module. A function merely marked as host launches on `target`.
pub(crate) fn split(module: &mut Module, target: Target, findings: &mut Vec<Finding>) {
    for index in 0..module.functions.len() {
        let function = &mut module.functions[index];
        let target = match function.binding {
            Binding::Device(_) | Binding::Unbound => continue,
            Binding::DeviceWithHost(own) => own,
            Binding::Host => target,
        };
        let scopes = scopes(function);
        if scopes.is_empty() {
            continue;
        }
        let (statements, arena) = (take(&mut function.statements), take(&mut function.arena));
        let host = function.clone();
        let whole = Function { statements, arena, ..host.clone() };
        let mut splitter = Splitter {
            on_host: vec![false; host.registers.len()],
            whole,
            host,
            origin: &module.origin,
            findings,
        };
        let kernels = splitter.run(&scopes, module.functions.len());
        module.functions[index] = splitter.host;
        for kernel in kernels {
            let name = module.fresh_name(&format!("{}_kernel", kernel.name));
            module.functions.push(Function { name, binding: Binding::Device(target), ..kernel });
        }
    }
}

/// The outermost GPU scopes, each with its opening and its `End`.
fn scopes(function: &Function) -> Vec<Range<usize>> {
    let (mut tracker, mut scopes, mut start) = (ScopeTracker::default(), Vec::new(), 0);
    for (at, statement) in function.statements.iter().enumerate() {
        if !tracker.step(statement.op) {
            start = at + 1;
        } else if !tracker.is_open() {
            scopes.push(start..at + 1);
            start = at + 1;
        }
    }
    scopes
}

struct Splitter<'a> {
    whole: Function,
    host: Function,
    /// Whether the host has given each register a value so far.
    on_host: Vec<bool>,
    origin: &'a str,
    findings: &'a mut Vec<Finding>,
}

fn copy(from: &Function, range: Range<usize>, to: &mut Function) {
    for statement in &from.statements[range] {
        to.push(statement.op, statement.guard, from.operands(statement), statement.site);
    }
}

impl Splitter<'_> {
    fn run(&mut self, scopes: &[Range<usize>], first_id: usize) -> Vec<Function> {
        for parameter in &self.whole.parameters {
            self.on_host[parameter.register.index()] = true;
        }
        // The statement in which the device last wrote each register; the host never sees such a write.
        let mut device_writes = vec![None; self.on_host.len()];
        let (mut kernels, mut done) = (Vec::new(), 0);
        for scope in scopes {
            self.keep_on_host(done..scope.start, &mut device_writes);
            let kernel = self.kernel(
                scope.clone(),
                FunctionId((first_id + kernels.len()) as u32),
                &mut device_writes,
            );
            kernels.push(kernel);
            done = scope.end;
        }
        self.keep_on_host(done..self.whole.statements.len(), &mut device_writes);

        for (kernel, scope) in kernels.iter_mut().zip(scopes) {
            let is_entry = matches!(self.whole.statements[scope.start].op, Op::DeviceEntry(_));
            let body = if is_entry { scope.start + 1..scope.end - 1 } else { scope.clone() };
            if scopes.len() > 1 {
                copy(&self.whole, body, kernel);
            } else {
                // Nearly the whole function is usually the one kernel, so it is moved, not copied.
                (kernel.statements, kernel.arena) =
                    (take(&mut self.whole.statements), take(&mut self.whole.arena));
                kernel.statements.truncate(body.end);
                kernel.statements.drain(..body.start);
            }
        }
        kernels
    }

    fn report(&mut self, site: Site, message: &str, help: &str) -> &mut Finding {
        self.findings
            .push(Finding::new(FindingKind::Side, site.locate(self.origin), message).help(help));
        let last = self.findings.len() - 1;
        &mut self.findings[last]
    }

    fn keep_on_host(&mut self, range: Range<usize>, device_writes: &mut [Option<u32>]) {
        copy(&self.whole, range.clone(), &mut self.host);
        for at in range {
            let statement = self.whole.statements[at];
            let guard = statement.guard.map(|guard| (guard.register, Role::Source));
            let accesses: Vec<_> = self.whole.accesses(&statement).chain(guard).collect();
            for &(register, role) in accesses.iter().rev() {
                if let Some(write) =
                    device_writes[register.index()].take().filter(|_| role != Role::Destination)
                {
                    let site = self.whole.statements[write as usize].site;
                    let write = (site.locate(self.origin), "the device writes it here".to_owned());
                    let message = "the host reads a register that the device wrote";
                    self.report(statement.site, message, "store the value to a buffer")
                        .related
                        .push(write);
                }
                self.on_host[register.index()] |= role != Role::Source;
            }
        }
    }

    /// Appends the scope's launch to the host part, and returns its kernel, without a body yet.
    fn kernel(
        &mut self,
        scope: Range<usize>,
        id: FunctionId,
        device_writes: &mut [Option<u32>],
    ) -> Function {
        let opening = self.whole.statements[scope.start];
        let (mut launch, mut attributes) = match opening.op {
            Op::DeviceEntry(id) => {
                (self.whole.operands(&opening).to_vec(), self.whole.attributes[id.index()])
            }
            _ => ([1, 1, 1, 1, 1, 1, 0].map(Operand::Integer).to_vec(), Attributes::default()),
        };
        let (mut captured, mut extents) = (vec![false; self.on_host.len()], Vec::new());
        let skipped = usize::from(matches!(opening.op, Op::DeviceEntry(_)));
        let body = scope.start + skipped..scope.end;
        for statement in &self.whole.statements[body.clone()] {
            if let Op::ThreadExtent(axis) | Op::ThreadLoop(axis) = statement.op {
                extents.push((axis, *statement));
            }
        }
        // Parameters are passed whether they are used or not.
        if self.on_host.iter().filter(|&&on_host| on_host).count() > self.whole.parameters.len() {
            for statement in &self.whole.statements[body.clone()] {
                let operands = self.whole.operands(statement).iter();
                for register in operands.filter_map(|operand| operand.register()) {
                    captured[register.index()] = true;
                }
                statement.guard.inspect(|guard| captured[guard.register.index()] = true);
            }
        }
        if !extents.is_empty() || scope.end < self.whole.statements.len() {
            for at in body {
                for register in self.whole.writes(&self.whole.statements[at]) {
                    device_writes[register.index()] = Some(at as u32);
                }
            }
        }
        for (axis, statement) in extents {
            self.set_extent(&mut launch[axis as usize], &statement, device_writes);
        }
        let constant = |at: usize| launch[at].bits().map(|bits| bits as u32);
        attributes.block =
            constant(3).zip(constant(4)).zip(constant(5)).map(|((x, y), z)| [x, y, z]);
        attributes.shared_bytes = constant(6);

        let passed = (0..captured.len()).filter(|&index| captured[index] && self.on_host[index]);
        let parameters = passed.map(|index| Register(index as u32)).map(|register| {
            let named =
                self.whole.parameters.iter().find(|parameter| parameter.register == register);
            named.cloned().unwrap_or_else(|| Parameter { name: "value".to_owned(), register })
        });
        let mut parameters: Vec<Parameter> = parameters.collect();
        // The kernel takes the function's own parameters first, all of them, so that whoever loads
        // its PTX finds the signature that they wrote.
        parameters.retain(|parameter| !self.whole.parameters.contains(parameter));
        parameters.splice(..0, self.whole.parameters.iter().cloned());
        launch.extend(parameters.iter().map(|parameter| Operand::from(parameter.register)));
        self.host.push(Op::Launch(id), None, &launch, opening.site);
        Function {
            kernel: Some(attributes),
            narrow_indexing: self.whole.narrow_indexing,
            parameters,
            registers: self.whole.registers.clone(),
            arrays: self.whole.arrays.clone(),
            texts: self.whole.texts.clone(),
            attributes: self.whole.attributes.clone(),
            ..Function::new(self.whole.name.clone(), opening.site)
        }
    }

    /// Makes a thread extent or a thread-bound loop decide one extent of the launch.
    fn set_extent(
        &mut self,
        extent: &mut Operand,
        statement: &Statement,
        device_writes: &[Option<u32>],
    ) {
        let bounds = self.whole.operands(statement)[1..].to_vec();
        let on_device = |register: Register| {
            !self.on_host[register.index()] || device_writes[register.index()].is_some()
        };
        if bounds.iter().filter_map(|bound| bound.register()).any(on_device) {
            let message = "the extent of a launch must be known on the host";
            self.report(statement.site, message, "compute it before the outermost GPU scope");
            return;
        }
        let wanted = match bounds[..] {
            [Operand::Integer(start), Operand::Integer(end)] => {
                Operand::Integer((end - start).max(0))
            }
            [Operand::Integer(0), end] => end,
            [start, end] => {
                let turns = self.host.add_register(ValueType::Scalar(Type::U32)).into();
                self.host.push(
                    Op::Compute(ScalarOp::Max),
                    None,
                    &[turns, start, end],
                    statement.site,
                );
                self.host.push(
                    Op::Compute(ScalarOp::Sub),
                    None,
                    &[turns, turns, start],
                    statement.site,
                );
                turns
            }
            _ => bounds[0],
        };
        if ![Operand::Integer(1), wanted].contains(extent) {
            let message = "this axis of the launch has another extent already";
            self.report(statement.site, message, "give every scope on one axis the same extent");
        }
        *extent = wanted;
    }
}
