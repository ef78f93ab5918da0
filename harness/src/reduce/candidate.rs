//! A case with every file that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::{instruction_ranges, words_from_bytes};
use shadecheck_runner::format::{self, Form, ShortOr, Step};
use shadecheck_runner::{SETTINGS_FILE, Tool};

pub const CASE_FILE: &str = "case.toml";
pub const EXPECTED_FOLDER: &str = "expected";

#[derive(Clone)]
pub struct Candidate {
    pub case: format::Case,
    /// By names of our own making, so that none leads out of the folder.
    pub files: BTreeMap<String, Rc<[u8]>>,
}

/// The opcode of each of a module's instructions.
fn opcodes(module: &[u8]) -> Vec<u32> {
    let words = words_from_bytes(module).unwrap_or_default();
    instruction_ranges(&words).map(|range| words[range.start] & 0xffff).collect()
}

pub fn instruction_count(module: &[u8]) -> usize {
    opcodes(module).len()
}

pub fn undefined_values(module: &[u8]) -> usize {
    opcodes(module).into_iter().filter(|&opcode| opcode == Op::Undef as u32).count()
}

/// The settings that make a candidate's folder a suite of its own.
pub fn settings(tools: &BTreeMap<Tool, PathBuf>) -> Vec<u8> {
    let tools = tools.iter().map(|(&tool, path)| (tool, path.to_string_lossy().into_owned())).collect();
    format::to_text(&format::Settings { expected: Some(EXPECTED_FOLDER.into()), tools, ..Default::default() })
        .into_bytes()
}

fn shaders_named_by(step: &Step) -> impl Iterator<Item = &str> {
    let state = &step.state;
    let optional =
        [&state.task, &state.tessellation_control, &state.tessellation_evaluation, &state.geometry, &state.fragment]
            .into_iter()
            .flatten()
            .filter_map(|stage| stage.choice());
    let of_stages =
        [&state.vertex, &state.mesh].into_iter().flatten().chain(optional).filter_map(|stage| match stage {
            ShortOr::Short(name) => Some(name),
            ShortOr::Table(table) => table.shader.as_ref(),
        });
    of_stages.chain(&step.shader).map(|name| &*name.value)
}

impl Candidate {
    pub fn text(&self) -> String {
        format::to_text(&self.case)
    }

    pub fn modules(&self) -> impl Iterator<Item = (&String, &Rc<[u8]>)> {
        self.files.iter().filter(|(name, _)| name.ends_with(".spv"))
    }

    /// Without the modules that no step runs, and the files that nothing names.
    pub fn pruned(mut self) -> Self {
        let run: BTreeSet<&str> = self.case.steps.iter().flat_map(shaders_named_by).collect();
        let is_module = |name: &str| self.files.contains_key(&format!("{name}.spv"));
        self.case.shaders.retain(|(name, _)| !is_module(&name.value) || run.contains(&*name.value));
        let mut named = BTreeSet::new();
        self.case.visit_paths(&mut |path| _ = named.insert(path.clone()));
        self.files.retain(|name, _| named.contains(&PathBuf::from(name)));
        self
    }

    fn instructions(&self) -> usize {
        self.modules().map(|(_, module)| instruction_count(module)).sum()
    }

    pub fn size(&self) -> (usize, usize) {
        (self.instructions(), self.text().len())
    }

    /// All that goes in its folder.
    pub fn files_with(&self, mut others: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
        others.extend(self.files.iter().map(|(name, bytes)| (name.clone(), bytes.to_vec())));
        others.insert(CASE_FILE.to_owned(), self.text().into_bytes());
        others.entry(SETTINGS_FILE.to_owned()).or_insert_with(|| settings(&BTreeMap::new()));
        others
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format::Case { steps, buffers, textures, samplers, geometries, scenes, .. } = &self.case;
        let resources = buffers.len() + textures.len() + samplers.len() + geometries.len() + scenes.len();
        write!(f, "steps: {}, resources: {resources}", steps.len())?;
        if self.instructions() > 0 { write!(f, ", instructions: {}", self.instructions()) } else { Ok(()) }
    }
}
