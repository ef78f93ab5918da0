//! From a draw to its steps.

use ash::vk::DynamicState as Key;
use itertools::Itertools;
use shadecheck_layer::spool::{DEPTH_ASPECT, Draw, STENCIL_ASPECT, View};

use super::draft::Draft;
use super::geometry::Arguments;
use super::prepared::Prepared;
use super::span::format_of;
use super::states::{States, lacks};
use crate::base::At;
use crate::data::{NumberKind, TexelForm};
use crate::format::{self, Action, Color, ColorSlot, DrawState, EntryPoint, OneOrMany, OptionalStage, ShortOr};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{ColorWrites, Topology};

/// What a draw does with its pass's attachments.
pub(super) struct Attached<'a> {
    /// By location, with the channels that it writes.
    colors: Vec<Option<(&'a View, ColorWrites)>>,
    depth: Option<&'a View>,
    writes_depth: bool,
    pub tests_stencil: bool,
}

impl<'a> Attached<'a> {
    pub fn of(step: &Prepared, draw: &'a Draw) -> Self {
        let states = States::new(&draw.states);
        let rasterizes = !states.is_on(Key::RASTERIZER_DISCARD_ENABLE);
        let outputs = step.stage(Stage::Fragment).filter(|_| rasterizes).map(|stage| &stage.kernel.interface.outputs);
        let color = |(location, view): (u32, &'a Option<View>)| {
            let is_fed = outputs?.iter().any(|output| output.location == location);
            Some((view.as_ref()?, if is_fed { states.write_mask(location) } else { ColorWrites::empty() }))
        };
        let mut colors = (0..).zip(&draw.targets.colors).map(color).collect_vec();
        let depth = draw.targets.depth.as_ref().filter(|_| rasterizes);
        let has = |aspect: u32| depth.is_some_and(|view| view.aspects & aspect != 0);
        let tests_stencil = has(STENCIL_ASPECT) && states.is_on(Key::STENCIL_TEST_ENABLE);
        let needs_depth = tests_stencil || states.is_on(Key::DEPTH_TEST_ENABLE) || !states.clips_depth();
        // One that nothing is written to is kept only to give the draw its size and its samples.
        let is_written = |slot: &Option<(&View, ColorWrites)>| slot.is_some_and(|(_, mask)| !mask.is_empty());
        if colors.iter().any(is_written) {
            colors.iter_mut().filter(|slot| !is_written(slot)).for_each(|slot| *slot = None);
        }
        colors.truncate(colors.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        let writes_depth = has(DEPTH_ASPECT) && states.writes_depth();
        Self { depth: depth.filter(|_| needs_depth || colors.is_empty()), colors, writes_depth, tests_stencil }
    }

    /// Each with only the aspects that may change.
    pub fn written(&self) -> Vec<View> {
        let colors = self.colors.iter().flatten().filter(|(_, mask)| !mask.is_empty()).map(|&(view, _)| view.clone());
        let aspects =
            [(self.writes_depth, DEPTH_ASPECT), (self.tests_stencil, STENCIL_ASPECT)].into_iter().filter(|it| it.0);
        colors.chain(aspects.filter_map(|(_, aspects)| Some(View { aspects, ..self.depth?.clone() }))).collect()
    }

    fn views(&self) -> impl Iterator<Item = &'a View> {
        self.colors.iter().flatten().map(|&(view, _)| view).chain(self.depth)
    }
}

/// The name alone, if the table has nothing else.
pub(super) fn shortened<T: format::Form>(name: At<String>, table: T) -> ShortOr<At<String>, T> {
    if table.write().entries().is_ok_and(|keys| keys.len() == 1) { ShortOr::Short(name) } else { ShortOr::Table(table) }
}

impl Draft {
    /// One for each of the draws that an indirect command makes.
    pub fn draw(&mut self, step: &Prepared, draw: &Draw) -> Result<Vec<format::Step>, String> {
        let words = if step.stage(Stage::Vertex).is_none() { 3 } else { 4 + u64::from(draw.indices.is_some()) };
        let all = self.arguments(step, &draw.counts, words)?;
        if draw.draw_index as usize + all.len() > 1 && draw.program.stages.iter().any(|stage| stage.reads_draw_index) {
            return lacks("a draw index other than 0");
        } else if step.stages.iter().any(|stage| stage.module.chooses_a_viewport) {
            return lacks("several viewports");
        }
        let common = format::Step { state: self.draw_state(step, draw)?, ..self.step_for_shaders(step)? };
        let is_written = all.iter().any(|it| matches!(it, Arguments::InBuffer(..)))
            || draw.fetched_from().any(|range| self.buffers.is_shared(range));
        let hides = is_written && self.is_of_known_results && step.stage(Stage::Vertex).is_some();
        let fetched = hides.then(|| self.buffers.fetched(draw, &all, &step.span.after)).transpose()?;
        let hidden = fetched.as_ref().map(|fetched| self.buffers.only_fetched(draw, fetched));
        let whole = hidden.map(|hidden| std::mem::replace(&mut self.buffers.host, hidden));
        self.buffers.reached.extend(fetched.into_iter().flatten());
        let each = |arguments| {
            let (table, attributes) = self.geometry(step, draw, arguments)?;
            let state = DrawState { attributes, ..common.state.clone() };
            Ok(format::Step { action: Some(Action::draw(table)), state, ..common.clone() })
        };
        let steps = all.into_iter().map(each).collect();
        whole.into_iter().for_each(|whole| self.buffers.host = whole);
        steps
    }

    /// The pixels that all of `views` have.
    pub fn common_size<'a>(&self, views: impl Iterator<Item = &'a View>) -> Option<[u32; 2]> {
        let sizes = views.map(|view| self.textures.get(view.image).shape.size(view.levels.start));
        sizes.map(|[width, height, _]| [width, height]).reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])])
    }

    fn draw_state(&mut self, step: &Prepared, draw: &Draw) -> Result<DrawState, String> {
        let (states, attached, area) = (States::new(&draw.states), Attached::of(step, draw), draw.targets.area);
        let samples = attached.views().next().map_or(1, |view| self.textures.get(view.image).shape.image.samples);
        let makes_primitives =
            [Stage::Geometry, Stage::TessellationEvaluation, Stage::Mesh].iter().any(|&it| step.stage(it).is_some());
        let may_draw_lines = makes_primitives || {
            use Topology::{LineList, LineListWithAdjacency, LineStrip, LineStripWithAdjacency};
            matches!(states.topology()?, LineList | LineStrip | LineListWithAdjacency | LineStripWithAdjacency)
        };
        if step.stage(Stage::TessellationControl).is_some() && states.is_on(Key::TESSELLATION_DOMAIN_ORIGIN_EXT) {
            return lacks("a tessellation whose origin is at the lower left");
        } else if attached.depth.is_none() && !states.clips_depth() && !attached.colors.is_empty() {
            return lacks("unclipped depths with no depth attachment");
        }
        let mut state = states.rasterization(area, samples, may_draw_lines)?;
        let size = self.common_size(attached.views());
        let [width, height] = size.unwrap_or([area[0] + area[2], area[1] + area[3]]);
        state.size = size.is_none().then(|| [width, height].into());
        state.area = Some(area).filter(|&area| area != [0, 0, width, height]).map(Into::into);
        state.viewport = state.viewport.filter(|&own| own != [0.0, 0.0, width as f32, height as f32, 0.0, 1.0]);
        let reads_view_index = step.stages.iter().any(|stage| stage.kernel.interface.reads_view_index);
        state.view_mask = Some(draw.targets.view_mask).filter(|&mask| mask != 0 || reads_view_index).map(Into::into);
        self.attach(&attached, &states, &mut state)?;
        self.choose_stages(step, !states.is_on(Key::RASTERIZER_DISCARD_ENABLE), &mut state);
        Ok(state)
    }

    fn attach(&mut self, attached: &Attached, states: &States, state: &mut DrawState) -> Result<(), String> {
        let mut slots = Vec::new();
        for (location, slot) in (0..).zip(&attached.colors) {
            let Some((view, mask)) = *slot else {
                slots.push(ColorSlot::Gap);
                continue;
            };
            let is_of_floats = TexelForm::of(format_of(view.format)?).kind() == NumberKind::Float;
            let color = Color {
                view: self.textures.attachment(view, "color", &mut self.made)?,
                blend: states.blend(location)?.filter(|_| is_of_floats && !mask.is_empty()),
                write_mask: Some(mask).filter(|&mask| mask != ColorWrites::ALL),
                ..Color::default()
            };
            slots.push(shortened(color.view.texture.clone(), color).into());
        }
        state.color = (!slots.is_empty()).then_some(OneOrMany(slots));
        if let Some(view) = attached.depth {
            let depth = states.depth(self.textures.attachment(view, "depth", &mut self.made)?)?;
            state.depth = Some(shortened(depth.view.texture.clone(), depth));
            if attached.tests_stencil {
                self.textures.note_stencil_read(view);
                state.stencil = Some(states.stencil()?.into());
            }
        }
        Ok(())
    }

    fn choose_stages(&mut self, step: &Prepared, rasterizes: bool, state: &mut DrawState) {
        state.fragment = Some(OptionalStage::LeftOut);
        for stage in step.stages.iter().filter(|stage| rasterizes || stage.kernel.stage != Stage::Fragment) {
            let shader = self.shader_of_draw(stage, &step.operation.name);
            let choice = shortened(shader.clone(), EntryPoint { shader: Some(shader), entry: stage.chosen_entry() });
            state.choose_stage(stage.kernel.stage, Some(choice));
        }
    }
}
