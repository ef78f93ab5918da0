//! Looking, unasked, for a NaN behind a wrong value. It is an attempt of its own, so that nothing it does can change the verdict.

use shadecheck_runner::{Failure, Options, Symptom, Test};

use crate::supervisor::Supervisor;

/// Says where a NaN is made that reaches a value which `failure` has found wrong. `options` are those of its attempt.
pub fn note_on(failure: &Failure, test: &Test, supervisor: &Supervisor, options: &Options) -> Option<String> {
    let failed =
        failure.expectation.as_deref().filter(|it| failure.symptom == Symptom::Mismatch && it.follows_floats)?;
    let search = Options { nan_search: Some(failed.clone()), bless: false, coverage: false, ..options.clone() };
    supervisor.attempt_once(test, &search).ok()?.verdict.nan_note
}
