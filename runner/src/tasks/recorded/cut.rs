//! Taking single operations out of a span. Nothing can be copied within a render pass, so what lay between two draws comes from a replay.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_layer::spool::{Operation, Part, Subresource, View};

use super::draft::Draft;
use super::span::{Contents, Span};
use super::steps::Placement;
use super::textures::Texture;
use crate::base::Failure;
use crate::data::TexelForm;
use crate::explain::Playback;

/// A span as one span for each of its operations.
pub struct Cut {
    /// Each with the images that it needs, and that only the operations before it can fill.
    spans: Vec<(Span, BTreeSet<u64>)>,
    /// Whether the replay has ended with what the program got.
    pub is_faithful: bool,
}

/// A draft that has been run.
pub(super) struct Replayed<'a> {
    pub draft: &'a Draft,
    pub playback: &'a Playback<'a>,
}

impl Replayed<'_> {
    pub fn cut(&self, whole: &Span, placements: &[Placement]) -> Result<Cut, Failure> {
        let mut spans = Vec::new();
        for own in placements.iter().filter(|own| !own.steps.is_empty()) {
            let (before, after) = (self.contents(own, own.steps.start)?, self.contents(own, own.steps.end)?);
            let is_varied = |view: &View| {
                let stencils = before.texels.iter().filter(|(it, _)| it.image == view.image && it.is_stencil);
                !stencils.flat_map(|(_, bytes)| bytes.iter()).all_equal()
            };
            let cannot_be_given =
                |view: &&View| whole.setting.images[&view.image].samples > 1 || (own.tests_stencil && is_varied(view));
            let carried =
                own.textures.iter().map(|(view, _)| view).filter(cannot_be_given).map(|view| view.image).collect();
            spans.push((
                Span {
                    operations: vec![own.operation.clone()],
                    before,
                    after,
                    setting: whole.setting.clone(),
                    ..*whole
                },
                carried,
            ));
        }
        Ok(Cut { is_faithful: is_faithful(whole, &spans, self.draft), spans })
    }

    /// What an operation's resources hold once so many steps have run.
    fn contents(&self, own: &Placement, steps_run: usize) -> Result<Contents, Failure> {
        let mut contents = own.host.clone();
        for (range, name, offset) in &own.buffers {
            let written = self.playback.buffer(name, steps_run)?;
            let bytes = written.as_deref().unwrap_or(&self.draft.buffers.shared[name].1);
            // A buffer may end before its padding does.
            let bytes = &bytes[bytes.len().min(*offset as usize)..];
            let range = range.part(0, bytes.len() as u64);
            contents.write(&range, &bytes[..range.size as usize]);
        }
        for (view, position) in &own.textures {
            let texture = &self.draft.textures.all[*position];
            for it in view.subresources(&texture.shape.image) {
                contents.texels.extend(self.texels(texture, it, steps_run)?.map(|bytes| (it, bytes)));
            }
        }
        Ok(contents)
    }

    /// Those of a multisampled texture are resolved.
    fn texels(&self, texture: &Texture, it: Subresource, steps_run: usize) -> Result<Option<Rc<Vec<u8>>>, Failure> {
        let (shape, name) = (&texture.shape, texture.name.as_ref().map_or("", |name| &name.value));
        let Some(level) = self.playback.texels((name, it.level - shape.levels.start, it.is_stencil), steps_run)? else {
            return Ok(texture.first.get(&it).cloned());
        };
        let size = level.len() / shape.layers.len();
        let layer = &level[(it.layer - shape.layers.start) as usize * size..][..size];
        Ok(shape.form(it.is_stencil).to_stored(layer.to_vec()).ok().map(Rc::new))
    }
}

/// A clear's colour is rounded otherwise by some drivers, and what is blended with it follows.
fn is_faithful(whole: &Span, spans: &[(Span, BTreeSet<u64>)], draft: &Draft) -> bool {
    let is_near = |form: TexelForm, pair: [&Rc<Vec<u8>>; 2]| {
        let [own, other] = pair.map(|bytes| form.to_written(bytes.to_vec()));
        let step = form.depth_step().unwrap_or(if form.unit(0).is_some() { 1.0 } else { 0.0 });
        let mut texels = own.chunks(form.size()).zip(other.chunks(form.size()));
        texels.all(|(a, b)| a == b || form.values(a).zip(form.values(b)).all(|(a, b)| (a - b).abs() <= step))
    };
    whole.after.texels.iter().all(|(it, wanted)| {
        let found = spans.iter().rev().find_map(|(span, _)| span.after.texels.get(it));
        found.is_none_or(|found| {
            found == wanted || is_near(draft.textures.get(it.image).shape.form(it.is_stencil), [found, wanted])
        })
    })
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
            let (operation, mut span) = (&span.operations[0], span.clone());
            let fills = |&(part, is_written): &(Part, bool)| {
                is_written && matches!(part, Part::Texels(view) if needed.contains(&view.image))
            };
            if wanted(operation) || operation.work.parts().iter().any(fills) {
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
