//! Putting an instruction that was executed into the user's terms.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;
use shadecheck_instrument::Location;
use shadecheck_instrument::evaluate::{Expected, Kind, Number};
use shadecheck_instrument::replay::Event;
use shadecheck_instrument::trace::{Layering, PointId};

use super::explanation::{Occurrence, SourcePlace};
use super::planned::Planned;
use super::trail::Leg;
use crate::base::Named;
use crate::format::Witness;
use crate::vocabulary::Stage;

/// The instructions that are shown before and after one that has no line.
const DISASSEMBLY_AROUND: (usize, usize) = (4, 2);
/// Of an operand with more scalars, the rest are left out of a sentence.
const SHOWN_SCALARS: usize = 8;

/// A number where JSON has one, and otherwise text.
pub(super) fn to_json(number: Number) -> Value {
    let text = number.to_string();
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

/// Who a lane of the leg is: under a record's keys, and in words with its step.
pub(super) fn who(leg: &Leg, lane: usize, planned: &Planned) -> (Witness, String) {
    let (id @ [x, y, layer], size) = (leg.suspect.unit.id, leg.traceable.program.workgroup_size);
    let local = [lane as u32 % size[0], lane as u32 / size[0] % size[1], lane as u32 / size[0] / size[1]];
    let invocation = [0, 1, 2].map(|axis| id[axis].wrapping_mul(size[axis]).wrapping_add(local[axis]));
    let (mut witness, stage) = (Witness::default(), leg.traceable.kernel.stage);
    match stage {
        Stage::Vertex => (witness.vertex, witness.instance) = (Some(x.into()), Some(y.into())),
        Stage::Fragment => witness.pixel = Some([x, y]),
        Stage::TessellationEvaluation => witness.primitive = Some(y.into()),
        Stage::TessellationControl | Stage::Geometry => {
            (witness.invocation, witness.primitive) = (Some([invocation[0], 0, 0]), Some(y.into()))
        }
        Stage::Compute | Stage::Task | Stage::Mesh => witness.invocation = Some(invocation),
    }
    let name = stage.invocation_name(invocation);
    let count = leg.units_with_id.first().copied().filter(|&count| count > 1 && stage == Stage::Fragment);
    let which = count.map(|count| format!(", fragment {} of {count}", leg.suspect.unit.nth + 1)).unwrap_or_default();
    let layer = match planned.layering(leg.focus.step) {
        Layering::Views if !stage.has_workgroups() => format!(" in view {layer}"),
        Layering::Chosen if stage == Stage::Fragment => format!(" in layer {layer}"),
        _ => String::new(),
    };
    (witness, format!("{}, {name}{layer}{which}", planned.label(leg.focus.step)))
}

/// Finds the lines of one leg's instructions. Each is looked up once, since that may read a file.
pub(super) struct Places<'a> {
    leg: &'a Leg,
    known: HashMap<(String, u32), SourcePlace>,
}

impl<'a> Places<'a> {
    pub fn of(leg: &'a Leg) -> Self {
        Self { leg, known: HashMap::new() }
    }

    fn of_location(&mut self, location: &Location) -> SourcePlace {
        let sources = &self.leg.traceable.kernel.shader.sources;
        let look_up = || {
            let (own, file_line) =
                (sources.line(location), location.line.saturating_add(sources.origin(&location.file).1));
            let source = own.text.unwrap_or_default().trim().to_owned();
            SourcePlace { file: Some(own.file), line: Some(location.line), file_line: Some(file_line), source }
        };
        self.known.entry((location.file.clone(), location.line)).or_insert_with(look_up).clone()
    }

    pub fn of_point(&mut self, point: PointId) -> SourcePlace {
        let program = &self.leg.traceable.program;
        match &program.points[point].location {
            Some(location) => self.of_location(location),
            None => SourcePlace { source: program.disassembly(point, 0, 0).remove(0).0, ..SourcePlace::default() },
        }
    }

    /// `FILE:LINE`, or with no lines the function.
    fn caller(&mut self, point: PointId) -> String {
        let place = self.of_point(point);
        let in_file = place.file.zip(place.file_line).map(|(file, line)| format!("{}:{line}", file.display()));
        in_file.unwrap_or_else(|| self.leg.traceable.program.function_name(point))
    }
}

impl Occurrence {
    /// One that is in no step.
    pub(super) fn saying(finding: &str) -> Self {
        Self { finding: finding.to_owned(), ..Self::default() }
    }

    /// All that is known of a lane, with no instruction.
    pub(super) fn in_lane(leg: &Leg, lane: usize, planned: &Planned) -> Self {
        let (kernel, (witness, whereabouts)) = (&leg.traceable.kernel, who(leg, lane, planned));
        let (shader, stage) = (Some(kernel.shader.name.clone()), Some(kernel.stage.name()));
        Self { step: Some(leg.focus.step), shader, stage, witness, whereabouts, ..Self::default() }
    }

    /// With no `finding` yet.
    pub(super) fn of(leg: &Leg, event: &Event, planned: &Planned) -> Self {
        let (program, mut places) = (&leg.traceable.program, Places::of(leg));
        let mut own = Self::in_lane(leg, event.lane, planned);
        let calls = event.frames.iter().rev().filter(|frame| frame.turn.is_none()).map(|frame| frame.point);
        // A compiler's own helper, such as naga's for a division, has no lines: its call stands for it.
        let mut points = [event.point].into_iter().chain(calls).collect_vec();
        points.drain(..points.iter().position(|&point| program.points[point].location.is_some()).unwrap_or(0));
        own.place = places.of_point(points[0]);
        // In a module that has lines, a call with none is a compiler's own, or ours.
        let has_line = |point: PointId| program.points[point].location.is_some();
        own.calls = points[1..]
            .iter()
            .filter(|&&call| has_line(call) || !has_line(points[0]))
            .map(|&call| places.caller(call))
            .collect();
        for (frame, turn) in event.frames.iter().filter_map(|frame| Some((frame, frame.turn?))) {
            let line = program.loop_location(frame.point).and_then(|location| places.of_location(location).file_line);
            own.whereabouts += &format!(
                ", turn {turn} of {}",
                line.map_or("a loop".to_owned(), |line| format!("the loop at line {line}"))
            );
            own.iterations.push(turn);
        }
        if let Some(location) = &program.points[points[0]].location {
            own.excerpt = leg.traceable.kernel.shader.sources.line(location).excerpt;
        } else {
            let listing = program.disassembly(event.point, DISASSEMBLY_AROUND.0, DISASSEMBLY_AROUND.1).into_iter();
            own.disassembly =
                listing.map(|(text, is_own)| format!("{} {text}", if is_own { '>' } else { ' ' })).collect();
            let function = program.function_name(event.point);
            own.excerpt = format!(" --> {function}, in a module with no lines\n  {}", own.disassembly.join("\n  "));
        }
        let operand = |scalars: &Vec<[Number; 2]>| match scalars[..] {
            [[only, _]] => to_json(only),
            _ => scalars.iter().map(|&[bad, _]| to_json(bad)).collect(),
        };
        own.operands = shown_operands(event).map(operand).collect();
        own.operation = Some(program.points[event.point].code.to_string());
        (own.bad, own.good) =
            (event.bad.is_known().then(|| to_json(event.bad)), event.good.filter(|it| it.is_known()).map(to_json));
        own
    }
}

fn shown_operands(event: &Event) -> impl Iterator<Item = &Vec<[Number; 2]>> {
    event
        .operands
        .iter()
        .filter(|scalars| scalars.iter().all(|[bad, _]| !matches!(bad.kind, Kind::Pointer | Kind::Opaque)))
}

/// Such as `Cos(0.5) is 0.47 on the bad side and 0.87 on the good`.
pub(super) fn results(leg: &Leg, event: &Event, has_two_sides: bool) -> String {
    let point = &leg.traceable.program.points[event.point];
    let call = |side: usize| {
        let operand =
            |scalars: &Vec<[Number; 2]>| match scalars.iter().take(SHOWN_SCALARS).map(|pair| pair[side]).join(", ") {
                only if scalars.len() == 1 => only,
                list => format!("[{list}{}]", if scalars.len() > SHOWN_SCALARS { ", ..." } else { "" }),
            };
        match shown_operands(event).map(operand).join(", ") {
            _ if point.loads() => "The value that is loaded".to_owned(),
            _ if point.stores() => "The value that is stored".to_owned(),
            operands if operands.is_empty() => point.code.to_string(),
            operands => format!("{}({operands})", point.code),
        }
    };
    let (own, theirs, bad) = (call(0), call(1), event.bad);
    match event.good.filter(|good| has_two_sides && good.is_known() && bad.is_known() && !good.equals(bad)) {
        Some(good) if own == theirs => format!("{own} is {bad} on the bad side and {good} on the good"),
        Some(good) => format!("{own} is {bad} on the bad side, and {theirs} is {good} on the good"),
        None if !bad.is_known() => format!("{own} has no certain value"),
        None if has_two_sides => format!("{own} is {bad} on the bad side"),
        None => format!("{own} is {bad}"),
    }
}

/// Such as `0.8771 to 0.8781`, or none if there is no bound. Absent if the host cannot say.
pub(super) fn permitted(event: &Event) -> Option<Option<String>> {
    let kind = event.bad.kind;
    let spelt = |value: f64| if kind.width() == 64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
    Some(Some(match event.expected {
        Expected::Between { low: f64::NEG_INFINITY, high: f64::INFINITY, .. } => return Some(None),
        Expected::Between { low, high, .. } if low.is_infinite() || high.is_infinite() => {
            format!("anything but {}", if low.is_infinite() { "inf" } else { "-inf" })
        }
        Expected::Between { low, high, .. } if kind.is_float() && spelt(low) != spelt(high) => {
            format!("{} to {}", spelt(low), spelt(high))
        }
        Expected::Between { low, high, .. } if !kind.is_float() && low != high => format!("{low} to {high}"),
        Expected::Packed { nominal, .. } => format!("{nominal:#x}, give or take 1 in each field"),
        exact => format!("only {}", Number::new(kind, exact.nominal()?)),
    }))
}
