//! Making cases of the work that the layer has taken from a program.

mod addresses;
mod buffer_uses;
mod buffers;
mod constants;
mod cut;
mod draft;
mod draw;
mod fetched;
mod geometry;
mod prepared;
mod reach;
mod region;
mod shaders;
mod span;
mod states;
mod steps;
mod textures;
mod tolerance;
mod transfers;
mod values;
mod written;

use std::collections::HashSet;
use std::path::Path;

use shadecheck_layer::spool::{Operation, Work};

pub use self::cut::Cut;
use self::cut::Replayed;
use self::draft::Draft;
use self::prepared::Prepared;
pub use self::reach::Reach;
use self::shaders::Shaders;
pub use self::span::Span;
pub use self::steps::Expects;
use self::steps::Placement;
pub use self::written::{RecordedCase, unused_name};
use crate::base::Failure;
use crate::explain::{Participant, with_playback};
use crate::format;
use crate::shader::Toolbox;
use crate::suite::{Options, Settings, Test};

/// Makes the cases of one recording.
pub struct Converter {
    settings: Settings,
    options: Options,
    tolerance: Option<f64>,
    shaders: Shaders,
}

/// A case, and how it stands to the spans that it was made of.
pub struct Conversion {
    draft: Draft,
    placements: Vec<Placement>,
    /// The operations that it lacks, each with the reason.
    pub refused: Vec<(Operation, String)>,
    /// Whether a shader is given an address.
    pub has_addresses: bool,
}

impl Converter {
    /// `folder` is where the cases are to stand. `tolerance` is the relative one of floats, if one was asked for.
    pub fn new(folder: &Path, options: Options, tolerance: Option<f64>) -> Result<Self, String> {
        Ok(Self {
            settings: Settings::find(folder).map_err(|failure| failure.message)?,
            options,
            tolerance,
            shaders: Shaders::default(),
        })
    }

    /// An error says why they make no case at all.
    pub fn convert(&mut self, spans: &[Span], expects: Expects) -> Result<Conversion, String> {
        let tools = Toolbox::new(&self.settings, &self.options);
        let (mut steps, mut refused) = (Vec::new(), Vec::new());
        let mut refuse = |operation: &Operation, why| refused.push((operation.clone(), why));
        for (span, operation) in spans.iter().flat_map(|span| span.operations.iter().map(move |it| (span, it))) {
            Prepared::new(span, operation, &mut self.shaders, &tools)
                .map_or_else(|why| refuse(operation, why), |it| steps.push(it));
        }
        loop {
            let case = format::Case {
                native: true,
                robust: spans.iter().any(|span| span.setting.is_robust),
                // A fragment shader need not write every channel.
                allow_unused: steps.iter().any(|step| !matches!(step.operation.work, Work::Dispatch(..))),
                ..Default::default()
            };
            let mut draft =
                Draft::new(RecordedCase::new(case, self.tolerance), &steps, !matches!(expects, Expects::Nothing))?;
            let placements = draft.add_all(&steps, expects, &mut refuse);
            if placements.len() == steps.len() {
                draft.textures.declare_all(&mut draft.made)?;
                let has_addresses = steps.iter().any(|step| !step.pointers.is_empty());
                return Ok(Conversion { draft, placements, refused, has_addresses });
            }
            // What is refused may already have declared resources, which must not stay.
            let placed: HashSet<u64> = placements.iter().map(|it| it.operation.order).collect();
            steps.retain(|step| placed.contains(&step.operation.order));
        }
    }
}

impl Conversion {
    /// The case.
    pub fn made(&self) -> &RecordedCase {
        &self.draft.made
    }

    /// The case, when nothing more is to be asked about it.
    pub fn take(&mut self) -> RecordedCase {
        std::mem::take(&mut self.draft.made)
    }

    /// Replays the one span that it was made of. `test` is its case, written to any folder.
    pub fn cut(&self, span: &Span, test: &Test, side: Participant) -> Result<Cut, Failure> {
        with_playback(test, side, |playback| Replayed::new(&self.draft, playback).cut(span, &self.placements))
    }

    /// Replays it, to see what its addresses lead to.
    pub fn reach(&self, test: &Test, side: Participant) -> Result<Reach, Failure> {
        with_playback(test, side, |playback| Replayed::new(&self.draft, playback).reach(&self.placements))
    }
}
