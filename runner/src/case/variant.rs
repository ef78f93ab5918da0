//! `variant.NAME`: the same case, built another way.

use std::path::Path;

use super::Case;
use crate::base::{Parsed, Problem, Source, parse_toml};
use crate::format::{ByName, Deferred, Keys, TestNames, Variant};

/// The names of a case's variants, and the labels of its sweep. A file that cannot be read has none, and fails when it is run.
pub(crate) fn test_names(path: &Path) -> (Vec<String>, Vec<String>) {
    let read = || {
        let source = Source::read_toml(path)
            .ok()
            .filter(|source| source.text.contains("variant") || source.text.contains("sweep"))?;
        TestNames::read_from(&parse_toml(&source.text).ok()?).ok()
    };
    let Some(TestNames { sweep, variants }) = read() else { return Default::default() };
    let sweep = sweep.and_then(|Deferred(sweep)| sweep.ok()).unwrap_or_default();
    (
        variants.into_iter().map(|(name, _)| name.value).collect(),
        sweep.combinations().filter_map(|one| one.label()).collect(),
    )
}

pub(super) fn apply(case: &mut Case, variants: ByName<Deferred<Variant>>, wanted: Option<&str>) -> Parsed<()> {
    let names: Vec<&str> = variants.iter().map(|(name, _)| &*name.value).collect();
    case.known_failures.iter().try_for_each(|known| known.require_variants_among(&names))?;
    if wanted.is_none() && variants.is_empty() {
        return Ok(());
    }
    let Some((name, Deferred(table))) = variants.into_iter().find(|(name, _)| Some(&*name.value) == wanted) else {
        return Err(Problem::new(&(0..0), "the variants of this case changed after the run began"));
    };
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.+".contains(letter);
    if name.value.is_empty() || !name.value.chars().all(is_plain) {
        return Err(name.problem("a variant's name is made of letters, digits, `-`, `_`, `.` and `+`"));
    }
    let Variant { build, optimize, constants, checks } = table?;
    if let Some(checks) = checks {
        case.checks = checks.into_iter().collect();
    }
    case.optimize = optimize.unwrap_or(case.optimize);
    case.constants = constants;
    case.shaders.iter_mut().try_for_each(|shader| shader.build.amend(build.clone()))
}
