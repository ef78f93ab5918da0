//! Taking single operations out of a span. Nothing can be copied within a render pass, so what lay between two draws comes from a replay.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_layer::spool::{Operation, Part, Subresource, View};

use super::draft::Draft;
use super::span::{Bytes, Contents, Span};
use super::steps::Placement;
use super::textures::Texture;
use crate::base::{Failure, Symptom};
use crate::data::TexelForm;
use crate::explain::{Playback, Version};

/// A span as one span for each of its operations.
pub struct Cut {
    /// Each with the images that it needs, and that only the operations before it can fill.
    spans: Vec<(Span, BTreeSet<u64>)>,
    /// Whether the replay has ended with what the program got.
    pub is_faithful: bool,
}

/// A draft that is being run.
pub(super) struct Replayed<'a> {
    draft: &'a Draft,
    pub playback: Playback<'a>,
    /// By a texture's position, each subresource as it was last read.
    latest: HashMap<(usize, Subresource), (Version, Bytes)>,
}

impl<'a> Replayed<'a> {
    pub fn new(draft: &'a Draft, playback: Playback<'a>) -> Self {
        Self { draft, playback, latest: HashMap::new() }
    }

    pub fn cut(&mut self, whole: &Span, placements: &[Placement]) -> Result<Cut, Failure> {
        let has_samples = |view: &View| whole.setting.images[&view.image].samples > 1;
        let may_need_others =
            |own: &Placement| own.reads_stencil || own.textures.iter().any(|(view, _)| has_samples(view));
        let last_to_need_others = placements.iter().rposition(|own| own.operation.is_chosen && may_need_others(own));
        let is_wanted = |&(nth, own): &(usize, &Placement)| {
            !own.steps.is_empty() && (own.operation.is_chosen || Some(nth) < last_to_need_others)
        };
        let mut spans = Vec::new();
        for (_, own) in placements.iter().enumerate().filter(is_wanted) {
            let (before, after) = (self.contents(own, own.steps.start)?, self.contents(own, own.steps.end)?);
            let is_varied = |view: &View| {
                let stencils = before.texels.iter().filter(|(it, _)| it.image == view.image && it.is_stencil);
                !stencils.flat_map(|(_, bytes)| bytes.iter()).all_equal()
            };
            let cannot_be_given = |view: &&View| has_samples(view) || (own.reads_stencil && is_varied(view));
            let carried =
                own.textures.iter().map(|(view, _)| view).filter(cannot_be_given).map(|view| view.image).collect();
            let operations = vec![own.operation.clone()];
            spans.push((Span { operations, before, after, setting: whole.setting.clone(), ..*whole }, carried));
        }
        Ok(Cut { is_faithful: self.ends_as(&whole.after)?, spans })
    }

    /// What an operation's resources hold once so many steps have run.
    fn contents(&mut self, own: &Placement, steps_run: usize) -> Result<Contents, Failure> {
        self.playback.run_to(steps_run)?;
        let mut contents = own.host.clone();
        for (range, name, offset) in &own.buffers {
            let written = self.playback.buffer(name).map(|version| self.playback.contents(&version)).transpose()?;
            let bytes = written.as_deref().unwrap_or(&self.draft.buffers.shared[name].1);
            // A buffer may end before its padding does.
            let bytes = &bytes[bytes.len().min(*offset as usize)..];
            let range = range.part(0, bytes.len() as u64);
            contents.write(&range, &bytes[..range.size as usize]);
        }
        for &(ref view, position) in &own.textures {
            for it in view.subresources(&self.draft.textures.all[position].shape.image) {
                contents.texels.extend(self.texels(position, it)?.map(|bytes| (it, bytes)));
            }
        }
        Ok(contents)
    }

    /// Those of a multisampled texture are resolved.
    fn texels(&mut self, position: usize, it: Subresource) -> Result<Option<Bytes>, Failure> {
        let Texture { shape, name, first, .. } = &self.draft.textures.all[position];
        let version = name
            .as_ref()
            .and_then(|name| self.playback.level(&name.value, it.level - shape.levels.start, it.is_stencil));
        let Some(version) = version else { return Ok(first.get(&it).cloned()) };
        if let Some((_, bytes)) = self.latest.get(&(position, it)).filter(|(known, _)| *known == version) {
            return Ok(Some(bytes.clone()));
        }
        let level = self.playback.contents(&version)?;
        let size = level.len() / shape.layers.len();
        let layer = level[(it.layer - shape.layers.start) as usize * size..][..size].to_vec();
        let bytes = shape.form(it.is_stencil).to_stored(layer).map_err(|why| Failure::new(Symptom::Invalid, why))?;
        Ok(Some(self.latest.entry((position, it)).insert_entry((version, Rc::new(bytes))).get().1.clone()))
    }

    /// To within a step, since some drivers round a clear's colour otherwise, and what is blended with it follows.
    fn ends_as(&mut self, program: &Contents) -> Result<bool, Failure> {
        self.playback.run_to(self.draft.made.case.steps.len())?;
        for (&it, wanted) in &program.texels {
            let Some(&position) = self.draft.textures.current.get(&it.image) else { continue };
            let shape = &self.draft.textures.all[position].shape;
            let is_held =
                shape.levels.contains(&it.level) && shape.layers.contains(&it.layer) && !shape.format.is_compressed();
            let found = if is_held { self.texels(position, it)? } else { None };
            if found.is_some_and(|found| found != *wanted && !is_near(shape.form(it.is_stencil), [&found, wanted])) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_near(form: TexelForm, pair: [&Bytes; 2]) -> bool {
    let [own, other] = pair.map(|bytes| form.to_written(bytes.to_vec()));
    let step = form.depth_step().unwrap_or(if form.unit(0).is_some() { 1.0 } else { 0.0 });
    let mut texels = own.chunks(form.size()).zip(other.chunks(form.size()));
    texels.all(|(a, b)| a == b || form.values(a).zip(form.values(b)).all(|(a, b)| (a - b).abs() <= step))
}

impl Cut {
    /// Those that were asked for.
    pub fn chosen(&self) -> impl Iterator<Item = &Operation> {
        self.spans.iter().map(|(span, _)| &span.operations[0]).filter(|operation| operation.is_chosen)
    }

    /// Those of the operations that are `wanted`, and of any earlier ones that give them their samples or their stencil.
    pub fn spans_for(&self, wanted: impl Fn(&Operation) -> bool) -> Vec<Span> {
        let (mut needed, mut spans) = (BTreeSet::<u64>::new(), Vec::new());
        for (span, carried) in self.spans.iter().rev() {
            let operation = &span.operations[0];
            let fills = |&(part, is_written): &(Part, bool)| {
                is_written && matches!(part, Part::Texels(view) if needed.contains(&view.image))
            };
            if wanted(operation) || operation.work.parts().iter().any(fills) {
                let mut span = span.clone();
                needed.extend(carried);
                span.operations[0].is_chosen = wanted(operation);
                span.before.texels.retain(|it, _| span.setting.images[&it.image].samples == 1);
                spans.push(span);
            }
        }
        spans.reverse();
        spans
    }
}
