//! `[[known_failure]]`: where a test is known to fail, and how.

use serde::{Deserialize, Serialize};

use crate::base::{Parsed, Source, Symptom, shortened};
use crate::format::{self, Combination, Conditions, OneOrMany, keys, spelling};
use crate::vocabulary::{Adapter, Backend, Tool, dotted_numbers};

/// A failure that is accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KnownFailure {
    /// Any one of these.
    pub symptoms: Vec<Symptom>,
    /// The steps that fail so. If there are none, it is the first step that does.
    pub steps: Vec<usize>,
    /// Why it fails.
    pub reason: String,
    /// Whether a pass is accepted too.
    pub flaky: bool,
    /// Where it is written, as `FILE:LINE`.
    pub place: String,
}

#[derive(Clone, Debug)]
pub(crate) struct KnownFailureSpec {
    pub failure: KnownFailure,
    /// Patterns of names, for one in a suite's settings.
    tests: Option<OneOrMany<String>>,
    conditions: Conditions,
}

/// What a known failure's conditions are held against.
pub(crate) struct Circumstances<'a> {
    /// Those that the test answers to.
    pub names: &'a [String],
    pub combination: &'a Combination,
    pub variant: Option<&'a str>,
    pub adapter: &'a Adapter,
    /// What a tool says of its version, if it is installed.
    pub version_of: &'a dyn Fn(Tool) -> Option<String>,
}

impl KnownFailureSpec {
    pub fn new(table: format::KnownFailure, tests: Option<OneOrMany<String>>, source: &Source) -> Parsed<Self> {
        let format::KnownFailure { on, symptom: OneOrMany(symptoms), step, reason, flaky, written } = table;
        let conditions = on.unwrap_or_default();
        if let Conditions { tool, tool_version: Some(_), written, .. } = &conditions {
            written.require(&keys![tool])?;
        }
        let place = format!("{}:{}", shortened(&source.path).display(), source.line_of(written.span.start));
        let steps = step.iter().flat_map(|all| &all.0).map(|&number| number as usize).collect();
        let failure = KnownFailure { symptoms, steps, reason: reason.unwrap_or_default(), flaky, place };
        Ok(Self { failure, tests, conditions })
    }

    pub(super) fn require_variants_among(&self, names: &[&str]) -> Parsed<()> {
        let mut variants = self.conditions.variant.iter().flat_map(|all| &all.0);
        variants.try_for_each(|variant| variant.require_among("variant", names))
    }

    /// Its patterns of tests that none of `names` fits.
    pub fn idle_patterns<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a String> {
        self.tests.iter().flat_map(|all| &all.0).filter(|pattern| !names.iter().any(|name| fits(pattern, name)))
    }

    pub fn applies(&self, here: &Circumstances) -> bool {
        let Conditions { driver, version, backend, vendor, adapter, variant, sweep, tool, tool_version, written: _ } =
            &self.conditions;
        let has_version = |said: String| {
            holds(tool_version, |range| range.contains(dotted_numbers(&said).next().unwrap_or_default()))
        };
        holds(&self.tests, |pattern| here.names.iter().any(|name| fits(pattern, name)))
            && holds(driver, |name| name.to_lowercase().replace("lavapipe", "llvmpipe") == here.adapter.driver)
            && holds(version, |range| versions(here.adapter, backend.is_some()).any(|own| range.contains(own)))
            && holds(backend, |&backend| backend == here.adapter.backend)
            && holds(vendor, |name| name.to_lowercase() == here.adapter.vendor)
            && holds(adapter, |part| here.adapter.name.to_lowercase().contains(&part.to_lowercase()))
            && holds(variant, |name| here.variant == Some(&name.value))
            && sweep.iter().all(|(name, values)| {
                values.0.iter().any(|value| here.combination.text_of(&name.value) == Some(spelling(value)))
            })
            && tool.is_none_or(|tool| (here.version_of)(tool).is_some_and(has_version))
    }
}

/// Windows numbers DX12 drivers in four parts of its own, so those count only where the backend is named.
fn versions(adapter: &Adapter, names_backend: bool) -> impl Iterator<Item = &str> {
    let of_windows = dotted_numbers(&adapter.details).next().filter(|_| adapter.backend == Backend::Dx12);
    let of_maker = Some(&*adapter.version).filter(|&version| Some(version) != of_windows);
    of_maker.into_iter().chain(of_windows.filter(|_| names_backend))
}

/// A condition that is left out holds everywhere.
fn holds<T>(alternatives: &Option<OneOrMany<T>>, is_so: impl Fn(&T) -> bool) -> bool {
    alternatives.as_ref().is_none_or(|all| all.0.iter().any(is_so))
}

/// `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside.and_then(|inside| middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_of_windows_is_not_taken_for_the_makers() {
        let adapter = |version: &str, details: &str| -> Adapter {
            let described = serde_json::json!({ "name": "", "backend": "dx12", "driver": "", "version": version, "details": details });
            serde_json::from_value(described).unwrap()
        };
        let amd = adapter("31.0.21001.45002", "31.0.21001.45002, with DXC");
        assert_eq!(versions(&amd, false).count(), 0);
        assert!(versions(&amd, true).eq(["31.0.21001.45002"]));
        let nvidia = adapter("536.23", "31.0.15.3623, with DXC");
        assert!(versions(&nvidia, false).eq(["536.23"]));
    }

    #[test]
    fn a_pattern_must_fit_the_whole_name() {
        assert!(fits("a/*", "a/b/c") && fits("*/b*c", "a/b/c") && fits("a", "a") && fits("*", ""));
        assert!(!fits("a", "ab") && !fits("a*a", "a") && !fits("*b*b*", "ab"));
    }
}
