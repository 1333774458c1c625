//! Searches for the highest rate of requests that keeps a latency limit.

use super::queue::Queue;
use crate::analysis::Rates;
use crate::record::Slo;
use crate::record::capacity::{RateLevel, RateSearch, Tail, TailVerdict};
use crate::stats::{mean, quantile, shares, sorted};
use crate::text::Millis;
use crate::worker::protocol::{Reply, Serve, Served};

/// A trial aims to take this share of the budget.
const TRIAL_SHARE: f64 = 0.125;
const FEWEST_REQUESTS: usize = 30;
const MOST_REQUESTS: usize = 100_000;
const MOST_TRIALS: u64 = 40;
/// Each trial is cut into so many stretches, whose differences show bursts.
const STRETCHES: usize = 10;
/// Rates that are closer than this are one.
const SAME: f64 = 1.02;
/// The search ends once its interval is no wider.
const NARROW: f64 = 1.08;

pub trait Server {
    /// `None` if the trial was spoilt.
    fn serve(&mut self, trial: Serve) -> Reply<Option<Vec<Served>>>;
    fn elapsed_ms(&self) -> Millis;
}

/// The trials at one rate.
struct Rung {
    rate: f64,
    trials: Vec<Vec<Served>>,
}

/// `alone` is one caller's calls back to back, and `together` those of all the callers at once.
pub fn search(
    server: &mut dyn Server,
    [alone, together]: [Queue; 2],
    slo: Slo,
    budget_ms: Millis,
) -> Reply<RateSearch> {
    let mut found = RateSearch { alone: tail(&[&alone.calls_ms], slo), ..RateSearch::default() };
    if found.alone.outcome == TailVerdict::Fails {
        return Ok(found);
    }
    let callers = together.callers;
    // Callers that share a device are slow only while they overlap.
    let queues = [alone, together].map(|queue| (queue.rate_at(slo.allowed(), slo.limit_ms), queue));
    let [one, all] = queues;
    let (guess, queue) = if all.0 >= one.0 { all } else { one };
    // A few stalls among those calls leave no rate on paper, which only trials can confirm.
    found.guess = if guess > 0.0 { guess } else { 200.0 * queue.callers as f64 / mean(&queue.calls_ms) };
    let step = |share: f64| queue.rate_at(share.min(0.9), slo.limit_ms) / found.guess;
    let steps = (step(slo.allowed() / 8.0).clamp(0.6, 0.92), step(slo.allowed() * 5.0).clamp(1.08, 2.0));
    let fewest = slo.fewest_calls().max(FEWEST_REQUESTS);
    let mut rungs = Vec::<Rung>::new();
    for trial in 0..MOST_TRIALS {
        let Some(rate) = next_rate(&found, slo, steps) else { break };
        let index = rungs.iter().position(|rung| (rung.rate / rate).ln().abs() < SAME.ln());
        let rate = index.map_or(rate, |index| rungs[index].rate);
        let spent_ms = server.elapsed_ms();
        let within = |ms: Millis| (rate * ms / 1e3) as usize;
        let rates = Rates::from_search(&found, slo);
        // A machine that slows down can fail every rate that had passed. One more trial then still gives an answer.
        let is_lost = rates.low.is_none() && rungs.iter().any(|rung| rung.trials.len() > 1);
        let left_ms = if is_lost { (1.0 + TRIAL_SHARE) * budget_ms } else { budget_ms } - spent_ms;
        let count = within(TRIAL_SHARE * budget_ms).clamp(fewest, MOST_REQUESTS).min(within(left_ms));
        if count < fewest {
            // With the trials that would follow it.
            let needs_ms = spent_ms + 3e3 * fewest as f64 / rate;
            found.needs_ms = (rates.low.is_none() || rates.high.is_none()).then_some(needs_ms.max(1.5 * budget_ms));
            break;
        }
        let due_ms = queue.typical_arrivals(rate, count, slo, trial);
        let lasts_ms = 1e3 * count as f64 / rate;
        let until_ms = lasts_ms + (2.0 * slo.limit_ms).clamp(0.05 * lasts_ms, 0.25 * lasts_ms);
        let Some(mut served) = server.serve(Serve { due_ms: due_ms.clone(), until_ms })? else { continue };
        // Those that were never begun have waited at least until the end, and cannot count as in time.
        let call_ms = mean(&served.iter().map(|one| one.call_ms).collect::<Vec<_>>());
        let waited = |due: &Millis| (until_ms - due).max(slo.limit_ms) + call_ms;
        let unserved = due_ms[served.len()..].iter();
        served.extend(unserved.map(|due| Served { latency_ms: waited(due), call_ms, late_ms: 0.0 }));
        match index {
            Some(index) => rungs[index].trials.push(served),
            None => rungs.push(Rung { rate, trials: vec![served] }),
        }
        rungs.sort_by(|a, b| a.rate.total_cmp(&b.rate));
        found.levels = rungs.iter().map(|rung| rung.level(slo, callers)).collect();
    }
    Ok(found)
}

/// First a rate that passes, then one that fails, and then whatever narrows the gap. `None` when that is done.
fn next_rate(found: &RateSearch, slo: Slo, (down, up): (f64, f64)) -> Option<f64> {
    let Rates { rate, low, high } = Rates::from_search(found, slo);
    let levels = &found.levels;
    let (Some(first), Some(last)) = (levels.first(), levels.last()) else { return Some(found.guess * down) };
    let is_near = |one: f64, other: f64| (one / other).ln().abs() < SAME.ln();
    match (low, rate, high) {
        // Where the calls break the limit though they hardly ever meet, no lower rate helps.
        (None, ..)
            if first.latency.outcome == TailVerdict::Fails && first.call_ms > slo.limit_ms && first.load < 0.2 =>
        {
            None
        }
        // Each miss lengthens the stride, since the guess may be far out.
        (None, ..) => Some((first.rate * down.powi(levels.len() as i32).max(0.5)).min(0.9 * first.rate / first.load)),
        (.., None) => Some(found.guess.max(last.rate) * up.powi(levels.len() as i32).min(2.0)),
        (Some(low), Some(rate), Some(high)) if high > NARROW * low => {
            let calls_near = |rate| {
                levels.iter().filter(|level| is_near(level.rate, rate)).map(|level| level.latency.calls).sum::<usize>()
            };
            let wider = if rate / low > high / rate { low } else { high };
            Some(if calls_near(rate) == 0 { rate } else { (rate * wider).sqrt() })
        }
        // Two trials side by side can differ by the machine's drift alone, so each end must hold a second time.
        _ => {
            levels.iter().find(|level| level.trials < 2 && [low, high].contains(&Some(level.rate))).map(|end| end.rate)
        }
    }
}

impl Rung {
    fn level(&self, slo: Slo, callers: usize) -> RateLevel {
        let each = |time: fn(&Served) -> Millis| -> Vec<Vec<_>> {
            self.trials.iter().map(|trial| trial.iter().map(time).collect()).collect()
        };
        let [calls_ms, late_ms] = [each(|one| one.call_ms), each(|one| one.late_ms)].map(|ms| sorted(&ms.concat()));
        let mut latency = tail(&each(|one| one.latency_ms).iter().collect::<Vec<_>>(), slo);
        let load = self.rate * mean(&calls_ms) / 1e3 / callers as f64;
        // A generous limit can outlast a trial whose queue only grows.
        if load >= 1.0 {
            latency.outcome = TailVerdict::Fails;
        }
        let [call_ms, late_ms] = [calls_ms, late_ms].map(|ms| quantile(&ms, slo.percentile));
        RateLevel { rate: self.rate, trials: self.trials.len(), latency, call_ms, late_ms, load }
    }
}

/// Each series is in the order of its calls.
fn tail(series: &[&Vec<Millis>], slo: Slo) -> Tail {
    let over = |ms: &[Millis]| (ms.iter().filter(|&&ms| ms > slo.limit_ms).count(), ms.len());
    let groups: Vec<_> =
        series.iter().flat_map(|ms| ms.chunks(ms.len().div_ceil(STRETCHES).max(1))).map(over).collect();
    let outcome = match shares::bounds(&groups) {
        (_, high) if high <= slo.allowed() => TailVerdict::Passes,
        (low, _) if low > slo.allowed() => TailVerdict::Fails,
        _ => TailVerdict::Undecided,
    };
    let all = sorted(&series.iter().copied().flatten().copied().collect::<Vec<_>>());
    let (over_limit, calls) = over(&all);
    Tail { calls, over_limit, median_ms: quantile(&all, 0.5), percentile_ms: quantile(&all, slo.percentile), outcome }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    /// One caller, whose calls take what `call` says.
    struct ScriptedServer<F>(F, Millis);

    impl<F: FnMut() -> Millis> Server for ScriptedServer<F> {
        fn serve(&mut self, Serve { due_ms, until_ms }: Serve) -> Reply<Option<Vec<Served>>> {
            let mut free = 0f64;
            let mut served = Vec::new();
            for due in due_ms {
                if free < until_ms {
                    let call_ms = self.0();
                    free = free.max(due) + call_ms;
                    served.push(Served { latency_ms: free - due, call_ms, late_ms: 0.0 });
                }
            }
            self.1 += free;
            Ok(Some(served))
        }

        fn elapsed_ms(&self) -> Millis {
            self.1
        }
    }

    /// The calls before the search take `bias` times as long as those in it.
    fn searched(mut call: impl FnMut() -> Millis, bias: f64, slo: &str) -> (RateSearch, Rates) {
        let slo = slo.parse().unwrap();
        let calls_ms = (0..200).map(|_| bias * call()).collect::<Vec<_>>();
        let queues = [(); 2].map(|()| Queue { callers: 1, calls_ms: calls_ms.clone() });
        let mut server = ScriptedServer(call, 0.0);
        let found = search(&mut server, queues, slo, 50_000.0).unwrap();
        assert!(server.1 < 52_000.0, "{}", server.1);
        let rates = Rates::from_search(&found, slo);
        (found, rates)
    }

    #[track_caller]
    fn assert_near(rates: Rates, truth: f64) {
        let Rates { rate: Some(rate), low: Some(low), high: Some(high) } = rates else { panic!("{rates:?}") };
        assert!((rate / truth - 1.0).abs() < 0.1 && low <= truth && truth <= high, "{rates:?} against {truth}");
    }

    #[test]
    fn constant_calls_give_erlangs_rate_even_after_a_bad_guess() {
        // From the waiting time of an M/D/1 queue, as in scripts/capacity-check.py.
        for (call_ms, bias, truth) in
            [(2.0, 1.0, 454.2), (5.0, 1.0, 154.7), (10.0, 1.0, 56.1), (5.0, 0.5, 154.7), (2.0, 3.0, 454.2)]
        {
            assert_near(searched(|| call_ms, bias, "p99=50ms").1, truth);
        }
    }

    #[test]
    fn exponential_calls_give_the_rate_of_their_formula() {
        let mut random = Pcg64Mcg::seed_from_u64(1);
        let (_, rates) = searched(|| 2.0 * random.sample::<f64, _>(rand_distr::Exp1), 1.0, "p99=30ms");
        assert_near(rates, 500.0 - 100f64.ln() / 0.03);
    }

    #[test]
    fn a_generous_limit_allows_no_more_than_can_be_served() {
        let (_, rates) = searched(|| 5.0, 1.0, "p99=1h");
        assert_near(rates, 200.0);
        assert!(rates.rate.unwrap() <= 200.0 + 1e-9);
    }

    #[test]
    fn a_machine_that_slows_down_in_the_search_still_gets_a_rate() {
        let slo = "p99=50ms".parse().unwrap();
        for fast_calls in [2500, 4000] {
            let mut calls = 0;
            let call = || {
                calls += 1;
                if calls < fast_calls { 5.0 } else { 9.0 }
            };
            let queues = [(); 2].map(|()| Queue { callers: 1, calls_ms: vec![5.0; 200] });
            let mut server = ScriptedServer(call, 0.0);
            let found = search(&mut server, queues, slo, 50_000.0).unwrap();
            assert!(Rates::from_search(&found, slo).low.is_some() && server.1 < 58_000.0, "{fast_calls}: {found:?}");
        }
    }

    #[test]
    fn no_rate_is_given_where_none_can_pass_or_be_paid_for() {
        let (slow, rates) = searched(|| 60.0, 1.0, "p99=50ms");
        assert_eq!((slow.alone.outcome, slow.levels.len(), rates.rate), (TailVerdict::Fails, 0, Some(0.0)));
        // About 0.7 requests a second, of which 299 take seven minutes.
        let (rare, rates) = searched(|| 32.0, 1.0, "p99=50ms");
        assert_eq!((rare.levels.len(), rates.rate), (0, None));
        assert!(rare.needs_ms.unwrap() > 420_000.0);
    }
}
