//! A buffer for text made of many short pieces.
//!
//! Pieces gather in an array of a fixed size, where each takes one test for room. Copying a piece of
//! unknown length takes a call, so a name is copied as a whole [`Cell`], and the end then moves by
//! the name's length.

use std::fmt;

const CELL: usize = 16;
const STAGE: usize = 1024;
/// The longest piece that is staged.
const SHORT: usize = 64;

/// A few bytes of text, then padding, then their count.
#[derive(Clone, Copy)]
pub(super) struct Cell([u8; CELL]);

impl Cell {
    /// `prefix`, of at most 5 bytes, and `number`.
    pub fn numbered(prefix: &str, number: u32) -> Self {
        let (mut bytes, mut digits) = ([0; CELL], itoa::Buffer::new());
        let digits = digits.format(number);
        let length = prefix.len() + digits.len();
        bytes[..prefix.len()].copy_from_slice(prefix.as_bytes());
        bytes[prefix.len()..length].copy_from_slice(digits.as_bytes());
        bytes[CELL - 1] = length as u8;
        Self(bytes)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0[..self.0[CELL - 1].into()]).expect("a cell is made of text")
    }
}

pub(super) struct Text {
    done: Vec<u8>,
    stage: [u8; STAGE],
    end: usize,
}

impl Text {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { done: Vec::with_capacity(capacity), stage: [0; STAGE], end: 0 }
    }

    #[inline(always)]
    fn put(&mut self, piece: &[u8], length: usize) {
        let start = self.end;
        if start > STAGE - SHORT || piece.len() > SHORT {
            return self.flush(&piece[..length]);
        }
        self.stage[start..start + piece.len()].copy_from_slice(piece);
        self.end = start + length;
    }

    #[cold]
    fn flush(&mut self, last: &[u8]) {
        self.done.extend_from_slice(&self.stage[..std::mem::take(&mut self.end)]);
        self.done.extend_from_slice(last);
    }

    #[inline(always)]
    pub fn push_str(&mut self, text: &str) {
        self.put(text.as_bytes(), text.len());
    }

    #[inline(always)]
    pub fn push_cell(&mut self, cell: &Cell) {
        self.put(&cell.0, usize::from(cell.0[CELL - 1]) % CELL);
    }

    pub fn finish(mut self) -> String {
        self.flush(&[]);
        String::from_utf8(self.done).expect("each piece was text")
    }
}

impl fmt::Write for Text {
    #[inline(always)]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_join_wherever_the_stage_fills() {
        let (mut text, mut expected) = (Text::with_capacity(0), String::new());
        for number in 0..2000 {
            let piece = "é".repeat(number % (SHORT / 2 + 3));
            text.push_cell(&Cell::numbered("%rd", u32::MAX >> (number % 32)));
            text.push_str(&piece);
            expected += &format!("%rd{}{piece}", u32::MAX >> (number % 32));
        }
        assert_eq!(text.finish(), expected);
    }
}
