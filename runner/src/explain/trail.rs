//! The way from where a value begins to where it ends up.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use shadecheck_instrument::replay::{Finding, Hop, Origin};
use shadecheck_instrument::shrink::Clues;
use shadecheck_instrument::trace::Unit;

use super::parts::Value;
use super::probed_code::Traceable;

/// The stage that is being looked into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Focus {
    pub step: usize,
    /// Its position in the step.
    pub stage: usize,
    /// What the step leaves here shows whether probes have changed the outcome.
    pub witness: Option<Value>,
}

/// The invocations that are traced together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Suspect {
    pub unit: Unit,
    pub lanes: (usize, usize),
}

impl Suspect {
    pub fn lanes(&self) -> Range<usize> {
        self.lanes.0..self.lanes.1
    }
}

/// The part of the way that lies in one workgroup, vertex or fragment.
pub(super) struct Leg {
    pub focus: Focus,
    pub traceable: Rc<Traceable>,
    pub suspect: Suspect,
    pub finding: Finding,
    /// For each history, how many units have this one's id. A pixel has as many fragments.
    pub units_with_id: Vec<u32>,
    pub clues: Option<Arc<Clues>>,
}

/// What the way begins with.
pub(super) enum Root {
    /// The origin of the first leg's blame.
    Instruction,
    /// The same, which reads what other invocations write at the same time.
    Order,
    /// With one side: what the case gives, since nothing on the way is wrong.
    Given,
    /// The value is otherwise with any probes in the first leg's stage.
    Hidden,
    FixedFunction {
        step: usize,
        pixel: Option<[u32; 2]>,
        part: FixedFunction,
    },
    /// The way cannot be followed any further back than this step.
    Lost {
        step: usize,
        why: String,
    },
}

#[derive(Clone, Copy)]
pub(super) enum FixedFunction {
    Coverage,
    Interpolation,
    VertexFetch,
    Tessellation,
    Blending,
    Resolve,
    Tests,
    Conversion,
    Clear,
    Copy,
}

pub(super) struct Trail {
    pub root: Root,
    /// In the order in which they ran.
    pub legs: Vec<Rc<Leg>>,
}

impl Leg {
    pub fn origin(&self) -> Option<&Origin> {
        Some(&self.finding.blame.as_ref()?.origin)
    }

    /// With only the way from the input that `is_source` picks.
    pub fn narrowed(&self, is_source: impl Fn(&Hop) -> bool) -> Rc<Self> {
        let (traceable, suspect, units_with_id) =
            (self.traceable.clone(), self.suspect.clone(), self.units_with_id.clone());
        Rc::new(Self {
            focus: self.focus,
            traceable,
            suspect,
            finding: self.finding.narrowed(is_source),
            units_with_id,
            clues: self.clues.clone(),
        })
    }

    pub fn has_a_fault(&self) -> bool {
        self.origin().is_some_and(|origin| origin.reason.is_a_fault())
    }

    /// How far apart the two sides' values are. It is infinite if only one has any.
    pub fn distance(&self) -> f64 {
        self.finding.value.zip(self.finding.good).map_or(f64::INFINITY, |(bad, good)| bad.distance(good))
    }
}

impl Trail {
    pub fn of(root: Root) -> Self {
        Self { root, legs: Vec::new() }
    }

    pub fn lost(step: usize, why: impl Into<String>) -> Self {
        Self::of(Root::Lost { step, why: why.into() })
    }

    pub fn then(mut self, leg: &Rc<Leg>) -> Self {
        self.legs.push(leg.clone());
        self
    }

    /// The instruction where it begins, if it begins at one.
    pub fn origin(&self) -> Option<(&Leg, &Origin)> {
        let first = self.legs.first().filter(|_| matches!(self.root, Root::Instruction | Root::Order))?;
        Some((first, first.origin()?))
    }

    pub fn is_a_fault(&self) -> bool {
        self.origin().is_some_and(|(_, origin)| origin.reason.is_a_fault())
    }

    /// Whether it tells less than any other trail would.
    pub fn is_vague(&self) -> bool {
        matches!(self.root, Root::Order | Root::Lost { .. })
    }
}
