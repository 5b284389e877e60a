//! What `ptx!` expands to.
//!
//! One mistake gives one short error. So each expression passes through a trait whose only impl is
//! hidden from rustc's suggestions, and nothing that follows has a bound on the expression's type.

use super::*;
use crate::{Address, ByteOffset, Emitter, Lower, Operand, OperandList, Pointer};

/// An operand, of which the judge is told `Given`.
pub struct Written<'a, Given>(&'a dyn Erased, PhantomData<Given>);

trait Erased {
    fn append_to(&self, list: &mut OperandList);
}

impl<T: Operand> Erased for T {
    fn append_to(&self, list: &mut OperandList) {
        self.lower(list);
    }
}

#[diagnostic::on_unimplemented(
    message = "operand {N} cannot be a `{Self}`",
    label = "not a register, a pointer or a Rust number",
    note = "a constant such as an `f16` or a `B32` must be put in a register: `k.var(constant)`"
)]
pub trait AsOperand<const N: usize, Given> {
    fn written(&self) -> Written<'_, Given>;
}

#[diagnostic::do_not_recommend]
impl<T: Operand<Given<N> = Given>, Given, const N: usize> AsOperand<N, Given> for T {
    #[inline(always)]
    fn written(&self) -> Written<'_, Given> {
        Written(self, PhantomData)
    }
}

#[diagnostic::on_unimplemented(
    message = "an address is a pointer, which knows its state space, not `{Self}`",
    label = "not a pointer",
    note = "`as_ptr` says which space an integer register points into"
)]
pub trait AsBase<A> {
    fn address(self, offset: i128) -> A;
}

#[diagnostic::do_not_recommend]
impl<P: Pointer<AddressClass = Class>, Class: Then<Address<P>, Passed = A>, A> AsBase<A> for P {
    #[inline(always)]
    fn address(self, offset: i128) -> A {
        Class::pass(crate::address(self, offset))
    }
}

#[diagnostic::on_unimplemented(
    message = "an address's offset is a Rust integer, in bytes, not `{Self}`",
    label = "not a constant",
    note = "to add a register, write `[(pointer + index)]`, where the index counts elements and \
            not bytes, or `[pointer.byte_add(offset)]`"
)]
pub trait AsOffset {
    fn bytes(self) -> i128;
}

#[diagnostic::do_not_recommend]
impl<T: ByteOffset> AsOffset for T {
    #[inline(always)]
    fn bytes(self) -> i128 {
        ByteOffset::bytes(self)
    }
}

/// Operands, as `(first, (second, ()))`.
pub trait List {
    type Given;

    fn append_to(&self, list: &mut OperandList);
}

impl List for () {
    type Given = End;

    #[inline(always)]
    fn append_to(&self, _: &mut OperandList) {}
}

impl<Given, Rest: List> List for (Written<'_, Given>, Rest) {
    type Given = Cons<Given, Rest::Given>;

    #[inline(always)]
    fn append_to(&self, list: &mut OperandList) {
        self.0.0.append_to(list);
        self.1.append_to(list);
    }
}

struct Whole<L>(L);

impl<L: List> Lower for Whole<L> {
    fn lower_all(&self, list: &mut OperandList) {
        self.0.append_to(list);
    }
}

/// What the builder `B` says of these operands. They are `Self`, as for [`OperandsOf`].
pub trait JudgedBy<B>: List {
    type Label: Blame;
}

impl<B: Instruction, A: List> JudgedBy<B> for A
where
    B::Shapes: Closest<A::Given, BadCount<Miscounted<B::Name, ()>>, Verdict: Term<Label: Blame>>,
{
    type Label = <<B::Shapes as Closest<A::Given, BadCount<Miscounted<B::Name, ()>>>>::Verdict as Term>::Label;
}

/// Emits a statement whose modifiers and flag the macro has checked, and gives the verdicts that
/// the macro must [`Report`].
#[inline]
#[track_caller]
pub fn emit<B: Instruction, A: JudgedBy<B>>(
    builder: B,
    kernel: impl Emitter,
    operands: A,
) -> <A::Label as Blame>::Shares {
    kernel.emit(builder.chain().spelling(), &Whole(operands));
    A::Label::SHARES
}
