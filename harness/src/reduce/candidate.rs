//! A case with every file that it needs.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_runner::SETTINGS_FILE;
use toml::{Table, Value};

pub const CASE_FILE: &str = "case.toml";
pub const EXPECTED_FOLDER: &str = "expected";

#[derive(Clone)]
pub struct Candidate {
    pub case: Table,
    /// By names of our own making, so that none leads out of the folder.
    pub files: BTreeMap<String, Rc<[u8]>>,
}

/// The opcode of each of a module's instructions.
fn opcodes(module: &[u8]) -> Vec<u32> {
    let words = words_from_bytes(module).unwrap_or_default();
    let starts = std::iter::successors(Some(5), |&at| Some(at + (words.get(at)? >> 16).max(1) as usize));
    starts.filter_map(|at| Some(words.get(at)? & 0xffff)).collect()
}

pub fn instruction_count(module: &[u8]) -> usize {
    opcodes(module).len()
}

pub fn undefined_values(module: &[u8]) -> usize {
    opcodes(module).into_iter().filter(|&opcode| opcode == Op::Undef as u32).count()
}

/// Whether `text` is any of the values in `value`.
pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Table(table) => table.values().any(|item| mentions(item, text)),
        _ => value.as_str() == Some(text),
    }
}

impl Candidate {
    pub fn steps(&self) -> &[Value] {
        self.case.get("step").and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn steps_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        self.case.get_mut("step").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_table_mut)
    }

    pub fn modules(&self) -> impl Iterator<Item = (&String, &Rc<[u8]>)> {
        self.files.iter().filter(|(name, _)| name.ends_with(".spv"))
    }

    /// Without the modules that no step runs, and the files that nothing names.
    pub fn pruned(mut self) -> Self {
        let (steps, files) = (Value::from(self.steps().to_vec()), &self.files);
        if let Some(Value::Table(shaders)) = self.case.get_mut("shader") {
            shaders.retain(|name, _| !files.contains_key(&format!("{name}.spv")) || mentions(&steps, name));
        }
        self.files.retain(|name, _| self.case.values().any(|value| mentions(value, name)));
        self
    }

    fn instructions(&self) -> usize {
        self.modules().map(|(_, module)| instruction_count(module)).sum()
    }

    pub fn size(&self) -> (usize, usize) {
        (self.instructions(), self.case.to_string().len())
    }

    /// All that goes in its folder, which is a suite of its own.
    pub fn files_with(&self, mut others: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
        others.extend(self.files.iter().map(|(name, bytes)| (name.clone(), bytes.to_vec())));
        others.insert(CASE_FILE.to_owned(), self.case.to_string().into_bytes());
        others.insert(SETTINGS_FILE.to_owned(), format!("expected = \"{EXPECTED_FOLDER}\"\n").into_bytes());
        others
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = |key: &str| self.case.get(key).and_then(Value::as_table).map_or(0, Table::len);
        write!(
            f,
            "steps: {}, resources: {}",
            self.steps().len(),
            count("buffer") + count("texture") + count("sampler")
        )?;
        if self.instructions() > 0 { write!(f, ", instructions: {}", self.instructions()) } else { Ok(()) }
    }
}
