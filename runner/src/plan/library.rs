//! A case's shaders, compiled once each, and the choice among them and their entry points.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::parameters::constants_for;
use crate::case::Case;
use crate::case::document::Value;
use crate::case::shader::ShaderSpec;
use crate::case::step::Step;
use crate::shader::{Constant, Kernel, Language, Request, Shader, Stage, Toolbox, compile};
use crate::source::{At, Problem, Source, Span, quoted_list};
use crate::verdict::Stop;

/// What sets one compilation of a shader apart from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Build {
    shader: String,
    stage: Stage,
    entry: Option<String>,
    with_lines: bool,
}

/// A kernel, and the values that its constants were given.
type Specialization = (Rc<Kernel>, Vec<(Constant, u64)>);

pub(crate) struct Library<'a> {
    case: &'a Case,
    source: &'a Rc<Source>,
    tools: &'a Toolbox<'a>,
    shaders: HashMap<Build, Rc<Shader>>,
    kernels: Vec<Specialization>,
}

impl<'a> Library<'a> {
    pub fn new(case: &'a Case, source: &'a Rc<Source>, tools: &'a Toolbox<'a>) -> Self {
        Self { case, source, tools, shaders: HashMap::new(), kernels: Vec::new() }
    }

    /// Compiles a shader. `stage` and `entry` matter only where the source cannot say them.
    pub fn shader(
        &mut self,
        spec: &ShaderSpec,
        stage: Stage,
        entry: Option<&str>,
        with_lines: bool,
    ) -> Result<Rc<Shader>, Stop> {
        let is_self_contained = spec.build.compiler.as_ref().is_none_or(|compiler| compiler.value == "naga")
            && matches!(spec.language, Some(Language::Wgsl | Language::Spv | Language::Spvasm));
        let (stage, entry) =
            if is_self_contained { (Stage::Compute, None) } else { (spec.stage.unwrap_or(stage), entry) };
        let build = Build { shader: spec.name.value.clone(), stage, entry: entry.map(str::to_owned), with_lines };
        if let Some(shader) = self.shaders.get(&build) {
            return Ok(shader.clone());
        }
        let shader = Rc::new(compile(Request { case: self.source, spec, stage, entry, with_lines }, self.tools)?);
        self.shaders.insert(build, shader.clone());
        Ok(shader)
    }

    /// The entry points that a step runs, one for each of `stages`.
    pub fn kernels(&mut self, step: &Step, stages: &[Stage]) -> Result<Vec<Rc<Kernel>>, Stop> {
        let mut chosen = Vec::new();
        for &stage in stages {
            let spec = self.choose_shader(step.shader.as_ref(), step.entry.as_ref(), stage, &step.span)?;
            let entry = step.entry.as_ref().or(spec.entry.as_ref());
            let shader = self.shader(spec, stage, entry.map(|entry| &*entry.value), true)?;
            chosen.push((choose_entry(&shader, stage, entry, &step.span)?, stage, shader));
        }
        let known: Vec<String> =
            chosen.iter().flat_map(|it| it.2.constants()).flat_map(|it| it.keys().collect::<Vec<_>>()).collect();
        if let Some((key, _)) = step.constants.iter().find(|(key, _)| !known.contains(&key.value)) {
            return Err(Problem::unknown(&key.span, "constant", &key.value, known).into());
        }
        chosen.into_iter().map(|(entry, stage, shader)| self.kernel(shader, stage, entry, &step.constants)).collect()
    }

    /// The entry points that an assertion on a shader's output is about: all, unless it picks some.
    pub fn kernels_to_list(&mut self, spec: &ShaderSpec) -> Result<Vec<Rc<Kernel>>, Stop> {
        let wanted = spec.entry.as_ref().map(|entry| &*entry.value);
        let shader = self.shader(spec, Stage::Compute, wanted, false)?;
        let mut kernels = Vec::new();
        for &stage in Stage::ALL.iter().filter(|&&stage| spec.stage.is_none_or(|given| given == stage)) {
            for entry in shader.entries(stage).into_iter().filter(|entry| wanted.is_none_or(|name| name == entry)) {
                kernels.push(self.kernel(shader.clone(), stage, entry, &[])?);
            }
        }
        if kernels.is_empty() {
            return Err(spec
                .name
                .problem("this shader has no such entry point, so there is no output to look at")
                .into());
        }
        Ok(kernels)
    }

    fn kernel(
        &mut self,
        shader: Rc<Shader>,
        stage: Stage,
        entry: String,
        given: &[(At<String>, Value)],
    ) -> Result<Rc<Kernel>, Stop> {
        let constants = constants_for(&shader, given, &self.case.constants)?;
        let is_same = |(it, values): &&Specialization| {
            Rc::ptr_eq(&it.shader, &shader) && it.stage == stage && it.entry == entry && *values == constants
        };
        if let Some((kernel, _)) = self.kernels.iter().find(is_same) {
            return Ok(kernel.clone());
        }
        let kernel = Rc::new(Kernel::new(shader, stage, entry, &constants)?);
        self.kernels.push((kernel.clone(), constants));
        Ok(kernel)
    }

    fn choose_shader(
        &mut self,
        name: Option<&At<String>>,
        entry: Option<&At<String>>,
        stage: Stage,
        step: &Span,
    ) -> Result<&'a ShaderSpec, Stop> {
        let all = &self.case.shaders;
        if let Some(name) = name {
            let unknown = || Problem::unknown(&name.span, "shader", &name.value, all.iter().map(|it| &it.name.value));
            let spec = all.iter().find(|spec| spec.name.value == name.value).ok_or_else(unknown)?;
            return if spec.rejected.is_some() {
                Err(name.problem("a `rejected` shader cannot run").into())
            } else {
                Ok(spec)
            };
        }
        let mut candidates: Vec<&ShaderSpec> = all
            .iter()
            .filter(|spec| spec.rejected.is_none() && spec.stage.is_none_or(|given| given == stage))
            .collect();
        if candidates.len() > 1 {
            let mut offering = Vec::new();
            for spec in candidates {
                let entries =
                    self.shader(spec, Stage::Compute, spec.entry.as_ref().map(|it| &*it.value), true)?.entries(stage);
                offering.extend(entries.iter().any(|it| entry.is_none_or(|entry| entry.value == *it)).then_some(spec));
            }
            candidates = offering;
        }
        let stage = stage.name();
        match candidates[..] {
            [only] => Ok(only),
            [] => Err(Problem::new(step, format!("the case has no {stage} shader that this step could run")).into()),
            _ => {
                let names = quoted_list(candidates.iter().map(|spec| &spec.name.value));
                Err(Problem::new(step, format!("say with `shader` which {stage} shader this step runs: {names}"))
                    .into())
            }
        }
    }

    /// A shader or a constant that nothing uses is a test that was meant and is not made.
    pub fn require_all_used(&self) -> Result<(), Problem> {
        let shaders = || self.kernels.iter().map(|(kernel, _)| &kernel.shader);
        let is_used = |spec: &&ShaderSpec| spec.asserts() || shaders().any(|shader| shader.name == spec.name.value);
        if let Some(spec) = self.case.shaders.iter().find(|spec| !is_used(spec)) {
            return Err(spec.name.problem("no step runs this shader, and nothing is asserted of it"));
        }
        let known: BTreeSet<String> =
            shaders().flat_map(|shader| shader.constants()).flat_map(|it| it.keys().collect::<Vec<_>>()).collect();
        match self.case.constants.iter().find(|(key, _)| !known.contains(&key.value)) {
            Some((key, _)) => Err(Problem::unknown(&key.span, "constant", &key.value, known)),
            None => Ok(()),
        }
    }
}

fn choose_entry(shader: &Shader, stage: Stage, wanted: Option<&At<String>>, step: &Span) -> Result<String, Problem> {
    let entries = shader.entries(stage);
    let what = format!("{} entry point", stage.name());
    match (wanted, &entries[..]) {
        (Some(name), _) if entries.contains(&name.value) => Ok(name.value.clone()),
        (Some(name), _) => Err(Problem::unknown(&name.span, &what, &name.value, entries)),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err(Problem::new(step, format!("the shader `{}` has no {what}", shader.name))),
        (None, _) if entries.iter().any(|entry| entry == "main") => Ok("main".to_owned()),
        (None, _) => {
            Err(Problem::new(step, format!("say with `entry` which {what} this step runs: {}", quoted_list(entries))))
        }
    }
}
