//! References that are worked out from the buffers as they are when a step begins.

use std::path::PathBuf;

use super::{BufferId, Resources, View};
use crate::base::{At, Parsed};
use crate::case::Case;
use crate::data::ScalarFormula;
use crate::format::Combination;

pub(crate) struct Computed {
    pub method: Method,
    /// Whole buffers: those that a formula names, in its order, or else all.
    pub inputs: Vec<View>,
}

pub(crate) enum Method {
    Formula(ScalarFormula),
    Program { words: At<Vec<String>>, folder: PathBuf },
    Function(At<String>, Combination),
}

impl Computed {
    pub(super) fn new(case: &Case, method: Method, resources: &Resources) -> Parsed<Self> {
        let ids: Vec<BufferId> = match &method {
            Method::Formula(ScalarFormula(formula)) => formula
                .value
                .buffers
                .iter()
                .map(|name| BufferId::named(case, &formula.with(name.clone())))
                .collect::<Parsed<_>>()?,
            Method::Program { .. } | Method::Function(..) => (0..case.buffers.len()).map(BufferId).collect(),
        };
        Ok(Self { method, inputs: ids.into_iter().map(|id| View::of_whole(id, resources)).collect() })
    }
}
