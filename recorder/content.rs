//! Knows a model by its content, without reading gigabytes at each start. epbench and the recorder both build it.
//!
//! What was found in a file is noted, and the note counts for as long as the file has the same stamp.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A file's clock may tick as slowly as this, so a second change within that time would not show in its stamp.
const SETTLING: Duration = Duration::from_secs(2);
const SAMPLED_PIECES: u64 = 64;
const PIECE_BYTES: u64 = 4096;

/// What changes when a file does. Copying keeps the size and the time of writing, so those are not enough.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    written: SystemTime,
    /// The system sets these two, and no program does.
    changed: SystemTime,
    number: u64,
    /// Of pieces from all over the file, since some file systems have neither of those.
    checksum: u32,
}

/// The SHA-256 of these files, one after another. `notes` is a folder of the cache.
pub fn noted_sha256(files: &[PathBuf], notes: &Path) -> io::Result<String> {
    noted("sha256", files, notes, || sha256(files))
}

pub fn sha256(files: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<String> {
    let mut hash = Sha256::new();
    for path in files {
        let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
        while !file.fill_buf()?.is_empty() {
            hash.update(file.buffer());
            file.consume(file.buffer().len());
        }
    }
    Ok(hexadecimal(&hash.finalize()))
}

/// As [`weight_names`], of a model's file.
pub fn noted_weight_names(model: &Path, notes: &Path) -> io::Result<BTreeSet<PathBuf>> {
    noted("weights", &[model.to_owned()], notes, || Ok(weight_names(&std::fs::read(model)?)))
}

/// The files that a model's tensors name as their `location`, as far as they lie within its folder.
pub fn weight_names(model: &[u8]) -> BTreeSet<PathBuf> {
    /// That key in protobuf, and the tag of the value that follows it.
    const LOCATION: &[u8] = b"\x0a\x08location\x12";
    let name = |at: usize| {
        let (length, rest) = match model[at + LOCATION.len()..] {
            [short @ ..0x80, ref rest @ ..] => (usize::from(short), rest),
            [low, high, ref rest @ ..] => (usize::from(low & 0x7f) | usize::from(high) << 7, rest),
            _ => return None,
        };
        str::from_utf8(rest.get(..length)?).ok().map(PathBuf::from)
    };
    let is_within =
        |name: &PathBuf| name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    memchr::memmem::find_iter(model, LOCATION).filter_map(name).filter(is_within).collect()
}

fn noted<T: Serialize + DeserializeOwned>(
    kind: &str,
    files: &[PathBuf],
    notes: &Path,
    find: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let note = notes.join(format!("{}.{kind}", hexadecimal(&Sha256::digest(format!("{files:?}")))));
    let stamps = files.iter().map(|file| Stamp::of_file(file)).collect::<io::Result<Vec<_>>>()?;
    let known = std::fs::read(&note).ok().and_then(|text| serde_json::from_slice::<(Vec<Stamp>, T)>(&text).ok());
    if let Some((_, found)) = known.filter(|(then, _)| *then == stamps) {
        return Ok(found);
    }

    let has_settled = |stamp: &Stamp| stamp.changed.elapsed().is_ok_and(|age| age > SETTLING);
    let may_be_noted = stamps.iter().all(has_settled);
    let found = find()?;
    if may_be_noted {
        // A note that is missing or cut short only costs the next start some time.
        let text = serde_json::to_vec(&(&stamps, &found))?;
        let _ = std::fs::create_dir_all(notes).and_then(|()| std::fs::write(note, text));
    }
    Ok(found)
}

impl Stamp {
    fn of_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let about = file.metadata()?;
        let (changed, number) = change_and_number(&file)?;
        let mut sample = Vec::new();
        for piece in 0..SAMPLED_PIECES.min(about.len().div_ceil(PIECE_BYTES)) {
            file.seek(SeekFrom::Start(piece * (about.len() / SAMPLED_PIECES).max(PIECE_BYTES)))?;
            (&file).take(PIECE_BYTES).read_to_end(&mut sample)?;
        }
        let written = about.modified()?.max(SystemTime::UNIX_EPOCH);
        let changed = written.max(SystemTime::UNIX_EPOCH + changed);
        Ok(Self { bytes: about.len(), written, changed, number, checksum: crc32fast::hash(&sample) })
    }
}

/// When anything about the file last changed, since 1970, and its number in the file system.
#[cfg(unix)]
fn change_and_number(file: &File) -> io::Result<(Duration, u64)> {
    use std::os::unix::fs::MetadataExt;
    let about = file.metadata()?;
    Ok((Duration::new(about.ctime().max(0) as u64, about.ctime_nsec() as u32), about.ino()))
}

#[cfg(windows)]
fn change_and_number(file: &File) -> io::Result<(Duration, u64)> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem as system;
    /// Windows counts tenths of a microsecond from 1601.
    const TICKS_TO_1970: i64 = 116_444_736_000_000_000;
    let mut times = system::FILE_BASIC_INFO::default();
    let mut about = system::BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and both structures are plain data, which stays zero if a call fails.
    unsafe {
        let bytes = size_of_val(&times) as u32;
        system::GetFileInformationByHandleEx(
            file.as_raw_handle(),
            system::FileBasicInfo,
            (&raw mut times).cast(),
            bytes,
        );
        system::GetFileInformationByHandle(file.as_raw_handle(), &mut about);
    }
    let ticks = times.ChangeTime.saturating_sub(TICKS_TO_1970).max(0) as u64;
    let number = u64::from(about.nFileIndexHigh) << 32 | u64::from(about.nFileIndexLow);
    Ok((Duration::from_nanos(ticks.saturating_mul(100)), number))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_is_read_again_only_when_it_has_changed_however_little() {
        let folder = tempfile::tempdir().unwrap();
        let files = [folder.path().join("weights")];
        let notes = folder.path().join("notes");
        std::fs::write(&files[0], vec![0; 1 << 20]).unwrap();
        let found = |now: u32| noted("test", &files, &notes, || Ok(now)).unwrap();
        assert_eq!([found(1), found(2)], [1, 2]);
        std::thread::sleep(SETTLING + Duration::from_millis(100));
        assert_eq!([found(3), found(4)], [3, 3]);

        // One byte between the sampled pieces, with the time of writing put back.
        let mut file = File::options().write(true).open(&files[0]).unwrap();
        let written = file.metadata().unwrap().modified().unwrap();
        file.seek(SeekFrom::Start(PIECE_BYTES + 1)).and_then(|_| file.write_all(&[1])).unwrap();
        file.set_modified(written).unwrap();
        drop(file);
        assert_eq!(found(5), 5);
    }
}
