//! A program's modules as kernels. Each is read and validated only once.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use ash::vk::ShaderStageFlags as Flags;
use shadecheck_instrument::ir::spirv::{BuiltIn, Decoration};
use shadecheck_instrument::ir::{Module, words_from_bytes};
use shadecheck_layer::spool::{self, MODULE};

use super::addresses::AddressSources;
use super::constants::constants;
use crate::base::{At, Named, Stop, Value};
use crate::format::{self, ByName};
use crate::gpu::stage_flags;
use crate::shader::{Kernel, Shader, Toolbox, broken_rule};
use crate::tasks::lone::compiled;
use crate::vocabulary::Stage;

pub(super) struct RecordedModule {
    pub bytes: Vec<u8>,
    /// Why `spirv-val` refuses it, if it does.
    pub broken_rule: Option<String>,
    pub address_sources: AddressSources,
    /// Whether it can tell where in its buffers a draw's vertices and instances start.
    pub reads_vertex_numbers: bool,
    pub chooses_a_viewport: bool,
    shader: Rc<Shader>,
}

pub(super) struct RecordedStage {
    pub module: Rc<RecordedModule>,
    pub kernel: Kernel,
    /// As a step lists them.
    pub constants: ByName<Value>,
}

#[derive(Default)]
pub(super) struct Shaders {
    modules: HashMap<String, Result<Rc<RecordedModule>, String>>,
    stages: HashMap<spool::Stage, Rc<RecordedStage>>,
}

impl Shaders {
    /// `folder` has the module.
    pub fn stage(&mut self, stage: &spool::Stage, folder: &Path, tools: &Toolbox) -> Result<Rc<RecordedStage>, String> {
        if let Some(known) = self.stages.get(stage) {
            return Ok(known.clone());
        }
        let read = || RecordedModule::read(&folder.join(format!("{}.{MODULE}", stage.module)), tools);
        let module = self
            .modules
            .entry(stage.module.clone())
            .or_insert_with(|| read().map(Rc::new).map_err(|stop| stop.to_string()));
        let (module, kind) = (module.clone()?, Flags::from_raw(stage.kind));
        let known = Stage::ALL.iter().copied().find(|&own| stage_flags([own]) == kind);
        let kind = known.ok_or_else(|| format!("it has a stage {kind:?}"))?;
        let (bits, constants) = constants(&module.shader, &stage.constants);
        let kernel =
            Kernel::new(module.shader.clone(), kind, stage.entry.clone(), &bits).map_err(|stop| stop.to_string())?;
        Ok(self.stages.entry(stage.clone()).or_insert(Rc::new(RecordedStage { module, kernel, constants })).clone())
    }
}

impl RecordedModule {
    fn read(path: &Path, tools: &Toolbox) -> Result<Self, Stop> {
        let bytes = std::fs::read(path).map_err(|error| At::from(path.to_owned()).unreadable(error))?;
        let words = words_from_bytes(&bytes)?;
        let unvalidated =
            format::Shader { allow_invalid: Some("a driver took it".into()), ..format::Shader::in_file(path) };
        let module = Module::parse(&words)?;
        let has_any = |wanted: &[BuiltIn]| {
            let mut own =
                module.variables().filter_map(|(id, _)| module.decoration_value(id, None, Decoration::BuiltIn));
            own.any(|own| wanted.iter().any(|&it| it as u32 == own))
        };
        Ok(Self {
            shader: compiled(&unvalidated, None, tools)?,
            broken_rule: broken_rule(&words, tools)?,
            address_sources: AddressSources::of(&module),
            reads_vertex_numbers: has_any(&[
                BuiltIn::VertexIndex,
                BuiltIn::BaseVertex,
                BuiltIn::InstanceIndex,
                BuiltIn::BaseInstance,
            ]),
            chooses_a_viewport: has_any(&[BuiltIn::ViewportIndex]),
            bytes,
        })
    }
}

impl RecordedStage {
    /// Its entry point, if its module has others for that stage.
    pub fn chosen_entry(&self) -> Option<At<String>> {
        (self.kernel.shader.entries(self.kernel.stage).len() > 1).then(|| self.kernel.entry.clone().into())
    }
}
