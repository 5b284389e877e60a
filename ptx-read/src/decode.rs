//! From a file's bytes to text.

use std::borrow::Cow;

/// Why bytes are not text.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum DecodeError {
    /// They start as an ELF file does.
    #[strum(to_string = "this is an ELF file, such as a cubin, not text")]
    Elf,
    /// They have a zero byte before their end.
    #[strum(to_string = "this is not text: it has a zero byte on line {0}")]
    Binary(usize),
    /// They are UTF-16 with half a code unit at the end.
    #[strum(to_string = "this UTF-16 text ends in the middle of a character")]
    Truncated,
    /// They start with the byte-order mark of UTF-32.
    #[strum(to_string = "this text is UTF-32; save it as UTF-8")]
    Utf32,
}

impl std::error::Error for DecodeError {}

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
///
/// A byte of another encoding becomes U+FFFD, which is harmless in a comment. Zero bytes at the
/// end are dropped, as NVRTC counts one in the size of its output.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let mut text = match bytes {
        [0x7F, b'E', b'L', b'F', ..] => return Err(DecodeError::Elf),
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => return Err(DecodeError::Utf32),
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        // With no mark, UTF-16 shows by the zero halves of its first ASCII characters.
        [1..0x80, 0, 1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..0x80, 0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8(bytes),
    };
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

fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    // The strict decoder is several times as fast on ASCII.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, DecodeError> {
    let (pairs, []) = bytes.as_chunks() else { return Err(DecodeError::Truncated) };
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    Ok(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}
