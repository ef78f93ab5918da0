//! Following a value backwards through a draw: from a pixel to its fragments, and on to their vertices.

use std::rc::Rc;

use itertools::Itertools;
use shadecheck_instrument::ir::spirv::BuiltIn;
use shadecheck_instrument::replay::{Goal, Reason, Spot};
use shadecheck_instrument::trace::{Layering, Port, Unit, Writer};

use super::history::read_pair;
use super::parts::{SIGNIFICANT_SHARE, Value};
use super::primitives::{VertexId, covering};
use super::tracer::{Probing, Watch};
use super::trail::{FixedFunction, Focus, Leg, Root, Suspect, Trail};
use super::walk::{Found, Walk, suspects};
use crate::base::Failure;
use crate::plan::{Draw, TextureView, intersection};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::VertexStepMode;

/// The vertices, or mesh or task workgroups, that are replayed for one output however long that takes.
const MAX_PRODUCERS: usize = 12;
/// Positions that differ by less than this share of `w` do so by less than rasterisers do.
pub(super) const NEGLIGIBLE_SHIFT: f64 = 1e-4;
/// A stored value is a fragment's if it is this near to it.
const STORED_TOLERANCE: f64 = 1.0 / 128.0;
pub(super) const LAYER: Port = Port::BuiltIn { which: BuiltIn::Layer, component: 0 };
const DEPTH: Port = Port::BuiltIn { which: BuiltIn::FragDepth, component: 0 };

/// One channel of an attachment.
pub(super) struct Pixel<'a> {
    step: usize,
    draw: &'a Draw,
    value: Value,
    at: [u32; 2],
    /// Among those that are attached.
    layer: u32,
    /// The fragments' output that goes there.
    port: Port,
    blends: bool,
    /// Where its earlier contents are, unless the step clears it.
    destination: Option<Value>,
}

/// What a fragment has from the stages before it.
#[derive(Clone, Copy)]
pub(super) struct Upstream {
    pub step: usize,
    pub witness: Option<Value>,
    pub pixel: [u32; 2],
    layer: u32,
    /// Which of the pixel's fragments, and how many it has.
    fragment: Option<(u32, u32)>,
}

pub(super) fn position(component: u32) -> Port {
    Port::BuiltIn { which: BuiltIn::Position, component }
}

/// Whether an input is an output of the stage before.
fn is_handed_on(port: Port) -> bool {
    use BuiltIn::{ClipDistance, CullDistance, PointSize, Position, TessLevelInner, TessLevelOuter};
    matches!(
        port,
        Port::Location { .. }
            | Port::BuiltIn {
                which: Position | PointSize | ClipDistance | CullDistance | TessLevelOuter | TessLevelInner,
                ..
            }
    )
}

pub(super) fn lone(id: [u32; 3]) -> Suspect {
    Suspect { unit: Unit { id, nth: 0 }, lanes: (0, 1) }
}

impl Pixel<'_> {
    fn upstream(&self) -> Upstream {
        Upstream { step: self.step, witness: Some(self.value), pixel: self.at, layer: self.layer, fragment: None }
    }

    /// The outputs that bear on it besides its own: the alpha that it is blended by, and the depth.
    fn other_ports(&self) -> impl Iterator<Item = Port> + use<> {
        let alpha = match self.port {
            Port::Location { location, .. } => Some(Port::Location { location, component: 3 }),
            _ => None,
        };
        alpha.filter(|_| self.blends).into_iter().chain(self.draw.attachments.depth.as_ref().map(|_| DEPTH))
    }
}

impl<'a> Walk<'a> {
    /// Absent unless `value` is in one of the draw's attachments.
    pub fn pixel_of(&self, step: usize, draw: &'a Draw, value: Value) -> Option<Pixel<'a>> {
        let Spot::Texel { texture, level, at: [x, y, z], channel } = self.tracer.planned().parts.spot(value) else {
            return None;
        };
        let layer_in = |view: &TextureView| {
            let is_it = (view.texture.0, view.levels.start) == (texture, level) && view.layers.contains(&z);
            is_it.then(|| z - view.layers.start)
        };
        if intersection(draw.area(), [x, y, 1, 1])[2..] != [1, 1] {
            return None;
        }
        for ((location, color), target) in
            draw.state.locations.iter().copied().zip(&draw.attachments.colors).zip(&draw.state.targets)
        {
            if let Some(layer) = layer_in(&color.view).or(color.resolve.as_ref().and_then(layer_in)) {
                let destination = self.texel_in(&color.view, [x, y, layer], channel).filter(|_| color.clear.is_none());
                let (port, blends) = (Port::Location { location, component: channel }, target.blend.is_some());
                return Some(Pixel { step, draw, value, at: [x, y], layer, port, blends, destination });
            }
        }
        let depth = draw.attachments.depth.as_ref()?;
        let (layer, destination) = (layer_in(&depth.view)?, depth.clear_depth.is_none().then_some(value));
        Some(Pixel { step, draw, value, at: [x, y], layer, port: DEPTH, blends: false, destination })
    }

    fn texel_in(&self, view: &TextureView, [x, y, layer]: [u32; 3], channel: u32) -> Option<Value> {
        let parts = &self.tracer.planned().parts;
        parts.channel(parts.level(view.texture.0, view.levels.start)?, [x, y, view.layers.start + layer], channel)
    }

    /// The last part of the ids of the vertices that have led to the pixel.
    fn view_of(&self, upstream: Upstream) -> u32 {
        if self.tracer.planned().layering(upstream.step) == Layering::Views { upstream.layer } else { 0 }
    }

    /// Those of `vertices` that are drawn to the pixel's layer, unless there are none.
    pub fn in_layer(&self, upstream: Upstream, vertices: &[Writer]) -> Vec<Writer> {
        let layering = self.tracer.planned().layering(upstream.step);
        let is_there = |it: &&Writer| match layering {
            Layering::Chosen => it.layer == upstream.layer,
            Layering::Views => it.id[2] == upstream.layer,
            Layering::None => true,
        };
        let there = vertices.iter().filter(|it| it.position[3] != 0.0).filter(is_there).copied().collect_vec();
        if there.is_empty() || layering == Layering::None { vertices.to_vec() } else { there }
    }

    pub fn focus_on(&self, step: usize, stage: Stage, witness: Option<Value>) -> Option<Focus> {
        let stage = self.tracer.planned().step(step).stages.iter().position(|own| own.kernel.stage == stage)?;
        Some(Focus { step, stage, witness })
    }

    /// What the draw's depth and stencil tests find at the pixel, unless it clears that.
    fn tested_values(&self, Pixel { draw, at: [x, y], layer, .. }: &Pixel) -> Vec<Value> {
        let (Some(depth), parts) = (&draw.attachments.depth, &self.tracer.planned().parts) else { return Vec::new() };
        let stencil =
            parts.stencil(depth.view.texture.0, depth.view.levels.start).filter(|_| depth.clear_stencil.is_none());
        let stencil = stencil.and_then(|part| parts.channel(part, [*x, *y, depth.view.layers.start + layer], 0));
        self.texel_in(&depth.view, [*x, *y, *layer], 0)
            .filter(|_| depth.clear_depth.is_none())
            .into_iter()
            .chain(stencil)
            .collect()
    }

    /// With one side. All that decides which fragment is kept counts only for its faults.
    fn follow_lone_pixel(&mut self, pixel: &Pixel) -> Found {
        let (&Pixel { step, value, port, blends, destination, .. }, upstream) = (pixel, pixel.upstream());
        let mut own = self.follow_fragments(pixel, port)?.0;
        if own.is_none() && port == DEPTH && value.scalar.is_float() {
            own = self.follow_depth(upstream, value)?;
        }
        let kept =
            destination.filter(|_| blends || own.is_none()).map(|kept| self.follow(kept, step - 1)).transpose()?;
        let found =
            self.best_of([own, kept.filter(|it| !it.legs.is_empty() || it.is_vague())], |_, trail| Ok(trail))?;
        if found.as_ref().is_some_and(Trail::is_a_fault) {
            return Ok(found);
        }
        let faulty = |found: Option<Trail>| Ok(found.filter(Trail::is_a_fault));
        let mut fault =
            self.best_of(pixel.other_ports(), |walk, other| faulty(walk.follow_fragments(pixel, other)?.0))?;
        fault = fault.map_or_else(|| faulty(self.follow_positions(upstream)?), |it| Ok(Some(it)))?;
        let tested = self.tested_values(pixel).into_iter().filter(|_| fault.is_none());
        let of_tests = self.best_of(tested, |walk, earlier| faulty(Some(walk.follow(earlier, step - 1)?)))?;
        Ok(fault.or(of_tests).or(found))
    }

    /// With one side: to the vertices of a primitive that can have given the depth `value`.
    fn follow_depth(&mut self, upstream: Upstream, value: Value) -> Found {
        let (planned, step, view) = (self.tracer.planned(), upstream.step, self.view_of(upstream));
        if let Some(focus) = self.amplifying_stage(upstream) {
            return self.follow_amplified(focus, upstream, &[position(2)], 0.0);
        }
        let Some((focus, draw)) = self.focus_on(step, Stage::Vertex, upstream.witness).zip(planned.step(step).draw())
        else {
            return self.follow_workgroups(Stage::Mesh, upstream, position(2), 0.0);
        };
        let (probing, history) = (self.probing(focus)?, &self.tracer.histories[0]);
        let vertices = self.tracer.writers(&probing, Watch::Outputs)?.concat();
        let [.., near, far] = draw.viewport().map(f64::from);
        let stored = value.number(history.read(value, step)?).value();
        let spans_it = |primitive: &Vec<VertexId>| {
            let corners = vertices.iter().filter(|vertex| primitive.contains(&vertex.id));
            let depths = corners.map(|vertex| near + (far - near) * f64::from(vertex.position[2] / vertex.position[3]));
            depths
                .minmax()
                .into_option()
                .is_some_and(|(low, high)| (low - STORED_TOLERANCE..=high + STORED_TOLERANCE).contains(&stored))
        };
        let primitive = covering(planned, (step, draw), history.before(step), &vertices, (upstream.pixel, view))?
            .into_iter()
            .rfind(spans_it);
        self.follow_producers(&probing, primitive.into_iter().flatten().map(|id| (lone(id), position(2))), 0.0)
    }

    pub fn follow_pixel(&mut self, pixel: &Pixel) -> Found {
        if !self.has_two_sides() {
            return self.follow_lone_pixel(pixel);
        }
        let &Pixel { step, draw, value, at, port, blends, destination, .. } = pixel;
        let (of_fragments, counts) = self.follow_fragments(pixel, port)?;
        let covers_alike = counts.iter().all_equal();
        if of_fragments.as_ref().is_some_and(|trail| covers_alike || trail.is_a_fault()) {
            return Ok(of_fragments);
        }
        let histories = self.tracer.histories;
        if let Some(kept) = destination
            && self.tracer.planned().parts.differs_alike(
                kept,
                read_pair(histories, kept, step - 1)?,
                read_pair(histories, value, step)?,
            )
        {
            return self.follow(kept, step - 1).map(Some);
        }
        for other in pixel.other_ports().filter(|_| covers_alike) {
            if let (Some(trail), _) = self.follow_fragments(pixel, other)? {
                return Ok(Some(trail));
            }
        }
        if let Some(trail) = self.follow_positions(pixel.upstream())? {
            return Ok(Some(trail));
        }
        for earlier in self.differing_argument(step)?.into_iter().chain(self.tested_values(pixel)).chain(destination) {
            if self.differs(earlier, step - 1)? {
                return self.follow(earlier, step - 1).map(Some);
            }
        }
        let part = match counts.first() {
            _ if !covers_alike => FixedFunction::Coverage,
            _ if draw.spec.is_nothing => FixedFunction::Clear,
            Some(0) => FixedFunction::Clear,
            _ if draw.state.samples > 1 => FixedFunction::Resolve,
            _ if blends => FixedFunction::Blending,
            _ if port == DEPTH => FixedFunction::Interpolation,
            Some(2..) => FixedFunction::Tests,
            _ => FixedFunction::Conversion,
        };
        Ok(Some(Trail::of(Root::FixedFunction { step, pixel: Some(at), part })))
    }

    /// Through what the pixel's fragments give at `port`. Also gives how many there are in each history.
    fn follow_fragments(&mut self, pixel: &Pixel, port: Port) -> Result<(Option<Trail>, Vec<u32>), Failure> {
        let Some(focus) = self.focus_on(pixel.step, Stage::Fragment, Some(pixel.value)) else {
            return Ok((None, Vec::new()));
        };
        let probing = self.probing(focus)?;
        let mut legs = self.legs(&probing, lone([pixel.at[0], pixel.at[1], pixel.layer]), Goal::Output(port))?;
        let counts = legs.first().map(|leg| leg.units_with_id.clone()).unwrap_or_default();
        if port == pixel.port && !pixel.blends && pixel.draw.state.samples == 1 {
            let ([bad, good], step) = self.as_a_shader_would_write(pixel)?;
            let is_normalised = self.tracer.planned().parts.unit(pixel.value).is_some() || port == DEPTH;
            let is_near = |given: Option<f64>, stored: f64| {
                let clamped = given
                    .map(|it| if is_normalised { it.clamp(if stored < 0.0 { -1.0 } else { 0.0 }, 1.0) } else { it });
                let tolerance = step.max(STORED_TOLERANCE * stored.abs().max(1.0));
                clamped.is_none_or(|it| (it - stored).abs() <= tolerance || !it.is_finite())
            };
            let is_shown = |leg: &Rc<Leg>| {
                is_near(leg.finding.value.map(|it| it.value()), bad)
                    || is_near(leg.finding.good.map(|it| it.value()), good)
            };
            if legs.iter().any(|leg| is_shown(leg) && leg.finding.value.is_some()) {
                legs.retain(is_shown);
            } else if !self.has_two_sides() {
                // The tests have kept none of them.
                legs.retain(|leg| leg.has_a_fault());
            }
            // The least difference can tip a value over to its format's next step.
            let needed = SIGNIFICANT_SHARE * ((bad - good).abs() - step);
            legs.retain(|leg| leg.has_a_fault() || leg.distance() >= needed || needed.is_nan());
        }
        let trail = self.best_of(legs.into_iter().rev(), |walk, leg| walk.follow_leg(&leg, &probing))?;
        Ok((trail, counts))
    }

    /// The pixel's value in each history, and the step between two values of its format there.
    fn as_a_shader_would_write(&self, pixel: &Pixel) -> Result<([f64; 2], f64), Failure> {
        let (&Pixel { value, step, .. }, parts) = (pixel, &self.tracer.planned().parts);
        let pair = read_pair(self.tracer.histories, value, step)?;
        let Some(form) = parts.region(value.part).map(|region| region.form) else { return Ok(([0.0; 2], 0.0)) };
        let within = value.offset % form.size();
        let convert = |bits: u64| {
            let mut texel = vec![0; form.size()];
            form.scalar.write(&mut texel, within, bits);
            form.shader_values(&texel)[within / form.scalar.size()]
        };
        let is_exact = !value.scalar.is_float() && parts.unit(value).is_none();
        Ok((pair.map(convert), if is_exact { 0.0 } else { (convert(pair[0]) - convert(pair[0] ^ 1)).abs() * 1.5 }))
    }

    /// To where an input of `leg` comes from.
    pub fn follow_port(&mut self, leg: &Leg, port: Port) -> Found {
        let (Focus { step, witness, .. }, Unit { id: [x, y, layer], nth }) = (leg.focus, leg.suspect.unit);
        let upstream = Upstream { step, witness, pixel: [x, y], layer, fragment: Some((nth, leg.units_with_id[0])) };
        let needed =
            leg.origin().and_then(|it| Some(SIGNIFICANT_SHARE * it.event.bad.distance(it.event.good?))).unwrap_or(0.0);
        let (found, part) = match (leg.traceable.kernel.stage, port) {
            (Stage::Vertex, Port::Location { location, component }) => {
                (self.follow_attribute(leg, location, component)?, FixedFunction::VertexFetch)
            }
            (Stage::Mesh, Port::Payload(_)) => {
                (self.follow_workgroups(Stage::Task, upstream, port, 0.0)?, FixedFunction::VertexFetch)
            }
            (Stage::Fragment, Port::Location { .. }) => {
                (self.follow_outputs(upstream, port, needed)?, FixedFunction::Interpolation)
            }
            (Stage::Fragment, _) => (None, FixedFunction::Interpolation),
            (Stage::TessellationEvaluation, Port::BuiltIn { which: BuiltIn::TessCoord, .. }) => {
                (self.follow_levels(leg.focus, [y, layer])?, FixedFunction::Tessellation)
            }
            (stage, _) if !stage.is_in_wgpu() && is_handed_on(port) => {
                (self.follow_earlier_stage(leg, port, needed)?, FixedFunction::VertexFetch)
            }
            // It is a built-in, such as the size of a subgroup or the number of workgroups.
            _ => match self.differing_argument(step)? {
                Some(count) => return self.follow(count, step - 1).map(Some),
                None => return Ok(self.has_two_sides().then(|| Trail::of(Root::Instruction))),
            },
        };
        if found.is_some() || !self.has_two_sides() {
            return Ok(found);
        }
        let is_a_fragment = leg.traceable.kernel.stage == Stage::Fragment;
        let moved = if is_a_fragment { self.follow_positions(upstream)? } else { None };
        Ok(moved.or(Some(Trail::of(Root::FixedFunction { step, pixel: is_a_fragment.then_some([x, y]), part }))))
    }

    fn follow_attribute(&mut self, leg: &Leg, location: u32, component: u32) -> Found {
        let (planned, step, [vertex, instance, _]) = (self.tracer.planned(), leg.focus.step, leg.suspect.unit.id);
        let mut attributes = planned.step(step).draw().into_iter().flat_map(|draw| &draw.state.attributes);
        let Some(attribute) = attributes.find(|attribute| attribute.location == location) else { return Ok(None) };
        let format = attribute.format.in_vulkan();
        let components = format.channel_bits().map_or(1, |_| format.components().into());
        let row = u64::from(if attribute.step == VertexStepMode::Vertex { vertex } else { instance });
        let within = u64::from(component).min(components - 1) * attribute.format.size() / components;
        let byte = attribute.offset + row * attribute.stride + within;
        match planned.parts.value_in(&planned.parts.views[attribute.buffer.0], byte as usize) {
            Some(value) if !self.has_two_sides() || self.differs(value, step - 1)? => {
                self.follow(value, step - 1).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// To what the vertices around the pixel give at `port`, if that differs by `needed`.
    fn follow_outputs(&mut self, upstream: Upstream, port: Port, needed: f64) -> Found {
        if let Some(focus) = self.amplifying_stage(upstream) {
            return self.follow_amplified(focus, upstream, &[port], needed);
        }
        let Some(focus) = self.focus_on(upstream.step, Stage::Vertex, upstream.witness) else {
            return self.follow_workgroups(Stage::Mesh, upstream, port, needed);
        };
        let probing = self.probing(focus)?;
        let vertices = self.vertices_around(upstream, &self.tracer.writers(&probing, Watch::Outputs)?)?;
        self.follow_producers(&probing, vertices.into_iter().map(|id| (lone(id), port)), needed)
    }

    /// To the workgroups whose outputs differ. Which of them has made the pixel's primitive is not known.
    fn follow_workgroups(&mut self, stage: Stage, upstream: Upstream, port: Port, needed: f64) -> Found {
        let Some(focus) = self.focus_on(upstream.step, stage, upstream.witness) else { return Ok(None) };
        let probing = self.probing(focus)?;
        let workgroups = suspects(&self.tracer.writers(&probing, Watch::Outputs)?, &probing, self.has_two_sides());
        self.follow_producers(&probing, workgroups.into_iter().map(|suspect| (suspect, port)), needed)
    }

    pub fn follow_producers(
        &mut self,
        probing: &Probing,
        producers: impl Iterator<Item = (Suspect, Port)>,
        needed: f64,
    ) -> Found {
        self.best_of_some(MAX_PRODUCERS, producers, |walk, (suspect, port)| {
            let mut legs = walk.legs(probing, suspect, Goal::Output(port))?;
            legs.retain(|leg| leg.has_a_fault() || leg.distance() >= needed || !walk.has_two_sides());
            walk.best_of(legs, |walk, leg| walk.follow_leg(&leg, probing))
        })
    }

    /// Those of the primitives that cover the pixel in either history, the last drawn first.
    fn vertices_around(&self, upstream: Upstream, vertices: &[Vec<Writer>]) -> Result<Vec<VertexId>, Failure> {
        let Upstream { step, pixel, fragment, .. } = upstream;
        let planned = self.tracer.planned();
        let Some(draw) = planned.step(step).draw() else { return Ok(Vec::new()) };
        let mut around = Vec::new();
        for (history, own) in self.tracer.histories.iter().zip(vertices) {
            let mut primitives = covering(
                planned,
                (step, draw),
                history.before(step),
                &self.in_layer(upstream, own),
                (pixel, self.view_of(upstream)),
            )?;
            if let Some((nth, _)) = fragment.filter(|&(nth, count)| nth < count && count as usize == primitives.len()) {
                primitives = vec![primitives.swap_remove(nth as usize)];
            }
            around.extend(primitives.into_iter().rev().flatten());
        }
        Ok(around.into_iter().unique().collect())
    }

    /// To the positions of the vertices around the pixel: with two sides, to the coordinate of each that has moved most.
    fn follow_positions(&mut self, upstream: Upstream) -> Found {
        if let Some(focus) = self.amplifying_stage(upstream) {
            return self.follow_amplified_positions(focus, upstream);
        }
        let found = self.follow_vertex_positions(upstream)?;
        match self.focus_on(upstream.step, Stage::Vertex, upstream.witness) {
            Some(focus) if found.is_none() && self.tracer.planned().layering(upstream.step) == Layering::Chosen => {
                self.follow_amplified(focus, upstream, &[LAYER], 0.0)
            }
            _ => Ok(found),
        }
    }

    fn follow_vertex_positions(&mut self, upstream: Upstream) -> Found {
        let Some(focus) = self.focus_on(upstream.step, Stage::Vertex, upstream.witness) else {
            return self.best_of(0..4, |walk, component| {
                walk.follow_workgroups(Stage::Mesh, upstream, position(component), NEGLIGIBLE_SHIFT)
            });
        };
        let probing = self.probing(focus)?;
        let vertices = self.tracer.writers(&probing, Watch::Outputs)?;
        let mut around = self.vertices_around(upstream, &vertices)?;
        let [bad, good] = &vertices[..] else {
            if around.is_empty() {
                around.extend(vertices.iter().flatten().map(|vertex| vertex.id).sorted().dedup());
            }
            let coordinates =
                around.into_iter().cartesian_product(0..4).map(|(id, component)| (lone(id), position(component)));
            return self.follow_producers(&probing, coordinates, 0.0);
        };
        let moved = |id: VertexId| {
            let [bad, good] =
                [bad, good].map(|all| all.iter().find(|vertex| vertex.id == id).map(|it| it.position.map(f64::from)));
            let (bad, good) = bad.zip(good)?;
            let shifts = (0..)
                .zip(bad.into_iter().zip(good))
                .map(|(component, (own, theirs))| (component, ((own - theirs) / good[3]).abs()));
            let (component, shift) = shifts.max_by(|a, b| a.1.total_cmp(&b.1))?;
            (shift > NEGLIGIBLE_SHIFT || shift.is_nan()).then(|| (lone(id), position(component)))
        };
        self.follow_producers(&probing, around.into_iter().filter_map(moved), 0.0)
    }

    /// Through what differs, or is wrong, in the other pixels of the leg's quad.
    pub fn follow_quad(&mut self, leg: &Leg, probing: &Probing) -> Found {
        let [x, y, layer] = leg.suspect.unit.id;
        self.best_of([[x ^ 1, y, layer], [x, y ^ 1, layer], [x ^ 1, y ^ 1, layer]], |walk, id| {
            let mut legs = walk.legs(probing, lone(id), Goal::Anything)?;
            legs.retain(|other| {
                other.origin().is_some_and(|origin| !matches!(origin.reason, Reason::Neighbour | Reason::Unjudged))
            });
            walk.best_of(legs, |walk, other| walk.follow_leg(&other, probing))
        })
    }

    /// The trail before `leg`, whose difference has come into a derivative from another pixel.
    pub fn follow_neighbours(&mut self, leg: &Leg, probing: &Probing) -> Result<Trail, Failure> {
        let (Focus { step, witness, .. }, [x, y, layer]) = (leg.focus, leg.suspect.unit.id);
        if let Some(trail) = self.follow_quad(leg, probing)? {
            return Ok(trail);
        }
        let interpolated = Root::FixedFunction { step, pixel: Some([x, y]), part: FixedFunction::Interpolation };
        Ok(self
            .follow_positions(Upstream { step, witness, pixel: [x, y], layer, fragment: None })?
            .unwrap_or(Trail::of(interpolated)))
    }
}
