//! Living with SPIRV-Tools that are older than the compiler, as a distribution's are. What they
//! have not heard of is no fault of the module.

use std::borrow::Cow;
use std::str::FromStr;

use shadecheck_instrument::ir::spirv::{Capability, ExecutionMode, Op, SourceLanguage};
use shadecheck_instrument::ir::{Module, instruction_ranges};

use crate::base::Named;
use crate::shader::Toolbox;
use crate::shader::needs::table::CAPABILITIES;
use crate::vocabulary::{Tool, dotted_numbers};

/// Where each `OpSource` has its language.
fn language_words(words: &[u32]) -> impl Iterator<Item = usize> {
    let opcode = |start: usize| words[start] & 0xffff;
    let header = instruction_ranges(words).take_while(move |range| opcode(range.start) != Op::Function as u32);
    header.filter(move |range| opcode(range.start) == Op::Source as u32 && range.len() > 1).map(|range| range.start + 1)
}

/// The module's source language, if it is one that came after the first five.
pub(super) fn newer_language(words: &[u32]) -> Option<u32> {
    language_words(words).map(|at| words[at]).find(|&language| language > SourceLanguage::HLSL as u32)
}

/// With such a language as `Unknown`. It means nothing to a tool, but one that lacks it reads no further.
pub(crate) fn without_language(words: &[u32]) -> Cow<'_, [u32]> {
    let mut plain = Cow::Borrowed(words);
    for at in language_words(words).filter(|&at| words[at] > SourceLanguage::HLSL as u32) {
        plain.to_mut()[at] = SourceLanguage::Unknown as u32;
    }
    plain
}

/// Undoes [`without_language`] in what a tool has made.
pub(super) fn restore_language(words: &mut [u32], language: u32) {
    let hidden: Vec<usize> = language_words(words).filter(|&at| words[at] == SourceLanguage::Unknown as u32).collect();
    hidden.into_iter().for_each(|at| words[at] = language);
}

/// Whether a tool says that it could not even read a module, such as `Invalid capability operand: 6022`.
pub(super) fn could_not_read(said: &str) -> bool {
    let Some((_, cause)) = said.lines().next().and_then(|line| line.split_once("Invalid ")) else { return false };
    cause.starts_with("opcode: ") || cause.starts_with("extended instruction ") || cause.contains(" operand: ")
}

/// Whether what a tool could not read is new, and not damage: our own parser reads all of the
/// module, or it declares a capability that is new to both.
pub(super) fn is_only_newer(words: &[u32]) -> bool {
    let has_newer_capability =
        |module: &Module| module.capability_numbers().any(|number| Capability::from_u32(number).is_none());
    Module::parse(words).is_ok_and(|module| !module.has_newer_parts || has_newer_capability(&module))
}

/// The name in an assembler's message such as `Invalid capability 'Foo'`, if it is really SPIR-V's.
pub(super) fn real_name_refused(said: &str) -> Option<&str> {
    let (_, cause) = said.lines().next()?.split_once("Invalid ")?;
    let mut parts = cause.split('\'');
    let what = parts.next()?.trim_end();
    let name = parts.next()?;
    let is_real = match what {
        "capability" => Capability::from_str(name).is_ok() || CAPABILITIES.iter().any(|row| row.1 == name),
        "execution mode" => ExecutionMode::from_str(name).is_ok(),
        "source language" => SourceLanguage::from_str(name).is_ok(),
        "Opcode name" => (0..=0xffff).filter_map(Op::from_u32).any(|op| format!("Op{op:?}") == name),
        _ => false,
    };
    is_real.then_some(name)
}

/// Such as `spirv-val 2023.1 is too old for this module: Invalid opcode: 4456`.
pub(super) fn too_old(tool: Tool, said: &str, tools: &Toolbox) -> String {
    let version = tools.version(tool).unwrap_or_default();
    let version = dotted_numbers(&version).next().map(|number| format!(" {number}")).unwrap_or_default();
    let first = said.lines().next().unwrap_or_default();
    let cause = first.find("Invalid ").map_or(first, |start| &first[start..]);
    format!("{}{version} is too old for this module, and says: {cause}", tool.name())
}
