//! A test's code as SPIR-V, for running it without its compilers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::ir::Module;
use shadecheck_instrument::{Check, Options};

use crate::base::Stop;
use crate::case::Case;
use crate::plan::{Action, BoundKernel, Plan, PlannedStep};
use crate::shader::{Toolbox, optimize, without_language};
use crate::vocabulary::{Optimize, Stage};

/// What a test's variant and options come to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Export {
    /// The checks in force.
    pub checks: BTreeSet<Check>,
    /// The level in force.
    pub optimize: Optimize,
    /// The limit that the case, its suite or an option sets.
    pub max_memory_mib: Option<u32>,
    /// Whether any of those accepts a test whose checks cannot run.
    pub allow_unchecked: bool,
    /// Those of which the case or its suite waives any records.
    pub waived: BTreeSet<Check>,
    /// The stages of each step.
    pub steps: Vec<Vec<ExportedStage>>,
    /// For each step that is a `call`, its rows. It is then a dispatch of that many workgroups.
    pub rows: Vec<Option<u32>>,
    /// The lengths of the buffers that leave theirs to a call, an undeclared `result` too.
    pub lengths: Vec<(String, u64)>,
}

/// An entry point with its constants set, optimised if the test asks for that.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExportedStage {
    /// Which stage it is.
    pub stage: Stage,
    /// The entry point's name.
    pub entry: String,
    /// The module.
    pub words: Vec<u32>,
    /// The module that `spirv-opt` was given, if it has run.
    pub unoptimized: Option<Vec<u32>>,
    /// For WGSL, the same without naga's safeguards, which would hide a fault from the checks.
    pub unguarded: Option<Vec<u32>>,
}

impl Export {
    pub(crate) fn of(case: &Case, plan: &Plan, tools: &Toolbox) -> Result<Self, Stop> {
        let export = |BoundKernel { kernel, .. }: &BoundKernel| -> Result<_, Stop> {
            // Older SPIRV-Tools have to be able to shrink it.
            let portable = |mut module: Module| {
                kernel.shader.sources.name_lines_as_stored(&mut module);
                without_language(&module.assemble()).into_owned()
            };
            let words = portable(Module::parse(&optimize(kernel.named_spirv()?, case.optimize, tools)?)?);
            let unoptimized = (case.optimize != Optimize::None).then(|| kernel.named_spirv()).transpose()?;
            let unoptimized = unoptimized.map(|words| Module::parse(&words)).transpose()?.map(portable);
            let unguarded = kernel
                .shader
                .is_nagas()
                .then(|| kernel.to_be_checked(&Options::new(case.checks.clone()), false))
                .transpose()?;
            let unguarded = unguarded.map(|(module, _)| portable(module));
            Ok(ExportedStage { stage: kernel.stage, entry: kernel.entry.clone(), words, unoptimized, unguarded })
        };
        let steps = plan.steps.iter().map(|step| step.stages.iter().map(export).collect());
        let rows = |step: &PlannedStep| match step.action {
            Action::Dispatch([rows, ..]) => step.spec.call().map(|_| rows),
            _ => None,
        };
        let open = case
            .buffers
            .iter()
            .zip(&plan.resources.buffers)
            .filter(|(spec, buffer)| !spec.states_its_length() && !buffer.bytes.is_empty());
        Ok(Self {
            optimize: case.optimize,
            max_memory_mib: case.max_memory_mib,
            allow_unchecked: case.allow_unchecked,
            rows: plan.steps.iter().map(rows).collect(),
            lengths: open.filter_map(|(_, buffer)| Some((buffer.name.clone(), buffer.runtime_len()? as u64))).collect(),
            checks: case.checks.clone(),
            waived: case.waivers.iter().map(|waiver| waiver.kind.value).collect(),
            steps: steps.collect::<Result<_, _>>()?,
        })
    }
}
