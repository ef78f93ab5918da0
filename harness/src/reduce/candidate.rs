//! A case with every file that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use shadecheck_runner::format::{self, Form, ShaderSource, ShortOr, Step};
use shadecheck_runner::{SETTINGS_FILE, Tool};

use super::modules::instruction_count;

pub const CASE_FILE: &str = "case.toml";
pub const EXPECTED_FOLDER: &str = "expected";

#[derive(Clone)]
pub struct Candidate {
    pub case: format::Case,
    /// By names of our own making, so that none leads out of the folder.
    pub files: BTreeMap<String, Rc<[u8]>>,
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

    /// The names of the files that hold its other shaders.
    pub fn sources(&self) -> Vec<String> {
        let files = self.case.shaders.iter().filter_map(|(_, shader)| match shader.source.as_ref()? {
            ShaderSource::File(file) => file.value.to_str().filter(|name| self.files.contains_key(*name)),
            _ => None,
        });
        files.filter(|name| !name.ends_with(".spv")).map(str::to_owned).collect()
    }

    /// Without the buffers that take their layout from a variable which has gone.
    pub fn without_what_no_module_names(mut self) -> Self {
        let mut rest = self.case.clone();
        rest.buffers.iter_mut().for_each(|(name, _)| *name = "_".into());
        let rest = format::to_text(&rest);
        let is_in = |file: &[u8], name: &str| file.windows(name.len().max(1)).any(|piece| piece == name.as_bytes());
        let is_named = |name: &str| rest.contains(name) || self.files.values().any(|file| is_in(file, name));
        self.case.buffers.retain(|(name, _)| is_named(&name.value));
        self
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
        (
            self.instructions(),
            self.text().len() + self.sources().iter().map(|name| self.files[name].len()).sum::<usize>(),
        )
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
