//! `epbench -- COMMAND` and `epbench tune -- COMMAND`: the program's own runs are measured.

use super::consent;
use super::finish::finish;
use super::made::save_with_report;
use super::outcome::Outcome;
use crate::error::Result;
use crate::explain::cures;
use crate::flags::shared::OutputArgs;
use crate::measure::ProgramBench;
use crate::plan::{Program, ProgramPlan, Request};
use crate::record::{Goal, Record};
use crate::report::{self, Report};
use crate::tune;

pub fn compare(request: &Request, program: &Program, output: &OutputArgs) -> Result<Outcome> {
    measure(request, program, output, ProgramBench::run)
}

pub fn tune(request: &Request, program: &Program, output: &OutputArgs, goal: Option<Goal>) -> Result<Outcome> {
    measure(request, program, output, |bench| {
        let cures = cures::for_a_program(bench.seen(), goal);
        tune::program::run(bench, cures.goal, &cures.changes, cures.examined)
    })
}

fn measure(
    request: &Request,
    program: &Program,
    output: &OutputArgs,
    work: impl FnOnce(&mut ProgramBench) -> Result<Record>,
) -> Result<Outcome> {
    let plan = ProgramPlan::new(request, program, request.host()?)?;
    consent::to_many_runs(request, program)?;
    let folder = report::folder::claim(output.out.as_deref())?;
    let record = ProgramBench::new(plan, &folder).and_then(|mut bench| work(&mut bench));
    let record = record.inspect_err(|_| drop(std::fs::remove_dir(&folder)))?;
    let report = Report::from_records(vec![record]);
    finish(&report, save_with_report(&report, folder), output.format)
}
