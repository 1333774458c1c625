//! The part of a run's command that another command needs to do the same work.

use super::{Candidate, Record};

/// Those that say what is run and where, each with one value.
const KEPT: [&str; 15] = [
    "--runtime",
    "--lib-dir",
    "--custom-ops",
    "--cuda",
    "--timeout",
    "--shape",
    "--dim",
    "--input",
    "--preprocess",
    "--preset",
    "--mean",
    "--std",
    "--image",
    "--gap",
    "--tolerance",
];
const WITHOUT_A_VALUE: [&str; 6] = ["--shared-session", "--offline", "--profile", "--strict", "--details", "--json"];

impl Record {
    /// The model, the flags and the spec of one candidate.
    pub fn arguments_for(&self, candidate: &Candidate) -> Vec<String> {
        let (mut models, mut flags) = (Vec::new(), Vec::new());
        let mut words = self
            .command
            .iter()
            .skip(usize::from(self.command.first().is_some_and(|word| word == "run" || word == "capacity")));
        while let Some(word) = words.next() {
            match word.split_once('=') {
                _ if !word.starts_with("--") => models.push(word.clone()),
                Some((flag, _)) => flags.extend(KEPT.contains(&flag).then(|| word.clone())),
                None if WITHOUT_A_VALUE.contains(&&**word) => {}
                None => {
                    let value = words.next().filter(|_| KEPT.contains(&&**word));
                    flags.extend(value.into_iter().flat_map(|value| [word.clone(), value.clone()]));
                }
            }
        }
        let all = crate::text::distinct(self.candidates.iter().map(|other| &other.workload.model));
        let model = crate::text::distinct(models)
            .into_iter()
            .nth(all.iter().position(|&name| *name == candidate.workload.model).unwrap_or(0));
        let batch = candidate.workload.batch.into_iter().flat_map(|batch| ["--batch".to_owned(), batch.to_string()]);
        model.into_iter().chain(["--ep".to_owned(), candidate.spec.clone()]).chain(batch).chain(flags).collect()
    }
}
