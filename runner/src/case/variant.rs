//! `variant.NAME`: the same case, built another way.

use std::path::Path;

use super::document::{self, Parsed, Value};
use super::shader::defines;
use super::{Case, checks, optimize};
use crate::source::{Problem, Source};

const KEYS: &[&str] = &["compiler", "args", "defines", "optimize", "constants", "checks"];

/// The names of a case's variants. A file that cannot be read has none, and fails when it is run.
pub fn variant_names(path: &Path) -> Vec<String> {
    let names = || {
        let source = Source::read_toml(path).ok().filter(|source| source.text.contains("variant"))?;
        let document = document::parse(&source.text).ok()?;
        let (_, variants) = document.entries().ok()?.iter().find(|entry| entry.0.value == "variant")?;
        Some(variants.entries().ok()?.iter().map(|entry| entry.0.value.clone()).collect())
    };
    names().unwrap_or_default()
}

pub(super) fn apply(case: &mut Case, variants: Option<&Value>, wanted: Option<&str>) -> Parsed<()> {
    let variants = variants.map(Value::entries).transpose()?.unwrap_or_default();
    let names: Vec<&str> = variants.iter().map(|entry| &*entry.0.value).collect();
    case.known_failures.iter().try_for_each(|known| known.require_variants_among(&names))?;
    let (name, value) = match (wanted, variants.iter().find(|entry| Some(&*entry.0.value) == wanted)) {
        (_, Some(variant)) => variant,
        (None, _) if variants.is_empty() => return Ok(()),
        _ => return Err(Problem::new(&(0..0), "the variants of this case changed after the run began")),
    };
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.+".contains(letter);
    if name.value.is_empty() || !name.value.chars().all(is_plain) {
        return Err(name.problem("a variant's name is made of letters, digits, `-`, `_`, `.` and `+`"));
    }
    let fields = value.fields(KEYS)?;
    case.checks = fields.read("checks", checks)?.unwrap_or(std::mem::take(&mut case.checks));
    case.optimize = fields.read("optimize", optimize)?.unwrap_or(case.optimize);
    case.constants = fields.read("constants", Value::entries)?.unwrap_or_default().to_vec();
    for build in case.shaders.iter_mut().map(|shader| &mut shader.build) {
        build.compiler = fields.read("compiler", Value::text)?.or(build.compiler.take());
        build.args = fields.read("args", Value::strings)?.unwrap_or(std::mem::take(&mut build.args));
        build.defines.extend(fields.read("defines", defines)?.unwrap_or_default());
    }
    Ok(())
}
