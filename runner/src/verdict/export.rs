//! A test's code as SPIR-V, for running it without its compilers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;

use crate::base::Stop;
use crate::case::Case;
use crate::plan::{BoundKernel, Plan};
use crate::shader::{Toolbox, optimize, without_language};
use crate::vocabulary::Stage;

/// What a test's variant and options come to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Export {
    /// The checks in force.
    pub checks: BTreeSet<Check>,
    /// Those of which the case or its suite waives any records.
    pub waived: BTreeSet<Check>,
    /// The stages of each step.
    pub steps: Vec<Vec<ExportedStage>>,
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
}

impl Export {
    pub(crate) fn of(case: &Case, plan: &Plan, tools: &Toolbox) -> Result<Self, Stop> {
        let export = |BoundKernel { kernel, .. }: &BoundKernel| -> Result<_, Stop> {
            // Older SPIRV-Tools have to be able to shrink it.
            let words = without_language(&optimize(kernel.named_spirv()?, case.optimize, tools)?).into_owned();
            Ok(ExportedStage { stage: kernel.stage, entry: kernel.entry.clone(), words })
        };
        let steps = plan.steps.iter().map(|step| step.stages.iter().map(export).collect());
        Ok(Self {
            checks: case.checks.clone(),
            waived: case.waivers.iter().map(|waiver| waiver.kind.value).collect(),
            steps: steps.collect::<Result<_, _>>()?,
        })
    }
}
