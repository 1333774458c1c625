//! How a candidate looks in every chart: its colour, its marker and a short name.

use plotters::style::RGBColor;

use super::picture::{Marker, Picture};
use crate::analysis::{Analysis, Row};
use crate::text::{distinct, pattern};

/// Okabe and Ito's palette, then Paul Tol's: told apart with any common colour blindness, and
/// visible on light and dark pages. Markers and labels tell the later ones apart too.
const COLOURS: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x999933, 0xaa4499, 0x44aa99, 0x8c8c8c, 0xee6677,
    0x6f63c9,
];
const LONGEST_NAME: usize = 24;

#[derive(Clone)]
pub struct Series<'a> {
    pub analysis: &'a Analysis,
    pub row: Row<'a>,
    pub name: String,
    /// The same without its workload. The rows of one family share a colour.
    pub family: String,
    pub colour: RGBColor,
    pub marker: Marker,
}

pub fn colour(number: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[number % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

pub fn all(parts: &[Analysis]) -> Vec<Series<'_>> {
    let rows: Vec<_> = parts
        .iter()
        .enumerate()
        .flat_map(|(place, part)| part.rows().into_iter().map(move |row| (place, part, row)))
        .collect();
    let family = |(place, part, row): &(usize, &Analysis, Row)| match (part.groups().len(), parts.len()) {
        _ if part.record.settings.slo.is_some() => row.name().to_owned(),
        (1, _) => row.name().to_owned(),
        (_, 1) => row.candidate.label(),
        _ => format!("[{}] {}", place + 1, row.candidate.label()),
    };
    let (names, families): (Vec<_>, Vec<_>) =
        rows.iter().map(|entry| (entry.2.name().to_owned(), family(entry))).unzip();
    let one = |(number, &(_, analysis, row)): (usize, &(usize, _, _))| Series {
        analysis,
        row,
        name: short(&names[number], &names),
        family: short(&families[number], &families),
        colour: colour(distinct(&families).iter().position(|known| **known == families[number]).unwrap_or(0)),
        marker: Marker::ALL[number % Marker::ALL.len()],
    };
    rows.iter().enumerate().map(one).collect()
}

/// Without folders, and with only the telling end of each long key, as long as that names no other of `all`.
fn short(name: &str, all: &[String]) -> String {
    let cut = |name: &str| {
        if name.chars().count() <= LONGEST_NAME {
            return name.to_owned();
        }
        let name = pattern!(r"=[^,=]*[/\\]").replace_all(name, "=");
        let name =
            pattern!(r"\b(?:[a-z]+[_.])+?((?:engine_|timing_)?cache|[a-z0-9]+)(?:_enable)?=").replace_all(&name, "$1=");
        pattern!(r"\b(?:model|search)=").replace_all(&name, "").into_owned()
    };
    let own = cut(name);
    if all.iter().any(|other| other != name && cut(other) == own) { name.to_owned() } else { own }
}

impl Series<'_> {
    /// The name, and whatever a reader must know of this row even when the chart stands alone.
    pub fn label(&self) -> String {
        self.flagged(&self.name)
    }

    pub fn flagged(&self, name: &str) -> String {
        let candidate = self.row.candidate;
        let software = candidate.device.as_ref().is_some_and(|device| device.software);
        format!("{name}{}{}", if software { " (software device)" } else { "" }, candidate.flag())
    }

    pub fn does_the_work_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.analysis, other.analysis) && self.row.candidate.workload == other.row.candidate.workload
    }
}

pub fn legend(picture: &mut Picture, series: &[Series]) {
    picture.legend(series.iter().map(|series| (series.label(), series.colour, 1.0, series.marker)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_unless_two_would_be_one() {
        let all = [
            "cpu:inter_threads=2",
            "cuda:cudnn_conv_algo_search=HEURISTIC",
            "tensorrt:trt_engine_cache_enable=0,trt_fp16_enable=1",
            "cpu:model=/data/exports/int8.onnx",
            "cpu:model=/data/monday/best.onnx",
            "cpu:model=/data/friday/best.onnx",
        ]
        .map(str::to_owned);
        let expected = [&all[0], "cuda:HEURISTIC", "tensorrt:engine_cache=0,fp16=1", "cpu:int8.onnx", &all[4], &all[5]];
        assert_eq!(all.clone().map(|name| short(&name, &all)), expected);
    }
}
