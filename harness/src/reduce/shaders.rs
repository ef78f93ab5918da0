//! Shrinking each of a case's shaders, as a module or as a source.

use std::rc::Rc;

use shadecheck_instrument::shrink::KnownValues;
use shadecheck_runner::format::{At, Shader};

use super::edits::edit;
use super::halt::Halt;
use super::reducer::Reducer;
use super::search::Shrinking;
use super::{modules, sources};

/// One of the files of the best case so far.
struct CaseFile<'a, 'b> {
    reducer: &'a mut Reducer<'b>,
    name: String,
}

impl Shrinking for CaseFile<'_, '_> {
    fn present(&self) -> Rc<[u8]> {
        self.reducer.best.files[&self.name].clone()
    }

    fn offer(&mut self, smaller: Vec<u8>) -> Result<bool, Halt> {
        let mut candidate = self.reducer.best.clone();
        candidate.files.insert(self.name.clone(), smaller.into());
        self.reducer.offer(candidate.without_what_no_module_names())
    }
}

/// `known` has the values of the shader that it names.
pub(super) fn shrink(reducer: &mut Reducer, known: Option<&(String, KnownValues)>) -> Result<(), Halt> {
    let (toolkit, nothing) = (&reducer.oracle.toolkit, KnownValues::default());
    for name in validated_modules(reducer)? {
        let known = known.filter(|(shader, _)| format!("{shader}.spv") == name).map_or(&nothing, |(_, values)| values);
        modules::shrink(&mut CaseFile { reducer, name }, toolkit, known)?;
    }
    reducer.best.sources().into_iter().try_for_each(|name| sources::shrink(&mut CaseFile { reducer, name }))
}

pub(super) fn polish(reducer: &mut Reducer) -> Result<(), Halt> {
    let toolkit = &reducer.oracle.toolkit;
    validated_modules(reducer)?
        .into_iter()
        .try_for_each(|name| modules::polish(&mut CaseFile { reducer, name }, toolkit))
}

/// Those that do without any `allow_invalid`. With that, nothing would notice a change that breaks more rules.
fn validated_modules(reducer: &mut Reducer) -> Result<Vec<String>, Halt> {
    let mut validated = Vec::new();
    for file in reducer.best.modules().map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        let is_excused = |(name, shader): &(At<String>, Shader)| {
            format!("{}.spv", name.value) == file && shader.allow_invalid.is_some()
        };
        let position = reducer.best.case.shaders.iter().position(is_excused);
        if position.map_or(Ok(true), |position| edit(reducer, |case| case.shaders[position].1.allow_invalid = None))? {
            validated.push(file);
        }
    }
    Ok(validated)
}
