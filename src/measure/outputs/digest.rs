//! Makes the digest of one call's outputs. Stored records hold its sums, so how they are made must not change.

use std::io;
use std::path::PathBuf;

use sha2::{Digest as _, Sha256};

use super::agreement::Tolerance;
use super::case::Case;
use crate::model::Source;
use crate::plan::Work;
use crate::record::digest::{Digest, SUMS, Sketch};
use crate::vision::Preset;

const MOST_OUTPUTS: usize = 32;
/// Of a larger output, values at even steps are taken.
const MOST_VALUES: usize = 1 << 18;

pub fn make(
    case: &Case,
    work: &Work,
    images: &[PathBuf],
    tolerance: Tolerance,
    random: &[String],
) -> io::Result<Digest> {
    let outputs = case.outputs.iter().take(MOST_OUTPUTS).enumerate().map(|(index, output)| {
        let form = &output.form;
        // Bytes are mostly pixels or quantised numbers, which rounding moves by one.
        let exact = !form.element.is_float() && form.element.bits() > 16;
        let mut sums = Sums::default();
        let step = (form.count() / MOST_VALUES) | 1;
        for piece in case.pieces(index)? {
            for value in piece?.into_iter().step_by(step) {
                sums.add(value, exact);
            }
        }
        let name = form.name.clone();
        let dims = form.dims.clone();
        let random = random.contains(&form.name);
        Ok(Sketch { name, dims, exact, random, not_finite: output.non_finite, ..sums.sketch() })
    });
    Ok(Digest {
        inputs: fingerprint(work, images)?,
        tolerance: tolerance.share,
        own_tolerance: tolerance.is_own,
        outputs: outputs.collect::<io::Result<_>>()?,
    })
}

#[derive(Default)]
struct Sums {
    signed: [f64; SUMS],
    count: u64,
    plain: f64,
    squares: f64,
}

impl Sums {
    fn add(&mut self, value: f64, exact: bool) {
        // A detector's boxes must not drown its scores, so large values count by their logarithm.
        let (key, value) = if exact {
            (mix(self.count) ^ value.to_bits(), std::f64::consts::FRAC_1_SQRT_2)
        } else {
            (self.count, if value.is_finite() { value.asinh() } else { 0.0 })
        };
        let bits = mix(key);
        self.signed[bits as usize % SUMS] += if bits >> 63 == 0 { value } else { -value };
        self.count += 1;
        self.plain += value;
        self.squares += value * value;
    }

    fn sketch(&self) -> Sketch {
        let count = self.count.max(1) as f64;
        let mean = self.plain / count;
        let mean_square = self.squares / count;
        // Values that are all alike still round by their size.
        let spread = (mean_square - mean * mean).max(mean_square / 100.0).sqrt() as f32;
        Sketch { spread, sums: self.signed.map(|sum| (sum / count.sqrt()) as f32).into(), ..Sketch::default() }
    }
}

/// SplitMix64's output function. A library's generator may change with its version.
fn mix(key: u64) -> u64 {
    let bits = key.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Hashes the inputs without their names and types, which a new export may change.
fn fingerprint(work: &Work, images: &[PathBuf]) -> io::Result<String> {
    let mut hash = Sha256::new();
    for feed in &work.sets[0] {
        hash.update(serde_json::to_vec(&feed.dims)?);
        hash.update(match (&feed.source, images.first()) {
            (Source::File(stored), _) => stored.read().map_err(io::Error::other)?.into_bytes(),
            (Source::Image, Some(image)) => [std::fs::read(image)?, serde_json::to_vec(&work.preprocess)?].concat(),
            (described, _) => serde_json::to_vec(described)?,
        });
    }
    // Some stored records had their letterbox smoothed, which is another input.
    if work.preprocess.as_ref().is_some_and(|preprocess| preprocess.preset == Preset::Letterbox) {
        hash.update("unsmoothed");
    }
    Ok(hash.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(exact: bool, value: impl Fn(f64) -> f64) -> Sketch {
        let mut sums = Sums::default();
        for index in 0..1000 {
            sums.add(value(index.into()), exact);
        }
        Sketch { exact, ..sums.sketch() }
    }

    #[test]
    fn the_distance_is_about_the_error_over_the_spread() {
        let wave = |position: f64| 0.01 * position.sin();
        let distance = |other: &dyn Fn(f64) -> f64| sketch(false, wave).distance(&sketch(false, other));
        assert!(distance(&|position| f64::from(wave(position) as f32)) < 1e-6);
        for error in [0.01, 0.1] {
            let found = distance(&|position| wave(position) + error * wave(7.0 * position));
            assert!((0.6 * error..1.5 * error).contains(&found), "{found} for {error}");
        }
        assert!(distance(&|_| 0.0) > 0.6 && distance(&|position| wave(999.0 - position)) > 0.6);
    }

    #[test]
    fn of_labels_it_is_about_the_share_that_differ() {
        let found = sketch(true, |position| position)
            .distance(&sketch(true, |position| position + f64::from(position < 200.0)));
        assert!((0.08..0.4).contains(&found), "{found}");
    }

    #[test]
    fn the_sums_are_those_of_stored_records() {
        // The first number of the reference SplitMix64 with the seed 0.
        assert_eq!(mix(0), 0xe220_a839_7b1d_cdaf);
        let mut sums = Sums::default();
        sums.add(1f64.sinh(), false);
        assert_eq!(sums.sketch().sums[0xf], -1.0);
    }
}
