//! What the model of an instruction is written with.

pub(crate) use ptx_table::{Form, Modifier, Space, Type};

pub(crate) use crate::fault::{FaultKind, Outcome, Violation};
pub(crate) use crate::inspect::Touch;
pub(crate) use crate::machine::{
    Agent, Cause, FULL, Lanes, Mask, Queue, Undefined, Value, WARP, Warp, lanes_of, tabulate,
};
pub(crate) use crate::memory::{Holes, Location, Port, Region};
pub(crate) use crate::pointers::Verb;
pub(crate) use crate::program::{Address, Decoded, Decoder, Instruction, Model, Operand};
