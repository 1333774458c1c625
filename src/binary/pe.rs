//! Windows libraries and programs.

use object::LittleEndian as LE;
use object::pe;
use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, ImageThunkData, ImportThunkList, PeFile};

use super::facts::{Arch, Binary, Need, Parsed, System, text};

/// Far above any real file, so that a damaged table ends soon.
const MOST_IMPORTS: usize = 1 << 14;
const MOST_LIBRARIES: usize = 512;

pub fn read<Pe: ImageNtHeaders>(data: &[u8]) -> Parsed {
    let file = PeFile::<Pe>::parse(data)?;
    let sections = file.section_table();
    let directories = file.data_directories();
    let end = |section: &pe::ImageSectionHeader| {
        u64::from(section.pointer_to_raw_data.get(LE)) + u64::from(section.size_of_raw_data.get(LE))
    };
    if sections.iter().any(|section| end(section) > data.len() as u64) {
        return Err("it ends before its last section".into());
    }
    // Names may lie in another section than the table that points to them.
    let at = |address: u32| sections.pe_data_at(data, address).ok_or("an address is outside the file");
    let string =
        |address: u32| at(address).map(|bytes| text(bytes.split(|&byte| byte == 0).next().unwrap_or_default()));
    let need = |name: u32, delayed: bool, mut thunks: ImportThunkList| -> Result<Need, Box<dyn std::error::Error>> {
        let mut symbols = Vec::new();
        while let Some(thunk) = thunks.next::<Pe>()?
            && symbols.len() < MOST_IMPORTS
        {
            symbols.push(if thunk.is_ordinal() {
                format!("#{}", thunk.ordinal())
            } else {
                string(thunk.address().saturating_add(2))?
            });
        }
        Ok(Need { name: string(name)?, delayed, symbols, versions: Vec::new() })
    };
    let thunks = |address: u32| -> Result<ImportThunkList, Box<dyn std::error::Error>> {
        Ok(object::read::pe::ImportTable::new(at(address)?, address, address).thunks(address)?)
    };
    let mut needs = Vec::new();
    if let Some(table) = file.import_table()? {
        for entry in table.descriptors()?.take(MOST_LIBRARIES) {
            let entry = entry?;
            let names = Some(entry.original_first_thunk.get(LE))
                .filter(|&address| address != 0)
                .unwrap_or(entry.first_thunk.get(LE));
            needs.push(need(entry.name.get(LE), false, thunks(names)?)?);
        }
    }
    // The loader does not read this table, so a flaw in it ends the table and not the file.
    if let Ok(Some(table)) = directories.delay_load_import_table(data, &sections) {
        needs.extend(table.descriptors()?.take(MOST_LIBRARIES).map_while(|entry| {
            let entry = entry.ok()?;
            need(entry.dll_name_rva.get(LE), true, thunks(entry.import_name_table_rva.get(LE)).ok()?).ok()
        }));
    }
    let mut exports = std::collections::HashSet::new();
    if let Some(table) = file.export_table()? {
        exports.extend(table.name_iter().filter_map(|(name, _)| string(name).ok()));
        let used = table.address_iter().filter(|(_, _, address)| *address != 0);
        exports.extend(used.map(|(_, ordinal, _)| format!("#{}", ordinal.0)));
    }
    let section = |name: &[u8]| sections.iter().find(|section| section.raw_name() == name);
    let range = |name| section(name).map_or(0..0, |section| section.pointer_to_raw_data.get(LE).into()..end(section));
    let header = file.nt_headers();
    Ok(Binary {
        system: System::Windows,
        arch: match header.file_header().machine.get(LE) {
            pe::IMAGE_FILE_MACHINE_I386 => Arch::X86,
            pe::IMAGE_FILE_MACHINE_AMD64 => Arch::X64,
            pe::IMAGE_FILE_MACHINE_ARMNT => Arch::Arm,
            pe::IMAGE_FILE_MACHINE_ARM64 => Arch::Arm64,
            _ => Arch::Other,
        },
        needs,
        exports,
        undefined: Vec::new(),
        versions: Vec::new(),
        rpath: Vec::new(),
        runpath: Vec::new(),
        file_version: section(b".rsrc").and_then(|section| file_version(section.pe_data(data).ok()?)),
        linker_version: Some((
            header.optional_header().major_linker_version(),
            header.optional_header().minor_linker_version(),
        )),
        managed: directories.get(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).is_some(),
        constants: range(b".rdata"),
        gpu_code: range(b".nv_fatb"),
    })
}

/// Reads the version from `VS_FIXEDFILEINFO`, which starts with a signature and the version of its own layout.
fn file_version(resources: &[u8]) -> Option<[u16; 4]> {
    let searched = &resources[..resources.len().min(1 << 20)];
    let start = memchr::memmem::find(searched, &[0xbd, 0x04, 0xef, 0xfe, 0, 0, 1, 0])? + 8;
    let word = |index: usize| Some(u16::from_le_bytes(*resources.get(start + index * 2..)?.first_chunk()?));
    Some([word(1)?, word(0)?, word(3)?, word(2)?])
}
