//! Shaders that arrive as SPIR-V, and the few edits that wgpu makes necessary.

mod assembly;
mod images;
mod known_valid;
mod layout;
mod older_tools;
mod programs;
mod reflect;
mod validate;

use std::rc::Rc;

use shadecheck_instrument::ir::spirv::{Decoration, ExecutionMode, ExecutionModel, Op};
use shadecheck_instrument::ir::{Id, Instruction, Module, Operand};

pub(super) use self::assembly::assemble;
pub(super) use self::known_valid::validate_ahead;
pub(crate) use self::older_tools::without_language;
pub(super) use self::programs::read_module;
pub(crate) use self::programs::{disassemble, normalize_for_naga, optimize};
pub(crate) use self::reflect::payload_bytes;
pub(super) use self::reflect::reflect;
pub(crate) use self::validate::{Validity, broken_rule, validate, validate_pass};
use super::Constant;
use crate::base::{Failure, Stop, Symptom};
use crate::vocabulary::Stage;

#[derive(Clone)]
pub(crate) struct SpirvShader {
    /// As it came, whatever constants are set later.
    words: Rc<[u32]>,
    plain: Module,
    /// The same module with lines and names added, if it is assembly.
    annotated: Option<Module>,
    pub validity: Validity,
}

pub(crate) fn execution_model(stage: Stage) -> ExecutionModel {
    match stage {
        Stage::Compute => ExecutionModel::GLCompute,
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::TessellationControl => ExecutionModel::TessellationControl,
        Stage::TessellationEvaluation => ExecutionModel::TessellationEvaluation,
        Stage::Geometry => ExecutionModel::Geometry,
        Stage::Task => ExecutionModel::TaskEXT,
        Stage::Mesh => ExecutionModel::MeshEXT,
        Stage::Fragment => ExecutionModel::Fragment,
    }
}

impl SpirvShader {
    pub(super) fn new(words: &[u32], validity: Validity) -> Result<Self, Stop> {
        Ok(Self { words: words.into(), plain: Module::parse(words)?, annotated: None, validity })
    }

    pub(super) fn plain(&self) -> &Module {
        &self.plain
    }

    pub(super) fn with_lines(&self) -> &Module {
        self.annotated.as_ref().unwrap_or(&self.plain)
    }

    pub(super) fn entries(&self, stage: Stage) -> Vec<String> {
        self.plain.entries().filter(|entry| entry.model == execution_model(stage)).map(|entry| entry.name).collect()
    }

    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    pub(super) fn has_local_size_id(&self) -> bool {
        self.plain.execution_modes.iter().any(is_local_size_id)
    }

    pub(super) fn constants(&self) -> Vec<Constant> {
        self.constants_by_id().map(|(_, constant)| constant).collect()
    }

    fn constants_by_id(&self) -> impl Iterator<Item = (Id, Constant)> {
        let module = self.with_lines();
        module.globals().iter().filter_map(move |inst| {
            let id = inst.result_id?;
            let constant = Constant {
                id: Some(module.decoration_value(id, None, Decoration::SpecId)?),
                name: module.name(id, None).map(str::to_owned),
                scalar: layout::scalar(module, inst.result_type?),
                has_default: true,
            };
            Some((id, constant))
        })
    }

    /// With the constants set, which wgpu cannot do for SPIR-V that it passes through.
    pub(super) fn specialized(self: &Rc<Self>, values: &[(Constant, u64)]) -> Result<Rc<Self>, Stop> {
        if values.is_empty() && !self.has_local_size_id() {
            return Ok(self.clone());
        }
        let mut copy = Self::clone(self);
        for module in [&mut copy.plain].into_iter().chain(&mut copy.annotated) {
            for (id, constant) in self.constants_by_id() {
                // Several constants may share one id, and then all take its value.
                if let Some((_, bits)) = values.iter().find(|(given, _)| given.id == constant.id) {
                    module.specialize(id, literal_bits(&constant, *bits));
                }
            }
            lower_local_size_id(module)?;
        }
        Ok(Rc::new(copy))
    }
}

/// A literal of a narrow signed type is extended by its sign.
fn literal_bits(constant: &Constant, bits: u64) -> u64 {
    match constant.scalar.filter(|scalar| scalar.is_signed()) {
        Some(scalar) => scalar.rank(bits) as u64,
        None => bits,
    }
}

fn is_local_size_id(mode: &Instruction) -> bool {
    mode.operands.get(1) == Some(&ExecutionMode::LocalSizeId.into())
}

/// Not every device has the Vulkan feature that `LocalSizeId` needs, and naga cannot read it.
fn lower_local_size_id(module: &mut Module) -> Result<(), Failure> {
    for at in 0..module.execution_modes.len() {
        let mode = &module.execution_modes[at];
        if !is_local_size_id(mode) {
            continue;
        }
        let sizes = mode.ids().skip(1).map(|id| Some(Operand::LiteralBit32(module.value(id)?.try_into().ok()?)));
        let operands = [Some(mode.operands[0].clone()), Some(ExecutionMode::LocalSize.into())].into_iter().chain(sizes);
        let unknown = || Failure::new(Symptom::Compile, "the workgroup size cannot be worked out from the constants");
        let operands = operands.collect::<Option<Vec<_>>>().ok_or_else(unknown)?;
        module.execution_modes[at] = Instruction::new(Op::ExecutionMode, None, None, operands);
    }
    Ok(())
}
