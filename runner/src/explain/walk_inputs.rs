//! With one side, nothing tells which of a value's inputs is wrong. So each is followed, as far as there is time.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_instrument::replay::{Hop, Place};
use shadecheck_instrument::trace::Port;

use super::parts::Value;
use super::tracer::Probing;
use super::trail::{Leg, Root, Trail};
use super::walk::Walk;
use crate::base::Failure;

/// Of the values that one instruction loads, so many are followed however long that takes.
const CERTAIN_INPUTS_OF_A_LOAD: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Input {
    Loaded(Value),
    Port(Port),
    /// What the other pixels of the quad compute.
    Quad,
}

impl Walk<'_> {
    /// The trail that ends with `leg`, in which nothing is wrong.
    pub fn follow_inputs(&mut self, leg: &Rc<Leg>, probing: &Probing) -> Result<Trail, Failure> {
        let (written, parts) =
            (&self.tracer.histories[0].states[leg.focus.step].contents, &self.tracer.planned().parts);
        let input_of = |hop: &Hop| match hop.place.filter(|_| hop.is_input)? {
            Place::Outside(spot) => {
                parts.value_at(spot, hop.bad.kind).filter(|it| written.contains_key(&it.part)).map(Input::Loaded)
            }
            Place::Given { port, .. } => port.map(Input::Port),
            _ => None,
        };
        let mut by_point = BTreeMap::<_, Vec<Input>>::new();
        for hop in &leg.finding.hops {
            let quad = leg.traceable.program.points[hop.point].code.reads_its_quad().then_some(Input::Quad);
            by_point.entry(hop.point).or_default().extend(input_of(hop).into_iter().chain(quad));
        }
        let spread =
            by_point.values().flat_map(|own| own.iter().step_by(own.len().div_ceil(CERTAIN_INPUTS_OF_A_LOAD).max(1)));
        let certain = spread.unique().collect_vec();
        let all = certain.iter().copied().chain(by_point.values().flatten()).unique();
        let mut nth = 0;
        let found = self.best_of_some(certain.len(), all, |walk, &input| {
            nth += 1;
            let found = match input {
                Input::Loaded(value) => walk.follow_load(leg, value)?,
                Input::Port(port) => walk.follow_port(leg, port)?,
                Input::Quad => walk.follow_quad(leg, probing)?.filter(Trail::is_a_fault),
            };
            Ok(found.and_then(|trail| match trail.root {
                // Enough are shown.
                Root::Given => (nth <= certain.len()).then_some(trail),
                _ => Some(trail.then(&leg.narrowed(|hop| input_of(hop) == Some(input)))),
            }))
        })?;
        Ok(match found.unwrap_or(Trail::of(Root::Given)) {
            trail @ Trail { root: Root::Given, .. } => trail.then(leg),
            trail => trail,
        })
    }
}
