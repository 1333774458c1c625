//! The tables of exports and imports of a module that Windows has loaded.

use std::ffi::CStr;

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
            name.to_bytes().starts_with(start).then_some(())?;
            let ordinal = usize::from(self.read::<u16>(table.AddressOfNameOrdinals, index)?);
            let is_own = !forwarded.contains(&self.read(table.AddressOfFunctions, ordinal)?);
            Some((name, self.place(table.AddressOfFunctions, ordinal).filter(|_| is_own)?))
        };
        (0..table.NumberOfNames as usize).filter_map(export).collect()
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
