//! One entry point with its constants set, as plain and as checked code.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::{Id, Module, Type};
use shadecheck_instrument::{Check, Error, LoopLocal, Options, SiteTable, Slot, instrument_parsed};

use super::call::has_rows;
use super::naga::{Lowering, Specialized, expose_mesh_outputs};
use super::unset_locals::{loop_locals, unset_locals};
use super::{Constant, Form, Interface, NagaShader, ResourceKind, Shader, SpirvShader, Toolbox, validate_pass};
use crate::base::{Failure, Stop, Symptom};
use crate::vocabulary::{Language, Stage};

pub(crate) struct Kernel {
    pub shader: Rc<Shader>,
    pub stage: Stage,
    pub entry: String,
    pub interface: Interface,
    /// The constants that the case sets.
    constants: Vec<(Constant, u64)>,
    form: KernelForm,
    computes_with_floats: OnceCell<bool>,
    loop_locals: OnceCell<Option<Vec<LoopLocal>>>,
    unset_local_without_variable: OnceCell<Option<String>>,
}

enum KernelForm {
    Naga { shader: Rc<NagaShader>, specialized: Box<Specialized> },
    Spirv(Rc<SpirvShader>),
}

/// What goes to wgpu.
#[derive(Clone, PartialEq)]
pub(crate) enum Code {
    /// wgpu compiles it, as it does an application's shader. `moved` has any slots to change first.
    Naga {
        shader: Rc<NagaShader>,
        constants: Vec<(String, f64)>,
        moved: Vec<(Slot, Slot)>,
    },
    Spirv(Vec<u32>),
}

/// An entry point with checks inserted, if it has anything to check.
pub(crate) struct Checked {
    pub words: Vec<u32>,
    pub table: SiteTable,
    /// Uniform buffers that this code reads as storage buffers.
    pub as_storage: Vec<Slot>,
}

impl Checked {
    /// Whether it does more than prove that it ran.
    pub fn has_checks(&self) -> bool {
        !self.table.sites.is_empty() || !self.table.counters.is_empty()
    }
}

/// Why some checks cannot be inserted into a valid module.
#[derive(Clone, Debug)]
pub(crate) struct Unfit(pub String);

/// Tells the kernels of one test apart, for as long as they live.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct KernelId(*const Kernel);

impl Kernel {
    pub fn id(&self) -> KernelId {
        KernelId(self)
    }

    pub fn new(shader: Rc<Shader>, stage: Stage, entry: String, constants: &[(Constant, u64)]) -> Result<Self, Stop> {
        let (mut interface, form) = match &shader.form {
            Form::Naga(naga) => {
                let specialized = Box::new(naga.specialize(stage, &entry, constants, &shader.sources)?);
                (naga.reflect(stage, &entry, &specialized), KernelForm::Naga { shader: naga.clone(), specialized })
            }
            Form::Spirv(spirv) => {
                let specialized = spirv.specialized(constants)?;
                (super::spirv::reflect(&specialized, stage, &entry)?, KernelForm::Spirv(specialized))
            }
        };
        // A caller asks for its buffers' lengths only so that they are kept.
        for resource in interface.resources.iter_mut().filter(|resource| shader.is_a_caller && has_rows(resource.slot))
        {
            if let ResourceKind::Buffer { length_is_read, .. } = &mut resource.kind {
                *length_is_read = false;
            }
        }
        Ok(Self {
            shader,
            stage,
            entry,
            interface,
            constants: constants.to_vec(),
            form,
            computes_with_floats: OnceCell::new(),
            loop_locals: OnceCell::new(),
            unset_local_without_variable: OnceCell::new(),
        })
    }

    /// The code as an application would hand it to wgpu.
    pub fn plain(&self) -> Code {
        match &self.form {
            KernelForm::Naga { shader, specialized } => {
                Code::Naga { shader: shader.clone(), constants: specialized.constants.clone(), moved: Vec::new() }
            }
            KernelForm::Spirv(shader) => Code::Spirv(shader.plain().assemble()),
        }
    }

    /// The code as SPIR-V with no checks, for tools to work on.
    pub fn plain_spirv(&self) -> Result<Vec<u32>, Stop> {
        match &self.form {
            KernelForm::Naga { specialized, .. } => Ok(specialized.to_spirv(Lowering::AsWgpuDoes)?.0),
            KernelForm::Spirv(shader) => Ok(shader.plain().assemble()),
        }
    }

    /// The slots that its code can write to. None if that cannot be told.
    pub fn written_slots(&self) -> Option<BTreeSet<Slot>> {
        let module = Module::parse(&self.plain_spirv().ok()?).ok()?;
        let entries = module.entries().filter(|entry| entry.name == self.entry);
        entries.map(|entry| module.slots_written_by(entry.function)).reduce(|all, more| &all | &more)
    }

    /// The module as it came. None if that was no SPIR-V, or if it needs `LocalSizeId` and cannot have it.
    pub fn as_written(&self, has_local_size_id: bool) -> Option<&[u32]> {
        let Form::Spirv(shader) = &self.shader.form else { return None };
        (has_local_size_id || !shader.has_local_size_id()).then(|| shader.words())
    }

    /// What a driver has to be told about [`Self::as_written`]: the id and the bytes of each constant that is set.
    pub fn specialization(&self) -> Vec<(u32, Vec<u8>)> {
        let entries = self.constants.iter().filter_map(|(constant, bits)| {
            let size = constant.scalar.map_or(size_of::<u32>(), |scalar| scalar.size());
            Some((constant.id?, bits.to_le_bytes()[..size].to_vec()))
        });
        entries.collect::<BTreeMap<_, _>>().into_iter().collect()
    }

    /// Whether it has any float operation that a driver may fuse, reorder or approximate.
    pub fn computes_with_floats(&self) -> bool {
        *self.computes_with_floats.get_or_init(|| self.has_float_arithmetic())
    }

    fn has_float_arithmetic(&self) -> bool {
        let Some(module) = self.plain_spirv().ok().and_then(|words| Module::parse(&words).ok()) else { return true };
        let is_float = |ty: Id| match module.ty(ty) {
            Ok(Type::Vector { component, .. }) => matches!(module.ty(component), Ok(Type::Float { .. })),
            Ok(Type::Float { .. } | Type::Matrix { .. } | Type::CooperativeMatrix { .. }) => true,
            _ => false,
        };
        let only_moves = |op: Op| {
            matches!(op, Op::Load | Op::CopyObject | Op::Bitcast | Op::Phi | Op::Select | Op::VectorShuffle)
                || matches!(op, Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::FunctionCall)
        };
        let entries = module.entries().filter(|entry| entry.name == self.entry).map(|entry| entry.function);
        let mut code = module.reachable(entries).into_iter().flat_map(|function| &function.body);
        code.any(|inst| inst.result_type.is_some_and(is_float) && !only_moves(inst.op()))
    }

    /// The variables that its source declares in loops. None if it has no source.
    pub fn loop_locals(&self) -> Option<Vec<LoopLocal>> {
        let find = || match (&self.form, self.shader.language) {
            (KernelForm::Spirv(shader), None | Some(Language::Glsl | Language::Hlsl | Language::Slang)) => {
                let texts = self.source_texts(shader.plain());
                (!texts.is_empty())
                    .then(|| texts.into_iter().flat_map(|(name, text)| loop_locals(name, text)).collect())
            }
            _ => Some(Vec::new()),
        };
        self.loop_locals.get_or_init(find).clone()
    }

    /// A local that its source declares with no value, and that slangc has left no variable for.
    pub fn unset_local_without_variable(&self) -> Option<&str> {
        let KernelForm::Spirv(shader) = &self.form else { return None };
        let module = Some(shader.plain()).filter(|module| module.is_made_by_slangc())?;
        let find = || {
            let variables =
                module.functions.iter().flat_map(|function| &function.body).filter(|inst| inst.is_variable());
            let kept: BTreeSet<&str> =
                variables.filter_map(|variable| module.name(variable.result_id?, None)).collect();
            self.source_texts(module)
                .into_values()
                .flat_map(unset_locals)
                .find(|name| !kept.contains(name))
                .map(str::to_owned)
        };
        self.unset_local_without_variable.get_or_init(find).as_deref()
    }

    /// By the names that `module` has for them.
    fn source_texts<'a>(&'a self, module: &'a Module) -> BTreeMap<&'a str, &'a str> {
        let sources = &self.shader.sources;
        let names = module.sources.iter().filter(|inst| inst.op() == Op::String).filter_map(|inst| inst.text(0));
        let main =
            names.filter(|name| sources.is_main(name)).filter_map(|name| Some((name, &*sources.main.as_ref()?.text)));
        sources.embedded.iter().map(|(name, text)| (&**name, &**text)).chain(main).collect()
    }

    /// The same as [`Self::plain_spirv`], with the names that assembly gives its variables.
    pub fn named_spirv(&self) -> Result<Vec<u32>, Stop> {
        let KernelForm::Spirv(shader) = &self.form else { return self.plain_spirv() };
        let mut module = shader.plain().clone();
        let named = shader.with_lines();
        for id in named.globals().iter().filter_map(|inst| inst.result_id) {
            if let (None, Some(name)) = (module.name(id, None), named.name(id, None)) {
                module.set_name(id, name);
            }
        }
        Ok(module.assemble())
    }

    /// The module that checks go into, with the user's lines, and the uniform buffers that it reads as storage buffers.
    pub fn to_be_checked(&self, options: &Options, returns_to_naga: bool) -> Result<(Module, Vec<Slot>), Stop> {
        let checks = &options.checks;
        match &self.form {
            KernelForm::Naga { shader, specialized } => {
                let sources = &self.shader.sources;
                let lowering = Lowering::ToBeChecked {
                    checks,
                    text: &shader.text,
                    returns_to_naga,
                    keeps_uncalled_functions: options.coverage,
                };
                let (words, as_storage) = specialized.to_spirv(lowering)?;
                let mut module = Module::parse(&words)?;
                if self.stage == Stage::Mesh && checks.contains(&Check::OutOfBounds) {
                    expose_mesh_outputs(&mut module, &self.entry, &shader.text);
                }
                sources.stitched.iter().for_each(|stitched| stitched.relocate(&mut module));
                Ok((module, as_storage))
            }
            KernelForm::Spirv(shader) => Ok((shader.with_lines().clone(), Vec::new())),
        }
    }

    pub fn checked(
        &self,
        options: &Options,
        returns_to_naga: bool,
        tools: &Toolbox,
    ) -> Result<Result<Checked, Unfit>, Stop> {
        let (module, as_storage) = self.to_be_checked(options, returns_to_naga)?;
        if let Some(what) = module.unreadable.as_ref().filter(|_| !options.checks.is_empty()) {
            return Ok(Err(Unfit(format!("it has an instruction that is newer than the instrumenter: {what}"))));
        }
        let words = module.assemble();
        let mut validate = if tools.options.trace { validate_pass(tools, &words)? } else { None };
        let result = match &mut validate {
            Some(validate) => {
                let mut observer = |_, module: Option<&[u32]>| module.map_or(Ok(()), &mut *validate);
                instrument_parsed(module, &words, options, Some(&mut observer))
            }
            None => instrument_parsed(module, &words, options, None),
        };
        match result {
            Ok(instrumented) => Ok(Ok(Checked { words: instrumented.words, table: instrumented.table, as_storage })),
            Err(Error::Malformed(why) | Error::Limit(why)) => Ok(Err(Unfit(why))),
            Err(error) => Err(error.into()),
        }
    }
}

/// The module has been validated by now, so what looks malformed is the limit of our own understanding.
impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let message = match error {
            Error::Malformed(why) => format!("shadecheck cannot follow this module: {why}"),
            error => error.to_string(),
        };
        Failure::new(Symptom::Compile, message).into()
    }
}
