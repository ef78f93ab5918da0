//! Tests that take much more or much less time than they did. Each time is one measurement, so only a wide gap counts.

use std::fmt;

use shadecheck_runner::{Clock, StepTime};

use crate::report::Seconds;
use crate::results::TestResult;

const LEAST_RATIO: f64 = 1.5;
/// A worker's first pipeline also pays for starting the driver's compiler.
const LEAST_GAP_IN_COMPILING: f64 = 0.2;
const LEAST_GAP_IN_RUNNING: f64 = 0.05;
const LEAST_GAP_BY_THE_DEVICE: f64 = 0.001;

pub struct SpeedChange {
    doing: &'static str,
    /// Before and after, over all steps.
    seconds: [f64; 2],
    /// The label of the step that has changed most, if there are several.
    step: Option<String>,
}

impl SpeedChange {
    pub fn is_slower(&self) -> bool {
        self.seconds[1] > self.seconds[0]
    }
}

/// Over the steps that both have timed by one clock.
pub fn changes_of_speed(old: &TestResult, new: &TestResult) -> Vec<SpeedChange> {
    let counterpart = |before: &StepTime| {
        let at = new.times.binary_search_by_key(&before.step, |after| after.step).ok()?;
        Some(&new.times[at]).filter(|after| after.clock == before.clock)
    };
    let steps: Vec<[&StepTime; 2]> =
        old.times.iter().filter_map(|before| Some([before, counterpart(before)?])).collect();
    let change = |doing, time: fn(&StepTime) -> f64, least_gap: f64| {
        let seconds @ [before, after] = [0, 1].map(|side| steps.iter().map(|pair| time(pair[side])).sum::<f64>());
        let share = |pair: &&[&StepTime; 2]| (time(pair[1]) - time(pair[0])) / (after - before);
        let most = steps.iter().max_by(|a, b| share(a).total_cmp(&share(b))).filter(|_| steps.len() > 1);
        let is_wide = before.max(after) >= LEAST_RATIO * before.min(after) && (after - before).abs() >= least_gap;
        is_wide.then(|| SpeedChange { doing, seconds, step: most.map(|pair| new.step_names.label(pair[0].step)) })
    };
    let times = || steps.iter().flatten();
    let in_running = match times().any(|time| time.run_includes_compiling) {
        true => ("compiling or running", LEAST_GAP_IN_COMPILING),
        false if times().any(|time| time.clock == Clock::Device) => ("running", LEAST_GAP_BY_THE_DEVICE),
        false => ("running", LEAST_GAP_IN_RUNNING),
    };
    let compiling = change("compiling", |time| time.compile_seconds, LEAST_GAP_IN_COMPILING);
    compiling.into_iter().chain(change(in_running.0, |time| time.run_seconds, in_running.1)).collect()
}

impl fmt::Display for SpeedChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [before, after] = self.seconds;
        let (ratio, word) = if self.is_slower() { (after / before, "slow") } else { (before / after, "fast") };
        write!(f, "{} {} -> {} ({ratio:.1} times as {word}", self.doing, Seconds(before), Seconds(after))?;
        self.step.iter().try_for_each(|step| write!(f, ", most of all in {step}"))?;
        f.write_str(")")
    }
}
