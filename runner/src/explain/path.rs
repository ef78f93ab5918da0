//! A trail's values, line by line.

use std::collections::HashMap;

use itertools::{Either, Itertools};
use shadecheck_instrument::evaluate::{Kind, Number};
use shadecheck_instrument::replay::{Hop, Place, Spot};
use shadecheck_instrument::trace::PointId;

use super::explanation::Waypoint;
use super::occurrence::{Places, to_json, who};
use super::planned::Planned;
use super::trail::{Leg, Trail};

/// A leg with more lines than this has each line only once.
const MAX_LINES_IN_FULL: usize = 24;
/// Of a longer path, the middle is left out.
const MAX_WAYPOINTS: usize = 200;
/// The loads and the stores that are named for one line.
const NAMED_ACCESSES: usize = 3;

/// Its lane, and its line or with none its instruction.
type Line<'a> = (usize, Either<(&'a str, u32), PointId>);

fn line_of<'a>(leg: &'a Leg, hop: &Hop) -> Line<'a> {
    (
        hop.lane,
        leg.traceable.program.points[hop.point]
            .location
            .as_ref()
            .map_or(Either::Right(hop.point), |it| Either::Left((&*it.file, it.line))),
    )
}

/// Also gives whether any part is left out.
pub(super) fn waypoints(trail: &Trail, planned: &Planned) -> (Vec<Waypoint>, bool) {
    let mut all: Vec<Waypoint> = trail.legs.iter().flat_map(|leg| of_leg(leg, planned)).collect();
    let excess = all.len().saturating_sub(MAX_WAYPOINTS);
    all.drain(all.len().min(MAX_WAYPOINTS / 4)..all.len().min(MAX_WAYPOINTS / 4 + excess));
    (all, excess > 0 || trail.legs.iter().any(|leg| leg.finding.is_cut))
}

fn of_leg(leg: &Leg, planned: &Planned) -> Vec<Waypoint> {
    let program = &leg.traceable.program;
    let has_lines = program.points.iter().any(|point| point.location.is_some());
    let is_shown = |hop: &&Hop| !has_lines || program.points[hop.point].location.is_some();
    let hops: Vec<&Hop> = leg.finding.hops.iter().filter(is_shown).collect();
    let mut passes: Vec<(&[&Hop], usize)> =
        hops.chunk_by(|a, b| line_of(leg, a) == line_of(leg, b)).map(|pass| (pass, 1)).collect();
    if passes.len() > MAX_LINES_IN_FULL {
        let mut times = HashMap::new();
        passes.iter().for_each(|(pass, _)| *times.entry(line_of(leg, pass[0]).1).or_insert(0) += 1);
        let last_of_each =
            passes.into_iter().rev().filter_map(|(pass, _)| Some((pass, times.remove(&line_of(leg, pass[0]).1)?)));
        passes = last_of_each.collect_vec().into_iter().rev().collect();
    }
    let mut places = Places::of(leg);
    let waypoint = |(pass, times): (&[&Hop], usize)| {
        let last = pass[pass.len() - 1];
        let (witness, whereabouts) = who(leg, last.lane, planned);
        let bad = is_a_number(last).then(|| to_json(last.bad));
        let good =
            (bad.is_some() && last.good != last.bad.bits).then(|| to_json(Number::new(last.bad.kind, last.good)));
        let (place, action) = (places.of_point(last.point), action(leg, pass, planned));
        Waypoint { step: leg.focus.step, witness, place, action, bad, good, times, whereabouts }
    };
    passes.into_iter().map(waypoint).collect()
}

fn is_a_number(hop: &Hop) -> bool {
    hop.bad.is_known() && !matches!(hop.bad.kind, Kind::Pointer | Kind::Opaque)
}

/// What one pass over a line reads from outside the invocation, and what it ends with.
fn action(leg: &Leg, pass: &[&Hop], planned: &Planned) -> String {
    let (points, last) = (&leg.traceable.program.points, pass[pass.len() - 1]);
    let is_loaded = |hop: &&&Hop| !points[hop.point].stores() && !matches!(hop.place, Some(Place::Own { .. }));
    let loaded = pass
        .iter()
        .filter(is_loaded)
        .filter_map(|hop| Some((name(leg, hop, planned)?, hop.bad)))
        .unique_by(|it| it.0.clone());
    let ends_with_it = is_loaded(&&last) && name(leg, last, planned).is_some();
    let mut loaded = loaded.take(NAMED_ACCESSES + 1).collect_vec();
    let more = if loaded.len() > NAMED_ACCESSES { (loaded.pop(), " and more").1 } else { "" };
    let loads =
        loaded.iter().map(
            |(name, number)| {
                if ends_with_it && loaded.len() == 1 { name.clone() } else { format!("{name} = {number}") }
            },
        );
    let loads = (!loaded.is_empty()).then(|| format!("loads {}{more}", loads.format(", ")));
    let ending = match name(leg, last, planned) {
        _ if points[last.point].branches() => if is_a_number(last) { "branches on" } else { "branches" }.to_owned(),
        _ if last.bad.kind == Kind::Pointer => "picks a place in memory".to_owned(),
        Some(name) if !is_a_number(last) => {
            format!("{} {name}", if points[last.point].stores() { "stores" } else { "loads" })
        }
        _ if !is_a_number(last) => "gives a value that the host does not know".to_owned(),
        Some(name) if points[last.point].is_atomic() => format!("has an atomic on {name} with"),
        Some(name) if points[last.point].stores() => format!("stores {name} ="),
        _ if ends_with_it && loaded.len() == 1 => return format!("{} =", loads.unwrap_or_default()),
        _ => "gives".to_owned(),
    };
    loads.into_iter().chain([ending]).join("; ")
}

fn name(leg: &Leg, hop: &Hop, planned: &Planned) -> Option<String> {
    let program = &leg.traceable.program;
    let name = match hop.place? {
        Place::Outside(Spot::Push { offset }) => return Some(format!("the push constant at byte {offset}")),
        Place::Outside(spot) => planned.parts.name(planned.parts.value_at(spot, hop.bad.kind)?),
        Place::Own { variable, .. } if program.variables[variable].name.as_deref() == Some("param") => return None,
        Place::Own { variable, offset } | Place::Shared { variable, offset } => {
            program.scalar_name(variable, offset)?
        }
        Place::Given { variable, .. } => program.variables[variable].name.clone()?,
        Place::Nowhere => return None,
    };
    Some(format!("`{}`", name.trim_start_matches('.'))).filter(|_| !name.is_empty())
}
