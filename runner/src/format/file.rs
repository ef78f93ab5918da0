//! The top of a case file, and of `shadecheck.toml`.

use std::path::PathBuf;

use shadecheck_instrument::Check;

use super::form::form;
use super::readers::{double_bracketed, in_range};
use super::schema::{self, Schema};
use super::{
    Buffer, Build, ByName, Combination, Deferred, Form, Geometry, Keys, KnownFailure, Sampler, Scene, Shader, ShortOr,
    Step, SuiteKnownFailure, Sweep, Texture, Waiver,
};
use crate::base::{At, Parsed, Problem, Value, parse_toml};
use crate::vocabulary::{CompilerOutput, Feature, Optimize, Tool};

const FORMAT: u32 = 1;
/// The longest `timeout`, in seconds.
pub const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
/// The highest `repeat`.
pub const MAX_REPEAT: u32 = 1_000_000;
/// What `max_memory_mib` may be.
pub const MEMORY_LIMITS_MIB: std::ops::RangeInclusive<u32> = 1..=1 << 24;

table! {
    #[derive(Default)]
    pub struct Case {
        /// The version of the case format
        format: Option<u32>,
        /// A description, shown with a failure
        about: Option<String>,
        /// The URL of the report that this case pins
        bug: Option<String>,
        /// The checks to run, in place of the default set
        checks: Option<Vec<Check>>,
        /// Checks to add
        also_checks: Vec<Check>,
        /// What spirv-opt does to the module
        optimize: Option<Optimize>,
        /// Gives each step a Vulkan pipeline of its own, with its modules unchanged
        native: bool,
        /// Gives native steps robust access
        robust: bool,
        /// Features without which the test is skipped
        requires: Vec<Feature>,
        /// Seconds for compiling, and again for each run
        timeout: Option<f64> = timeout,
        /// How many times to run; every run must pass
        repeat: Option<u32> = in_range(1..=MAX_REPEAT),
        /// The iterations at which an invocation is a runaway loop
        loop_limit: Option<u32> = in_range(1..=i32::MAX as u32),
        /// Permits resources, bindings and constants that no shader uses
        allow_unused: bool,
        /// Lets the test pass on its values alone where its checks cannot run
        allow_unchecked: bool,
        /// The memory that the test may take beside its resources
        max_memory_mib: Option<u32> = in_range(MEMORY_LIMITS_MIB),
        /// Values for formulas; each combination is a test of its own
        sweep: Option<Sweep>,
        /// Shaders, by name
        shaders as "shader": ByName<Shader>,
        /// Buffers, each named like the variable that it is bound to
        buffers as "buffer": ByName<Buffer>,
        /// Textures, each named like the variable that it is bound to
        textures as "texture": ByName<Texture>,
        /// Samplers, each named like the variable that it is bound to
        samplers as "sampler": ByName<Sampler>,
        /// Triangles or boxes for scenes, by name
        geometries as "geometry": ByName<Geometry>,
        /// Acceleration structures, each named like the variable that it is bound to
        scenes as "scene": ByName<Scene>,
        /// Keys that several steps share, by name
        passes as "pass": ByName<Value>,
        /// Dispatches and draws, run in order
        steps as "step": Vec<Step> = steps,
        /// The case built in other ways, each a test of its own
        variants as "variant": ByName<Deferred<Variant>>,
        /// Records that fail nothing, in any step
        waivers as "allow": Vec<Waiver> = double_bracketed("as `[[allow]]`"),
        /// Where the case is known to fail
        known_failures as "known_failure": Vec<KnownFailure> = double_bracketed("as `[[known_failure]]`"),
    }
}

table! {
    #[derive(Default)]
    pub struct Variant {
        build as flattened: Build,
        /// What spirv-opt does to the module
        optimize: Option<Optimize>,
        /// Overrides and specialization constants, for every step
        constants: ByName<Value>,
        /// The checks to run
        checks: Option<Vec<Check>>,
    }
}

table! {
    #[derive(Default)]
    pub struct Settings {
        /// The version of the format
        format: Option<u32>,
        /// The folder of golden files
        expected: Option<PathBuf>,
        /// Where programs are
        tools: Vec<(Tool, String)>,
        /// Tools and compilers whose tests are skipped where they are missing
        optional_tools: Vec<At<String>>,
        /// Each is a list of commands with {input} and {output}
        compilers: ByName<ShortOr<Commands, Compiler>>,
        /// Checks to add to every case
        also_checks: Vec<Check>,
        /// Lets a test pass on its values alone where its checks cannot run
        allow_unchecked: bool,
        /// The memory that a test may take beside its resources, unless its case says
        max_memory_mib: Option<u32> = in_range(MEMORY_LIMITS_MIB),
        /// Records that fail no test
        waivers as "allow": Vec<Waiver> = double_bracketed("as `[[allow]]`"),
        /// Where tests are known to fail
        known_failures as "known_failure": Vec<SuiteKnownFailure> = double_bracketed("as `[[known_failure]]`"),
    }
}

table! {
    pub struct Compiler {
        /// Each is the program and its arguments, with {input} and {output}
        commands: Commands,
        /// What the last command writes; spv by default
        output: Option<CompilerOutput>,
    }
}

/// Those of one compiler.
#[derive(Clone, Debug)]
pub struct Commands(pub Vec<Vec<String>>);

form!(Commands, schema: Vec::<Vec<String>>::schema(), read: |value| commands(value).map(Self), write: |all| all.0.write());

table! {
    /// All that is read of a file before it is known to be in this format.
    pub struct Version {
        /// The version of the format
        format: Option<At<u32>> = super::readers::placed(in_range(1..=u32::MAX)),
    }
}

table! {
    /// All that is read of a case in order to list its tests.
    pub struct TestNames {
        /// The sweep
        sweep: Option<Deferred<Sweep>>,
        /// The variants
        variants as "variant": ByName<Value>,
    }
}

/// Reads the text of [`Settings`], or of a [`Case`] with no formulas.
pub fn from_text<T: Form>(text: &str) -> Result<T, Problem> {
    T::read(&document(text)?)
}

/// A case as one of its tests has it: with no sweep, and no formulas but those that use `i` or a buffer.
pub struct SettledCase {
    pub case: Case,
    pub combination: Combination,
    /// The sweep's names that no formula uses.
    pub unused_sweeps: Vec<At<String>>,
}

/// `label` is that of one of the sweep's combinations, if the case has a sweep.
pub fn settled_case(text: &str, label: Option<&str>) -> Result<SettledCase, Problem> {
    let mut document = document(text)?;
    let combination = match document.get("sweep").map(Sweep::read).transpose()? {
        Some(sweep) => sweep.combinations().find(|combination| combination.label().as_deref() == label),
        None => label.is_none().then(Combination::default),
    };
    let combination =
        combination.ok_or_else(|| document.problem("the sweep of this case changed after the run began"))?;
    let used = super::formulas::settle(&mut document, &combination)?;
    let mut case = Case::read(&document)?;
    let sweep = case.sweep.take().unwrap_or_default();
    case.known_failures.iter().flat_map(|known| &known.on).try_for_each(|on| sweep.require_values(&on.sweep))?;
    let unused_sweeps =
        combination.0.iter().map(|(name, _)| name.clone()).filter(|name| !used.contains(&name.value)).collect();
    Ok(SettledCase { case, combination, unused_sweeps })
}

fn document(text: &str) -> Parsed<Value> {
    let mut document = parse_toml(text)?;
    // Before all else, since a later format may have keys that this one lacks.
    if let Some(later) = Version::read_from(&document)?.format.filter(|version| version.value != FORMAT) {
        let advice = format!("upgrade shadecheck, which reads format {FORMAT}");
        return Err(later.problem(format!("this file is in format {}; {advice}", later.value)));
    }
    if document.get("step").is_some() {
        super::passes::expand(&mut document)?;
    }
    Ok(document)
}

pub fn case_schema() -> Schema {
    let mut schema = schema::document("shadecheck case", Case::schema());
    // Without quotes, `bind.0.1` is a table within a table.
    let binds = &mut schema["properties"]["step"]["items"]["properties"]["bind"];
    binds["patternProperties"]["^[0-9]+$"] = ByName::<super::OneOrMany<super::Bind>>::schema();
    schema
}

pub fn settings_schema() -> Schema {
    schema::document("shadecheck.toml", Settings::schema())
}

fn timeout(value: &Value) -> Parsed<f64> {
    match value.number()? {
        seconds if seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS => Ok(seconds),
        _ => Err(value.problem(format!("`timeout` is in seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))),
    }
}

fn steps(value: &Value) -> Parsed<Vec<Step>> {
    let steps = value.list().map_err(|_| value.problem("write each step as `[[step]]`, with two brackets"))?;
    let is_only_of_case = |name: &str| Case::names().contains(&name) && !Step::names().contains(&name);
    let mut keys = steps.iter().filter_map(|step| step.entries().ok()).flatten().map(|(key, _)| key);
    if let Some(key) = keys.find(|key| is_only_of_case(&key.value)) {
        return Err(key.problem(format!("unknown key `{}` in a step; move it above the first `[[step]]`", key.value)));
    }
    Vec::read(value)
}

fn commands(value: &Value) -> Parsed<Vec<Vec<String>>> {
    let command = |value: &Value| match Vec::<String>::read(value) {
        Ok(words) if !words.is_empty() => Ok(words),
        _ => Err(value.problem("a command is a list: the program, then each argument")),
    };
    let commands: Vec<Vec<String>> = value.list()?.iter().map(command).collect::<Parsed<_>>()?;
    if !commands.iter().flatten().any(|word| word.contains("{output}")) {
        return Err(value.problem("no command of this compiler writes `{output}`"));
    }
    Ok(commands)
}
