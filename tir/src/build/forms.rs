//! The forms that a function has used, found by their spellings or their opcodes.

use ptx_table::{Form, Spelling, SpellingError};
use rustc_hash::FxHashMap;

use crate::ir::Precedent;

const RECENT: usize = 32;

#[derive(Default)]
pub(crate) struct Forms {
    precedents: Vec<Precedent>,
    by_spelling: FxHashMap<Spelling, u32>,
    by_opcode: FxHashMap<Box<str>, u32>,
    /// An entry is mostly used in the same form again, which saves hashing the spelling.
    recent: [u32; RECENT],
}

impl Forms {
    #[inline]
    pub fn of_spelling(&mut self, spelling: &Spelling) -> Result<u32, Box<SpellingError>> {
        let place = usize::from(spelling.entry_index()) % RECENT;
        let recent = self.precedents.get(self.recent[place] as usize);
        if recent.is_none_or(|recent| recent.form.spelling() != *spelling) {
            self.recent[place] = self.find(spelling)?;
        }
        Ok(self.recent[place])
    }

    #[inline]
    pub fn of_opcode(&mut self, opcode: &str) -> Result<u32, Box<SpellingError>> {
        if let Some(&index) = self.by_opcode.get(opcode) {
            return Ok(index);
        }
        let index = self.find(&Spelling::parse(opcode)?)?;
        self.by_opcode.insert(opcode.into(), index);
        Ok(index)
    }

    fn find(&mut self, spelling: &Spelling) -> Result<u32, Box<SpellingError>> {
        if let Some(&index) = self.by_spelling.get(spelling) {
            return Ok(index);
        }
        let index = self.precedents.len() as u32;
        self.precedents.push(Precedent::new(Form::get(*spelling)?));
        self.by_spelling.insert(*spelling, index);
        Ok(index)
    }

    #[inline]
    pub fn precedent(&mut self, index: u32) -> &mut Precedent {
        &mut self.precedents[index as usize]
    }
}
