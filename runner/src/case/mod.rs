//! A case file, read and checked as far as is possible without its shaders.

pub(crate) mod buffer;
pub(crate) mod document;
pub(crate) mod draw;
pub(crate) mod expectation;
mod fixed_function;
pub(crate) mod known_failure;
pub(crate) mod record;
pub(crate) mod sampler;
pub(crate) mod schema;
pub(crate) mod shader;
pub(crate) mod step;
pub(crate) mod target;
pub(crate) mod texture;
mod variant;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use shadecheck_instrument::Check;

use self::buffer::BufferSpec;
use self::document::{Parsed, Value};
use self::known_failure::KnownFailureSpec;
use self::sampler::SamplerSpec;
use self::shader::ShaderSpec;
use self::step::Step;
use self::texture::TextureSpec;
pub use self::variant::variant_names;
use crate::Options;
use crate::shader::{Feature, Optimize};
use crate::source::{At, Problem, Source};

const FORMAT: u32 = 1;
/// The time that a run may take unless the case or an option says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest `timeout`, in seconds.
pub const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
/// The highest `repeat`.
pub const MAX_REPEAT: u32 = 1_000_000;

const KEYS: &[&str] = &[
    "format",
    "about",
    "bug",
    "checks",
    "also_checks",
    "optimize",
    "requires",
    "timeout",
    "repeat",
    "loop_limit",
    "allow_unused",
    "shader",
    "buffer",
    "texture",
    "sampler",
    "step",
    "variant",
    "known_failure",
];

#[derive(Debug)]
pub(crate) struct Case {
    pub about: Option<String>,
    pub bug: Option<String>,
    pub checks: BTreeSet<Check>,
    pub optimize: Optimize,
    pub requires: Vec<Feature>,
    pub timeout: Duration,
    pub repeat: u32,
    pub loop_limit: Option<u32>,
    /// Bindings, constants and resources that no shader uses are no mistake.
    pub allow_unused: bool,
    pub shaders: Vec<ShaderSpec>,
    pub buffers: Vec<BufferSpec>,
    pub textures: Vec<TextureSpec>,
    pub samplers: Vec<SamplerSpec>,
    pub steps: Vec<Step>,
    pub known_failures: Vec<KnownFailureSpec>,
    /// The variant's constants, which override those of every step.
    pub constants: Vec<(At<String>, Value)>,
}

impl Case {
    /// Reads `source` as one of its variants, or as itself.
    pub fn parse(source: &Source, variant: Option<&str>) -> Parsed<Self> {
        let document = document::parse(&source.text)?;
        refuse_later_format(&document)?;
        let fields = document.fields(KEYS)?;
        let folder = source.path.parent().unwrap_or(Path::new(""));
        let also_checks = fields.read("also_checks", checks)?.unwrap_or_default();
        let mut case = Self {
            about: fields.read("about", Value::string)?,
            bug: fields.read("bug", Value::string)?,
            checks: fields.read("checks", checks)?.unwrap_or_else(Check::defaults),
            optimize: fields.read("optimize", optimize)?.unwrap_or_default(),
            requires: fields.each_item("requires", |name| name.named("feature", Feature::ALL, Feature::name))?,
            timeout: fields.read("timeout", timeout)?.unwrap_or(DEFAULT_TIMEOUT),
            repeat: fields.read("repeat", |value| value.integer(1..=MAX_REPEAT))?.unwrap_or(1),
            loop_limit: fields.read("loop_limit", |value| value.integer(1..=i32::MAX as u32))?,
            allow_unused: fields.flag("allow_unused")?,
            shaders: fields.each_entry("shader", |name, value| ShaderSpec::parse(name, value, folder))?,
            buffers: fields.each_entry("buffer", |name, value| BufferSpec::parse(name, value, folder))?,
            textures: fields.each_entry("texture", |name, value| TextureSpec::parse(name, value, folder))?,
            samplers: fields.each_entry("sampler", SamplerSpec::parse)?,
            steps: steps(fields.get("step"), folder)?,
            known_failures: KnownFailureSpec::parse_all(&fields, source, false)?,
            constants: Vec::new(),
        };
        case.checks.extend(also_checks);
        variant::apply(&mut case, fields.get("variant"), variant)?;
        case.require_an_assertion()?;
        Ok(case)
    }

    /// Whether a step copies from or to the resource `name`.
    pub fn copies(&self, name: &str) -> bool {
        self.steps.iter().any(
            |step| matches!(&step.action, step::ActionSpec::Copy(ends) if ends.iter().any(|end| end.value == name)),
        )
    }

    pub fn override_with(&mut self, options: &Options) {
        self.checks = options.checks.clone().unwrap_or_else(|| std::mem::take(&mut self.checks));
        self.optimize = options.optimize.unwrap_or(self.optimize);
        self.timeout = options.timeout.unwrap_or(self.timeout);
        self.repeat = options.repeat.unwrap_or(self.repeat);
    }

    fn require_an_assertion(&self) -> Parsed<()> {
        let start = self.steps.first().map_or(0..0, |step| step.span.clone());
        if self.shaders.is_empty() && (self.steps.is_empty() || self.steps.iter().any(Step::runs_a_shader)) {
            return Err(Problem::new(&start, "this case has no shader; add `shader.main.file = \"...\"`"));
        }
        if self.steps.iter().any(Step::asserts) || self.shaders.iter().any(ShaderSpec::asserts) {
            return Ok(());
        }
        let advice = "give a `[[step]]` an `expect`, a `[[step.record]]` or `completes = true`";
        Err(Problem::new(&start, format!("this case asserts nothing; {advice}")))
    }
}

/// Comes before all else, since a later format may have keys that this one lacks.
pub(crate) fn refuse_later_format(document: &Value) -> Parsed<()> {
    let Some((_, value)) = document.entries()?.iter().find(|entry| entry.0.value == "format") else { return Ok(()) };
    match value.integer(1..=u32::MAX)? {
        FORMAT => Ok(()),
        later => {
            Err(value
                .problem(format!("this file is in format {later}; upgrade shadecheck, which reads format {FORMAT}")))
        }
    }
}

fn steps(value: Option<&Value>, folder: &Path) -> Parsed<Vec<Step>> {
    let Some(value) = value else { return Ok(Vec::new()) };
    let steps = value.list().map_err(|_| value.problem("write each step as `[[step]]`, with two brackets"))?;
    let misplaced = steps
        .iter()
        .filter_map(|step| step.entries().ok())
        .flatten()
        .find(|(key, _)| KEYS.contains(&&*key.value) && !step::KEYS.contains(&&*key.value));
    if let Some((key, _)) = misplaced {
        return Err(key.problem(format!("unknown key `{}` in a step; move it above the first `[[step]]`", key.value)));
    }
    steps.iter().map(|step| Step::parse(step, folder)).collect()
}

fn check(value: &Value) -> Parsed<Check> {
    value.named("check", Check::ALL, Check::name)
}

fn checks(value: &Value) -> Parsed<BTreeSet<Check>> {
    value.list()?.iter().map(check).collect()
}

fn optimize(value: &Value) -> Parsed<Optimize> {
    value.named("optimization level", Optimize::ALL, Optimize::name)
}

fn timeout(value: &Value) -> Parsed<Duration> {
    match value.number()? {
        seconds if seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(value.problem(format!("`timeout` is in seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))),
    }
}

/// A path in the case, which is relative to the case's folder.
fn path(value: &Value, folder: &Path) -> Parsed<At<std::path::PathBuf>> {
    Ok(value.with(folder.join(value.string()?)))
}
