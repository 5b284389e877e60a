//! From a file's bytes to text.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// Why bytes are not text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// They start as an ELF file does.
    #[error("this is an ELF file, such as a cubin, not text")]
    Elf,
    /// They have a zero byte before their end.
    #[error("this is not text: it has a zero byte on line {0}")]
    Binary(usize),
    /// They are UTF-16 with half a code unit at the end.
    #[error("this UTF-16 text ends in the middle of a character")]
    Truncated,
    /// They start with the byte-order mark of UTF-32.
    #[error("this text is UTF-32; save it as UTF-8")]
    Utf32,
}

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
///
/// A byte of another encoding becomes U+FFFD, which is harmless in a comment. Zero bytes at the
/// end are dropped, as NVRTC counts one in the size of its output.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let unless_marked = match bytes {
        [0x7F, b'E', b'L', b'F', ..] => return Err(DecodeError::Elf),
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(DecodeError::Utf32),
        // With no mark, UTF-16 shows by the zero halves of its first ASCII characters.
        [1..0x80, 0, 1..0x80, 0, ..] => UTF_16LE,
        [0, 1..0x80, 0, 1..0x80, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (mut text, encoding, _) = unless_marked.decode(bytes);
    if encoding != UTF_8 && !bytes.len().is_multiple_of(2) {
        return Err(DecodeError::Truncated);
    }
    let length = text.trim_end_matches('\0').len();
    match &mut text {
        Cow::Borrowed(text) => *text = &text[..length],
        Cow::Owned(text) => text.truncate(length),
    }
    match text.find('\0') {
        Some(at) => Err(DecodeError::Binary(text[..at].matches('\n').count() + 1)),
        None => Ok(text),
    }
}
