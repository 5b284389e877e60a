//! A program, written with tir.

use tir::Func;
use tir::library::SharedPool;
use tir::prelude::*;

use super::program::*;

pub type Helper = Func<(Reg<i32>, Reg<i32>), Reg<i32>>;

/// The lowest of four bits that is set in its first argument, or else its second.
pub fn helper(m: &ModuleBuilder) -> Helper {
    m.private("lowest_bit", |k, (bits, otherwise): (Reg<i32>, Reg<i32>)| {
        k.for_(0..4_u32, |i| k.if_((bits >> i & 1).ne(0), || k.return_(i.cast::<i32>())));
        otherwise
    })
}

pub struct Writer<'a> {
    k: &'a Kernel,
    helper: Helper,
    words: [Reg<i32>; SLOTS],
    flags: [Reg<bool>; SLOTS],
    arrays: Vec<Ptr<i32, Shared>>,
    turns: Reg<u32>,
}

fn apply(k: &Kernel, operator: Operator, a: Reg<i32>, b: impl tir::Value<i32>) -> Reg<i32> {
    match operator {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mul => a * b,
        Operator::Div => k.var(b).eq(0).select(a, a / b),
        Operator::Rem => k.var(b).eq(0).select(a, a % b),
        Operator::Min => a.min(b),
        Operator::Xor => a ^ b,
        Operator::Shl => a << k.var(b).cast::<u32>(),
        Operator::Shr => a >> k.var(b).cast::<u32>(),
    }
}

impl<'a> Writer<'a> {
    pub fn new(k: &'a Kernel, helper: Helper, inputs: [Reg<i32>; SLOTS]) -> Self {
        let words = inputs.map(|input| k.var(input));
        Self {
            k,
            helper,
            words,
            flags: words.map(|word| word.lt(2)),
            arrays: Vec::new(),
            turns: k.var(0),
        }
    }

    pub fn with_pool(self) -> Self {
        let arrays = [(); 2].map(|()| SharedPool::new(self.k).array::<i32>(CELLS, 4));
        arrays.iter().for_each(|&array| (0..CELLS).for_each(|cell| (array + cell).store(0)));
        Self { arrays: arrays.into(), ..self }
    }

    /// The words, and then the flags.
    pub fn results(&self) -> Vec<Reg<i32>> {
        [self.words, self.flags.map(Reg::cast)].concat()
    }

    pub fn block(&self, body: &[Statement]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn turn(&self, body: &[Statement]) {
        self.turns.set(self.turns + 1);
        self.k.break_if(self.turns.gt(FUEL));
        self.block(body);
    }

    fn cell(&self, array: usize, index: Slot) -> Ptr<i32, Shared> {
        self.arrays[array] + self.words[index].cast::<u32>() % CELLS
    }

    fn range(&self, [start, end, step]: [Bound; 3]) -> tir::LoopRange<u16> {
        let word = |slot: Slot| self.words[slot].cast::<u16>() | 1;
        let turns = match (start, end) {
            (Bound::Constant(start), Bound::Constant(end)) => range(start, end),
            (Bound::Constant(start), Bound::Word(end)) => range(start, word(end)),
            (Bound::Word(start), Bound::Constant(end)) => range(word(start), end),
            (Bound::Word(start), Bound::Word(end)) => range(word(start), word(end)),
        };
        match step {
            Bound::Constant(step) => turns.step(step),
            Bound::Word(step) => turns.step(word(step)),
        }
    }

    fn statement(&self, statement: &Statement) {
        let Self { k, mut words, flags, .. } = *self;
        match *statement {
            Statement::Set(to, value) => words[to].set(value),
            Statement::Binary(op, [to, a, b]) => words[to].set(apply(k, op, words[a], words[b])),
            Statement::Immediate(op, [to, a], b) => words[to].set(apply(k, op, words[a], b)),
            Statement::Compare(to, [a, b]) => flags[to].set(words[a].lt(words[b])),
            Statement::HeldNegation([to, from], ref body) => {
                let negation = !flags[from];
                self.block(body);
                flags[to].set(negation);
            }
            Statement::Ratio([to, a, b]) => {
                words[to].set((words[a].cast::<f64>() / words[b].cast::<f64>()).cast::<i32>());
            }
            Statement::LesserZero([to, a, b]) => {
                let [a, b] = [a, b].map(|slot| (words[slot] & i32::MIN).bitcast::<f32>());
                words[to].set(a.min(b).bitcast::<i32>());
            }
            Statement::If(flag, ref then, ref otherwise) => {
                k.if_else(flags[flag], || self.block(then), || self.block(otherwise));
            }
            Statement::For { bounds, unroll, sum, skip, ref body } => {
                k.for_(self.range(bounds).unroll(unroll), |mut i| {
                    words[sum] += i.cast::<i32>();
                    if let Some(skip) = skip {
                        i += skip;
                    }
                    self.turn(body);
                });
            }
            Statement::Running([to, from]) => {
                let mut total = k.reg::<i32>();
                k.for_(2..5, |i| {
                    k.if_(i.eq(2), || total.set(words[from]));
                    total += i;
                });
                words[to].set(total);
            }
            Statement::While(flag, ref body) => k.while_(|| flags[flag], || self.turn(body)),
            Statement::Break(flag) => k.break_if(flags[flag]),
            Statement::Continue(flag) => k.if_(flags[flag], || k.continue_()),
            Statement::Return(flag) => k.if_(flags[flag], || k.return_(())),
            Statement::Call([to, a, b]) => words[to].set(k.call(self.helper, (words[a], words[b]))),
            Statement::Virtual(sum, ref body) => k.virtual_thread(3, |index| {
                words[sum] += index.cast::<i32>();
                self.block(body);
            }),
            Statement::Store { array, index, value } => self.cell(array, index).store(words[value]),
            Statement::Load { array, index, to } => words[to].set(self.cell(array, index).load()),
            Statement::Update { array, index, value } => {
                self.cell(array, index).atomic_update(|old| old + words[value]);
            }
        }
    }
}
