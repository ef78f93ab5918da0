//! Following a value backwards through geometry and tessellation stages.

use itertools::{Itertools, iproduct};
use shadecheck_instrument::ir::spirv::BuiltIn;
use shadecheck_instrument::trace::{Layering, Port, Unit};

use super::primitives::{VertexId, by_nearness, vertices_of};
use super::tracer::{Probing, Watch};
use super::trail::{Focus, Leg, Suspect, Trail};
use super::walk::{Found, Walk, suspects};
use super::walk_draw::{LAYER, NEGLIGIBLE_SHIFT, Upstream, lone, position};
use crate::base::Failure;
use crate::vocabulary::Stage;

/// Which of a patch's vertices make a triangle is not known, so these nearest ones stand for those around a pixel.
const VERTICES_AROUND: usize = 6;

impl Walk<'_> {
    /// The geometry or the evaluation stage whose vertices are rasterised, if the draw has either.
    pub fn amplifying_stage(&self, Upstream { step, witness, .. }: Upstream) -> Option<Focus> {
        [Stage::Geometry, Stage::TessellationEvaluation]
            .into_iter()
            .find_map(|stage| self.focus_on(step, stage, witness))
    }

    /// To what the invocations around the pixel give at `ports`, if that differs by `needed`.
    pub fn follow_amplified(&mut self, focus: Focus, upstream: Upstream, ports: &[Port], needed: f64) -> Found {
        let probing = self.probing(focus)?;
        let units = self.units_around(&probing, upstream)?;
        self.follow_producers(&probing, iproduct!(units, ports).map(|(id, &port)| (lone(id), port)), needed)
    }

    /// To all that decides whether the pixel is covered: positions, layers and tessellation levels.
    pub fn follow_amplified_positions(&mut self, focus: Focus, upstream: Upstream) -> Found {
        let has_layers = self.tracer.planned().layering(focus.step) == Layering::Chosen;
        let ports = (0..4).map(position).chain(has_layers.then_some(LAYER)).collect_vec();
        let found = self.follow_amplified(focus, upstream, &ports, NEGLIGIBLE_SHIFT)?;
        let Some(evaluation) = self.focus_on(focus.step, Stage::TessellationEvaluation, focus.witness) else {
            return Ok(found);
        };
        if found.as_ref().is_some_and(Trail::is_a_fault) {
            return Ok(found);
        }
        let probing = self.probing(evaluation)?;
        let patches = self.units_around(&probing, upstream)?.into_iter().map(|[_, patch, view]| [patch, view]).unique();
        let of_levels = self.best_of(patches, |walk, patch| walk.follow_levels(evaluation, patch))?;
        Ok(if of_levels.as_ref().is_some_and(Trail::is_a_fault) { of_levels } else { found.or(of_levels) })
    }

    /// In any history, the nearest first.
    fn units_around(&self, probing: &Probing, upstream: Upstream) -> Result<Vec<VertexId>, Failure> {
        let Some(draw) = self.tracer.planned().step(upstream.step).draw() else { return Ok(Vec::new()) };
        let is_geometry = probing.traceable().kernel.stage == Stage::Geometry;
        let mut around = Vec::new();
        for vertices in self.tracer.writers(probing, Watch::Outputs)? {
            let mut units = by_nearness(draw, &self.in_layer(upstream, &vertices), upstream.pixel);
            let covering = units.iter().take_while(|&&(_, distance)| is_geometry && distance == 0.0).count();
            units.truncate(if covering > 0 { covering } else { VERTICES_AROUND });
            around.extend(units);
        }
        Ok(around.into_iter().sorted_by(|a, b| a.1.total_cmp(&b.1)).map(|(id, _)| id).unique().collect())
    }

    /// From the evaluation stage to the levels that the control stage gives a patch in one view.
    pub fn follow_levels(&mut self, evaluation: Focus, patch: [u32; 2]) -> Found {
        let probing = self.probing(Focus { stage: evaluation.stage - 1, ..evaluation })?;
        let levels = [(BuiltIn::TessLevelOuter, 0..4), (BuiltIn::TessLevelInner, 0..2)]
            .into_iter()
            .flat_map(|(which, components)| components.map(move |component| Port::BuiltIn { which, component }));
        self.follow_producers(&probing, levels.map(|port| (whole_patch(&probing, patch), port)), 0.0)
    }

    /// To what the stage before that of `leg` gives its primitive at `port`, if that differs by `needed`.
    pub fn follow_earlier_stage(&mut self, leg: &Leg, port: Port, needed: f64) -> Found {
        let (planned, step, [_, primitive, view]) = (self.tracer.planned(), leg.focus.step, leg.suspect.unit.id);
        let probing = self.probing(Focus { stage: leg.focus.stage - 1, ..leg.focus })?;
        let producers = match (probing.traceable().kernel.stage, planned.step(step).draw()) {
            (Stage::Vertex, Some(draw)) => {
                let before = self.tracer.histories[0].before(step);
                vertices_of(planned, (step, draw), before, [primitive, view])?.into_iter().map(lone).collect()
            }
            (Stage::TessellationControl, _) => vec![whole_patch(&probing, [primitive, view])],
            // Drivers number a tessellated primitive by its patch, or else count them all.
            _ => {
                let mut all = suspects(&self.tracer.writers(&probing, Watch::Outputs)?, &probing, self.has_two_sides());
                all.sort_by_key(|vertex| vertex.unit.id[1..] != [primitive, view]);
                all
            }
        };
        self.follow_producers(&probing, producers.into_iter().map(|suspect| (suspect, port)), needed)
    }
}

fn whole_patch(control: &Probing, [patch, view]: [u32; 2]) -> Suspect {
    Suspect { unit: Unit { id: [0, patch, view], nth: 0 }, lanes: (0, control.traceable().program.lanes()) }
}
