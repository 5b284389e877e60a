//! What a program means, in plain Rust.

use super::program::*;

#[derive(Default)]
pub struct Model {
    pub words: [i32; SLOTS],
    pub flags: [bool; SLOTS],
    cells: [[i32; CELLS as usize]; 2],
    turns: u32,
}

/// How a block was left early.
pub enum Exit {
    Break,
    Continue,
    Return,
}

fn apply(operator: Operator, a: i32, b: i32) -> i32 {
    match operator {
        Operator::Add => a.wrapping_add(b),
        Operator::Sub => a.wrapping_sub(b),
        Operator::Mul => a.wrapping_mul(b),
        Operator::Div | Operator::Rem if b == 0 => a,
        Operator::Div => a.wrapping_div(b),
        Operator::Rem => a.wrapping_rem(b),
        Operator::Min => a.min(b),
        Operator::Xor => a ^ b,
        Operator::Shl => a.unbounded_shl(b as u32),
        Operator::Shr => a.unbounded_shr(b as u32),
    }
}

impl Model {
    pub fn new(words: [i32; SLOTS]) -> Self {
        Self { words, flags: words.map(|word| word < 2), ..Self::default() }
    }

    pub fn block(&mut self, body: &[Statement]) -> Result<(), Exit> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    /// Runs one turn of a loop, and says whether another may follow.
    fn turn(&mut self, body: &[Statement]) -> Result<bool, Exit> {
        self.turns += 1;
        if self.turns > FUEL {
            return Ok(false);
        }
        match self.block(body) {
            Ok(()) | Err(Exit::Continue) => Ok(true),
            Err(Exit::Break) => Ok(false),
            Err(Exit::Return) => Err(Exit::Return),
        }
    }

    fn add(&mut self, slot: Slot, value: i32) {
        self.words[slot] = self.words[slot].wrapping_add(value);
    }

    fn cell(&mut self, array: usize, index: Slot) -> &mut i32 {
        &mut self.cells[array][(self.words[index] as u32 % CELLS) as usize]
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Exit> {
        let words = self.words;
        match *statement {
            Statement::Set(to, value) => self.words[to] = value,
            Statement::Binary(op, [to, a, b]) => self.words[to] = apply(op, words[a], words[b]),
            Statement::Immediate(op, [to, a], b) => self.words[to] = apply(op, words[a], b),
            Statement::Compare(to, [a, b]) => self.flags[to] = words[a] < words[b],
            Statement::HeldNegation([to, from], ref body) => {
                let negation = !self.flags[from];
                self.block(body)?;
                self.flags[to] = negation;
            }
            Statement::Ratio([to, a, b]) => {
                self.words[to] = (f64::from(words[a]) / f64::from(words[b])) as i32;
            }
            Statement::LesserZero([to, a, b]) => self.words[to] = (words[a] | words[b]) & i32::MIN,
            Statement::If(flag, ref then, ref otherwise) => {
                self.block(if self.flags[flag] { then } else { otherwise })?;
            }
            Statement::For { bounds, sum, skip, ref body, unroll: _ } => {
                let [start, end, step] = bounds.map(|bound| match bound {
                    Bound::Constant(value) => value,
                    Bound::Word(slot) => words[slot] as u16 | 1,
                });
                let mut next = Some(start);
                while let Some(i) = next.filter(|&i| i < end) {
                    self.add(sum, i.into());
                    next = i.wrapping_add(skip.unwrap_or(0)).checked_add(step);
                    if !self.turn(body)? {
                        break;
                    }
                }
            }
            Statement::Running([to, from]) => self.words[to] = words[from].wrapping_add(2 + 3 + 4),
            Statement::While(flag, ref body) => while self.flags[flag] && self.turn(body)? {},
            Statement::Break(flag) if self.flags[flag] => return Err(Exit::Break),
            Statement::Continue(flag) if self.flags[flag] => return Err(Exit::Continue),
            Statement::Return(flag) if self.flags[flag] => return Err(Exit::Return),
            Statement::Break(_) | Statement::Continue(_) | Statement::Return(_) => {}
            Statement::Call([to, a, b]) => {
                self.words[to] = (0..4).find(|i| words[a] >> i & 1 != 0).unwrap_or(words[b]);
            }
            Statement::Virtual(sum, ref body) => {
                for index in 0..3 {
                    self.add(sum, index);
                    _ = self.block(body);
                }
            }
            Statement::Store { array, index, value } => *self.cell(array, index) = words[value],
            Statement::Load { array, index, to } => self.words[to] = *self.cell(array, index),
            Statement::Update { array, index, value } => {
                let cell = self.cell(array, index);
                *cell = cell.wrapping_add(words[value]);
            }
        }
        Ok(())
    }
}
