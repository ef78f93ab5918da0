//! naga's IR to SPIR-V. Every option is pinned, so that all builds test the same code.

use std::collections::BTreeSet;

use naga::back::spv;
use naga::compact::{KeepUnused, compact};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::Capabilities;
use naga::{AddressSpace, Arena, ArraySize, Block, Expression, Handle, Module, Range, Statement, Type, TypeInner};
use shadecheck_instrument::link::with_constant_vectors_retyped;
use shadecheck_instrument::{Check, Slot};

use super::{Specialized, slot_of, validate, with_causes};
use crate::base::Stop;
use crate::shader::needs::capabilities_for_naga;
use crate::shader::sources::INLINE_STEM;

#[derive(Clone, Copy)]
pub(in crate::shader) enum Lowering<'a> {
    AsWgpuDoes,
    /// With lines, and without those of naga's safeguards that would hide a fault from a check.
    ToBeChecked {
        checks: &'a BTreeSet<Check>,
        text: &'a str,
        /// Then wgpu zeroes workgroup memory, which naga could not read back where it has atomics.
        returns_to_naga: bool,
        /// Coverage lists them.
        keeps_uncalled_functions: bool,
    },
}

impl Specialized {
    /// The words, and the uniform buffers that they declare as storage buffers.
    pub(in crate::shader) fn to_spirv(&self, lowering: Lowering) -> Result<(Vec<u32>, Vec<Slot>), Stop> {
        let failed =
            |error: String| Stop::Skip(format!("naga cannot make SPIR-V of the shader for wgpu's devices: {error}"));
        let write = |module: &Module, info| {
            let mut options = options(lowering);
            if self.enables_meshes {
                options.lang_version = (1, 4);
            }
            if !self.zeroes_workgroup_memory {
                options.zero_initialize_workgroup_memory = spv::ZeroInitializeWorkgroupMemoryMode::None;
            }
            let words = spv::write_vec(module, info, &options, None).map_err(|error| failed(with_causes(&error)))?;
            let clamps_texels = options.bounds_check_policies.image_load == BoundsCheckPolicy::Restrict
                && module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::Image { .. }));
            Ok::<_, Stop>(if clamps_texels { with_constant_vectors_retyped(words) } else { words })
        };
        let Lowering::ToBeChecked { keeps_uncalled_functions, .. } = lowering else {
            return Ok((write(&self.module, &self.info)?, Vec::new()));
        };
        let mut module = self.module.clone();
        if !keeps_uncalled_functions {
            // naga counts lines from the start of the text for every statement, so it is given none that cannot run.
            compact(&mut module, KeepUnused::No);
        }
        let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
        for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
            give_each_expression_a_line(&mut function.body, &function.expressions);
        }
        let as_storage = move_two_row_matrices_to_storage(&mut module);
        let info = validate(&module, Capabilities::all()).map_err(|error| failed(with_causes(error.as_inner())))?;
        Ok((write(&module, &info)?, as_storage))
    }
}

fn options(lowering: Lowering) -> spv::Options {
    let (checks, debug_info) = match lowering {
        Lowering::AsWgpuDoes => (None, None),
        Lowering::ToBeChecked { checks, text, .. } => (
            Some(checks),
            Some(spv::DebugInfo { source_code: text, file_name: INLINE_STEM, language: spv::SourceLanguage::WGSL }),
        ),
    };
    let is_unchecked = |check| checks.is_none_or(|checks| !checks.contains(&check));
    let unless_checked =
        |check| if is_unchecked(check) { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::FORCE_POINT_SIZE,
        fake_missing_bindings: true,
        binding_map: spv::BindingMap::default(),
        capabilities: Some(capabilities_for_naga().collect()),
        bounds_check_policies: BoundsCheckPolicies {
            index: unless_checked(Check::OutOfBounds),
            buffer: unless_checked(Check::OutOfBounds),
            image_load: unless_checked(Check::TexelOutOfBounds),
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: match lowering {
            Lowering::ToBeChecked { returns_to_naga: true, .. } => spv::ZeroInitializeWorkgroupMemoryMode::None,
            _ => spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
        },
        // Coverage would count its test as a branch of the user's.
        force_loop_bounding: checks.is_none(),
        ray_query_initialization_tracking: true,
        trace_ray_argument_validation: true,
        use_storage_input_output_16: false,
        debug_info,
        task_dispatch_limits: None,
        mesh_shader_primitive_indices_clamp: is_unchecked(Check::OutOfBounds),
        emit_int_div_checks: is_unchecked(Check::UndefinedArithmetic),
    }
}

/// naga writes one line for each statement, and evaluates a whole expression tree in one.
fn give_each_expression_a_line(block: &mut Block, expressions: &Arena<Expression>) {
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        let inner: Vec<&mut Block> = match &mut statement {
            Statement::Emit(range) => {
                for handle in range.clone() {
                    let own = Some(expressions.get_span(handle)).filter(naga::Span::is_defined);
                    block.push(Statement::Emit(Range::new_from_bounds(handle, handle)), own.unwrap_or(span));
                }
                continue;
            }
            Statement::Block(inner) => vec![inner],
            Statement::If { accept, reject, .. } => vec![accept, reject],
            Statement::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
            Statement::Loop { body, continuing, .. } => vec![body, continuing],
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|inner| give_each_expression_a_line(inner, expressions));
        block.push(statement, span);
    }
}

/// In a uniform buffer naga splits a `matCx2` into columns and picks one with a `switch`, which
/// leaves no index to check. A storage buffer has the same layout and keeps the matrix.
fn move_two_row_matrices_to_storage(module: &mut Module) -> Vec<Slot> {
    fn holds_one(types: &naga::UniqueArena<Type>, ty: Handle<Type>) -> bool {
        match &types[ty].inner {
            TypeInner::Matrix { rows, .. } => *rows == naga::VectorSize::Bi,
            TypeInner::Array { base, size: ArraySize::Constant(_), .. } => holds_one(types, *base),
            TypeInner::Struct { members, .. } => members.iter().any(|member| holds_one(types, member.ty)),
            _ => false,
        }
    }
    let mut moved = Vec::new();
    for (_, variable) in module.global_variables.iter_mut() {
        if variable.space == AddressSpace::Uniform && holds_one(&module.types, variable.ty) {
            variable.space = AddressSpace::Storage { access: naga::StorageAccess::LOAD };
            moved.extend(variable.binding.map(slot_of));
        }
    }
    moved
}
