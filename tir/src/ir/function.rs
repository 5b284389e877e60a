//! A function: its body, and the tables that the body refers to.

use ptx_table::{Role, Type};

use super::{Array, Attributes, Binding, Parameter, ValueType};
use super::{Guard, Op, Operand, Register, ScalarOp, Site, Statement, control_flow};

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles!(FunctionId, ArrayId, TextId, AttributesId);

/// The most registers that one request may declare. It keeps a short one from taking much memory.
pub(crate) const MAX_REGISTERS: usize = 1 << 24;

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub name: String,
    pub site: Site,
    pub exposed: bool,
    pub binding: Binding,
    /// Set on a function that was split off to be launched.
    pub kernel: Option<Attributes>,
    /// Whether it indexes with 32 bits, so that a launch must refuse larger buffers.
    pub narrow_indexing: bool,
    pub parameters: Vec<Parameter>,
    pub results: Vec<ValueType>,
    pub registers: Vec<ValueType>,
    pub arrays: Vec<Array>,
    pub texts: Vec<String>,
    pub attributes: Vec<Attributes>,
    pub statements: Vec<Statement>,
    /// The operands of all statements.
    pub arena: Vec<Operand>,
}

impl Function {
    pub fn new(name: String, site: Site) -> Self {
        Self {
            name,
            site,
            exposed: false,
            binding: Binding::Unbound,
            kernel: None,
            narrow_indexing: false,
            parameters: Vec::new(),
            results: Vec::new(),
            registers: Vec::new(),
            arrays: Vec::new(),
            texts: Vec::new(),
            attributes: Vec::new(),
            statements: Vec::new(),
            arena: Vec::new(),
        }
    }

    pub fn is_device(&self) -> bool {
        matches!(self.binding, Binding::Device(_))
    }

    pub fn add_register(&mut self, ty: ValueType) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() as u32 - 1)
    }

    pub fn add_text(&mut self, text: String) -> TextId {
        self.texts.push(text);
        TextId(self.texts.len() as u32 - 1)
    }

    pub fn add_attributes(&mut self, attributes: Attributes) -> AttributesId {
        self.attributes.push(attributes);
        AttributesId(self.attributes.len() as u32 - 1)
    }

    /// `op` from the function `other`, with its text or attributes copied here.
    pub fn adopt(&mut self, op: Op, other: &Self) -> Op {
        let mut text = |id: TextId| self.add_text(other.texts[id.index()].clone());
        match op {
            Op::Debug(kind, id) => Op::Debug(kind, text(id)),
            Op::Confine(id) => Op::Confine(text(id)),
            Op::DeviceEntry(id) => {
                Op::DeviceEntry(self.add_attributes(other.attributes[id.index()]))
            }
            Op::Instruction { .. }
            | Op::Compute(_)
            | Op::AddressOf(_)
            | Op::TargetFrom(_)
            | Op::ThreadExtent(_)
            | Op::ThreadLoop(_)
            | Op::VirtualThread
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::AssumeDefined
            | control_flow!() => op,
        }
    }

    #[inline]
    pub fn type_of(&self, register: Register) -> ValueType {
        self.registers[register.index()]
    }

    /// A statement whose operands are stored here, but which is not yet in the body.
    pub fn statement(
        &mut self,
        op: Op,
        guard: Option<Guard>,
        operands: &[Operand],
        site: Site,
    ) -> Statement {
        let start = self.arena.len() as u32;
        self.arena.extend_from_slice(operands);
        Statement { op, guard, start, end: self.arena.len() as u32, site }
    }

    pub fn push(&mut self, op: Op, guard: Option<Guard>, operands: &[Operand], site: Site) {
        let statement = self.statement(op, guard, operands, site);
        self.statements.push(statement);
    }

    /// Takes out the first statement that a pass must change, and all that follow it, for the pass
    /// to put back one by one.
    pub fn take_from_first(
        &mut self,
        must_change: impl Fn(&Self, &Statement) -> bool,
    ) -> Vec<Statement> {
        let first = self.statements.iter().position(|statement| must_change(self, statement));
        self.statements.split_off(first.unwrap_or(self.statements.len()))
    }

    #[inline]
    pub fn operands(&self, statement: &Statement) -> &[Operand] {
        &self.arena[statement.start as usize..statement.end as usize]
    }

    /// Each register among the operands, with what the statement does to it. The guard is not one.
    #[inline]
    pub fn accesses<'a>(
        &'a self,
        statement: &'a Statement,
    ) -> impl Iterator<Item = (Register, Role)> + Clone + 'a {
        let written = statement.op.written();
        self.operands(statement).iter().enumerate().filter_map(move |(at, operand)| {
            let role = || statement.op.leaves().get(at).map_or(Role::Destination, |leaf| leaf.role);
            Some((operand.register()?, if at < written { role() } else { Role::Source }))
        })
    }

    /// The registers that the statement writes.
    #[inline]
    pub fn writes(&self, statement: &Statement) -> impl Iterator<Item = Register> {
        self.arena[statement.start as usize..][..statement.op.written()]
            .iter()
            .filter_map(|operand| operand.register())
    }

    /// The registers whose values the statement may use, its guard's included.
    pub fn reads<'a>(&'a self, statement: &'a Statement) -> impl Iterator<Item = Register> + 'a {
        let keeps = matches!(statement.op, Op::Instruction { keep: true, .. });
        let read =
            self.accesses(statement).filter(move |(_, role)| keeps || *role != Role::Destination);
        read.map(|(register, _)| register).chain(statement.guard.map(|guard| guard.register))
    }

    /// A new register of type `ty`, and a statement that puts the result of `op` in it.
    pub fn compute(&mut self, op: ScalarOp, ty: Type, sources: &[Operand], site: Site) -> Register {
        let result = self.add_register(ValueType::Scalar(ty));
        self.push(Op::Compute(op), None, &[&[result.into()], sources].concat(), site);
        result
    }

    /// Replaces every register that the parameters and the body name.
    pub fn rename_registers(&mut self, rename: impl Fn(Register) -> Register) {
        for parameter in &mut self.parameters {
            parameter.register = rename(parameter.register);
        }
        for guard in self.statements.iter_mut().filter_map(|statement| statement.guard.as_mut()) {
            guard.register = rename(guard.register);
        }
        for operand in self.arena.iter_mut() {
            if let Operand::Register { register, .. } = operand {
                *register = rename(*register);
            }
        }
    }

    /// The offset and size of each parameter when the function is a kernel. Host and device share
    /// this one layout: each parameter is aligned to its size.
    #[cfg(any(feature = "sim", feature = "driver"))]
    pub fn parameter_layout(&self) -> impl Iterator<Item = (u32, u32)> {
        self.parameters.iter().scan(0_u32, |end, parameter| {
            let size = self.type_of(parameter.register).parameter_size();
            let offset = end.next_multiple_of(size);
            *end = offset + size;
            Some((offset, size))
        })
    }

    /// The arrays whose address it takes, each once.
    pub fn used_arrays(&self) -> impl Iterator<Item = (ArrayId, &Array)> {
        let mut used = vec![false; self.arrays.len()];
        for statement in if used.is_empty() { &[] } else { &self.statements[..] } {
            if let Op::AddressOf(id) = statement.op {
                used[id.index()] = true;
            }
        }
        (0..).map(ArrayId).zip(&self.arrays).filter(move |(id, _)| used[id.index()])
    }

    /// The arrays whose address it takes, with each place that does.
    pub fn declarations(&self) -> impl Iterator<Item = (Site, &Array)> {
        self.statements.iter().filter_map(|statement| {
            let Op::AddressOf(id) = statement.op else { return None };
            Some((statement.site, self.arrays.get(id.index())?))
        })
    }

    /// The functions that it calls or launches.
    pub fn callees(&self) -> impl Iterator<Item = (&Statement, FunctionId)> {
        self.statements.iter().filter_map(|statement| Some((statement, statement.op.callee()?)))
    }

    /// The type that the operands of a computation or a loop share, constants included.
    pub fn common_type(&self, operands: &[Operand]) -> Option<Type> {
        operands
            .iter()
            .find_map(|operand| operand.register())
            .map(|register| self.type_of(register).storage())
    }

    /// A statement with its handles into this function's side tables looked up.
    fn resolved(&self, statement: &Statement) -> impl PartialEq + use<'_> {
        let (op, text, attributes) = match statement.op {
            Op::Debug(kind, text) => {
                (Op::Debug(kind, TextId(0)), Some(&self.texts[text.index()]), None)
            }
            Op::Confine(text) => (Op::Confine(TextId(0)), Some(&self.texts[text.index()]), None),
            Op::DeviceEntry(id) => {
                (Op::DeviceEntry(AttributesId(0)), None, Some(self.attributes[id.index()]))
            }
            Op::Instruction { .. }
            | Op::Compute(_)
            | Op::AddressOf(_)
            | Op::TargetFrom(_)
            | Op::ThreadExtent(_)
            | Op::ThreadLoop(_)
            | Op::VirtualThread
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::AssumeDefined
            | control_flow!() => (statement.op, None, None),
        };
        (op, text, attributes, statement.guard, self.operands(statement))
    }
}

/// Equal functions say the same, wherever in their side tables they keep it.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        let Self {
            name,
            site: _,
            exposed,
            binding,
            kernel,
            narrow_indexing,
            parameters,
            results,
            registers,
            arrays,
            texts: _,
            attributes: _,
            statements,
            arena: _,
        } = self;
        (name, exposed, binding, kernel, narrow_indexing)
            == (&other.name, &other.exposed, &other.binding, &other.kernel, &other.narrow_indexing)
            && (parameters, results, registers, arrays)
                == (&other.parameters, &other.results, &other.registers, &other.arrays)
            && statements.len() == other.statements.len()
            && statements
                .iter()
                .zip(&other.statements)
                .all(|(own, theirs)| self.resolved(own) == other.resolved(theirs))
    }
}
