//! A case's shaders and their entry points, compiled once each.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::matrix_sizes::{self, MatrixOffer};
use super::parameters::constants_for;
use crate::base::{At, Named, Problem, Source, Stop};
use crate::case::{Case, ShaderSpec, Step};
use crate::shader::needs::MatrixProduct;
use crate::shader::{CalledLibraries, Constant, Kernel, Request, Shader, Toolbox, compile};
use crate::vocabulary::{Language, Stage};

/// What sets one compilation of a shader apart from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Build {
    shader: String,
    stage: Stage,
    entry: Option<String>,
    with_lines: bool,
    call: Option<String>,
}

/// A kernel, and the values that its constants were given.
type Specialization = (Rc<Kernel>, Vec<(Constant, u64)>);

pub(crate) struct Library<'a> {
    pub(super) case: &'a Case,
    source: &'a Rc<Source>,
    tools: &'a Toolbox<'a>,
    /// The adapter's, where there is one and that is known.
    pub usual_subgroup_size: Option<u32>,
    pub matrix_products: &'a [MatrixProduct],
    shaders: HashMap<Build, Rc<Shader>>,
    kernels: Vec<Specialization>,
    called: Rc<CalledLibraries>,
}

impl<'a> Library<'a> {
    pub fn new(case: &'a Case, source: &'a Rc<Source>, tools: &'a Toolbox<'a>) -> Self {
        Self {
            case,
            source,
            tools,
            usual_subgroup_size: None,
            matrix_products: &[],
            shaders: HashMap::new(),
            kernels: Vec::new(),
            called: Rc::default(),
        }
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
            && matches!(spec.language, Some(Language::Wgsl | Language::Wesl | Language::Spv | Language::Spvasm));
        let (stage, entry) =
            if is_self_contained { (Stage::Compute, None) } else { (spec.stage.unwrap_or(stage), entry) };
        self.compiled(Request { stage, entry, with_lines, ..self.request(spec) })
    }

    /// The shader with an entry point that calls `function`.
    pub fn caller(&mut self, spec: &ShaderSpec, function: &At<String>) -> Result<Rc<Shader>, Stop> {
        let called = self.called.clone();
        self.compiled(Request { call: Some(function), libraries: Some(&called), ..self.request(spec) })
    }

    fn request<'b>(&self, spec: &'b ShaderSpec) -> Request<'b>
    where
        'a: 'b,
    {
        Request { is_swept: !self.case.combination.0.is_empty(), ..Request::new(self.source, spec) }
    }

    fn compiled(&mut self, request: Request) -> Result<Rc<Shader>, Stop> {
        let Request { spec, stage, entry, with_lines, call, .. } = request;
        let call = call.map(|function| function.value.clone());
        let build = Build { shader: spec.name.value.clone(), stage, entry: entry.map(str::to_owned), with_lines, call };
        if let Some(shader) = self.shaders.get(&build) {
            return Ok(shader.clone());
        }
        let shader = Rc::new(compile(request, self.tools)?);
        self.shaders.insert(build, shader.clone());
        Ok(shader)
    }

    /// The entry points that an assertion on a shader's output is about: all, unless it picks some.
    pub fn kernels_to_list(&mut self, spec: &ShaderSpec) -> Result<Vec<Rc<Kernel>>, Stop> {
        let wanted = spec.entry_name();
        let shader = self.shader(spec, Stage::Compute, wanted, false)?;
        let mut kernels = Vec::new();
        for &stage in Stage::ALL.iter().filter(|&&stage| spec.stage.is_none_or(|given| given == stage)) {
            for entry in shader.entries(stage).into_iter().filter(|entry| wanted.is_none_or(|name| name == entry)) {
                kernels.push(self.kernel(shader.clone(), stage, entry, None)?);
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

    pub(super) fn kernel(
        &mut self,
        shader: Rc<Shader>,
        stage: Stage,
        entry: String,
        step: Option<&Step>,
    ) -> Result<Rc<Kernel>, Stop> {
        let given = step.map_or(&[][..], |step| &step.constants);
        let subgroup_size = step.and_then(|step| step.subgroup_size).or(self.usual_subgroup_size);
        let mut constants = constants_for(&shader, given, &self.case.constants, subgroup_size)?;
        let is_same = |(it, values): &&Specialization| {
            Rc::ptr_eq(&it.shader, &shader) && it.stage == stage && it.entry == entry && *values == constants
        };
        if let Some((kernel, _)) = self.kernels.iter().find(is_same) {
            return Ok(kernel.clone());
        }
        let mut kernel = Kernel::new(shader, stage, entry, &constants)?;
        let offer = MatrixOffer { products: self.matrix_products, subgroup_size: subgroup_size.unwrap_or(1) };
        if step.is_some_and(Step::dispatches_nothing)
            && let Some((refitted, chosen)) = offer.refit(&kernel, &constants)
        {
            self.tools.warn(matrix_sizes::warning(&kernel.shader.name, &chosen));
            kernel = refitted;
            constants.extend(chosen);
        }
        let kernel = Rc::new(kernel);
        self.kernels.push((kernel.clone(), constants));
        Ok(kernel)
    }

    /// Whether `spec` is known to have `stage`: by the case's word, or from what has been compiled of it.
    pub fn declares(&self, spec: &ShaderSpec, stage: Stage) -> bool {
        let mut compiled = self.shaders.values().filter(|shader| shader.name == spec.name.value);
        spec.stage.map_or_else(|| compiled.any(|shader| shader.declares(stage)), |given| given == stage)
    }

    /// A shader or a constant that nothing uses is a test that was meant and is not made.
    pub fn require_all_used(&self) -> Result<(), Problem> {
        let shaders = || self.kernels.iter().map(|(kernel, _)| &kernel.shader);
        let is_used = |spec: &&ShaderSpec| spec.asserts() || shaders().any(|shader| shader.name == spec.name.value);
        if let Some(spec) = self.case.shaders.iter().find(|spec| !is_used(spec)) {
            return Err(spec.name.problem("no step runs this shader, and nothing is asserted of it"));
        }
        let known: BTreeSet<String> = shaders().flat_map(|shader| constant_keys(shader)).collect();
        self.case.constants.iter().try_for_each(|(key, _)| key.require_among("constant", &known))
    }
}

pub(super) fn constant_keys(shader: &Shader) -> Vec<String> {
    shader.constants().iter().flat_map(Constant::keys).collect()
}
