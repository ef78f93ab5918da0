//! A test's case, read and with its suite's settings and the run's options applied.

use std::collections::BTreeSet;
use std::rc::Rc;

use shadecheck_instrument::Check;

use crate::base::{Failure, Source, Stop, Symptom};
use crate::case::Case;
use crate::shader::Toolbox;
use crate::suite::{Options, Settings, Test};
use crate::verdict::Outcome;
use crate::vocabulary::Optimize;

pub(super) fn read_files(test: &Test) -> Result<(Rc<Source>, Settings), Failure> {
    let unreadable = |error| Failure::new(Symptom::Invalid, format!("cannot read {}: {error}", test.path.display()));
    Ok((Rc::new(Source::read_toml(&test.path).map_err(unreadable)?), Settings::find(&test.path)?))
}

/// With the checks that it asks for, before any option.
pub(super) fn configured_case(test: &Test, source: &Source, tools: &Toolbox) -> Result<(Case, BTreeSet<Check>), Stop> {
    let parse = if tools.options.is_for_explaining { Case::parse_with_no_need_to_assert } else { Case::parse };
    let mut case = parse(source, test.variant.as_deref(), test.sweep.as_deref())?;
    case.checks.extend(&tools.settings.given.also_checks);
    case.waivers.extend(tools.settings.given.waivers.iter().cloned());
    case.allow_unchecked |= tools.settings.given.allow_unchecked;
    case.max_memory_mib = case.max_memory_mib.or(tools.settings.given.max_memory_mib);
    let own_checks = case.checks.clone();
    tools.options.override_keys_of(&mut case);
    tools.timeout.set(case.timeout);
    Ok((case, own_checks))
}

/// Gives `then` the test's case, with no device. A skip is a failure here.
pub(crate) fn with_case<T>(
    test: &Test,
    options: &Options,
    then: impl FnOnce(&Case, &Rc<Source>, &Toolbox) -> Result<T, Stop>,
) -> Result<T, Failure> {
    let (source, settings) = read_files(test)?;
    let tools = Toolbox::new(&settings, options);
    let result = configured_case(test, &source, &tools).and_then(|(case, _)| then(&case, &source, &tools));
    result.map_err(|stop| failure_of(stop, &source))
}

/// A skip becomes a failure too.
pub(crate) fn failure_of(stop: Stop, source: &Source) -> Failure {
    let reason = stop.to_string();
    match Outcome::of(stop, source) {
        Outcome::Fail(failure) => failure,
        Outcome::Skip(_) | Outcome::Pass => Failure::new(Symptom::Invalid, reason),
    }
}

impl Test {
    /// The level that it runs at.
    pub fn optimize(&self, options: &Options) -> Result<Optimize, Failure> {
        with_case(self, options, |case, _, _| Ok(case.optimize))
    }
}
