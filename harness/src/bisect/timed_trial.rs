//! Timing two candidates in turn, until their difference stands out from the noise.

use std::collections::BTreeSet;

use clap::Args;
use shadecheck_runner::{Outcome, Symptom, Test};

use super::candidate::{Candidate, Subject};
use super::speed::{Comparison, LEAST_PAIRS, Part, Timing};
use super::trial::TrialOptions;
use crate::interrupt::is_interrupted;
use crate::report::{headline, printable};
use crate::session::scratch_folder;
use crate::side::Side;

const DEFAULT_MAX_ROUNDS: u32 = 20;
const DEFAULT_LIMIT: f64 = 1.2;

#[derive(Args)]
pub struct SpeedOptions {
    /// With `--symptom slower`: how many times as long counts as slower [default: 1.2]
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    slower_by: Option<f64>,
    /// With `--symptom slower`: compare only this time [default: all]
    #[arg(long, value_name = "PART")]
    time: Option<Part>,
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio: &f64| *ratio > 1.0 && ratio.is_finite()).ok_or("give a number above 1")
}

impl SpeedOptions {
    pub fn require_unused(&self) -> Result<(), String> {
        match self.slower_by.is_some() || self.time.is_some() {
            true => Err("--slower-by and --time go with `--symptom slower`".to_owned()),
            false => Ok(()),
        }
    }

    pub fn limit(&self) -> f64 {
        self.slower_by.unwrap_or(DEFAULT_LIMIT)
    }

    /// What is compared between candidates like this one.
    pub fn parts(&self, candidate: &Candidate) -> Vec<Part> {
        match (self.time, candidate.subject) {
            (Some(part), _) => vec![part],
            (None, Subject::Tools) => vec![Part::Tools, Part::Compile, Part::Run],
            // More passes always take longer.
            (None, Subject::Driver | Subject::Passes) => vec![Part::Compile, Part::Run],
        }
    }
}

/// A candidate whose times would mean nothing.
pub struct Untimed {
    pub is_the_reference: bool,
    pub why: String,
}

impl Untimed {
    pub fn describe(&self, candidate: &Candidate) -> String {
        printable(&format!("cannot tell: {}\n{}", candidate.name, self.why)).replace('\n', "\n  ")
    }
}

impl TrialOptions {
    /// Adds rounds until `is_settled`, or as many as are allowed. The outer error is one that no other candidate would mend.
    pub fn compare(
        &self,
        candidates @ [reference, _]: [&Candidate; 2],
        tests: &[Test],
        is_settled: impl Fn(&Comparison) -> bool,
    ) -> Result<Result<Comparison, Untimed>, String> {
        let scratch = scratch_folder()?;
        let mut sides = Vec::new();
        for candidate in candidates {
            match self.start(candidate, scratch.path()) {
                Ok(side) => sides.push(side),
                Err(_) if is_interrupted() => return Err("interrupted".to_owned()),
                Err(why) => return Ok(Err(Untimed { is_the_reference: sides.is_empty(), why })),
            }
        }
        let rounds = (self.overrides.repeat.unwrap_or(DEFAULT_MAX_ROUNDS) as usize).max(LEAST_PAIRS);
        let mut comparison = Comparison::default();
        for round in 0..rounds {
            let mut pair = [Timing::default(); 2];
            // Each goes first in every other round, so that a drift of the machine's speed favours neither.
            for side in [round % 2, 1 - round % 2] {
                match time(candidates[side], &sides[side], tests)? {
                    Ok(timing) => pair[side] = timing,
                    Err(why) => return Ok(Err(Untimed { is_the_reference: side == 0, why })),
                }
            }
            if pair[0].clock != pair[1].clock {
                let why = format!("its steps are timed by another clock than those of {}", reference.name);
                return Ok(Err(Untimed { is_the_reference: false, why }));
            }
            comparison.pairs.push(pair);
            if is_settled(&comparison) {
                break;
            }
        }
        Ok(Ok(comparison))
    }
}

/// Or why the time says nothing.
fn time(candidate: &Candidate, side: &Side, tests: &[Test]) -> Result<Result<Timing, String>, String> {
    // A worker's driver remembers what it has compiled, and so does the folder of a sweep.
    side.supervisor.dismiss();
    let scratch = scratch_folder()?;
    let side = side.with(|options| {
        options.scratch = Some(scratch.path().to_owned());
        options.checks = Some(BTreeSet::new());
        options.checks_fail = Some("only the plain run is timed".to_owned());
        options.repeat = Some(1);
    });
    let (mut timing, mut programs_used) = (Timing::default(), BTreeSet::new());
    for test in tests {
        let verdict = match side.attempt_once(test) {
            Ok(attempt) => {
                programs_used.extend(candidate.programs_used(&attempt));
                attempt.verdict
            }
            Err(_) if is_interrupted() => return Err("interrupted".to_owned()),
            Err(why) => return Ok(Err(why)),
        };
        match verdict.outcome {
            Outcome::Pass => timing.add(&verdict),
            Outcome::Skip(why) => return Ok(Err(format!("skipped: {why}"))),
            Outcome::Fail(failure) if failure.symptom == Symptom::Invalid => return Err(failure.message),
            Outcome::Fail(failure) if failure.symptom == Symptom::Timeout => {
                return Ok(Err(format!("{}; raise --timeout, or give `--symptom timeout`", headline(&failure))));
            }
            Outcome::Fail(failure) => return Ok(Err(headline(&failure))),
        }
    }
    Ok(candidate.require_its_tools(&programs_used).map(|()| timing))
}
