//! Rewrites scopes as plain statements: one on an axis reads its index, and a virtual thread is a loop.

use ptx_table::{SpecialRegister, Type, Value};

use super::extents::Launch;
use super::{Axes, Extent};
use crate::ir::ScalarOp::*;
use crate::ir::*;

/// `launches` has one for each outermost `device_entry` of a host function. In a device function,
/// the device checks that the launch fits a scope along the `unproven` axes, and one of run-time size.
pub(super) fn lower(function: &mut Function, launches: Vec<Launch>, unproven: Axes) {
    let ends = function.block_ends();
    let statements = std::mem::take(&mut function.statements);
    let mut launches = launches.into_iter();
    let mut tracker = ScopeTracker::default();
    let site = function.site;
    let mut writer = Writer { function, site, open: Vec::new(), may_be_empty: Axes::default() };
    for (at, statement) in statements.iter().enumerate() {
        writer.site = statement.site;
        let is_outermost = !tracker.is_open();
        tracker.step(statement.op);
        if let Some((axis, extent)) = Extent::of_scope(writer.function, statement) {
            if writer.function.is_device() && (unproven.has(axis) || extent.constant().is_none()) {
                writer.assert_launched(axis, extent);
            }
            writer.scope(statement, axis, extent);
        } else if statement.op == Op::VirtualThread {
            let returns = statements[at..ends[at]].iter().any(|it| it.op == Op::Return);
            writer.virtual_thread(statement, returns);
        } else if matches!(statement.op, Op::DeviceEntry(_))
            && is_outermost
            && let Some(launch) = launches.next()
        {
            writer.entry(statement, launch);
        } else {
            writer.other(statement);
        }
    }
}

#[derive(Clone, Copy)]
enum Block {
    /// A scope that has left no block behind.
    Vanished,
    Plain,
    Loop {
        holds_return: bool,
    },
    /// With the flag by which a return gets out of the loops inside.
    Virtual {
        returned: Option<Register>,
    },
}

struct Writer<'a> {
    function: &'a mut Function,
    site: Site,
    open: Vec<Block>,
    /// The axes along which the launch at hand has a thread even if its scopes have no turn.
    may_be_empty: Axes,
}

impl Writer<'_> {
    fn push(&mut self, op: Op, guard: Option<Guard>, operands: &[Operand]) {
        self.function.push(op, guard, operands, self.site);
    }

    fn compute(&mut self, op: ScalarOp, ty: Type, sources: &[Operand]) -> Register {
        self.function.compute(op, ty, sources, self.site)
    }

    fn read(&mut self, destination: Operand, special: SpecialRegister) {
        let op = Op::of_table("mov.u32", &[Value::Register(Type::U32), Value::Special(special)]);
        self.push(op, None, &[destination, Operand::Special(special)]);
    }

    fn value(&mut self, extent: Extent) -> Operand {
        match extent {
            Extent::Constant(turns) => Operand::Integer(turns.into()),
            Extent::Between(Operand::Integer(0), end) => end,
            Extent::Between(start, end) => {
                let last = self.compute(Max, Type::U32, &[start, end]);
                self.compute(Sub, Type::U32, &[last.into(), start]).into()
            }
        }
    }

    fn compare(&mut self, op: ScalarOp, extent: Extent, other: Operand) -> Guard {
        let value = self.value(extent);
        // A comparison takes its type from a register on its left.
        let left = self.compute(Copy, Type::U32, &[value]);
        self.compute(op, Type::Pred, &[left.into(), other]).into()
    }

    fn demand(&mut self, kind: Debug, extent: Extent, launched: Operand, axis: Axis) {
        let fits = self.compare(Eq, extent, launched);
        let text =
            format!("a scope on `{axis}` has as many turns as the launch has along that axis");
        let op = Op::Debug(kind, self.function.add_text(text));
        self.push(op, Some(fits), &[]);
    }

    fn entry(&mut self, statement: &Statement, launch: Launch) {
        let mut operands = self.function.operands(statement).to_vec();
        for axis in Axis::ALL {
            operands[axis as usize] = self.value(launch.extents[axis as usize]);
        }
        for (axis, extent, site) in launch.must_equal {
            self.site = site;
            self.demand(Debug::Require, extent, operands[axis as usize], axis);
        }
        self.site = statement.site;
        self.may_be_empty = Axes::default();
        for axis in Axis::ALL.into_iter().filter(|&axis| launch.never_empty.has(axis)) {
            let extent = &mut operands[axis as usize];
            *extent = match extent.bits() {
                Some(1..) => continue,
                Some(0) => Operand::Integer(1),
                None => self.compute(Max, Type::U32, &[*extent, Operand::Integer(1)]).into(),
            };
            self.may_be_empty = self.may_be_empty.with(Axes::of(axis));
        }
        self.push(statement.op, None, &operands);
        self.open.push(Block::Plain);
    }

    fn assert_launched(&mut self, axis: Axis, extent: Extent) {
        let launched = self.function.add_register(ValueType::Scalar(Type::U32)).into();
        self.read(launched, axis.extent());
        self.demand(Debug::Assert, extent, launched, axis);
    }

    fn scope(&mut self, statement: &Statement, axis: Axis, extent: Extent) {
        let (index, start) = match *self.function.operands(statement) {
            [index, start, _] => (index, start),
            ref operands => (operands[0], Operand::Integer(0)),
        };
        if extent == Extent::ONE {
            self.push(Op::Compute(Copy), None, &[index, start]);
            return self.open.push(Block::Vanished);
        }
        if start == Operand::Integer(0) {
            self.read(index, axis.special());
        } else {
            // The index is then written once, and the checks can follow it.
            let own = self.function.add_register(ValueType::Scalar(Type::U32)).into();
            self.read(own, axis.special());
            self.push(Op::Compute(Add), None, &[index, own, start]);
        }
        if !self.may_be_empty.has(axis) {
            return self.open.push(Block::Vanished);
        }
        let has_turns = self.compare(Ne, extent, Operand::Integer(0));
        self.push(Op::If, Some(has_turns), &[]);
        self.open.push(Block::Plain);
    }

    fn virtual_thread(&mut self, statement: &Statement, returns: bool) {
        let &[index, extent] = self.function.operands(statement) else { return };
        // The body may write the register, and a loop would read it again.
        let extent =
            extent.register().map_or(extent, |_| self.compute(Copy, Type::U32, &[extent]).into());
        let unroll = if extent.bits().is_some() { Unroll::Full } else { Unroll::Auto };
        self.push(
            Op::For(unroll),
            None,
            &[index, Operand::Integer(0), extent, Operand::Integer(1)],
        );
        let returned = returns.then(|| self.compute(Copy, Type::Pred, &[Operand::Integer(0)]));
        self.open.push(Block::Virtual { returned });
    }

    fn other(&mut self, statement: &Statement) {
        match statement.op {
            Op::Return if self.return_flag().is_some() => return self.end_virtual_thread(None),
            // In a scope it ends the thread, and has no results to return with.
            Op::Return
                if statement.start == statement.end
                    && self.function.is_device()
                    && !self.function.results.is_empty() =>
            {
                return self.push(Op::of_table("exit", &[]), None, &[]);
            }
            Op::End => {
                let block = self.open.pop();
                if !matches!(block, Some(Block::Vanished)) {
                    self.function.statements.push(*statement);
                }
                if let Some(Block::Loop { holds_return: true }) = block {
                    self.end_virtual_thread(self.return_flag().map(Guard::from));
                }
                return;
            }
            op if op.is_loop() => self.open.push(Block::Loop { holds_return: false }),
            op => self.open.extend(op.opens_block().then_some(Block::Plain)),
        }
        self.function.statements.push(*statement);
    }

    /// The flag of the innermost virtual thread.
    fn return_flag(&self) -> Option<Register> {
        self.open.iter().rev().find_map(|block| match block {
            Block::Virtual { returned } => *returned,
            Block::Vanished | Block::Plain | Block::Loop { .. } => None,
        })
    }

    /// Goes on to the next virtual thread, where `guard` holds. From inside a loop it gets there one
    /// loop at a time, by the flag.
    fn end_virtual_thread(&mut self, guard: Option<Guard>) {
        let repeats =
            |block: &&mut Block| matches!(block, Block::Loop { .. } | Block::Virtual { .. });
        let Some(Block::Loop { holds_return }) = self.open.iter_mut().rfind(repeats) else {
            return self.push(Op::Continue, guard, &[]);
        };
        *holds_return = true;
        if let Some(flag) = self.return_flag().filter(|_| guard.is_none()) {
            self.push(Op::Compute(Copy), None, &[flag.into(), Operand::Integer(1)]);
        }
        self.push(Op::Break, guard, &[]);
    }
}
