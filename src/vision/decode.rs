//! An image file as upright 8-bit RGB, whatever its extension says.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};

use crate::error::{Error, Result};

const MOST_MEGAPIXELS: u64 = 250;

pub fn decode(path: &Path) -> Result<RgbImage> {
    let mut decoder = open(path)?;
    let orientation = decoder.orientation().ok();
    let mut image = DynamicImage::from_decoder(decoder).map_err(|cause| broken(path, cause))?;
    if let Some(orientation) = orientation {
        image.apply_orientation(orientation);
    }
    // Alpha is dropped, not blended, as Pillow's and OpenCV's conversions do.
    Ok(image.into_rgb8())
}

/// Gives an image's width and height as [`decode`] turns it.
pub fn upright_size(path: &Path) -> Result<(u32, u32)> {
    use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = open(path)?;
    let (width, height) = decoder.dimensions();
    let is_turned = matches!(decoder.orientation(), Ok(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH));
    Ok(if is_turned { (height, width) } else { (width, height) })
}

/// Reads the header only.
pub fn open(path: &Path) -> Result<impl ImageDecoder + use<>> {
    let unreadable = |cause| Error::unreadable(path, cause);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let format = image::guess_format(file.fill_buf().map_err(unreadable)?)
        .map_err(|_| broken(path, "its format is not known"))?;
    let complete = format != ImageFormat::Jpeg || jpeg_is_complete(&mut file).map_err(unreadable)?;
    let mut reader = ImageReader::with_format(file, format);
    let mut limits = Limits::no_limits();
    // 16-bit RGBA at the pixel limit.
    limits.max_alloc = Some(MOST_MEGAPIXELS * 8_000_000);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(|cause| broken(path, cause))?;
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) {
        0 => Err(broken(path, "it has no pixels")),
        pixels if pixels > MOST_MEGAPIXELS * 1_000_000 => Err(Error::input(format!(
            "{} is {width}x{height}, above the limit of {MOST_MEGAPIXELS} megapixels; scale it down",
            path.display()
        ))),
        _ if !complete => Err(broken(path, "it is truncated")),
        _ => Ok(decoder),
    }
}

/// The decoder fills in what a cut JPEG lacks with grey, and says nothing. A whole one has an
/// end marker after its first scan starts; phones put more data after that.
fn jpeg_is_complete(file: &mut BufReader<File>) -> std::io::Result<bool> {
    use std::io::{Read, SeekFrom};
    const END: [u8; 2] = [0xff, 0xd9];
    let mut bytes = Vec::new();
    file.seek(SeekFrom::End(-2))?;
    file.read_to_end(&mut bytes)?;
    let mut complete = bytes == END;
    if !complete {
        bytes.clear();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        // Segments are stepped over whole, because a thumbnail in one has its own end marker.
        let mut at = 2;
        while let Some(&[0xff, marker, high, low]) = bytes.get(at..at + 4).filter(|segment| segment[1] != 0xda) {
            at += if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        }
        complete = bytes.get(at..).is_some_and(|scans| memchr::memmem::find(scans, &END).is_some());
    }
    file.rewind()?;
    Ok(complete)
}

fn broken(path: &Path, cause: impl std::fmt::Display) -> Error {
    // These two are read in all their forms, so a file that claims to be one of them is damaged.
    let fix = match ImageFormat::from_path(path) {
        Ok(ImageFormat::Jpeg | ImageFormat::Png) => "copy it again, or open it in an editor and save it again",
        _ => "save it as PNG or JPEG",
    };
    Error::input(format!("{} is not a usable image ({cause}); {fix}", path.display()))
}
