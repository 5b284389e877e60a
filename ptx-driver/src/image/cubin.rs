//! A cubin is an ELF file. One that was built with line information has its PTX in a section.

use elf::ElfBytes;
use elf::endian::LittleEndian;
use elf::file::Elf64_Ehdr;

use super::{Code, damaged};
use crate::prelude::*;

pub(super) const MAGIC: [u8; 4] = elf::abi::ELFMAGIC;

/// From this version of the ABI on, the architecture is in the second byte of the flags.
const SECOND_BYTE_ABI: u8 = 8;

/// A cubin ends with the later of the two tables that its header names.
///
/// # Safety
///
/// `start` points to the header of an ELF file.
pub(super) unsafe fn length(start: *const u8) -> Option<u64> {
    // SAFETY: the caller's promise.
    let header = unsafe { start.cast::<Elf64_Ehdr>().read_unaligned() };
    let end =
        |start: u64, count: u16, size: u16| start.checked_add(u64::from(count) * u64::from(size));
    let sections = end(header.e_shoff, header.e_shnum, header.e_shentsize)?;
    Some(sections.max(end(header.e_phoff, header.e_phnum, header.e_phentsize)?))
}

pub(super) fn parse(bytes: &[u8]) -> Outcome<Code> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(damaged)?;
    if file.ehdr.e_machine != elf::abi::EM_CUDA {
        return Err(CUDA_ERROR_INVALID_IMAGE.because("it is an ELF file, but not a cubin"));
    }
    let shift = if file.ehdr.abiversion >= SECOND_BYTE_ABI { 8 } else { 0 };
    let section = file.section_header_by_name(".nv_debug_ptx_txt").map_err(damaged)?;
    let text = section.map(|it| file.section_data(&it)).transpose().map_err(damaged)?;
    // Each line ends in a NUL there.
    let ptx = text.map(|(text, _)| String::from_utf8_lossy(text).replace('\0', "\n"));
    Ok(Code::Cubin { number: file.ehdr.e_flags >> shift & 0xff, ptx })
}
