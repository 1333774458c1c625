//! The tables of exports and imports of a module that Windows has loaded.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DIRECTORY_ENTRY_EXPORT, IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_NT_HEADERS64, IMAGE_NT_OPTIONAL_HDR64_MAGIC,
};
use windows_sys::Win32::System::SystemServices::{IMAGE_DOS_HEADER, IMAGE_EXPORT_DIRECTORY, IMAGE_IMPORT_DESCRIPTOR};

/// All that it gives lives as long as the module is loaded.
#[derive(Clone, Copy)]
pub struct Image {
    pub base: usize,
    headers: &'static IMAGE_NT_HEADERS64,
}

pub struct ExportLists {
    pub table: *mut IMAGE_EXPORT_DIRECTORY,
    /// Their offsets in the module.
    pub functions: Vec<u32>,
    /// Each with its function's place. The loader needs them in this order.
    pub names: BTreeMap<CString, u16>,
}

impl ExportLists {
    /// The bytes of the lists, and the table that leads to them, if they are put at that offset in the module.
    pub fn laid_out(&self, offset: u32) -> (Vec<u8>, IMAGE_EXPORT_DIRECTORY) {
        // SAFETY: it is within the module.
        let mut table = unsafe { self.table.read_unaligned() };
        table.NumberOfFunctions = self.functions.len() as u32;
        table.NumberOfNames = self.names.len() as u32;
        table.AddressOfFunctions = offset;
        table.AddressOfNames = offset + 4 * table.NumberOfFunctions;
        table.AddressOfNameOrdinals = table.AddressOfNames + 4 * table.NumberOfNames;

        let mut bytes: Vec<u8> = self.functions.iter().flat_map(|function| function.to_le_bytes()).collect();
        let mut name_at = table.AddressOfNameOrdinals + 2 * table.NumberOfNames;
        for name in self.names.keys() {
            bytes.extend(name_at.to_le_bytes());
            name_at += name.as_bytes_with_nul().len() as u32;
        }
        bytes.extend(self.names.values().flat_map(|place| place.to_le_bytes()));
        bytes.extend(self.names.keys().flat_map(|name| name.as_bytes_with_nul()));
        (bytes, table)
    }
}

impl Image {
    /// `None` for one of 32 bits, as .NET's assemblies often are.
    ///
    /// # Safety
    /// The loader has mapped a module there, which stays while this is used.
    pub unsafe fn at(base: usize) -> Option<Self> {
        // SAFETY: the loader has checked these headers.
        let headers: &IMAGE_NT_HEADERS64 =
            unsafe { &*((base + (*(base as *const IMAGE_DOS_HEADER)).e_lfanew as usize) as *const _) };
        (headers.OptionalHeader.Magic == IMAGE_NT_OPTIONAL_HDR64_MAGIC).then_some(Self { base, headers })
    }

    pub fn end(self) -> usize {
        self.base + self.headers.OptionalHeader.SizeOfImage as usize
    }

    /// `None` unless it is within the module.
    fn place<T>(self, offset: u32, index: usize) -> Option<*mut T> {
        let place = self.base + offset as usize + index * size_of::<T>();
        (offset != 0 && place + size_of::<T>() <= self.end()).then_some(place as *mut T)
    }

    fn read<T>(self, offset: u32, index: usize) -> Option<T> {
        // SAFETY: it is within the module, and only plain data is read.
        self.place::<T>(offset, index).map(|place| unsafe { place.read_unaligned() })
    }

    /// Where the offset of each export whose name begins with `start` is kept. Those that are forwarded are left out.
    pub fn exports(self, start: &[u8]) -> Vec<(&'static CStr, *mut u32)> {
        let directory = self.headers.OptionalHeader.DataDirectory[usize::from(IMAGE_DIRECTORY_ENTRY_EXPORT)];
        let forwarded = directory.VirtualAddress..directory.VirtualAddress + directory.Size;
        let Some(table) = self.read::<IMAGE_EXPORT_DIRECTORY>(directory.VirtualAddress, 0) else { return Vec::new() };
        let export = |index| {
            // SAFETY: an export's name is a C string.
            let name = unsafe { CStr::from_ptr(self.place(self.read(table.AddressOfNames, index)?, 0)?) };
            if !name.to_bytes().starts_with(start) {
                return None;
            }
            let ordinal = usize::from(self.read::<u16>(table.AddressOfNameOrdinals, index)?);
            let is_own = !forwarded.contains(&self.read(table.AddressOfFunctions, ordinal)?);
            Some((name, self.place(table.AddressOfFunctions, ordinal).filter(|_| is_own)?))
        };
        (0..table.NumberOfNames as usize).filter_map(export).collect()
    }

    /// Its table of exports, to be changed. `None` if the lists no longer lie within the module.
    pub fn export_lists(self) -> Option<ExportLists> {
        let directory = self.headers.OptionalHeader.DataDirectory[usize::from(IMAGE_DIRECTORY_ENTRY_EXPORT)];
        let table = self.read::<IMAGE_EXPORT_DIRECTORY>(directory.VirtualAddress, 0)?;
        let functions = (0..table.NumberOfFunctions as usize).map(|index| self.read(table.AddressOfFunctions, index));
        let name = |index| {
            // SAFETY: an export's name is a C string.
            let name = unsafe { CStr::from_ptr(self.place(self.read(table.AddressOfNames, index)?, 0)?) };
            Some((name.to_owned(), self.read(table.AddressOfNameOrdinals, index)?))
        };
        Some(ExportLists {
            table: self.place(directory.VirtualAddress, 0)?,
            functions: functions.collect::<Option<_>>()?,
            names: (0..table.NumberOfNames as usize).map(name).collect::<Option<_>>()?,
        })
    }

    /// Where the address of each function that it imports is kept.
    pub fn imports(self) -> impl Iterator<Item = *mut usize> {
        let directory = self.headers.OptionalHeader.DataDirectory[usize::from(IMAGE_DIRECTORY_ENTRY_IMPORT)];
        let library = move |index| self.read::<IMAGE_IMPORT_DESCRIPTOR>(directory.VirtualAddress, index);
        let tables = (0..).map_while(library).take_while(|library| library.Name != 0).map(|library| library.FirstThunk);
        tables.flat_map(move |table| {
            let is_used = move |index: &usize| self.read::<usize>(table, *index).is_some_and(|address| address != 0);
            (0..).take_while(is_used).filter_map(move |index| self.place(table, index))
        })
    }
}
