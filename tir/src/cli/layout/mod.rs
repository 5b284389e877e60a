//! `tir explain --layout`: pictures of matrix operands and of swizzles.

mod operands;
mod picture;

use picture::{Cell, Picture};
use ptx_table::Swizzle;

use crate::report::Failure;
use crate::spelling;

/// A swizzle moves bytes within lines of this size, and repeats after so many of them.
const LINE_BYTES: u32 = 128;
const LINES: u32 = 8;

/// The pictures for a form or a swizzle, as text or as one SVG document.
pub fn draw(text: &str, as_svg: bool) -> Result<String, Failure> {
    let pictures = match parse_swizzle(text) {
        Some(swizzle) => vec![swizzled(swizzle)],
        None if text.starts_with(|it: char| it.is_ascii_digit()) => {
            let help = "they are NONE, 32B, 64B, 128B, 128B_ATOM_32B, 128B_ATOM_32B_FLIP_8B and \
                        128B_ATOM_64B";
            return Err(Failure::finding(format!("`{text}` is no swizzle"), Some(help.to_owned())));
        }
        None => operands::pictures(spelling::form(text)?)?,
    };
    Ok(if as_svg { picture::svg(&pictures) } else { picture::text(&pictures) })
}

/// CUDA's name, in either case, and with or without its prefix.
fn parse_swizzle(text: &str) -> Option<Swizzle> {
    let name = text.to_uppercase();
    name.rsplit("SWIZZLE").next()?.trim_start_matches(['_', '-', '.']).parse().ok()
}

fn swizzled(swizzle: Swizzle) -> Picture {
    let chunk = if swizzle == Swizzle::Bytes128Atom32Flip8 { 8 } else { 16 };
    let row_bytes = if swizzle == Swizzle::None { LINE_BYTES } else { swizzle.span() };
    let notes = vec![
        format!("A tile with rows of {row_bytes} bytes, at a multiple of 1024 in shared memory."),
        format!("Each line is {LINE_BYTES} bytes, which is all 32 banks; the columns are bytes."),
        format!("A cell is ROW:CHUNK, where a row's chunks have {chunk} bytes each."),
    ];
    let mut picture =
        Picture::new(format!("The swizzle {swizzle}"), notes, [LINES, LINE_BYTES / chunk]);
    picture.column_step = chunk;
    for byte in (0..LINES * LINE_BYTES).step_by(chunk as usize) {
        let address = swizzle.apply(byte, 0);
        let index = byte % row_bytes / chunk;
        let cell = Cell { text: format!("{}:{index}", byte / row_bytes), colour: index };
        picture.set([address / LINE_BYTES, address % LINE_BYTES / chunk], cell);
    }
    picture
}
