//! The loop limit of a case that sets none.
//!
//! No fixed number both lets a long loop finish and stops an endless one soon. So a step that reaches the limit runs
//! again with a higher one, for as long as such a run would be short.

use std::time::Duration;

use shadecheck_instrument::{DEFAULT_LOOP_LIMIT, MAX_LOOP_LIMIT};

/// The longest that a run with a raised limit should take. Systems reset a GPU after about two seconds.
const TIME_ON_A_GPU: Duration = Duration::from_secs(1);
const TIME_IN_SOFTWARE: Duration = Duration::from_secs(2);
/// A short run's time says little about a much longer one's.
const MAX_GROWTH: f64 = 32.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LoopLimit {
    pub iterations: u32,
    is_final: bool,
}

impl Default for LoopLimit {
    fn default() -> Self {
        Self { iterations: DEFAULT_LOOP_LIMIT, is_final: false }
    }
}

fn time_allowed(timeout: Duration, is_in_software: bool) -> Duration {
    if is_in_software { TIME_IN_SOFTWARE } else { TIME_ON_A_GPU }.min(timeout / 4)
}

impl LoopLimit {
    /// Whether a step that has ended by itself in `elapsed` might not on a slower machine.
    pub fn is_nearly_reached(self, elapsed: Duration, timeout: Duration, is_in_software: bool) -> bool {
        self.iterations > DEFAULT_LOOP_LIMIT && elapsed > time_allowed(timeout, is_in_software) / 8
    }

    pub fn extra_iterations(self) -> u32 {
        self.iterations - DEFAULT_LOOP_LIMIT
    }

    /// Raises it after a step has reached it in `elapsed`. False if the loop is now taken for endless.
    pub fn raise(&mut self, elapsed: Duration, timeout: Duration, is_in_software: bool) -> bool {
        let mut growth = time_allowed(timeout, is_in_software).div_duration_f64(elapsed).min(MAX_GROWTH);
        // The first run's time may be mostly the driver's compiling.
        if self.iterations == DEFAULT_LOOP_LIMIT && elapsed < timeout / 4 {
            growth = growth.max(2.0);
        }
        self.is_final |= growth < 2.0 || self.iterations == MAX_LOOP_LIMIT;
        if !self.is_final {
            self.iterations = (f64::from(self.iterations) * growth).min(MAX_LOOP_LIMIT.into()) as u32;
        }
        !self.is_final
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The final limit and the time of all runs, for an endless loop.
    fn endless(seconds_an_iteration: f64, seconds_to_compile: f64) -> (u32, f64) {
        let mut limit = LoopLimit::default();
        let (mut total, mut overhead) = (0.0, seconds_to_compile);
        loop {
            let seconds = f64::from(limit.iterations) * seconds_an_iteration + std::mem::take(&mut overhead);
            total += seconds;
            if !limit.raise(Duration::from_secs_f64(seconds), Duration::from_secs(60), true) {
                return (limit.iterations, total);
            }
        }
    }

    #[test]
    fn a_quick_loop_gets_many_iterations_and_an_endless_one_ends_soon() {
        for seconds in [1e-10, 1e-9, 1e-8, 1e-7, 1e-6] {
            let (iterations, total) = endless(seconds, 0.05);
            assert!(iterations == MAX_LOOP_LIMIT || f64::from(iterations) * seconds >= 1.0, "{seconds}: {iterations}");
            assert!(total < 4.0, "{seconds}: {total}");
        }
    }

    #[test]
    fn slow_compiling_does_not_keep_the_limit_low() {
        assert!(endless(1e-8, 10.0).0 >= 100_000_000);
    }

    #[test]
    fn a_run_near_its_timeout_is_not_made_longer() {
        assert_eq!(endless(40e-6, 0.0).0, DEFAULT_LOOP_LIMIT);
    }
}
