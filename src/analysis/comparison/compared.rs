//! A record's figures, and every pair of its rows against each other.

use super::pair::{Question, RowPair, Side};
use super::risk::Risk;
use super::speedup::Verdict;
use crate::analysis::figures::{Figures, per_second};
use crate::record::floors::NodeFloor;
use crate::record::{Candidate, Record, Workload};
use crate::text::{Millis, distinct};

/// Operators that sum to more calls than this are mostly the cost of timing them.
const PROFILER_DOMINATES: f64 = 2.0;

#[derive(Debug, Clone)]
pub struct Compared {
    pub record: Record,
    /// Each candidate's figures, in the order of the record.
    pub figures: Vec<Option<Figures>>,
    pub comparisons: Vec<RowPair>,
}

/// A measured candidate with its figures.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub index: usize,
    pub candidate: &'a Candidate,
    pub figures: &'a Figures,
}

impl Compared {
    pub fn from_record(record: Record) -> Self {
        let figures = figures_of(&record);
        let comparisons = pairs(&record, &figures);
        Self { record, figures, comparisons }
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        rows(&self.record, &self.figures)
    }

    pub fn row(&self, name: &str) -> Option<Row<'_>> {
        self.rows().into_iter().find(|row| row.name() == name)
    }

    /// The measured candidates of each workload, its baseline first.
    pub fn groups(&self) -> Vec<(&Workload, Vec<Row<'_>>)> {
        let rows = self.rows();
        let members =
            |workload| (workload, rows.iter().copied().filter(|row| &row.candidate.workload == workload).collect());
        distinct(rows.iter().map(|row| &row.candidate.workload)).into_iter().map(members).collect()
    }

    /// Any two rows against each other, in either order, as strictly as the listed comparisons.
    pub fn compare(&self, baseline: Row, candidate: Row) -> RowPair {
        match self.comparisons.iter().find(|known| known.pair == (baseline.index, candidate.index)) {
            Some(known) => known.clone(),
            None => RowPair::between(baseline.side(), candidate.side(), self.risk()),
        }
    }

    /// Whether `row` is clearly faster than `other`.
    pub fn beats(&self, row: Row, other: Row, question: Question) -> bool {
        self.comparisons.iter().any(|known| match known.speedup(question).verdict {
            Verdict::Faster => known.pair == (other.index, row.index),
            Verdict::Slower => known.pair == (row.index, other.index),
            Verdict::Undecided => false,
        })
    }

    /// Sorts the rows by how many others each beats, and then by time.
    pub fn ranked<'a>(&self, rows: &[Row<'a>], question: Question) -> Vec<Row<'a>> {
        let wins = |row: Row| rows.iter().filter(|&&other| self.beats(row, other, question)).count();
        let mut ranked = rows.to_vec();
        ranked.sort_by(|&a, &b| wins(b).cmp(&wins(a)).then(a.time(question).total_cmp(&b.time(question))));
        ranked
    }

    /// `rows` is not empty.
    pub fn leader<'a>(&self, rows: &[Row<'a>], question: Question) -> Row<'a> {
        self.ranked(rows, question)[0]
    }

    /// Gives the rows that no other of them beats, the best first.
    pub fn unbeaten<'a>(&self, rows: &[Row<'a>], question: Question) -> Vec<Row<'a>> {
        let mut ranked = self.ranked(rows, question);
        ranked.retain(|&row| !rows.iter().any(|&other| self.beats(other, row, question)));
        ranked
    }

    /// The comparisons of the calls as they were timed, with no copies added to those that made none.
    pub fn as_timed(&self) -> Vec<RowPair> {
        if self.figures.iter().flatten().all(|figures| figures.left_out_copies_ms == 0.0) {
            return self.comparisons.clone();
        }
        let mut figures = self.figures.clone();
        for Figures { processes, left_out_copies_ms, .. } in figures.iter_mut().flatten() {
            for process in processes {
                process.steady -= *left_out_copies_ms;
                process.mean -= *left_out_copies_ms;
            }
        }
        pairs(&self.record, &figures)
    }

    /// The fastest of these rows once warm, and the fastest of their padded twins.
    pub fn best_padded<'a>(&'a self, rows: &[Row<'a>]) -> Option<(Row<'a>, Row<'a>)> {
        let twins: Vec<_> = rows.iter().filter_map(|&row| self.padded_twin(row)).collect();
        (!twins.is_empty()).then(|| (self.leader(rows, Question::Steady), self.leader(&twins, Question::Steady)))
    }

    pub fn padded_twin(&self, row: Row) -> Option<Row<'_>> {
        self.rows().into_iter().find(|twin| twin.candidate.pads == Some(row.index) && !twin.candidate.disagrees())
    }

    pub fn risk(&self) -> Risk {
        Risk::for_pairs(&self.record, self.comparisons.len())
    }
}

impl<'a> Row<'a> {
    pub fn name(self) -> &'a str {
        &self.candidate.name
    }

    /// It does other work than was asked for, to show what padding gains.
    pub fn is_padded(self) -> bool {
        self.candidate.pads.is_some()
    }

    /// The sum of the operators' times in a profiled call.
    pub fn profiled_ms(self) -> Millis {
        self.candidate.operators.iter().filter_map(|operator| operator.ms).sum()
    }

    pub fn profiler_dominates(self) -> bool {
        self.profiled_ms() > PROFILER_DOMINATES * self.figures.latency.mean
    }

    /// The nodes that are furthest above their floors. There are none if their times are mostly the profiler's.
    pub fn slow_nodes(self) -> &'a [NodeFloor] {
        let floors = self.candidate.details.floors.as_ref().filter(|_| !self.profiler_dominates());
        floors.map_or(&[], |floors| &floors.nodes)
    }

    fn side(self) -> Side<'a> {
        (self.index, self.name(), self.figures)
    }

    /// An item is one row of a batch.
    pub fn items_per_second(self) -> f64 {
        self.figures.latency.per_second * self.candidate.workload.batch.unwrap_or(1) as f64
    }

    /// The items a second of each round.
    pub fn item_rates(self) -> Vec<f64> {
        let Workload { batch, callers, .. } = self.candidate.workload;
        self.candidate.rounds.chunks(1).map(|round| per_second(round, callers) * batch.unwrap_or(1) as f64).collect()
    }

    pub fn time(self, question: Question) -> f64 {
        let phases = &self.figures.phases;
        match question {
            Question::FirstCall => phases.start.first_call.ms,
            Question::FirstResult => phases.start.first_result.ms,
            Question::Steady => phases.steady.ms + self.figures.left_out_copies_ms,
        }
    }
}

pub fn figures_of(record: &Record) -> Vec<Option<Figures>> {
    record.candidates.iter().map(Figures::from_candidate).collect()
}

fn rows<'a>(record: &'a Record, figures: &'a [Option<Figures>]) -> Vec<Row<'a>> {
    let row = |(index, (candidate, figures)): (usize, (_, &'a Option<Figures>))| {
        Some(Row { index, candidate, figures: figures.as_ref()? })
    };
    record.candidates.iter().zip(figures).enumerate().filter_map(row).collect()
}

/// Every pair that does the same work, the baseline's pairs first.
pub fn pairs(record: &Record, figures: &[Option<Figures>]) -> Vec<RowPair> {
    let rows = rows(record, figures);
    let after = |index: usize| rows[index + 1..].iter().copied();
    let all = rows.iter().enumerate().flat_map(|(index, &first)| after(index).map(move |second| (first, second)));
    let alike: Vec<_> = all.filter(|(first, second)| first.candidate.workload == second.candidate.workload).collect();
    let risk = Risk::for_pairs(record, alike.len());
    alike.iter().map(|(first, second)| RowPair::between(first.side(), second.side(), risk)).collect()
}
