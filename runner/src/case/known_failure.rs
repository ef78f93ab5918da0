//! `[[known_failure]]`: where a test is known to fail, and how.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::document::{Fields, Parsed, Value};
use super::shader::search_text;
use crate::shader::{Tool, Toolbox, dotted_numbers};
use crate::source::{At, Problem, Source};
use crate::{Adapter, Backend, Symptom, Test};

const KEYS: &[&str] = &["test", "on", "symptom", "reason", "flaky"];
const CONDITIONS: &[&str] = &["driver", "version", "backend", "vendor", "adapter", "variant", "tool", "tool_version"];

/// A failure that is accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KnownFailure {
    /// Any one of these.
    pub symptoms: Vec<Symptom>,
    /// Why it fails.
    pub reason: String,
    /// Whether a pass is accepted too.
    pub flaky: bool,
    /// Where it is written, as `FILE:LINE`.
    pub place: String,
}

/// An empty list of conditions holds everywhere.
#[derive(Clone, Debug)]
pub(crate) struct KnownFailureSpec {
    pub failure: KnownFailure,
    tests: Vec<String>,
    drivers: Vec<String>,
    versions: Vec<VersionRange>,
    backends: Vec<Backend>,
    vendors: Vec<String>,
    adapters: Vec<String>,
    variants: Vec<At<String>>,
    tool: Option<(Tool, Vec<VersionRange>)>,
}

impl KnownFailureSpec {
    /// Those of a case, or with `names_tests` of a suite's settings.
    pub fn parse_all(fields: &Fields, source: &Source, names_tests: bool) -> Parsed<Vec<Self>> {
        if let Some(single) = fields.get("known_failure").filter(|it| it.is_table()) {
            return Err(single.problem("write each as `[[known_failure]]`, with two brackets"));
        }
        fields.each_item("known_failure", |value| Self::parse(value, source, names_tests))
    }

    fn parse(value: &Value, source: &Source, names_tests: bool) -> Parsed<Self> {
        let fields = value.fields(if names_tests { KEYS } else { &KEYS[1..] })?;
        let everywhere = value.with(super::document::Kind::Table(Vec::new()));
        let on = fields.get("on").unwrap_or(&everywhere).fields(CONDITIONS)?;
        let lower = |value: &Value| Ok(search_text(value)?.value.to_lowercase());
        let symptom = |value: &Value| value.named("symptom of a known failure", Symptom::OF_A_TEST, Symptom::name);
        fields.required("symptom")?;
        if on.get("tool_version").is_some() {
            on.required("tool")?;
        }
        let tool = on.read("tool", |value| value.named("tool", Tool::ALL, Tool::name))?;
        let tool_versions = any_of(&on, "tool_version", VersionRange::parse)?;
        Ok(Self {
            failure: KnownFailure {
                symptoms: any_of(&fields, "symptom", symptom)?,
                reason: fields.read("reason", Value::string)?.unwrap_or_default(),
                flaky: fields.flag("flaky")?,
                place: format!("{}:{}", crate::shortened(&source.path).display(), source.line_of(value.span.start)),
            },
            tests: match names_tests {
                true => fields.required("test").and(any_of(&fields, "test", |value| Ok(search_text(value)?.value)))?,
                false => Vec::new(),
            },
            drivers: any_of(&on, "driver", |value| Ok(lower(value)?.replace("lavapipe", "llvmpipe")))?,
            versions: any_of(&on, "version", VersionRange::parse)?,
            backends: any_of(&on, "backend", |value| value.named("backend", Backend::ALL, Backend::name))?,
            vendors: any_of(&on, "vendor", lower)?,
            adapters: any_of(&on, "adapter", lower)?,
            variants: any_of(&on, "variant", Value::text)?,
            tool: tool.map(|tool| (tool, tool_versions)),
        })
    }

    pub fn require_variants_among(&self, names: &[&str]) -> Parsed<()> {
        let unknown = self.variants.iter().find(|variant| !names.contains(&&*variant.value));
        unknown.map_or(Ok(()), |variant| Err(Problem::unknown(&variant.span, "variant", &variant.value, names)))
    }

    pub fn applies(&self, test: &Test, adapter: &Adapter, tools: &Toolbox) -> bool {
        let has_tool = |(tool, ranges): &(Tool, Vec<VersionRange>)| {
            let Ok(said) = tools.version(*tool) else { return false };
            holds(ranges, |range| range.contains(dotted_numbers(&said).next().unwrap_or_default()))
        };
        holds(&self.tests, |pattern| [&test.case, &test.name()].iter().any(|name| fits(pattern, name)))
            && holds(&self.drivers, |driver| *driver == adapter.driver)
            && holds(&self.versions, |range| range.contains(&adapter.version))
            && holds(&self.backends, |backend| *backend == adapter.backend)
            && holds(&self.vendors, |vendor| *vendor == adapter.vendor)
            && holds(&self.adapters, |part| adapter.name.to_lowercase().contains(part))
            && holds(&self.variants, |variant| test.variant.as_ref() == Some(&variant.value))
            && self.tool.as_ref().is_none_or(has_tool)
    }
}

fn holds<T>(alternatives: &[T], is_so: impl Fn(&T) -> bool) -> bool {
    alternatives.is_empty() || alternatives.iter().any(is_so)
}

/// One value, or a list of alternatives.
fn any_of<T>(fields: &Fields, key: &str, read: impl Fn(&Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    match fields.get(key) {
        Some(value) if value.one_or_many().is_empty() => Err(value.problem("an empty list would match nothing")),
        value => value.map_or(&[][..], Value::one_or_many).iter().map(read).collect(),
    }
}

/// `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside.and_then(|it| middle.split('*').try_fold(it, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Bounds that must all hold: for each, the orderings that it accepts.
#[derive(Clone, Debug)]
struct VersionRange(Vec<(&'static [Ordering], Vec<u64>)>);

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|part| part.parse().ok()).collect()
}

impl VersionRange {
    fn parse(value: &Value) -> Parsed<Self> {
        Self::from_text(&value.string()?)
            .ok_or_else(|| value.problem("write versions like \"<25\", \">=23.1, <24\" or \"22.3.6\""))
    }

    fn from_text(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let signs: [(&str, &[Ordering]); 6] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let bound = |text: &str| {
            signs
                .iter()
                .find_map(|(sign, accepted)| Some((*accepted, numbers(text.trim().strip_prefix(sign)?.trim())?)))
        };
        text.split(',').map(bound).collect::<Option<_>>().map(Self)
    }

    /// Only as many numbers are compared as a bound gives.
    fn contains(&self, version: &str) -> bool {
        numbers(version).is_some_and(|own| {
            let padded = |length| own.iter().chain(std::iter::repeat(&0)).take(length);
            self.0.iter().all(|(accepted, bound)| accepted.contains(&padded(bound.len()).cmp(bound)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_dotted_integers() {
        let rows = [
            ("<25", "24.10.1", true),
            ("<25", "25.0.5", false),
            ("<=25", "25.3.5", true),
            (">25", "25.3.5", false),
            (">9.9", "9.10", true),
            (">=23.1, <24", "23.3.0", true),
            (">=23.1, <24", "24.0.0", false),
            ("22.3", "22.3.6", true),
            ("=22.3.6", "22.3.60", false),
            ("<535.1.1", "535.1", true),
            ("<25", "", false),
        ];
        for (range, version, is_in) in rows {
            assert_eq!(VersionRange::from_text(range).unwrap().contains(version), is_in, "{version} {range}");
        }
        assert!(["", "<", "~25", "25.x", "<25,"].iter().all(|text| VersionRange::from_text(text).is_none()));
    }

    #[test]
    fn a_pattern_must_fit_the_whole_name() {
        assert!(fits("a/*", "a/b/c") && fits("*/b*c", "a/b/c") && fits("a", "a") && fits("*", ""));
        assert!(!fits("a", "ab") && !fits("a*a", "a") && !fits("*b*b*", "ab"));
    }
}
