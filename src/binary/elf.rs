//! Linux libraries and programs.

use object::read::elf::{ElfFile, FileHeader, ProgramHeader, Sym};
use object::{Architecture, Endianness, Object, ObjectSection, elf};

use super::facts::{Arch, Binary, Need, Parsed, System, Undefined, text};

/// Far above any real file, so that a damaged table ends soon.
const MOST_VERSIONS: usize = 1024;

pub fn read<Elf: FileHeader<Endian = Endianness>>(data: &[u8]) -> Parsed {
    let file = ElfFile::<Elf>::parse(data)?;
    let endian = file.endian();
    let sections = file.elf_section_table();
    if file.elf_program_headers().iter().any(|segment| segment.data(endian, data).is_err()) {
        return Err("it ends before its last segment".into());
    }
    let range = |name| {
        let range = file.section_by_name(name).and_then(|section| section.file_range());
        range.map_or(0..0, |(start, length)| start..start.saturating_add(length))
    };
    let mut binary = Binary {
        system: System::Linux,
        arch: match file.architecture() {
            Architecture::I386 => Arch::X86,
            Architecture::X86_64 => Arch::X64,
            Architecture::Arm => Arch::Arm,
            Architecture::Aarch64 => Arch::Arm64,
            _ => Arch::Other,
        },
        needs: Vec::new(),
        exports: Default::default(),
        undefined: Vec::new(),
        versions: Vec::new(),
        rpath: Vec::new(),
        runpath: Vec::new(),
        file_version: None,
        linker_version: None,
        managed: false,
        constants: range(".rodata"),
        gpu_code: range(".nv_fatbin"),
    };
    let dynamic = sections.dynamic_table(endian, data)?;
    for entry in &dynamic {
        let folders = || dynamic.string(entry).map(|list| text(list).split(':').map(str::to_owned).collect());
        match entry.tag {
            elf::DT_NEEDED => binary.needs.push(Need { name: text(dynamic.string(entry)?), ..Need::default() }),
            elf::DT_RPATH => binary.rpath = folders()?,
            elf::DT_RUNPATH => binary.runpath = folders()?,
            _ => {}
        }
    }
    let symbols = file.elf_dynamic_symbol_table();
    let strings = symbols.strings();
    if let Some((definitions, _)) = sections.gnu_verdef(endian, data)? {
        for definition in definitions.take(MOST_VERSIONS) {
            if let Some(name) = definition?.1.next()? {
                binary.versions.push(text(name.name(endian, strings)?));
            }
        }
    }
    let versions = sections.versions(endian, data)?.unwrap_or_default();
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let name = text(symbol.name(endian, strings)?);
        let version = versions.version(versions.version_index(endian, index).index())?;
        if !symbol.is_undefined(endian) {
            binary.exports.extend(version.map(|version| format!("{name}@{}", text(version.name()))));
            binary.exports.insert(name);
        } else if !symbol.is_weak() {
            let version = version.and_then(|version| Some((text(version.name()), text(version.file()?))));
            binary.undefined.push(Undefined { name, version });
        }
    }
    if let Some((requirements, _)) = sections.gnu_verneed(endian, data)? {
        for requirement in requirements.take(MOST_VERSIONS) {
            let (library, names) = requirement?;
            let library = text(library.file(endian, strings)?);
            if let Some(need) = binary.needs.iter_mut().find(|need| need.name == library) {
                let versions = names.take(MOST_VERSIONS).map(|name| name?.name(endian, strings).map(text));
                need.versions = versions.collect::<Result<_, _>>()?;
            }
        }
    }
    Ok(binary)
}
