//! `spirv-val`. Invalid SPIR-V is undefined behaviour in a driver, so what comes from outside naga
//! reaches one only by passing here, by being newer than the validator, or with `allow_invalid`.

use super::known_valid::{Digest, vulkan_rules};
use super::older_tools::{could_not_read, is_only_newer, too_old, without_language};
use crate::base::Stop;
use crate::shader::Toolbox;
use crate::shader::needs::Need;
use crate::vocabulary::Tool;

/// Ever looser rules for the layout of blocks, each with the Vulkan features that allow it.
const LOOSER_LAYOUTS: [(&[&str], &[&str]); 3] = [
    (&["--uniform-buffer-standard-layout"], &["uniformBufferStandardLayout", "scalarBlockLayout"]),
    (&["--scalar-block-layout"], &["scalarBlockLayout"]),
    (
        &["--scalar-block-layout", "--workgroup-scalar-block-layout"],
        &["workgroupMemoryExplicitLayoutScalarBlockLayout"],
    ),
];

/// Its number among the tools that write SPIR-V.
const NAGA: u32 = 28;
/// The rules of Vulkan's that naga breaks: by layouts where none belong, and by the semantics of `subgroupBarrier`.
const BROKEN_BY_NAGA: [&str; 2] = ["VUID-StandaloneSpirv-None-10684", "VUID-StandaloneSpirv-MemorySemantics-10870"];

/// What there is to know of a module that is not invalid.
#[derive(Clone, Default)]
pub(crate) struct Validity {
    /// Present if its blocks are packed more tightly than every device allows.
    pub layout_need: Option<Need>,
    /// Present if the validator is too old to judge, and says so.
    pub unvalidated: Option<String>,
}

enum Judgement {
    /// Under Vulkan's rules, with this one of [`LOOSER_LAYOUTS`] if it needs any.
    Valid(Option<usize>),
    /// Both have the validator's words.
    Invalid(String),
    TooNew(String),
}

fn rules_with_layout(words: &[u32], layout: Option<usize>) -> Vec<&'static str> {
    [&vulkan_rules(words)[..], layout.map_or(&[], |layout| LOOSER_LAYOUTS[layout].0)].concat()
}

/// What the validator holds against a module, if anything.
fn objection(words: &[u32], rules: &[&str], tools: &Toolbox) -> Result<Option<String>, Stop> {
    let input = tools.write("module.spv", bytemuck::cast_slice(&without_language(words)))?;
    let output = tools.run(Tool::SpirvVal, rules, &input, None)?;
    Ok((!output.succeeded).then_some(output.text))
}

/// It has put its number in either half of the word.
fn is_nagas(words: &[u32]) -> bool {
    words.get(2).is_some_and(|&generator| generator == NAGA || generator >> 16 == NAGA)
}

fn judge(words: &[u32], tools: &Toolbox) -> Result<Judgement, Stop> {
    let digest = Digest::of(words, tools);
    if digest.is_some_and(Digest::is_valid) {
        return Ok(Judgement::Valid(None));
    }
    let Some(said) = objection(words, &vulkan_rules(words), tools)? else {
        digest.into_iter().for_each(Digest::set_valid);
        return Ok(Judgement::Valid(None));
    };
    if could_not_read(&said) {
        // Under Vulkan's rules it also refuses to read what a later version of SPIR-V has.
        let is_ignorant = objection(words, &[], tools)?.is_some_and(|said| could_not_read(&said));
        return Ok(if is_ignorant && is_only_newer(words) {
            Judgement::TooNew(said)
        } else {
            Judgement::Invalid(said)
        });
    }
    // Every wgpu program gives drivers such modules. The validator stops there, so SPIR-V's own rules have to do.
    if is_nagas(words) && BROKEN_BY_NAGA.iter().any(|rule| said.contains(rule)) {
        return Ok(objection(words, &[], tools)?.map_or(Judgement::Valid(None), Judgement::Invalid));
    }
    let loosest = LOOSER_LAYOUTS.len() - 1;
    if let Some(said) = objection(words, &rules_with_layout(words, Some(loosest)), tools)? {
        return Ok(Judgement::Invalid(said));
    }
    for layout in 0..loosest {
        if objection(words, &rules_with_layout(words, Some(layout)), tools)?.is_none() {
            return Ok(Judgement::Valid(Some(layout)));
        }
    }
    Ok(Judgement::Valid(Some(loosest)))
}

/// `Ok(Err(message))` for a module that breaks Vulkan's rules.
pub(crate) fn validate(words: &[u32], tools: &Toolbox) -> Result<Result<Validity, String>, Stop> {
    Ok(match judge(words, tools)? {
        Judgement::Valid(layout) => Ok(Validity {
            layout_need: layout.map(|position| Need::any_of(LOOSER_LAYOUTS[position].1)),
            unvalidated: None,
        }),
        Judgement::TooNew(said) => {
            Ok(Validity { layout_need: None, unvalidated: Some(too_old(Tool::SpirvVal, &said, tools)) })
        }
        Judgement::Invalid(said) => Err(said),
    })
}

/// The first rule of Vulkan's that a module breaks whatever the device's features, by its id or else in the validator's words.
pub(crate) fn broken_rule(words: &[u32], tools: &Toolbox) -> Result<Option<String>, Stop> {
    let said = objection(words, &rules_with_layout(words, Some(LOOSER_LAYOUTS.len() - 1)), tools)?;
    let rule = |said: &str| {
        let id = said.split(['[', ']']).find(|part| part.starts_with("VUID-"));
        id.or(said.lines().next()).unwrap_or_default().to_owned()
    };
    Ok(said.as_deref().map(rule))
}

/// Gives what `spirv-val` holds against a module.
type Validator<'a> = Box<dyn FnMut(&[u32]) -> Result<(), String> + 'a>;

/// A validator for what is made from `original`, which holds it only to rules that `original`
/// keeps: naga's own output breaks some of Vulkan's. None if the validator is too old.
pub(crate) fn validate_pass<'a>(tools: &'a Toolbox, original: &[u32]) -> Result<Option<Validator<'a>>, Stop> {
    let rules = match judge(original, tools)? {
        Judgement::Valid(layout)
            if !is_nagas(original) || objection(original, &rules_with_layout(original, layout), tools)?.is_none() =>
        {
            rules_with_layout(original, layout)
        }
        Judgement::Valid(_) | Judgement::Invalid(_) => Vec::new(),
        Judgement::TooNew(_) => return Ok(None),
    };
    Ok(Some(Box::new(move |words: &[u32]| match objection(words, &rules, tools) {
        Ok(objection) => objection.map_or(Ok(()), Err),
        Err(stop) => Err(stop.to_string()),
    })))
}
