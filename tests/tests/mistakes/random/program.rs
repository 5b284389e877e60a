//! Random programs over a few registers of each type, as plain data.

use fastrand::Rng;
use tir::Unroll;

/// How many registers there are of each type.
pub const SLOTS: usize = 3;
/// The words in each of the two arrays of the pool.
pub const CELLS: u32 = 4;
/// A loop breaks after this many turns in all, so that every program ends soon.
pub const FUEL: u32 = 60;

pub type Slot = usize;

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    /// With the dividend selected in its place where the divisor is 0.
    Div,
    Rem,
    Min,
    Xor,
    Shl,
    Shr,
}

/// A constant, or the low bits of a word register.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    Constant(u16),
    Word(Slot),
}

#[derive(Debug)]
pub enum Statement {
    Set(Slot, i32),
    Binary(Operator, [Slot; 3]),
    /// With a constant on the right.
    Immediate(Operator, [Slot; 2], i32),
    Compare(Slot, [Slot; 2]),
    /// Negates a flag, runs the body, and only then puts the negation in another flag.
    HeldNegation([Slot; 2], Vec<Statement>),
    /// Two words as floats, divided and then cast: it meets NaN, infinities and -0.
    Ratio([Slot; 3]),
    /// The bits of the lesser of two floats, each a word's sign on a zero.
    LesserZero([Slot; 3]),
    If(Slot, Vec<Statement>, Vec<Statement>),
    /// A 16-bit loop that adds its variable to a word. It may then move the variable by `skip`.
    For {
        bounds: [Bound; 3],
        unroll: Unroll,
        sum: Slot,
        skip: Option<u16>,
        body: Vec<Statement>,
    },
    /// A loop whose first turn gives a fresh register the value that later ones add to.
    Running([Slot; 2]),
    While(Slot, Vec<Statement>),
    Break(Slot),
    Continue(Slot),
    /// A private function that returns early from a loop.
    Call([Slot; 3]),
    // The rest run only on the device.
    /// Each adds its index to a word.
    Virtual(Slot, Vec<Statement>),
    Return(Slot),
    Store {
        array: usize,
        index: Slot,
        value: Slot,
    },
    Load {
        array: usize,
        index: Slot,
        to: Slot,
    },
    /// Adds a word to a cell, by `atomic_update`.
    Update {
        array: usize,
        index: Slot,
        value: Slot,
    },
}

#[derive(Clone, Copy, Default)]
struct Context {
    depth: u32,
    in_loop: bool,
    in_virtual_thread: bool,
}

pub struct Generator {
    random: Rng,
    device_only: bool,
}

impl Generator {
    pub fn program(seed: u64, device_only: bool) -> Vec<Statement> {
        let mut generator = Self { random: Rng::with_seed(seed), device_only };
        (0..3).flat_map(|_| generator.block(Context::default())).collect()
    }

    fn slots<const N: usize>(&mut self) -> [Slot; N] {
        [(); N].map(|()| self.random.usize(..SLOTS))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn block(&mut self, outer: Context) -> Vec<Statement> {
        let context = Context { depth: outer.depth + 1, ..outer };
        (0..self.random.u32(1..5)).map(|_| self.statement(context)).collect()
    }

    fn statement(&mut self, context: Context) -> Statement {
        use {Operator::*, Statement::*};
        let [a, b, c] = self.slots();
        let operator = self.pick(&[Add, Sub, Mul, Div, Rem, Min, Xor, Shl, Shr]);
        let constant = self.pick(&[0, 1, -1, 2, 7, 32, -8, 40_000, i32::MIN, i32::MAX]);
        let array = self.random.usize(..2);
        let nests = context.depth < 3;
        let looping = Context { in_loop: true, ..context };
        match self.random.u32(..22) {
            0 => Set(a, constant),
            1 | 2 => Immediate(operator, [a, b], constant),
            3 | 4 => Compare(a, [b, c]),
            5 => Ratio([a, b, c]),
            6 => LesserZero([a, b, c]),
            7 => Running([a, b]),
            8 => Call([a, b, c]),
            9 if nests => HeldNegation([a, b], self.block(context)),
            10 if nests => If(a, self.block(context), self.block(context)),
            11 | 12 if nests => self.counted(looping),
            13 if nests => While(a, self.block(looping)),
            14 if context.in_loop => Break(a),
            15 if context.in_loop => Continue(a),
            16 if nests && self.device_only => Virtual(
                a,
                self.block(Context { in_loop: false, in_virtual_thread: true, ..context }),
            ),
            17 if context.in_virtual_thread => Return(a),
            18 if self.device_only => Store { array, index: a, value: b },
            19 if self.device_only => Load { array, index: a, to: b },
            20 if self.device_only => Update { array, index: a, value: b },
            _ => Binary(operator, [a, b, c]),
        }
    }

    fn counted(&mut self, context: Context) -> Statement {
        let [sum, slot] = self.slots();
        let choices = [[0, 1, 65_530], [5, 60_000, u16::MAX], [1, 3, 40_000]];
        let bounds = choices.map(|constants| match self.random.u32(..4) {
            0 => Bound::Word(slot),
            _ => Bound::Constant(self.pick(&constants)),
        });
        let is_short = matches!(bounds, [Bound::Constant(start), Bound::Constant(end), Bound::Constant(step)]
            if end.saturating_sub(start) / step < 6);
        let unroll = match self.pick(&[Unroll::Auto, Unroll::Never, Unroll::By(2)]) {
            _ if is_short && self.random.bool() => Unroll::Full,
            unroll => unroll,
        };
        let skip = (self.random.u32(..4) == 0).then(|| self.pick(&[1, 65_000]));
        Statement::For { bounds, unroll, sum, skip, body: self.block(context) }
    }
}
