//! Which invocation is running. Each entry point notes that in private variables as it starts,
//! so that generated functions serve every stage.

use super::builder::Builder;
use super::recorder::Identity;
use crate::ir::spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use crate::ir::{EntryPoint, Id, Operand};
use crate::model::Result;

pub(crate) struct InWorkgroup {
    /// The workgroup's number in its dispatch.
    pub group: Id,
    /// The invocation's number in its workgroup.
    pub local: Id,
}

impl Builder<'_> {
    /// Declares the variables in `field` if they are not there yet.
    fn identity_variables<const N: usize>(&mut self, field: fn(&mut Identity) -> &mut Option<[Id; N]>) -> [Id; N] {
        let variables =
            field(&mut self.recorder.identity).unwrap_or_else(|| [(); N].map(|()| self.module.private_word()));
        *field(&mut self.recorder.identity).insert(variables)
    }

    fn load_identity<const N: usize>(&mut self, field: fn(&mut Identity) -> &mut Option<[Id; N]>) -> Result<[Id; N]> {
        let mut values = self.identity_variables(field);
        for value in &mut values {
            *value = self.load(*value)?;
        }
        Ok(values)
    }

    /// The global id, the pixel, the vertex and the instance, or the invocation and its primitive.
    pub fn coordinates(&mut self) -> Result<[Id; 3]> {
        self.load_identity(|all| &mut all.coordinates)
    }

    pub fn workgroup(&mut self) -> Result<InWorkgroup> {
        self.load_identity(|all| &mut all.workgroup).map(|[group, local]| InWorkgroup { group, local })
    }

    pub fn subgroup(&mut self) -> Result<Id> {
        Ok(self.load_identity(|all| &mut all.subgroup)?[0])
    }

    /// The invocation's number in its subgroup.
    pub fn lane(&mut self) -> Result<Id> {
        Ok(self.load_identity(|all| &mut all.lane)?[0])
    }

    /// False in a fragment that runs only for its neighbours' derivatives.
    pub fn is_not_helper(&mut self) -> Result<Id> {
        let [is_helper] = self.load_identity(|all| &mut all.is_helper)?;
        Ok(self.test_with(Op::IEqual, is_helper, 0))
    }

    /// Notes that the invocation goes on only as a helper.
    pub fn note_demotion(&mut self) {
        let [is_helper] = self.identity_variables(|all| &mut all.is_helper);
        let one = self.uint(1);
        self.effect(Op::Store, &[is_helper, one]);
    }
}

impl Identity {
    /// Emits what `entry` has to start with. What a stage does not have stays zero.
    /// `number` is its workgroup's, where that does not follow from its id.
    pub fn note(self, code: &mut Builder, entry: &EntryPoint, number: Option<Id>) -> Result<()> {
        let has_workgroups = entry.has_workgroups();
        let mut stores = Vec::new();
        if let Some(variables) = self.coordinates {
            let values = match entry.model {
                _ if has_workgroups => built_in(code, entry, BuiltIn::GlobalInvocationId)?,
                ExecutionModel::Vertex => {
                    [built_in(code, entry, BuiltIn::VertexIndex)?, built_in(code, entry, BuiltIn::InstanceIndex)?]
                        .concat()
                }
                ExecutionModel::TessellationControl | ExecutionModel::Geometry => {
                    [built_in(code, entry, BuiltIn::InvocationId)?, built_in(code, entry, BuiltIn::PrimitiveId)?]
                        .concat()
                }
                ExecutionModel::TessellationEvaluation => {
                    [vec![code.uint(0)], built_in(code, entry, BuiltIn::PrimitiveId)?].concat()
                }
                ExecutionModel::Fragment => built_in(code, entry, BuiltIn::FragCoord)?,
                _ => Vec::new(),
            };
            stores.extend(variables.into_iter().zip(values));
        }
        if let Some([group, local]) = self.workgroup.filter(|_| has_workgroups) {
            let number = number.map_or_else(|| number_in_grid(code, entry), Ok)?;
            stores.extend([(group, number), (local, built_in(code, entry, BuiltIn::LocalInvocationIndex)?[0])]);
        }
        if let Some([subgroup]) = self.subgroup.filter(|_| has_workgroups) {
            stores.push((subgroup, built_in(code, entry, BuiltIn::SubgroupId)?[0]));
        }
        if let Some([lane]) = self.lane {
            stores.push((lane, built_in(code, entry, BuiltIn::SubgroupLocalInvocationId)?[0]));
        }
        if let Some([is_helper]) = self.is_helper.filter(|_| entry.model == ExecutionModel::Fragment) {
            stores.push((is_helper, built_in(code, entry, BuiltIn::HelperInvocation)?[0]));
        }
        stores.into_iter().for_each(|(variable, value)| code.effect(Op::Store, &[variable, value]));
        Ok(())
    }
}

fn number_in_grid(code: &mut Builder, entry: &EntryPoint) -> Result<Id> {
    let ids = built_in(code, entry, BuiltIn::WorkgroupId)?;
    let counts = built_in(code, entry, BuiltIn::NumWorkgroups)?;
    let zero = code.uint(0);
    Ok(ids.into_iter().zip(counts).rev().fold(zero, |above, (id, count)| {
        let before = code.word(Op::IMul, &[above, count]);
        code.word(Op::IAdd, &[before, id])
    }))
}

/// A built-in as words, from the module's own variable for it or else from a new one.
pub(crate) fn built_in(code: &mut Builder, entry: &EntryPoint, which: BuiltIn) -> Result<Vec<Id>> {
    let module = &mut *code.module;
    let argument = [Operand::BuiltIn(which)];
    // The entry point's own comes first: an interface may name a built-in only once.
    let candidates = entry.interface.iter().copied().chain(module.variables().map(|(id, _)| id));
    let existing = candidates
        .filter(|&id| module.storage_class(id) == Some(StorageClass::Input))
        .find(|&id| module.decoration(id, None, Decoration::BuiltIn) == Some(&argument));
    let variable = existing.unwrap_or_else(|| {
        let (scalar, count) = match which {
            BuiltIn::FragCoord => (module.declare(Op::TypeFloat, None, [32u32.into()]), 4),
            BuiltIn::TessCoord => (module.declare(Op::TypeFloat, None, [32u32.into()]), 3),
            BuiltIn::HelperInvocation => (module.bool_type(), 1),
            BuiltIn::GlobalInvocationId | BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups => (module.uint_type(), 3),
            _ => (module.uint_type(), 1),
        };
        let ty = if count == 1 { scalar } else { module.vector_type(scalar, count) };
        let variable = module.variable(StorageClass::Input, ty, None);
        module.decorate(variable, Decoration::BuiltIn, &argument);
        module.generated.reads_view |= which == BuiltIn::ViewIndex;
        module.generated.reads_layer |= which == BuiltIn::Layer;
        let is_an_integer = matches!(which, BuiltIn::SubgroupLocalInvocationId | BuiltIn::ViewIndex | BuiltIn::Layer);
        if is_an_integer && entry.model == ExecutionModel::Fragment {
            module.decorate(variable, Decoration::Flat, &[]);
        }
        variable
    });
    let value = code.load(variable)?;
    let scalars = code.scalars(value)?;
    if which == BuiltIn::FragCoord {
        return Ok(scalars.into_iter().take(2).map(|centre| code.word(Op::ConvertFToU, &[centre])).collect());
    }
    scalars.into_iter().map(|scalar| Ok(code.words_of(scalar)?[0])).collect()
}
