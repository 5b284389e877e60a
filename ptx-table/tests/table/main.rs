//! The table as a whole, and what it says of good and bad statements.

mod entries;
mod operands;
mod search;
mod spellings;
mod vocabulary;
