//! A fatbin is a header and then entries, each a header and a payload that may be compressed.
//!
//! The format is not published. The offsets here are those of what NVIDIA's tools write.

use std::borrow::Cow;
use std::io::Read;

use ptx_sim::launch_file::MAX_TEXT_BYTES;

use super::{Code, Format, Result, damaged};

pub(super) const FORMAT: Format =
    Format { magic: 0xba55_ed50_u32.to_le_bytes(), header_bytes: 16, length };

/// The offset and the size of a field.
type Field = (usize, usize);

const HEADER_BYTES: Field = (6, 2);
const BODY_BYTES: Field = (8, 8);

const KIND: Field = (0, 2);
const ENTRY_HEADER_BYTES: Field = (4, 4);
const PAYLOAD_BYTES: Field = (8, 8);
const COMPRESSED_BYTES: Field = (16, 4);
const FLAGS: Field = (40, 8);
const EXPANDED_BYTES: Field = (56, 8);

const PTX: usize = 1;
const CUBIN: usize = 2;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;

fn split(bytes: &[u8], at: usize) -> Result<(&[u8], &[u8])> {
    bytes.split_at_checked(at).ok_or_else(|| damaged("the fatbin ends too soon"))
}

fn field(header: &[u8], (offset, size): Field) -> Result<usize> {
    let (bytes, _) = split(split(header, offset)?.1, size)?;
    Ok(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn length(header: &[u8]) -> Result<usize> {
    Ok(field(header, HEADER_BYTES)?.saturating_add(field(header, BODY_BYTES)?))
}

fn expand<'a>(header: &[u8], payload: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let flags = field(header, FLAGS)?;
    if flags & (LZ4 | ZSTD) == 0 {
        return Ok(payload.into());
    }
    let (compressed, _) = split(payload, field(header, COMPRESSED_BYTES)?)?;
    let size = field(header, EXPANDED_BYTES)?;
    if size as u64 > MAX_TEXT_BYTES {
        return Err(damaged(format!("an entry claims to have {size} bytes")));
    }
    let mut bytes = vec![0; size];
    if flags & LZ4 != 0 {
        lz4_flex::block::decompress_into(compressed, &mut bytes).map_err(damaged)?;
    } else {
        let mut decoder = ruzstd::decoding::StreamingDecoder::new(compressed).map_err(damaged)?;
        decoder.read_exact(&mut bytes).map_err(damaged)?;
    }
    Ok(bytes.into())
}

pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Code>> {
    let (_, body) = split(bytes, field(bytes, HEADER_BYTES)?)?;
    let (mut entries, _) = split(body, field(bytes, BODY_BYTES)?)?;
    let mut builds = Vec::new();
    while !entries.is_empty() {
        let (header, rest) = split(entries, field(entries, ENTRY_HEADER_BYTES)?)?;
        let (payload, rest) = split(rest, field(header, PAYLOAD_BYTES)?)?;
        if let PTX | CUBIN = field(header, KIND)? {
            builds.push(Code::parse(&expand(header, payload)?)?);
        }
        entries = rest;
    }
    Ok(builds)
}
