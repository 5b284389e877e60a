//! A cubin is an ELF file. One that was built with line information has its PTX in a section.

use elf::ElfBytes;
use elf::endian::LittleEndian;
use elf::file::{Elf64_Ehdr, FileHeader, parse_ident};

use super::{Code, Error, Format, Result, damaged};

pub(super) const FORMAT: Format =
    Format { magic: elf::abi::ELFMAGIC, header_bytes: size_of::<Elf64_Ehdr>(), length };

/// From this version of the ABI on, the architecture is in the second byte of the flags.
const SECOND_BYTE_ABI: u8 = 8;

/// A cubin ends with the later of the two tables that its header names.
fn length(header: &[u8]) -> Result<usize> {
    let parts = header.split_at_checked(elf::abi::EI_NIDENT);
    let (ident, tail) = parts.ok_or_else(|| damaged("the cubin ends too soon"))?;
    let ident = parse_ident::<LittleEndian>(ident).map_err(damaged)?;
    let header = FileHeader::parse_tail(ident, tail).map_err(damaged)?;
    let end = |start: u64, count: u16, size: u16| {
        (start as usize).saturating_add(usize::from(count) * usize::from(size))
    };
    let sections = end(header.e_shoff, header.e_shnum, header.e_shentsize);
    Ok(sections.max(end(header.e_phoff, header.e_phnum, header.e_phentsize)))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Code> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(damaged)?;
    if file.ehdr.e_machine != elf::abi::EM_CUDA {
        return Err(Error::Invalid("it is an ELF file, but not a cubin".to_owned()));
    }
    let shift = if file.ehdr.abiversion >= SECOND_BYTE_ABI { 8 } else { 0 };
    let section = file.section_header_by_name(".nv_debug_ptx_txt").map_err(damaged)?;
    let text = section.map(|it| file.section_data(&it)).transpose().map_err(damaged)?;
    // Each line ends in a NUL there.
    let ptx = text.map(|(text, _)| String::from_utf8_lossy(text).replace('\0', "\n"));
    Ok(Code::Cubin { number: file.ehdr.e_flags >> shift & 0xff, ptx })
}
