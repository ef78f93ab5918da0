//! Saying whose fault it is, by where a trail begins and by what the checks have recorded.

use itertools::Itertools;
use shadecheck_instrument::evaluate::Code;
use shadecheck_instrument::ir::spirv::{GlslStd450Op, Op};
use shadecheck_instrument::replay::{Event, Origin, Reason};
use shadecheck_instrument::{Access, Check};

use super::explanation::{Cause, Explanation, Occurrence, SourcePlace};
use super::occurrence::{Places, permitted, results, who};
use super::path::waypoints;
use super::planned::Planned;
use super::trail::{FixedFunction, Leg, Root, Trail};
use crate::base::{Named, Source};
use crate::format::Witness;
use crate::verdict::ReportedRecord;
use crate::vocabulary::Stage;

/// The checks of what a replay sees for itself, in the invocations that it follows.
const SEEN_BY_A_REPLAY: [Check; 5] = [
    Check::OutOfBounds,
    Check::AddressOutOfBounds,
    Check::UninitializedRead,
    Check::UndefinedArithmetic,
    Check::UndefinedArgument,
];
const RACES: [Check; 3] = [Check::WorkgroupRace, Check::StorageRace, Check::DivergentBarrier];

pub(super) struct Judge<'a> {
    pub planned: &'a Planned<'a>,
    pub has_two_sides: bool,
    pub records: &'a [ReportedRecord],
    pub waived: &'a [ReportedRecord],
}

impl Judge<'_> {
    pub fn explain(&self, trail: &Trail) -> Explanation {
        let (path, is_cut) = waypoints(trail, self.planned);
        let mut explanation = Explanation { path, ..Explanation::default() };
        explanation.notes.extend(is_cut.then(|| "The way is long, so a part of it is left out.".to_owned()));
        let is_followed_to_the_end = |origin: &Origin| !matches!(origin.reason, Reason::LoopCut { .. });
        let unwritten = trail
            .legs
            .iter()
            .filter(|leg| leg.finding.value.is_none() && leg.origin().is_some_and(is_followed_to_the_end));
        let steps = unwritten.map(|leg| self.planned.label(leg.focus.step));
        explanation.notes.extend(steps.map(|step| match self.has_two_sides {
            true => format!("After that, the good side stores to it in {step}, and the bad side does not."),
            false => format!("After that, a store to it may be missing in {step}."),
        }));
        (explanation.cause, explanation.origin) = match (&trail.root, trail.origin()) {
            (_, Some((leg, origin))) => {
                let (cause, finding) = self.judge(leg, origin);
                explanation.clues = leg.clues.clone();
                explanation.span = lines(leg, origin.unprobed.iter().copied().chain([origin.event.point]));
                explanation.span.truncate(if origin.unprobed.is_empty() { 0 } else { usize::MAX });
                let mut own = Occurrence { finding, ..Occurrence::of(leg, &origin.event, self.planned) };
                // A load only shows what has gone wrong before it.
                let points = &leg.traceable.program.points;
                if !points[origin.event.point].computes()
                    && origin.unprobed.iter().any(|&point| points[point].computes())
                {
                    own.operation = None;
                }
                (cause, own)
            }
            (&Root::FixedFunction { step, pixel, part }, _) => {
                let mut origin = self.in_step(step, fixed_function(part).to_owned());
                origin.whereabouts += &pixel.map(|pixel| format!(", pixel {pixel:?}")).unwrap_or_default();
                (Cause::FixedFunction, Occurrence { witness: Witness { pixel, ..Witness::default() }, ..origin })
            }
            (Root::Lost { step, why }, _) => {
                (Cause::Unknown, self.in_step(*step, format!("It cannot be followed any further: {why}")))
            }
            (Root::Hidden, _) => (Cause::Hidden, self.hidden(&trail.legs[0], &mut explanation.span)),
            _ => (Cause::Shader, self.computed(trail, &mut explanation.notes)),
        };
        if let Some(record) = self.record_to_blame(trail, explanation.cause, explanation.origin.step) {
            (explanation.cause, explanation.origin) = (Cause::Undefined, self.of_record(record));
            explanation.span.clear();
        }
        if matches!(explanation.cause, Cause::Rounding | Cause::FixedFunction) {
            explanation.amplifiers = self.amplifiers(trail);
        }
        explanation
    }

    /// The shader computes the value. But any fault that the checks have found in the origin's step takes its place.
    pub fn unless_recorded(&self, origin: Occurrence) -> Explanation {
        match self.records.iter().find(|record| Some(record.step) == origin.step) {
            Some(record) => Explanation::new(Cause::Undefined, self.of_record(record)),
            None => Explanation::new(Cause::Shader, origin),
        }
    }

    pub fn in_step(&self, step: usize, finding: String) -> Occurrence {
        Occurrence { step: Some(step), whereabouts: self.planned.label(step), finding, ..Occurrence::default() }
    }

    fn judge(&self, leg: &Leg, Origin { reason, event, .. }: &Origin) -> (Cause, String) {
        let point = &leg.traceable.program.points[event.point];
        let results = results(leg, event, self.has_two_sides);
        let allows = allowance(point.code, event);
        let on = |is_good| match (is_good, self.has_two_sides) {
            (true, _) => " on the good side",
            (false, true) => " on the bad side",
            (false, false) => "",
        };
        let wrong_operation = |what: String| (Cause::WrongOperation, format!("{what}: a wrong operation."));
        let undefined = |why: &str| (Cause::Undefined, format!("{results}. {why}: the shader's fault."));
        match *reason {
            Reason::Wrong { on_good_side } if point.branches() => {
                let (side, condition) = (on(on_good_side), event.good.filter(|_| on_good_side).unwrap_or(event.bad));
                wrong_operation(format!("The branch goes against its condition{side}, which is {condition}"))
            }
            Reason::LoopCut { on_good_side } => {
                wrong_operation(format!("The loop ends here{}, though nothing in it has ended it", on(on_good_side)))
            }
            Reason::Wrong { on_good_side: true } => {
                (Cause::WrongOperation, format!("{results}. It is the good side that has a wrong operation."))
            }
            Reason::Wrong { on_good_side: false } => {
                wrong_operation(format!("{results}. {}", allows.as_deref().unwrap_or("Vulkan does not allow that")))
            }
            Reason::Compilers => {
                wrong_operation(format!("{results}. The two compilers have made different code of this line"))
            }
            Reason::SharedLoad => {
                wrong_operation(format!("{results}. That is not what the workgroup has stored there"))
            }
            Reason::Undefined(why) => undefined(&format!("The result is undefined for {why}")),
            Reason::Permitted => (
                Cause::Rounding,
                format!("{results}. {}: permitted rounding.", allows.as_deref().unwrap_or("Both are allowed")),
            ),
            Reason::Unjudged if point.code.reads_texels() => (
                Cause::FixedFunction,
                format!(
                    "{results}. The texels are the same, so the two filter or convert them differently: fixed function."
                ),
            ),
            Reason::Unjudged | Reason::Neighbour => {
                (Cause::Unknown, format!("{results}. The host cannot work out which is right."))
            }
            Reason::Input(_) => undefined("This built-in may differ between devices, and the shader relies on it"),
            Reason::Scheduling | Reason::Memory(_) => {
                let why = "It depends on the order in which invocations run, or on how they make up subgroups";
                undefined(&format!("{why}, and neither is defined"))
            }
        }
    }

    fn hidden(&self, leg: &Leg, span: &mut Vec<SourcePlace>) -> Occurrence {
        let points = &leg.traceable.program.points;
        *span = lines(
            leg,
            leg.finding
                .hops
                .iter()
                .map(|hop| hop.point)
                .filter(|&point| points[point].computes() || points[point].stores()),
        );
        let lane = leg.finding.hops.last().map_or(leg.suspect.lanes.0, |hop| hop.lane);
        let finding =
            "The value is another as soon as the shader has any probes, so the instruction cannot be named.".to_owned();
        Occurrence { finding, ..Occurrence::in_lane(leg, lane, self.planned) }
    }

    /// With one side, and nothing wrong.
    fn computed(&self, trail: &Trail, notes: &mut Vec<String>) -> Occurrence {
        let Some((leg, last)) = trail.legs.last().and_then(|leg| Some((leg, leg.finding.hops.last()?))) else {
            return Occurrence::default();
        };
        let points = trail.legs.iter().flat_map(|leg| {
            leg.finding.hops.iter().map(|hop| hop.point).unique().map(|point| &leg.traceable.program.points[point])
        });
        let unjudged =
            points.filter(|point| point.is_beyond_the_host()).map(|point| point.code.to_string()).unique().join(", ");
        notes.extend(
            (!unjudged.is_empty())
                .then(|| format!("The host cannot judge {unjudged}, and takes the device's word there.")),
        );
        let finding = "Each operation on the way is right: the shader computes this value.".to_owned();
        Occurrence {
            finding,
            place: Places::of(leg).of_point(last.point),
            ..Occurrence::in_lane(leg, last.lane, self.planned)
        }
    }

    fn amplifiers(&self, trail: &Trail) -> Vec<Occurrence> {
        let events = trail.legs.iter().flat_map(|leg| {
            leg.finding.blame.iter().flat_map(|blame| &blame.amplifiers).map(move |event| (leg, event))
        });
        events
            .map(|(leg, event)| Occurrence {
                finding: format!("{}.", results(leg, event, true)),
                ..Occurrence::of(leg, event, self.planned)
            })
            .collect()
    }

    /// A fault that the checks have found, if that says more than the trail does. `step` is where the trail begins.
    fn record_to_blame(&self, trail: &Trail, cause: Cause, step: Option<usize>) -> Option<&ReportedRecord> {
        let on_the_way = self.records.iter().find(|record| trail.legs.iter().any(|leg| self.is_on(leg, record)));
        let in_step = |record: &&ReportedRecord| Some(record.step) == step;
        let races =
            || self.records.iter().chain(self.waived).filter(in_step).filter(|record| RACES.contains(&record.kind));
        match (trail.origin().map(|(_, origin)| origin.reason), cause) {
            // A write that is out of range may land in any variable.
            (Some(Reason::SharedLoad | Reason::Wrong { .. }), _)
                if trail
                    .origin()
                    .is_some_and(|(leg, origin)| leg.traceable.program.points[origin.event.point].loads())
                    && let Some(stray) = self
                        .records
                        .iter()
                        .filter(in_step)
                        .find(|it| it.kind == Check::OutOfBounds && it.access != Some(Access::Read)) =>
            {
                Some(stray)
            }
            (Some(Reason::SharedLoad | Reason::Scheduling | Reason::Memory(_)), _) => {
                races().find(|record| self.is_on(&trail.legs[0], record)).or(races().next())
            }
            (_, Cause::Unknown | Cause::Hidden) => on_the_way.or(self.records.iter().find(in_step)),
            (_, Cause::Shader | Cause::FixedFunction) => on_the_way,
            _ => None,
        }
    }

    fn is_on(&self, leg: &Leg, record: &ReportedRecord) -> bool {
        let is_its_witness = |lane: usize| {
            let (own, theirs) = (who(leg, lane, self.planned).0, &record.witness);
            (own.invocation, own.pixel, &own.vertex, &own.primitive)
                == (theirs.invocation, theirs.pixel, &theirs.vertex, &theirs.primitive)
        };
        let is_replayed = SEEN_BY_A_REPLAY.contains(&record.kind) && !leg.traceable.kernel.shader.is_nagas();
        let mut lines = leg
            .finding
            .hops
            .iter()
            .filter_map(|hop| Some((hop.lane, leg.traceable.program.points[hop.point].location.as_ref()?.line)));
        (record.step, &record.shader) == (leg.focus.step, &leg.traceable.kernel.shader.name)
            && !is_replayed
            && lines.any(|(lane, line)| {
                [record.line, record.other_line].contains(&Some(line))
                    && (!SEEN_BY_A_REPLAY.contains(&record.kind) || is_its_witness(lane))
            })
    }

    pub fn of_record(&self, record: &ReportedRecord) -> Occurrence {
        let ReportedRecord { kind, step, shader, file, line, file_line, calls, witness, variable, .. } = record.clone();
        let text = file.as_ref().and_then(|file| Source::read(file).ok());
        let own_line =
            text.as_ref().zip(file_line).and_then(|(text, line)| Some((text, text.line_span(line as usize)?)));
        let source =
            own_line.as_ref().map(|(text, span)| text.text[span.clone()].trim().to_owned()).unwrap_or_default();
        let variable = variable.map(|name| format!(" of `{name}`")).unwrap_or_default();
        let finding =
            format!("The checks record `{kind}`{variable} here, so the result is undefined: the shader's fault.");
        let stage = self
            .planned
            .step(step)
            .stages
            .iter()
            .map(|it| &it.kernel)
            .filter(|it| it.shader.name == shader)
            .exactly_one()
            .ok();
        let vertex =
            || Some([witness.vertex.as_ref()?.as_u64()? as u32, witness.instance.as_ref()?.as_u64()? as u32, 0]);
        let primitive = witness.primitive.as_ref().and_then(|number| number.as_u64());
        let in_primitive = primitive.map(|number| [witness.invocation.map_or(0, |id| id[0]), number as u32, 0]);
        let stage_of_id = stage.map_or(Stage::Compute, |kernel| kernel.stage);
        let who = in_primitive
            .filter(|_| !stage_of_id.is_in_wgpu())
            .or(witness.invocation)
            .map(|id| stage_of_id.invocation_name(id));
        let who = who
            .or(witness.pixel.map(|[x, y]| Stage::Fragment.invocation_name([x, y, 0])))
            .or(vertex().map(|id| Stage::Vertex.invocation_name(id)));
        Occurrence {
            whereabouts: [self.planned.label(step)].into_iter().chain(who).join(", "),
            shader: Some(shader.clone()),
            stage: stage.map(|kernel| kernel.stage.name()),
            witness: Witness {
                invocation: witness.invocation,
                pixel: witness.pixel,
                vertex: witness.vertex,
                instance: witness.instance,
                primitive: witness.primitive,
                ..Witness::default()
            },
            place: SourcePlace { file, line, file_line, source },
            calls,
            excerpt: own_line.map(|(text, span)| text.excerpt(&span)).unwrap_or_default(),
            ..self.in_step(step, finding)
        }
    }
}

/// What Vulkan allows, with the reason where that is not plain.
fn allowance(code: Code, event: &Event) -> Option<String> {
    let Some(range) = permitted(event)? else {
        return Some("Vulkan sets no bound where an infinity, a NaN or an overflow comes into it".to_owned());
    };
    let is_beyond_pi = event
        .operands
        .first()
        .and_then(|scalars| scalars.first())
        .is_some_and(|[own, _]| own.value().abs() > std::f64::consts::PI);
    Some(match code {
        Code::Glsl(GlslStd450Op::Sin | GlslStd450Op::Cos | GlslStd450Op::Tan) if is_beyond_pi => {
            format!("Vulkan sets no bound beyond pi, but any sound way to reduce the angle gives {range}")
        }
        Code::Core(Op::FAdd | Op::FSub | Op::FMul) if range.contains(" to ") => {
            format!("With operations fused or reordered, Vulkan allows {range}")
        }
        _ => format!("Vulkan allows {range}"),
    })
}

/// Those of `points`, each once and in the source's order.
fn lines(leg: &Leg, points: impl Iterator<Item = usize>) -> Vec<SourcePlace> {
    let mut places = Places::of(leg);
    let all = points.sorted().dedup().map(|point| places.of_point(point));
    all.sorted_by_key(|place| (place.file.clone(), place.file_line)).dedup().collect()
}

fn fixed_function(part: FixedFunction) -> &'static str {
    match part {
        FixedFunction::Coverage => {
            "The vertices are the same, but the two sides cover this pixel with other primitives: fixed function."
        }
        FixedFunction::Interpolation => {
            "The vertices are the same, but the two sides interpolate them differently: fixed function."
        }
        FixedFunction::VertexFetch => {
            "What is there to be read is the same, but the stage is given other inputs: fixed function."
        }
        FixedFunction::Tessellation => {
            "The levels are the same, but the two sides tessellate the patch differently: fixed function."
        }
        FixedFunction::Blending => {
            "The fragments are the same, but the two sides blend them differently: fixed function."
        }
        FixedFunction::Resolve => {
            "The fragments are the same, but the two sides cover or resolve the samples differently: fixed function."
        }
        FixedFunction::Tests => {
            "The fragments are the same, but the depth or stencil test keeps another: fixed function."
        }
        FixedFunction::Conversion => {
            "The fragment is the same, but the two sides test it or convert it to the format differently: fixed function."
        }
        FixedFunction::Clear => {
            "No fragment comes here, but the two sides clear the pixel differently: fixed function."
        }
        FixedFunction::Copy => "The source is the same, but the copies differ: fixed function.",
    }
}
