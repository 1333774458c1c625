//! How a candidate looks in every chart: its colour, its marker and its name.

use plotters::style::RGBColor;

use super::picture::{MOST_PANELS, Marker, Picture};
use crate::analysis::Row;
use crate::decide::eligibility;
use crate::explain::words::load_title;
use crate::explain::{Explanation, Part};
use crate::record::Workload;
use crate::record::own_code::Doing;
use crate::report::results::Results;
use crate::text::distinct;

/// Okabe and Ito's palette, then Paul Tol's: told apart with any common colour blindness, and
/// visible on light and dark pages. Markers and labels tell the later ones apart too.
const COLOURS: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x999933, 0xaa4499, 0x44aa99, 0x8c8c8c, 0xee6677,
    0x6f63c9,
];

#[derive(Clone)]
pub struct Series<'a> {
    pub explanation: &'a Explanation,
    pub part: &'a Part,
    pub row: Row<'a>,
    pub name: String,
    /// Its name without its workload. The rows of one family share a colour.
    pub family: String,
    pub colour: RGBColor,
    pub marker: Marker,
}

pub fn colour(number: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[number % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// Gives the colour that an activity has in every chart, by its index among a run's times.
pub fn activity_colour(index: usize) -> RGBColor {
    colour([4, 5, 1, 0][index])
}

/// Gives the colour of time outside ONNX Runtime, by what the program did then, if that is known.
pub fn outside_colour(doing: Option<Doing>) -> RGBColor {
    colour(match doing {
        Some(Doing::Work) => 7,
        Some(Doing::Import) => 6,
        Some(Doing::Waiting) => 8,
        None => 9,
    })
}

pub fn all(results: &Results) -> Vec<Series<'_>> {
    let mut all = Vec::new();
    let mut looks = Vec::new();
    for (index, explanation) in results.explanations.iter().enumerate() {
        for (part, row) in explanation.parts.iter().flat_map(|part| part.rows().into_iter().map(move |row| (part, row)))
        {
            let name = row.name().to_owned();
            let family = match results.explanations.len() {
                _ if part.groups().len() == 1 || part.record.job.slo().is_some() => name.clone(),
                1 => row.candidate.label(),
                _ => format!("[{}] {}", index + 1, row.candidate.label()),
            };
            // A candidate looks the same with each model of a replay.
            let look = if results.explanations.len() == 1 && explanation.parts.len() > 1 {
                row.candidate.label()
            } else {
                family.clone()
            };
            looks = distinct(looks.into_iter().chain([look.clone()]));
            let number = looks.iter().position(|known| *known == look).unwrap_or(0);
            let colour = colour(number);
            let marker =
                Marker::ALL[if results.explanations.len() == 1 { number } else { all.len() } % Marker::ALL.len()];
            all.push(Series { explanation, part, row, name, family, colour, marker });
        }
    }
    all
}

impl Series<'_> {
    /// The name, and whatever a reader must know of this row even when the chart stands alone.
    pub fn label(&self) -> String {
        self.flagged(&self.name)
    }

    pub fn flagged(&self, name: &str) -> String {
        let candidate = self.row.candidate;
        format!("{name}{}{}", if candidate.is_on_software() { " (software device)" } else { "" }, candidate.flag())
    }

    pub fn is_eligible(&self) -> bool {
        eligibility::is_eligible(self.part, self.row)
    }

    pub fn does_the_work_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.part, other.part) && self.row.candidate.workload == other.row.candidate.workload
    }
}

pub fn legend(picture: &mut Picture, series: &[Series]) {
    picture.legend(series.iter().map(|series| (series.label(), series.colour, 1.0, series.marker)));
}

/// The candidates that ran one model under one load.
pub struct Work<'a> {
    /// It is empty if there is no other work.
    pub title: String,
    pub series: Vec<Series<'a>>,
}

/// Gives the work of the choice first. Runs that stand side by side are there to be compared, so they stay together.
pub fn by_work<'a>(all: &[Series<'a>]) -> Vec<Work<'a>> {
    let parts = all.first().into_iter().flat_map(|first| &first.explanation.parts);
    let groups: Vec<_> = parts.flat_map(|part| part.groups().into_iter().map(move |(load, _)| (part, load))).collect();
    if groups.len() < 2 || all.iter().any(|one| !std::ptr::eq(one.explanation, all[0].explanation)) {
        return vec![Work { title: String::new(), series: all.to_vec() }];
    }

    let loads: Vec<_> = groups.iter().map(|&(_, load)| load).collect();
    let work = |&(part, load): &(&Part, &Workload)| {
        let members = all.iter().filter(|one| std::ptr::eq(one.part, part) && one.row.candidate.workload == *load);
        let series = members.map(|one| Series { name: one.row.candidate.label(), ..one.clone() }).collect();
        let title = match part.record.replayed() {
            Some(seen) if part.groups().len() == 1 => seen.name.clone(),
            _ => load_title(load, &loads, " with "),
        };
        Work { title, series }
    };
    let mut works: Vec<_> = groups.iter().map(work).collect();
    let is_chosen = |one: &Series| one.explanation.decision.choice.as_deref() == Some(one.row.name());
    works.sort_by_key(|work| !work.series.iter().any(is_chosen));
    works
}

/// Draws a chart of lines once for each work, since the lines of different works are no rivals.
pub fn in_panels(picture: &mut Picture, all: &[Series], lay_out: fn(&mut Picture, &[Series])) {
    let works = by_work(all);
    for work in works.iter().take(MOST_PANELS) {
        if !work.title.is_empty() {
            picture.begin_panel(&work.title);
        }
        lay_out(picture, &work.series);
    }
    if works.len() > MOST_PANELS {
        picture.paragraph("The page's tables have the other models and loads.");
    }
}
