//! The code for NVIDIA's cards that a library holds, in the containers that their compiler makes.

use std::collections::BTreeMap;

const MAGIC: u32 = 0xba55_ed50;
const PTX: u16 = 1;
const MACHINE_CODE: u16 = 2;
/// An entry's flags, for targets such as `90a` and `100f`.
const FOR_ONE_VERSION: u64 = 1 << 20;
const FOR_ONE_FAMILY: u64 = 1 << 21;

/// 86 stands for compute capability 8.6.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct GpuCode {
    /// It runs on cards of the same major version and no lower minor.
    pub machine: Vec<u32>,
    /// The architectures whose code runs on no other version, such as `90a`.
    pub exact: Vec<u32>,
    /// The driver compiles it for any card that is not older.
    pub ptx: Option<u32>,
}

impl GpuCode {
    pub fn runs_on(&self, (major, minor): (u32, u32)) -> bool {
        let card = 10 * major + minor;
        let fits =
            |built: &u32| *built == card || (built / 10 == major && *built < card && !self.exact.contains(built));
        self.machine.iter().any(fits) || self.ptx.is_some_and(|oldest| oldest <= card)
    }

    /// Reads the architectures of the ordinary kernels. Hundreds of others are for one card only, and a few of a
    /// library for all.
    pub(super) fn read(mut section: &[u8]) -> Option<Self> {
        let mut counts: BTreeMap<Self, usize> = BTreeMap::new();
        while let Some(magic) = section.first_chunk() {
            // Zeros pad one container to the start of the next.
            if *magic == [0; 4] {
                section = &section[4..];
                continue;
            }
            let header = u16::from_le_bytes(field(section, 6)?);
            if u32::from_le_bytes(*magic) != MAGIC {
                return None;
            }
            let (entries, rest) = split(section, header.into())?;
            *counts.entry(Self::of_container(entries)?).or_default() += 1;
            section = rest;
        }
        counts.remove(&Self::default());
        let weight = |(code, count): &(Self, usize)| count * (code.machine.len() + usize::from(code.ptx.is_some()));
        counts.into_iter().max_by_key(weight).map(|(code, _)| code)
    }

    fn of_container(mut entries: &[u8]) -> Option<Self> {
        // For each version, whether all its code is for that one alone.
        let mut is_exact = BTreeMap::new();
        let mut ptx = None::<u32>;
        while !entries.is_empty() {
            let capability = u32::from_le_bytes(field(entries, 28)?);
            let flags = u64::from_le_bytes(field(entries, 40)?);
            match u16::from_le_bytes(field(entries, 0)?) {
                PTX if flags & (FOR_ONE_VERSION | FOR_ONE_FAMILY) == 0 => {
                    ptx = Some(ptx.map_or(capability, |other| other.min(capability)));
                }
                // Such PTX reaches no more cards than its machine code does.
                PTX | MACHINE_CODE => *is_exact.entry(capability).or_insert(true) &= flags & FOR_ONE_VERSION != 0,
                _ => {}
            }
            entries = split(entries, u32::from_le_bytes(field(entries, 4)?))?.1;
        }
        let exact = is_exact.iter().filter(|(_, is_exact)| **is_exact).map(|(built, _)| *built).collect();
        Some(Self { machine: is_exact.into_keys().collect(), exact, ptx })
    }
}

fn field<const SIZE: usize>(bytes: &[u8], at: usize) -> Option<[u8; SIZE]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// The contents of a container or an entry, and what follows it. Both state their size at byte 8.
fn split(bytes: &[u8], header: u32) -> Option<(&[u8], &[u8])> {
    let size = u64::from_le_bytes(field(bytes, 8)?).try_into().ok()?;
    if header < 16 { None } else { bytes.get(header as usize..)?.split_at_checked(size) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(entries: &[(u16, u32, u64)]) -> Vec<u8> {
        let entry = |&(kind, capability, flags): &(u16, u32, u64)| {
            let mut entry = [u64::from(kind) | 64 << 32, 8, 0, u64::from(capability) << 32, 0, flags]
                .map(u64::to_le_bytes)
                .concat();
            entry.resize(72, 0);
            entry
        };
        let entries: Vec<u8> = entries.iter().flat_map(entry).collect();
        [[u64::from(MAGIC) | 1 << 32 | 16 << 48, entries.len() as u64].map(u64::to_le_bytes).concat(), entries].concat()
    }

    #[test]
    fn the_usual_container_counts_and_a_cut_section_tells_nothing() {
        let usual = container(&[(MACHINE_CODE, 86, 0), (MACHINE_CODE, 75, 0), (PTX, 120, 0)]);
        let section = [usual.clone(), vec![0; 8], container(&[(MACHINE_CODE, 90, 0)]).repeat(3), usual].concat();
        let code = GpuCode::read(&section).unwrap();
        assert_eq!(code, GpuCode { machine: vec![75, 86], exact: Vec::new(), ptx: Some(120) });
        let cards = [(7, 0), (7, 5), (8, 0), (8, 9), (9, 0), (12, 1), (13, 0)];
        assert_eq!(cards.map(|card| code.runs_on(card)), [false, true, false, true, false, true, true]);
        assert!((20..200).all(|length| GpuCode::read(&section[..length]).is_none()));
    }

    #[test]
    fn code_for_one_version_or_family_reaches_no_further() {
        let runs_on = |entries| {
            let code = GpuCode::read(&container(entries)).unwrap();
            [(12, 0), (12, 1), (13, 0)].map(|card| code.runs_on(card))
        };
        assert_eq!(runs_on(&[(MACHINE_CODE, 120, FOR_ONE_VERSION), (PTX, 120, FOR_ONE_VERSION)]), [true, false, false]);
        assert_eq!(runs_on(&[(MACHINE_CODE, 120, FOR_ONE_VERSION), (MACHINE_CODE, 120, 0)]), [true, true, false]);
        assert_eq!(runs_on(&[(PTX, 120, FOR_ONE_FAMILY)]), [true, true, false]);
    }
}
