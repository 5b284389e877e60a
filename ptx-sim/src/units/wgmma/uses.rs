//! Finds the statements that use a register of some `wgmma.mma_async`, when a module is loaded.

use petgraph::unionfind::UnionFind;
use ptx_program::{Function, Module, Operation, RegisterId, Statement, Term};
use ptx_table::Role;

use crate::program::Routine;

/// The number of a watched register, within the module.
pub(super) type Watched = usize;

/// What a statement does with registers.
pub(super) enum Use {
    /// A `mov`, which may also pack or unpack.
    Copy {
        from: Vec<Watched>,
        to: Vec<Watched>,
    },
    Multiply {
        accumulator: Vec<Watched>,
        a: Vec<Watched>,
    },
    Other {
        reads: Vec<Watched>,
        writes: Vec<Watched>,
    },
}

/// Watches each accumulator and each A, and the registers that `mov` connects them with.
#[derive(Default)]
pub(crate) struct RegisterUses {
    /// By operation. It is empty if the module has no `wgmma.mma_async`.
    by_operation: Vec<Option<Box<Use>>>,
    /// How many registers are watched.
    pub(super) watched: usize,
}

fn is_multiply(statement: &Statement) -> bool {
    matches!(statement.operation, Operation::Instruction { form, .. }
        if form.entry().name == "wgmma.mma_async")
}

impl Use {
    /// Of the statement's registers, it takes those that `number` has a number for.
    fn of(
        statement: &Statement,
        function: &Function,
        number: impl Fn(RegisterId) -> Option<Watched>,
    ) -> Self {
        let select = |is_wanted: &dyn Fn(usize) -> bool| {
            let operands = function.operands(statement).iter().enumerate();
            let registers = operands.filter_map(|(at, operand)| match operand.term {
                Term::Register(id) if is_wanted(at) => number(id),
                _ => None,
            });
            registers.collect()
        };
        let (form, leaves) = match statement.operation {
            Operation::Instruction { form, signature } => {
                (form, &form.signatures()[signature].leaves)
            }
            Operation::Call(call) => {
                let is_result = |at| at < call.results as usize;
                return Self::Other {
                    reads: select(&|at| !is_result(at)),
                    writes: select(&is_result),
                };
            }
        };
        if is_multiply(statement) {
            let named = |name| select(&|at| leaves[at].name == name);
            return Self::Multiply { accumulator: named("d"), a: named("a") };
        }
        let reads = select(&|at| leaves[at].role != Role::Destination);
        let writes = select(&|at| leaves[at].role != Role::Source);
        match form.entry().name {
            "mov" => Self::Copy { from: reads, to: writes },
            _ => Self::Other { reads, writes },
        }
    }

    fn registers(&self) -> impl Iterator<Item = Watched> {
        let (Self::Copy { from: first, to: second }
        | Self::Multiply { accumulator: first, a: second }
        | Self::Other { reads: first, writes: second }) = self;
        first.iter().chain(second).copied()
    }
}

impl RegisterUses {
    pub(crate) fn find(module: &Module, routines: &[Routine]) -> Self {
        let mut all = Self::default();
        for (function, routine) in module.functions.iter().zip(routines) {
            if !function.statements.iter().any(is_multiply) {
                continue;
            }
            let numbers = all.watch(function);
            for (statement, &pc) in function.statements.iter().zip(&routine.statement_pcs) {
                let found = Use::of(statement, function, |id| numbers[id.index()]);
                if found.registers().next().is_some() {
                    all.by_operation.resize_with(pc as usize, || None);
                    all.by_operation.push(Some(Box::new(found)));
                }
            }
        }
        all
    }

    /// Numbers those of a function's registers that must be watched.
    fn watch(&mut self, function: &Function) -> Vec<Option<Watched>> {
        // The set of this extra element has the operands of every multiply.
        let operands = function.registers.len();
        let mut sets = UnionFind::<usize>::new(operands + 1);
        for statement in &function.statements {
            let found = Use::of(statement, function, |id| Some(id.index()));
            let partner = match found {
                Use::Copy { .. } => found.registers().next(),
                Use::Multiply { .. } => Some(operands),
                Use::Other { .. } => None,
            };
            if let Some(partner) = partner {
                found.registers().for_each(|register| _ = sets.union(partner, register));
            }
        }
        let number = |register| {
            sets.equiv(register, operands).then(|| {
                self.watched += 1;
                self.watched - 1
            })
        };
        (0..function.registers.len()).map(number).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.watched == 0
    }

    pub(super) fn at(&self, pc: u32) -> Option<&Use> {
        self.by_operation.get(pc as usize)?.as_deref()
    }
}
