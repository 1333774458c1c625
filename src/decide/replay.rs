//! Which candidate each model of a capture should run on. Each is judged by itself, against the program's own set-up.

use super::decision::{Caveat, Decision, ModelChoice};
use super::eligibility;
use super::reason::Reason;
use crate::analysis::{Compared, Row, Speedup, Verdict};
use crate::record::Replayed;
use crate::stats::{FEWEST, median};

/// A smaller gain is not worth a change.
const WORTHWHILE: f64 = 1.05;

/// The eligible rows of one model, judged by the time of one session with as many calls as the program made.
struct Contest<'a> {
    compared: &'a Compared,
    seen: &'a Replayed,
    /// The program's own set-up, or the first row if that is not eligible.
    current: Row<'a>,
    /// The quickest row with its gain, if that gain would be worth a change.
    rival: Option<(Row<'a>, Speedup)>,
    is_alone: bool,
}

pub fn decide(parts: &[&Compared]) -> Decision {
    let contests: Vec<_> = parts.iter().filter_map(|part| Contest::new(part)).collect();
    let weight = |contest: &Contest| {
        let saved_share = contest.winner().map_or(0.0, |(_, gain)| 1.0 - gain.speedup.recip());
        [saved_share * contest.seen.seen_ms, saved_share, contest.seen.seen_ms]
    };
    let Some(lead) = contests.iter().reduce(|a, b| if weight(b) > weight(a) { b } else { a }) else {
        return Decision::none(parts[0], Reason::NothingMeasured);
    };

    let mut decision = Decision::none(lead.compared, reason(&contests));
    let has_choice = !matches!(decision.reason, Reason::TooFewRounds | Reason::NoBaseline);
    decision.models = contests.iter().map(|contest| contest.choice(has_choice)).collect();
    if has_choice {
        decision.choice = Some(lead.chosen().name().to_owned());
        decision.gain = lead.winner().map(|(_, gain)| gain);
        decision.caveats.extend(contests.iter().flat_map(Contest::caveats));
    }
    decision.caveats.extend(shortfalls(lead.seen, contests.len()));
    decision
}

/// How a replay of so many of a program's models falls short of that program.
pub fn shortfalls(seen: &Replayed, covered: usize) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if covered < seen.models {
        caveats.push(Caveat::ModelsMissing { covered, all: seen.models });
    }
    if seen.overlaps {
        caveats.push(Caveat::CallsOverlapped);
    }
    caveats
}

fn reason(contests: &[Contest]) -> Reason {
    let has_baseline =
        |contest: &Contest| contest.compared.record.candidates.iter().any(|candidate| candidate.as_seen == Some(true));
    if contests.iter().any(|contest| contest.compared.record.rounds() < FEWEST) {
        Reason::TooFewRounds
    } else if !contests.iter().all(has_baseline) {
        Reason::NoBaseline
    } else if contests.iter().any(|contest| contest.current.candidate.as_seen != Some(true)) {
        Reason::BaselineExcluded
    } else if contests.iter().any(|contest| contest.winner().is_some()) {
        Reason::LessTime
    } else if contests.iter().all(|contest| contest.is_alone) {
        Reason::OnlyCandidate
    } else {
        Reason::NoneFaster
    }
}

/// Whether the row's times count on an engine cache that the program does not have.
fn needs_cache(row: Row, seen: &Replayed) -> bool {
    row.candidate.setup.was_given_a_cache() && seen.engine_cache != Some(true)
}

impl<'a> Contest<'a> {
    /// `None` if no row is eligible.
    fn new(compared: &'a Compared) -> Option<Self> {
        let seen = compared.record.replayed()?;
        let mut rows = eligibility::groups(compared).concat();
        rows.sort_by_key(|row| row.candidate.as_seen != Some(true));
        let (&current, others) = rows.split_first()?;

        let totals = |row: Row| row.figures.totals(seen.calls_per_session());
        // A replay keeps its engine. A program that does not builds one for each session, and can gain by the cache alone.
        let build_ms = if needs_cache(current, seen) && current.candidate.as_seen == Some(true) {
            current.figures.first_ever_extra()
        } else {
            0.0
        };
        let before: Vec<_> = totals(current).into_iter().map(|ms| ms + build_ms).collect();
        // The models share the chance of a false gain.
        let risk = compared.risk().steady / seen.models.max(1) as f64;
        let gain = |row: Row| Speedup::from_pairs(before.iter().copied().zip(totals(row)), risk);
        let quickest = rows.iter().copied().min_by(|&a, &b| median(&totals(a)).total_cmp(&median(&totals(b))));
        let rival = quickest.map(|row| (row, gain(row))).filter(|(_, gain)| gain.speedup >= WORTHWHILE);
        Some(Self { compared, seen, current, rival, is_alone: others.is_empty() })
    }

    fn winner(&self) -> Option<(Row<'a>, Speedup)> {
        self.rival.filter(|(_, gain)| gain.verdict == Verdict::Faster)
    }

    fn chosen(&self) -> Row<'a> {
        self.winner().map_or(self.current, |(row, _)| row)
    }

    fn choice(&self, has_choice: bool) -> ModelChoice {
        ModelChoice {
            model: self.seen.name.clone(),
            best: has_choice.then(|| self.chosen().candidate.label()),
            gain: self.winner().map(|(_, gain)| gain),
            candidate: self.chosen().name().to_owned(),
        }
    }

    fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        if needs_cache(self.chosen(), self.seen) {
            caveats.push(Caveat::NeedsEngineCache { candidate: self.chosen().name().to_owned() });
        }
        if let (Some((row, speedup)), None) = (self.rival, self.winner()) {
            caveats.push(Caveat::MayBeFaster { candidates: vec![row.name().to_owned()], speedup });
        }
        caveats
    }
}
