//! From spans to the steps of one case, and what those expect.

use std::ops::Range as Interval;

use itertools::Itertools;
use shadecheck_layer::spool::{Operation, Part, Range, STENCIL_ASPECT, State, Subresource, TexelBox, View, Work};

use super::draft::Draft;
use super::draw::Attached;
use super::geometry::workgroups;
use super::prepared::Prepared;
use super::span::{Contents, Span};
use crate::base::At;
use crate::format::{self, Action, ByName, Expectation, OneOrMany, OptionalStage, Reference};
use crate::vocabulary::Stage;

/// What a case asserts.
#[derive(Clone, Copy)]
pub enum Expects<'a> {
    /// Only that it ends.
    Nothing,
    /// What each chosen operation wrote. Each must be the last of its span.
    EachChosen,
    /// What these images held at the end. With none, what was written last.
    Presented(&'a [u64]),
}

/// Where one operation's resources are in the case.
pub(super) struct Placement {
    pub operation: Operation,
    /// The positions of its steps.
    pub steps: Interval<usize>,
    pub host: Contents,
    /// Each shared range, with its buffer's name and its offset.
    pub buffers: Vec<(Range, String, u64)>,
    /// The position of each image's texture.
    pub textures: Vec<(View, usize)>,
    pub reads_stencil: bool,
}

/// The texels that an operation may change.
pub(super) fn written_views(step: &Prepared) -> Vec<View> {
    let fixed = match &step.operation.work {
        Work::Draw(draw) => Attached::of(step, draw).written(),
        Work::Clear { view, .. } | Work::Resolve { to: view, .. } => vec![view.clone()],
        Work::Blit { to, .. } | Work::CopyTexels { to, .. } | Work::Upload { to, .. } => vec![to.view.clone()],
        _ => Vec::new(),
    };
    let stored =
        step.stored_images().map(|view| View { levels: view.levels.start..view.levels.start + 1, ..view.clone() });
    fixed.into_iter().chain(stored).collect()
}

impl Draft {
    /// Adds the steps of `all`. `refuse` is told of each operation that no step can do, and why.
    pub fn add_all(
        &mut self,
        all: &[Prepared],
        expects: Expects,
        refuse: &mut dyn FnMut(&Operation, String),
    ) -> Vec<Placement> {
        let (mut placements, mut added) = (Vec::new(), Vec::new());
        for steps in all.chunk_by(|a, b| std::ptr::eq(a.span, b.span)) {
            let span = steps[0].span;
            // A new buffer would hold the program's results, and a frame would then pass whatever its earlier steps did.
            for changed in self.buffers.begin(span, steps, matches!(expects, Expects::Presented(_))) {
                let copy = self.set_bytes(&span.before.read(&changed), &changed).into_iter().flatten();
                let named = |step| format::Step { name: Some("the program's own write".into()), ..step };
                self.made.case.steps.extend(copy.map(named));
            }
            self.textures.begin(span, steps);
            for step in steps {
                match self.add(step, all.len() > 1) {
                    Ok(placement) => {
                        added.extend((!placement.steps.is_empty()).then_some(step));
                        placements.push(placement);
                    }
                    Err(why) => refuse(step.operation, why),
                }
            }
            self.buffers.end(span, steps);
            self.textures.end(span, steps);
            let last = added.last().filter(|last| std::ptr::eq(last.span, span) && last.operation.is_chosen);
            if let Some(last) = last.filter(|_| matches!(expects, Expects::EachChosen) && span.state == State::Finished)
            {
                let views = written_views(last);
                let pictures = views.iter().filter_map(|view| self.expect_texels(last, view, false)).collect_vec();
                let expected = [self.buffers.expect(last, &mut self.made), pictures].concat();
                self.expect(expected);
            }
        }
        if let Expects::Presented(images) = expects {
            self.expect_picture(&added, images);
        }
        self.leave_out_other_stages(all);
        if self.is_of_known_results {
            self.buffers.hide_the_unfetched(&mut self.made);
        }
        self.made.case.steps.last_mut().into_iter().for_each(|last| last.completes = last.expect.is_empty());
        placements
    }

    fn add(&mut self, step: &Prepared, is_one_of_several: bool) -> Result<Placement, String> {
        let (operation, host) = (step.operation, self.buffers.host.clone());
        let mut steps = match &operation.work {
            Work::Dispatch(_, counts) => {
                let (stage, common) = (&step.stages[0], self.step_for_shaders(step)?);
                let shader = self.shader(stage, if self.has_several_pipelines { &operation.name } else { "main" });
                let common = format::Step {
                    shader: self.has_several_pipelines.then_some(shader),
                    entry: stage.chosen_entry(),
                    ..common
                };
                let each =
                    |own| format::Step { action: Some(Action::Dispatch(workgroups(own).into())), ..common.clone() };
                self.arguments(step, counts, 3)?.into_iter().map(each).collect()
            }
            Work::Draw(draw) => self.draw(step, draw)?,
            Work::Clear { view, area, value } => self.clear(view, *area, *value)?,
            Work::Resolve { from, to, area } => vec![self.resolve(from, to, *area)?],
            Work::Blit { from, to, is_linear } => vec![self.blit(from, to, *is_linear)?],
            Work::CopyTexels { from, to } => vec![self.copy_texels(from, to)?],
            Work::Upload { from, pitch, to } => Vec::from_iter(self.upload(from, *pitch, to)?),
            Work::CopyBytes { from, to } => Vec::from_iter(self.copy_bytes(from, to)?),
            Work::SetBytes { pattern, to } => Vec::from_iter(self.set_bytes(pattern, to)?),
            Work::Unsupported { why, .. } => return Err(why.clone()),
        };
        if !steps.is_empty() {
            written_views(step).iter().for_each(|view| self.textures.note_written(view));
        }
        let pass = if let Work::Draw(draw) = &operation.work { draw.targets.views().next() } else { None };
        let pass = pass.and_then(|view| self.textures.get(view.image).name.clone()).map(|name| name.value);
        for own in steps.iter_mut().filter(|_| is_one_of_several) {
            (own.name, own.pass) = (Some(step_name(operation).into()), pass.clone());
        }
        let first = self.made.case.steps.len();
        self.made.case.steps.extend(steps);
        Ok(self.placement(step, first..self.made.case.steps.len(), host))
    }

    fn placement(&self, step: &Prepared, steps: Interval<usize>, host: Contents) -> Placement {
        let tests_stencil = matches!(&step.operation.work, Work::Draw(draw) if Attached::of(step, draw).tests_stencil);
        let samples_stencil = step.operation.work.parts().iter().any(|&(part, is_written)| {
            !is_written && matches!(part, Part::Texels(view) if view.aspects == STENCIL_ASPECT)
        });
        let (mut buffers, mut textures) = (Vec::new(), Vec::new());
        for (part, _) in step.operation.work.parts() {
            match part {
                Part::Bytes(range) => {
                    buffers.extend(self.buffers.declared_place(range).map(|(name, at)| (*range, name.value, at)))
                }
                Part::Texels(view) => textures.push((view.clone(), self.textures.current[&view.image])),
            }
        }
        let reads_stencil = tests_stencil || samples_stencil;
        Placement { operation: step.operation.clone(), steps, host, buffers, textures, reads_stencil }
    }

    fn expect(&mut self, all: ByName<OneOrMany<Expectation>>) {
        let all = all.into_iter().unique_by(|(target, _)| target.value.clone()).collect_vec();
        self.made.case.steps.last_mut().into_iter().for_each(|last| last.expect.clone_from(&all));
    }

    fn expect_picture(&mut self, steps: &[&Prepared], presented: &[u64]) {
        let mut pictures = Vec::new();
        for (nth, step) in steps.iter().enumerate().rev() {
            let is_wanted = |view: &View| {
                let is_overwritten =
                    steps[nth + 1..].iter().flat_map(|later| written_views(later)).any(|it| it.image == view.image);
                (presented.is_empty() || presented.contains(&view.image)) && !is_overwritten
            };
            let views = written_views(step).into_iter().filter(is_wanted).collect_vec();
            pictures.extend(views.iter().filter_map(|view| self.expect_texels(step, view, true)));
            if presented.is_empty() {
                pictures.extend(self.buffers.expect(step, &mut self.made));
            }
            if pictures.len() >= presented.len().max(1) {
                break;
            }
        }
        self.expect(pictures);
    }

    /// What the first level of `view` held after the step's span, if that is known. The result of a whole frame `is_final`.
    fn expect_texels(
        &mut self,
        step: &Prepared,
        view: &View,
        is_final: bool,
    ) -> Option<(At<String>, OneOrMany<Expectation>)> {
        let (Span { before, after, .. }, shape) = (step.span, self.textures.get(view.image).shape.clone());
        let (level, is_stencil) = (view.levels.start, view.aspects == STENCIL_ASPECT);
        let is_its = |it: &Subresource| (it.level, it.is_stencil) == (level, is_stencil);
        let layers = view.subresources(&shape.image).into_iter().filter(is_its).collect_vec();
        let stored = |contents: &Contents| {
            layers.iter().map(|it| contents.texels.get(it).map(|bytes| bytes.to_vec())).collect::<Option<Vec<_>>>()
        };
        let (form, stored_after) =
            (shape.form(is_stencil), stored(after).filter(|_| !shape.format.is_compressed())?.concat());
        let first_layer = (layers[0].layer - shape.layers.start) as usize * shape.layer_bytes(level, is_stencil);
        let stored_before = match stored(before).filter(|_| !is_final) {
            Some(layers) => layers.concat(),
            None => self.textures.get(view.image).first_level(level, is_stencil)[first_layer..][..stored_after.len()]
                .to_vec(),
        };
        let [texels_before, texels_after] = [stored_before, stored_after.clone()].map(|bytes| form.to_written(bytes));
        let rule = match step.operation.work {
            Work::Dispatch(..) if !is_final => self.made.for_stored_texels(step, form, [&texels_before, &texels_after]),
            _ => self.made.for_a_picture((form, shape.size(level)), [&texels_before, &texels_after], is_final),
        };
        let reference = match shape.contents(stored_after, (level, is_stencil), &mut self.made) {
            format::Contents::File(file) => Reference::File(file),
            format::Contents::Fill(texel) | format::Contents::Data(texel) => Reference::All(texel),
        };
        let whole =
            TexelBox { view: view.clone(), corners: [[0; 3], shape.image.level_size(level).map(u32::cast_signed)] };
        let target = self.textures.target(&whole, is_stencil, &mut self.made);
        Some((target.into(), Expectation { reference: Some(reference), ..rule }.into()))
    }

    /// A draw would otherwise use a stage that only another has.
    fn leave_out_other_stages(&mut self, all: &[Prepared]) {
        let has_any_draw = |state: &&mut format::DrawState| state.vertex.is_some() || state.mesh.is_some();
        let declared =
            |kind: Stage| all.iter().flat_map(|step| &step.stages).any(|it| !it.kernel.shader.entries(kind).is_empty());
        let optional = [Stage::Task, Stage::TessellationControl, Stage::TessellationEvaluation, Stage::Geometry];
        let optional = optional.into_iter().filter(|&kind| declared(kind)).collect_vec();
        for state in self.made.case.steps.iter_mut().map(|step| &mut step.state).filter(has_any_draw) {
            let is_of_meshes = state.mesh.is_some();
            for &kind in optional.iter().filter(|&&kind| (kind == Stage::Task) == is_of_meshes) {
                state.optional_stage(kind).into_iter().for_each(|key| _ = key.get_or_insert(OptionalStage::LeftOut));
            }
        }
    }
}

/// Its innermost label, its pipeline or what it does, and its position.
fn step_name(operation: &Operation) -> String {
    let label = operation.labels.last().map(|label| format!("{label}: ")).unwrap_or_default();
    let position = operation.position.map(|position| format!(" at {position}")).unwrap_or_default();
    format!("{label}{}{position}", operation.name).replace(char::is_control, " ")
}
