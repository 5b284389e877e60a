//! A buffer for text made of many short pieces.
//!
//! Copying a piece of unknown length takes a call. Here the bytes past the end already exist, so a
//! name is copied as one [`Cell`] of a fixed size, and the end then moves by the name's length.

use std::fmt;

const CELL: usize = 16;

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

#[derive(Default)]
pub(super) struct Text {
    bytes: Vec<u8>,
    end: usize,
}

impl Text {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { bytes: vec![0; capacity], end: 0 }
    }

    #[inline(always)]
    fn put(&mut self, piece: &[u8], length: usize) {
        match self.bytes.get_mut(self.end..).and_then(|rest| rest.get_mut(..piece.len())) {
            Some(room) => room.copy_from_slice(piece),
            None => self.grow(piece),
        }
        self.end += length;
    }

    #[cold]
    fn grow(&mut self, piece: &[u8]) {
        self.bytes.truncate(self.end);
        self.bytes.extend_from_slice(piece);
        self.bytes.resize(2 * self.bytes.len(), 0);
    }

    #[inline(always)]
    pub fn push_str(&mut self, text: &str) {
        self.put(text.as_bytes(), text.len());
    }

    #[inline(always)]
    pub fn push_cell(&mut self, cell: &Cell) {
        self.put(&cell.0, cell.0[CELL - 1].into());
    }

    pub fn finish(mut self) -> String {
        self.bytes.truncate(self.end);
        String::from_utf8(self.bytes).expect("each piece was text")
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
    fn pieces_join_whatever_the_capacity() {
        for capacity in 0..40 {
            let mut text = Text::with_capacity(capacity);
            text.push_cell(&Cell::numbered("%r", 7));
            text.push_str(", é");
            text.push_cell(&Cell::numbered("%rd", u32::MAX));
            text.push_str("");
            assert_eq!(text.finish(), "%r7, é%rd4294967295");
        }
    }
}
