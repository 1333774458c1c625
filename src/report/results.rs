//! The results of one run, or of several side by side.

use crate::analysis::Row;
use crate::explain::{Explanation, Part};
use crate::record::stored::JobName;
use crate::record::{Candidate, Record};
use crate::text::{distinct, list};

#[derive(Debug, Clone)]
pub struct Results {
    /// One for each run. The models of a watched program are one run.
    pub explanations: Vec<Explanation>,
    /// Several records are kept as they were read, since the explanations rename their candidates.
    originals: Vec<Record>,
    /// What makes the runs unfit to be read against each other.
    pub warnings: Vec<String>,
}

impl Results {
    /// `records` is not empty.
    pub fn new(mut records: Vec<Record>) -> Self {
        if records.len() == 1 {
            return Self { explanations: vec![Explanation::new(records)], originals: Vec::new(), warnings: Vec::new() };
        }
        let originals = records.clone();
        if Record::are_of_one_capture(&records) {
            records.iter_mut().for_each(Record::name_with_model);
            return Self { explanations: vec![Explanation::new(records)], originals, warnings: Vec::new() };
        }
        let numbered = |(index, mut record): (usize, Record)| {
            record.rename_candidates(|name| format!("[{}] {name}", index + 1));
            Explanation::new(vec![record])
        };
        let explanations = records.into_iter().enumerate().map(numbered).collect();
        Self { explanations, warnings: differences(&originals), originals }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> + Clone {
        self.explanations.iter().flat_map(|explanation| &explanation.parts)
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        self.parts().flat_map(|part| part.rows()).collect()
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.parts().flat_map(|part| &part.record.candidates)
    }

    pub fn records(&self) -> Vec<&Record> {
        if self.originals.is_empty() {
            self.parts().map(|part| &part.record).collect()
        } else {
            self.originals.iter().collect()
        }
    }

    /// Runs of different jobs stand side by side as comparisons.
    pub fn job(&self) -> JobName {
        match distinct(self.parts().map(|part| JobName::of_record(&part.record)))[..] {
            [only] => only,
            _ => JobName::Compare,
        }
    }

    pub fn recommendation(&self) -> String {
        self.explanations.iter().map(Explanation::recommendation).collect::<Vec<_>>().join(" ")
    }
}

fn differences(records: &[Record]) -> Vec<String> {
    type RunFact = fn(&Record, &Candidate) -> String;
    let has_hashes =
        records.iter().flat_map(|record| &record.candidates).all(|candidate| candidate.model.sha256.is_some());
    let model: RunFact = if has_hashes {
        |_, candidate| {
            format!("{} (SHA-256 {})", candidate.model.name, candidate.model.short_hash().unwrap_or_default())
        }
    } else {
        |_, candidate| candidate.model.identity()
    };
    let facts: [(&str, RunFact); 3] = [
        ("models", model),
        ("input shapes", |_, candidate| candidate.model.some_shapes()),
        ("gaps", |record, _| record.settings.gap()),
    ];
    let differing = facts.into_iter().filter_map(|(what, fact)| {
        let of_record =
            |record: &Record| list(distinct(record.candidates.iter().map(|candidate| fact(record, candidate))));
        let values: Vec<_> = records.iter().map(of_record).collect();
        let numbered = values.iter().enumerate().map(|(index, value)| format!("[{}] {value}", index + 1));
        let numbered = numbered.collect::<Vec<_>>().join("; ");
        let warning = format!("The records' {what} differ, so their times are not comparable: {numbered}.");
        (distinct(&values).len() > 1).then_some(warning)
    });
    differing.collect()
}
