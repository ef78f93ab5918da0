//! Whether one side is slower than another, from times that were taken in pairs. Nothing here runs anything.

use shadecheck_runner::{Clock, Verdict};

use super::candidate::Candidate;
use crate::report::Seconds;

/// Student's t for a confidence of 99%, from three pairs on.
const T_VALUES: [f64; 12] = [9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01];
pub const LEAST_PAIRS: usize = 3;
/// The least standard deviation of a ratio's logarithm that is believed. A few pairs may agree by chance.
const LEAST_DEVIATION: f64 = 0.015;

/// What a test spends its time on.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::Display)]
pub enum Part {
    /// The driver's compiling
    #[strum(to_string = "compiling")]
    Compile,
    /// Running the steps
    #[strum(to_string = "running")]
    Run,
    /// Compilers and spirv-opt
    #[strum(to_string = "the tools")]
    Tools,
}

/// What all of a case's tests took once, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    compile: f64,
    run: f64,
    tools: f64,
    pub clock: Option<Clock>,
}

impl Timing {
    pub fn add(&mut self, verdict: &Verdict) {
        self.tools += verdict.tool_seconds;
        for step in &verdict.times {
            self.compile += step.compile_seconds;
            self.run += step.run_seconds;
            self.clock = self.clock.filter(|&clock| clock == Clock::Device).or(Some(step.clock));
        }
    }

    fn of(&self, part: Part) -> f64 {
        match part {
            Part::Compile => self.compile,
            Part::Run => self.run,
            Part::Tools => self.tools,
        }
    }

    /// It is added to both sides, so that a ratio of times which are too short to measure is near 1.
    fn resolution(&self, part: Part) -> f64 {
        match part {
            Part::Run if self.clock == Some(Clock::Device) => 1e-5,
            Part::Run => 2e-3,
            Part::Compile | Part::Tools => 1e-2,
        }
    }
}

/// The other side's time over the reference's, with its confidence interval.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub estimate: f64,
    low: f64,
    high: f64,
}

impl Ratio {
    /// None if the noise reaches to both sides of `limit`.
    pub fn exceeds(self, limit: f64) -> Option<bool> {
        (self.low > limit || self.high < limit).then_some(self.low > limit)
    }

    /// Whether either side takes over `limit` times as long as the other.
    fn differs(self, limit: f64) -> Option<bool> {
        match (self.exceeds(limit), self.exceeds(limit.recip())) {
            (Some(true), _) | (_, Some(false)) => Some(true),
            (Some(false), Some(true)) => Some(false),
            _ => None,
        }
    }
}

/// The times of a reference and of another side, in that order.
#[derive(Default)]
pub struct Comparison {
    pub pairs: Vec<[Timing; 2]>,
}

impl Comparison {
    pub fn ratio(&self, part: Part) -> Ratio {
        let logarithm = |pair: &[Timing; 2]| {
            let [reference, other] = pair.map(|timing| timing.of(part) + timing.resolution(part));
            (other / reference).ln()
        };
        let count = self.pairs.len() as f64;
        let mean = self.pairs.iter().map(logarithm).sum::<f64>() / count;
        let variance = self.pairs.iter().map(|pair| (logarithm(pair) - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = match self.pairs.len().checked_sub(LEAST_PAIRS) {
            Some(more) => T_VALUES[more.min(T_VALUES.len() - 1)] * variance.sqrt().max(LEAST_DEVIATION) / count.sqrt(),
            None => f64::INFINITY,
        };
        Ratio { estimate: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp() }
    }

    fn means(&self, part: Part) -> [f64; 2] {
        [0, 1].map(|side| self.pairs.iter().map(|pair| pair[side].of(part)).sum::<f64>() / self.pairs.len() as f64)
    }

    /// Of the `parts` that differ by over `limit`, that which does by the most seconds. The outer none means too much noise.
    pub fn greatest_change(&self, parts: &[Part], limit: f64) -> Option<Option<Part>> {
        let gap = |part: Part| (self.means(part)[0] - self.means(part)[1]).abs();
        let differs = |part: Part| self.ratio(part).differs(limit);
        let changed = parts.iter().copied().filter(|&part| differs(part) == Some(true));
        let greatest = changed.max_by(|&a, &b| gap(a).total_cmp(&gap(b)));
        let is_settled = |&part: &Part| differs(part).is_some() || greatest.is_some_and(|it| gap(it) > 2.0 * gap(part));
        parts.iter().all(is_settled).then_some(greatest)
    }

    /// Whether any of `parts` takes over `limit` times as long as the reference's.
    pub fn is_slower(&self, parts: &[Part], limit: f64) -> Option<bool> {
        let answers = || parts.iter().map(|&part| self.ratio(part).exceeds(limit));
        if answers().any(|answer| answer == Some(true)) { Some(true) } else { answers().try_fold(false, |_, it| it) }
    }

    /// A line for each of `parts`.
    pub fn describe(&self, [reference, other]: [&Candidate; 2], parts: &[Part]) -> String {
        let line = |&part: &Part| {
            let ([reference, other], Ratio { estimate, low, high }) = (self.means(part), self.ratio(part));
            let [reference, other] = [reference, other].map(Seconds);
            format!("\n  {part}: {other} against {reference}, {estimate:.2} times ({low:.2} to {high:.2})")
        };
        let lines: String = parts.iter().map(line).collect();
        format!("{} against {}, in {} rounds{lines}", other.name, reference.name, self.pairs.len())
    }

    /// The same, after what they come to.
    pub fn verdict(&self, is_bad: Option<bool>, sides: [&Candidate; 2], parts: &[Part]) -> String {
        let word = is_bad.map_or("cannot tell", |is_bad| if is_bad { "bad" } else { "good" });
        format!("{word}: {}", self.describe(sides, parts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTS: [Part; 2] = [Part::Compile, Part::Run];

    /// Each row has the other side's seconds of compiling and of running, where the reference takes 0.1 and 1.
    fn against_the_reference(rows: &[(f64, f64)]) -> Comparison {
        let timing = |(compile, run)| Timing { compile, run, tools: 0.0, clock: Some(Clock::Processor) };
        Comparison { pairs: rows.iter().map(|&row| [timing((0.1, 1.0)), timing(row)]).collect() }
    }

    #[test]
    fn nothing_is_told_from_two_pairs_or_through_noise() {
        assert_eq!(against_the_reference(&[(0.1, 5.0); 2]).is_slower(&PARTS, 1.2), None);
        let noisy = against_the_reference(&[(0.1, 0.8), (0.1, 2.5), (0.1, 1.1), (0.1, 1.9)]);
        assert_eq!((noisy.is_slower(&PARTS, 1.2), noisy.greatest_change(&PARTS, 1.2)), (None, None));
    }

    #[test]
    fn a_ratio_at_the_limit_is_never_told() {
        assert_eq!(against_the_reference(&[(0.1, 1.2); 40]).is_slower(&PARTS, 1.2), None);
    }

    #[test]
    fn equal_sides_have_no_change() {
        let equal = against_the_reference(&[(0.1, 1.01), (0.101, 0.99), (0.099, 1.0)]);
        assert_eq!((equal.is_slower(&PARTS, 1.2), equal.greatest_change(&PARTS, 1.2)), (Some(false), Some(None)));
    }

    #[test]
    fn the_change_is_that_of_the_most_seconds_in_either_direction() {
        assert_eq!(against_the_reference(&[(0.4, 2.0); 3]).greatest_change(&PARTS, 1.2), Some(Some(Part::Run)));
        assert_eq!(against_the_reference(&[(0.02, 1.0); 3]).greatest_change(&PARTS, 1.2), Some(Some(Part::Compile)));
    }

    #[test]
    fn equal_sides_with_a_tenth_of_noise_are_seldom_found_to_differ() {
        let mut state = 1_u64;
        let mut noise = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            0.8 + 0.4 * (state >> 40) as f64 / f64::from(1 << 24)
        };
        let mut is_false_alarm = || {
            let rows: Vec<_> = (0..20).map(|_| (0.1 * noise(), noise())).collect();
            (1..=20)
                .find_map(|count| against_the_reference(&rows[..count]).greatest_change(&PARTS, 1.2))
                .flatten()
                .is_some()
        };
        assert!((0..1000).filter(|_| is_false_alarm()).count() <= 1);
    }
}
