//! Resizes, crops and normalises an image into a model's input tensor.

use clap::ValueEnum;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Element;

const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];
/// The grey that Ultralytics pads with.
const PADDING: u8 = 114;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Ultralytics classifiers: shorter side to the input size, centre crop, 0 to 1
    Yolo,
    /// torchvision: shorter side to 256/224 of the input size, centre crop, ImageNet statistics
    #[value(alias = "torchvision")]
    Imagenet,
    /// timm's resnet18.a1_in1k: as imagenet, but bicubic with a 95% crop
    Timm,
    /// Inception, MobileNet and ViT: stretched to the input size, -1 to 1
    #[value(alias = "vit", alias = "mobilenet")]
    Inception,
    /// Ultralytics detectors: fitted inside the input and padded, 0 to 1
    Letterbox,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    Nchw,
    Nhwc,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preprocess {
    pub preset: Preset,
    pub mean: [f32; 3],
    pub std: [f32; 3],
    pub layout: Layout,
}

impl Preset {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Layout {
    /// The layout of a tensor that can hold a batch of grey or colour images.
    pub fn of(dims: &[usize]) -> Option<Self> {
        match dims {
            [_, 3, (1..), (1..)] => Some(Self::Nchw),
            [_, (1..), (1..), 3] => Some(Self::Nhwc),
            [_, 1, (2..), (2..)] => Some(Self::Nchw),
            [_, (2..), (2..), 1] => Some(Self::Nhwc),
            _ => None,
        }
    }

    /// The height and width of a tensor in this layout.
    pub fn sides(self, dims: &[usize]) -> Option<(usize, usize)> {
        match (self, dims) {
            (Self::Nchw, &[_, _, height, width]) | (Self::Nhwc, &[_, height, width, _]) => Some((height, width)),
            _ => None,
        }
    }
}

impl Preprocess {
    pub fn new(preset: Preset, layout: Layout) -> Self {
        let (mean, std) = match preset {
            Preset::Yolo | Preset::Letterbox => ([0.0; 3], [1.0; 3]),
            Preset::Imagenet | Preset::Timm => (IMAGENET_MEAN, IMAGENET_STD),
            Preset::Inception => ([0.5; 3], [0.5; 3]),
        };
        Self { preset, mean, std, layout }
    }

    /// Writes the image into every batch slot of a tensor of shape `dims`.
    pub fn apply(&self, image: &RgbImage, dims: &[usize], element: Element, tensor: &mut [u8]) -> Result<()> {
        let (channels, height, width) = match (self.layout, dims) {
            (Layout::Nchw, &[_, channels, height, width]) | (Layout::Nhwc, &[_, height, width, channels]) => {
                (channels, height, width)
            }
            _ => return Err(Error::input("the model's input is not an image; leave out --image")),
        };
        let mut pixels = self.fit(image, width as u32, height as u32)?;
        if channels == 1 {
            let luma = |rgb: &[u8]| {
                ((299 * u32::from(rgb[0]) + 587 * u32::from(rgb[1]) + 114 * u32::from(rgb[2]) + 500) / 1000) as u8
            };
            pixels = pixels.chunks(3).map(luma).collect();
        }
        let tables: [[f64; 256]; 3] =
            std::array::from_fn(|channel| std::array::from_fn(|level| self.value(channel, level as f32, element)));
        let (first, others) = tensor.split_at_mut(element.bytes(pixels.len()));
        match self.layout {
            Layout::Nhwc => element.write(
                first,
                pixels.iter().zip(tables[..channels].iter().cycle()).map(|(&level, table)| table[usize::from(level)]),
            ),
            Layout::Nchw => {
                let view = ArrayView2::from_shape((height * width, channels), &pixels).map_err(failed)?;
                let planes = first.chunks_mut(element.bytes(height * width));
                for (channel, plane) in planes.enumerate() {
                    let levels = view.column(channel);
                    element.write(plane, levels.iter().map(|&level| tables[channel][usize::from(level)]));
                }
            }
        }
        for slot in others.chunks_exact_mut(first.len()) {
            slot.copy_from_slice(first);
        }
        Ok(())
    }

    /// The left, top, width and height of an image of this size within the input. `None` if it is cropped.
    pub fn frame(&self, size: (u32, u32), dims: &[usize]) -> Option<[f64; 4]> {
        let (height, width) = self.layout.sides(dims)?;
        let height = height as u32;
        let width = width as u32;
        let (across, down) = match self.preset {
            Preset::Letterbox => fitted(size, width, height),
            Preset::Inception => (width, height),
            _ => return None,
        };
        Some([(width - across) / 2, (height - down) / 2, across, down].map(f64::from))
    }

    /// Integer inputs take the pixels as they are: such models normalise inside.
    fn value(&self, channel: usize, level: f32, element: Element) -> f64 {
        f64::from(match element {
            _ if element.is_float() => (level / 255.0 - self.mean[channel]) / self.std[channel],
            Element::Int8 => level - 128.0,
            _ => level,
        })
    }

    /// RGB pixels of exactly `width` by `height`.
    fn fit(&self, image: &RgbImage, width: u32, height: u32) -> Result<Vec<u8>> {
        let filter = if self.preset == Preset::Timm { FilterType::CatmullRom } else { FilterType::Bilinear };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        let kept = match self.preset {
            Preset::Letterbox => return letterbox(image, width, height),
            Preset::Inception => None,
            _ if width != height => None,
            Preset::Yolo => Some(1.0),
            Preset::Imagenet => Some(0.875),
            Preset::Timm => Some(0.95),
        };
        let Some(kept) = kept else { return resize(image, width, height, &options) };
        // torchvision resizes all of the image and then crops. Resizing only the part that is kept
        // gives the same pixels if its roundings are followed: sizes truncate, offsets round to even.
        let side = f64::from(width);
        let short = f64::from(image.width().min(image.height()));
        let span = |source: u32| {
            let source = f64::from(source);
            let resized = ((side / kept).floor() * source / short).floor();
            let start = ((resized - side) / 2.0).round_ties_even() * source / resized;
            (start, (side * source / resized).min(source - start))
        };
        let (left, across) = span(image.width());
        let (top, down) = span(image.height());
        resize(image, width, height, &options.crop(left, top, across, down))
    }
}

/// The largest size of that image within these sides.
fn fitted((across, down): (u32, u32), width: u32, height: u32) -> (u32, u32) {
    let scale = (f64::from(width) / f64::from(across)).min(f64::from(height) / f64::from(down));
    let scaled = |source: u32, limit: u32| ((f64::from(source) * scale).round() as u32).clamp(1, limit);
    (scaled(across, width), scaled(down, height))
}

fn letterbox(image: &RgbImage, width: u32, height: u32) -> Result<Vec<u8>> {
    // As OpenCV does for Ultralytics, with no smoothing. That moves an mAP by several points.
    let options = &ResizeOptions::new().resize_alg(ResizeAlg::Interpolation(FilterType::Bilinear));
    let (across, down) = fitted(image.dimensions(), width, height);
    let mut canvas = vec![PADDING; width as usize * height as usize * 3];
    let rows = canvas.chunks_mut(width as usize * 3).skip((height - down) as usize / 2);
    for (row, pixels) in rows.zip(resize(image, across, down, options)?.chunks(across as usize * 3)) {
        row[(width - across) as usize / 2 * 3..][..pixels.len()].copy_from_slice(pixels);
    }
    Ok(canvas)
}

fn resize(image: &RgbImage, width: u32, height: u32, options: &ResizeOptions) -> Result<Vec<u8>> {
    let source = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image.as_raw()).map_err(failed)?;
    let mut pixels = vec![0; width as usize * height as usize * 3];
    let mut target = TypedImage::<U8x3>::from_buffer(width, height, &mut pixels).map_err(failed)?;
    Resizer::new().resize_typed(&source, &mut target, options).map_err(failed)?;
    Ok(pixels)
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("the image cannot be resized to the model's input: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::vision::decode;

    fn tensor(image: &RgbImage, preprocess: &Preprocess, dims: [usize; 4]) -> Vec<f64> {
        let mut bytes = vec![0; dims.iter().product::<usize>() * 4];
        preprocess.apply(image, &dims, Element::Float32, &mut bytes).unwrap();
        Element::Float32.read(&bytes)
    }

    #[test]
    fn the_yolo_preset_matches_ultralytics() {
        for (photo, reference) in [("models/chelsea.png", "chelsea"), ("tests/data/rocket.jpg", "rocket")] {
            let ours = tensor(
                &decode(Path::new(photo)).unwrap(),
                &Preprocess::new(Preset::Yolo, Layout::Nhwc),
                [1, 224, 224, 3],
            );
            let theirs = decode(Path::new(&format!("tests/data/{reference}-yolo-224.png"))).unwrap();
            let error = ours
                .iter()
                .zip(theirs.as_raw())
                .map(|(ours, &theirs)| (ours * 255.0 - f64::from(theirs)).abs())
                .sum::<f64>();
            let levels = error / ours.len() as f64;
            println!("{reference}: mean error {levels:.3}/255");
            assert!(levels < 1.0, "{reference}: {levels}");
        }
    }

    #[test]
    fn layouts_and_batches_hold_the_same_pixels() {
        let image = RgbImage::from_pixel(9, 5, image::Rgb([255, 0, 255]));
        let planar = tensor(&image, &Preprocess::new(Preset::Inception, Layout::Nchw), [2, 3, 1, 2]);
        assert_eq!(planar, [1.0, 1.0, -1.0, -1.0, 1.0, 1.0].repeat(2));
        let packed = tensor(&image, &Preprocess::new(Preset::Inception, Layout::Nhwc), [1, 1, 2, 3]);
        assert_eq!(packed, [1.0, -1.0, 1.0].repeat(2));
    }

    #[test]
    fn any_proportions_fit_every_preset() {
        for preset in Preset::value_variants() {
            for (width, height) in [(1, 1), (1, 3000), (3000, 1), (223, 225)] {
                let image = RgbImage::from_pixel(width, height, image::Rgb([PADDING; 3]));
                let preprocess = Preprocess { mean: [0.0; 3], std: [1.0; 3], ..Preprocess::new(*preset, Layout::Nchw) };
                let values = tensor(&image, &preprocess, [1, 3, 32, 32]);
                assert!(
                    values.iter().all(|value| (value * 255.0 - f64::from(PADDING)).abs() < 1.0),
                    "{preset:?} {width}x{height}"
                );
            }
        }
    }
}
