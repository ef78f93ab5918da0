//! What a case means: its keys with their defaults, checked as far as is possible without its shaders.

mod bind;
mod buffer;
mod draw;
mod expectation;
mod fixed_function;
mod known_failure;
mod sampler;
mod scene;
mod shader;
mod step;
#[cfg(test)]
mod tests;
mod texture;
mod vacuous;
mod variant;
mod workgroups;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shadecheck_instrument::Check;

pub(crate) use self::bind::BindSpec;
pub(crate) use self::buffer::{BufferSpec, RESULT};
pub(crate) use self::draw::{DrawSpec, Drawn};
pub(crate) use self::expectation::ExpectationSpec;
pub(crate) use self::fixed_function::Rasterization;
pub use self::known_failure::KnownFailure;
pub(crate) use self::known_failure::{Circumstances, KnownFailureSpec};
pub(crate) use self::sampler::Sampler;
pub(crate) use self::scene::{GeometrySpec, NumbersSpec};
pub(crate) use self::shader::{Build, Origin, ShaderSpec};
pub(crate) use self::step::{ActionSpec, Step};
pub(crate) use self::texture::{TextureSpec, is_png};
pub(crate) use self::variant::test_names;
use crate::base::{At, Parsed, Problem, Source, StepNames, Value};
use crate::format::{self, ByName, Combination, Form, Reference, SettledCase, Target};
use crate::vocabulary::{Feature, Optimize};

/// The time that a run may take unless the case or an option says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The memory that a test may take beside its resources, unless its case, its suite or an option says otherwise.
pub const DEFAULT_MAX_MEMORY_MIB: u32 = 3072;

#[derive(Debug)]
pub(crate) struct Case {
    pub about: Option<String>,
    pub bug: Option<String>,
    pub checks: BTreeSet<Check>,
    pub optimize: Optimize,
    /// Even the steps that wgpu can express are native.
    pub native: bool,
    /// Native plain runs have robust access.
    pub robust: bool,
    pub requires: Vec<Feature>,
    pub timeout: Duration,
    pub repeat: u32,
    pub loop_limit: Option<u32>,
    /// Bindings, constants and resources that no shader uses are no mistake.
    pub allow_unused: bool,
    /// A step whose checks cannot run is judged on its values alone.
    pub allow_unchecked: bool,
    pub max_memory_mib: Option<u32>,
    pub shaders: Vec<ShaderSpec>,
    pub buffers: Vec<BufferSpec>,
    pub textures: Vec<TextureSpec>,
    pub samplers: ByName<Sampler>,
    pub geometries: Vec<GeometrySpec>,
    pub scenes: ByName<Vec<format::Instance>>,
    pub steps: Vec<Step>,
    pub step_names: StepNames,
    pub waivers: Vec<format::Waiver>,
    pub known_failures: Vec<KnownFailureSpec>,
    /// The variant's constants, which override those of every step.
    pub constants: ByName<Value>,
    pub combination: Combination,
    /// Where its programs run.
    pub folder: PathBuf,
}

impl Case {
    /// Reads `source` as one of its tests. `sweep` is a combination's label.
    pub fn parse(source: &Source, variant: Option<&str>, sweep: Option<&str>) -> Parsed<Self> {
        let case = Self::parse_with_no_need_to_assert(source, variant, sweep)?;
        case.require_an_assertion().map(|()| case)
    }

    pub fn parse_with_no_need_to_assert(source: &Source, variant: Option<&str>, sweep: Option<&str>) -> Parsed<Self> {
        let SettledCase { case: mut file, combination, unused_sweeps } = format::settled_case(&source.text, sweep)?;
        let folder = source.path.parent().unwrap_or(Path::new(""));
        file.visit_paths(&mut |path| *path = folder.join(&path));
        let format::Case {
            format: _,
            about,
            bug,
            checks,
            also_checks,
            optimize,
            native,
            robust,
            requires,
            timeout,
            repeat,
            loop_limit,
            allow_unused,
            allow_unchecked,
            max_memory_mib,
            sweep: _,
            shaders,
            buffers,
            textures,
            samplers,
            geometries,
            passes: _,
            scenes,
            steps,
            variants,
            waivers,
            known_failures,
        } = file;
        let known_failures = known_failures.into_iter().map(|known| KnownFailureSpec::new(known, None, source));
        let mut case = Self {
            about,
            bug,
            checks: checks.map_or_else(Check::defaults, BTreeSet::from_iter),
            optimize: optimize.unwrap_or_default(),
            native,
            robust,
            requires,
            timeout: timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64),
            repeat: repeat.unwrap_or(1),
            loop_limit,
            allow_unused,
            allow_unchecked,
            max_memory_mib,
            shaders: each_named(shaders, ShaderSpec::new)?,
            buffers: each_named(buffers, BufferSpec::new)?,
            textures: each_named(textures, TextureSpec::new)?,
            samplers: samplers.into_iter().map(|(name, table)| (name, Sampler::new(table))).collect(),
            geometries: each_named(geometries, GeometrySpec::new)?,
            scenes: each_named(scenes, scene::instances)?,
            step_names: StepNames(
                (1..).zip(&steps).filter_map(|(number, step)| Some((number, step.name.clone()?.value))).collect(),
            ),
            steps: steps.into_iter().map(Step::new).collect::<Parsed<_>>()?,
            known_failures: known_failures.collect::<Parsed<_>>()?,
            waivers,
            constants: Vec::new(),
            combination,
            folder: folder.to_owned(),
        };
        case.checks.extend(also_checks);
        case.imply_result();
        variant::apply(&mut case, variants, variant)?;
        case.require_a_shader()?;
        case.refuse_vacuous_parts(&unused_sweeps)?;
        Ok(case)
    }

    /// Whether the loop limit is raised when `step` reaches it: the case neither sets it nor expects it to be reached.
    pub fn has_growing_loop_limit(&self, step: &Step) -> bool {
        self.loop_limit.is_none() && step.records.iter().all(|record| record.kind.value != Check::RunawayLoop)
    }

    pub fn draws(&self) -> impl Iterator<Item = &DrawSpec> {
        self.steps.iter().filter_map(Step::draw)
    }

    /// Every descriptor in a step's `bind`.
    pub fn binds(&self) -> impl Iterator<Item = &BindSpec> {
        self.steps.iter().flat_map(|step| &step.binds).flat_map(|(_, items)| items)
    }

    /// The targets that have the resource `name` as their `same_as`.
    pub fn compared_with(&self, name: &str) -> impl Iterator<Item = &Target> {
        let expectations = self.steps.iter().flat_map(|step| &step.expectations);
        expectations.filter_map(move |expectation| match &expectation.reference {
            Reference::SameAs(other) if other.resource.value == name => Some(&expectation.target),
            _ => None,
        })
    }

    /// Whether a step copies from or to the resource `name`.
    pub fn copies(&self, name: &str) -> bool {
        self.steps.iter().any(|step| match &step.action {
            ActionSpec::Copy(ends, _) | ActionSpec::Blit(ends, _) => ends.iter().any(|end| end.resource.value == name),
            _ => false,
        })
    }

    /// Whether a step takes its push constants from the buffer `name`.
    pub fn pushes(&self, name: &str) -> bool {
        self.steps.iter().filter_map(|step| step.push_buffer.as_ref()).any(|pushed| pushed.value == name)
    }

    /// What a function returns needs no declared buffer.
    fn imply_result(&mut self) {
        let mut names = self.buffers.iter().map(|spec| &spec.name).chain(self.textures.iter().map(|spec| &spec.name));
        if let Some(function) =
            self.steps.iter().find_map(Step::call).filter(|_| names.all(|name| name.value != RESULT))
        {
            self.buffers.push(BufferSpec::implied(function.with(RESULT.to_owned())));
        }
    }

    fn problem_at_start(&self, message: impl Into<String>) -> Problem {
        Problem::new(&self.steps.first().map_or(0..0, |step| step.span.clone()), message)
    }

    fn require_a_shader(&self) -> Parsed<()> {
        if self.shaders.is_empty() && (self.steps.is_empty() || self.steps.iter().any(Step::runs_a_shader)) {
            return Err(self.problem_at_start("this case has no shader; add `shader.main.file = \"...\"`"));
        }
        Ok(())
    }

    fn require_an_assertion(&self) -> Parsed<()> {
        if self.steps.iter().any(Step::asserts) || self.shaders.iter().any(ShaderSpec::asserts) {
            return Ok(());
        }
        let advice = "give a `[[step]]` an `expect`, a `[[step.record]]` or `completes = true`";
        Err(self.problem_at_start(format!("this case asserts nothing; {advice}")))
    }
}

fn each_named<T, S>(tables: ByName<T>, interpret: fn(At<String>, T) -> Parsed<S>) -> Parsed<Vec<S>> {
    tables.into_iter().map(|(name, table)| interpret(name, table)).collect()
}
