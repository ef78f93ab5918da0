//! Expectations with their targets found and their references in bytes.

use super::{Buffer, BufferId};
use crate::case::Case;
use crate::case::document::Parsed;
use crate::case::expectation::{ExpectationSpec, ReferenceSpec};
use crate::case::step::Step;
use crate::case::target::{Axis, Part, Target};
use crate::data::{Expected, Layout, Scalar, Sequence, Shape};
use crate::source::{Problem, Span, read_bytes};
use crate::verdict::Rule;

pub(crate) struct Expectation {
    /// The target as it was written, and where.
    pub text: String,
    pub span: Span,
    pub view: View,
    pub reference: Reference,
    pub rule: Rule,
}

pub(crate) enum Reference {
    Values(Expected),
    SameAs(View),
    Unchanged,
    Golden,
}

/// A part of a buffer.
#[derive(Clone)]
pub(crate) struct View {
    pub buffer: BufferId,
    pub offset: usize,
    pub layout: Layout,
    /// What the paths of its values start with.
    pub name: String,
}

pub(super) fn resolve(case: &Case, step: &Step, buffers: &[Buffer]) -> Parsed<Vec<Expectation>> {
    step.expectations.iter().map(|spec| resolve_one(case, spec, buffers)).collect()
}

fn resolve_one(case: &Case, spec: &ExpectationSpec, buffers: &[Buffer]) -> Parsed<Expectation> {
    let ExpectationSpec { target, reference, rule, scalar } = spec;
    let view = View::of(case, target, *scalar, buffers)?;
    let layout = &view.layout;
    if rule.unordered && layout.main_sequence().is_none() {
        return Err(target.text.problem("`unordered` needs a target that is a list"));
    }
    let reference = match reference {
        ReferenceSpec::Equals(value) => {
            Reference::Values(Expected::encode(layout, value, |to| to.whole(layout, 0, value))?)
        }
        ReferenceSpec::All(value) => {
            Reference::Values(Expected::encode(layout, value, |to| to.repeated(layout, value))?)
        }
        ReferenceSpec::SameAs(other) => {
            Reference::SameAs(counterpart(&view, View::of(case, other, *scalar, buffers)?, other)?)
        }
        ReferenceSpec::Unchanged => Reference::Unchanged,
        ReferenceSpec::Golden => Reference::Golden,
        ReferenceSpec::File(file) => {
            let size = file.value.metadata().map_err(|error| file.unreadable(error))?.len();
            if !(layout.extent() as u64..=layout.size() as u64).contains(&size) {
                return Err(
                    file.problem(format!("this file has {size} bytes, where the target takes {}", layout.size()))
                );
            }
            let mut bytes = read_bytes(&file.value, size).map_err(|error| file.unreadable(error))?;
            bytes.resize(layout.extent(), 0);
            Reference::Values(Expected::exactly(bytes))
        }
    };
    Ok(Expectation {
        text: target.text.value.clone(),
        span: target.text.span.clone(),
        view,
        reference,
        rule: rule.clone(),
    })
}

/// `other`, if its values can be compared with those of `view` one for one.
fn counterpart(view: &View, other: View, written: &Target) -> Parsed<View> {
    if (other.buffer, other.offset) == (view.buffer, view.offset) {
        return Err(written.text.problem("a target is always the same as itself"));
    }
    let (own, theirs) = (view.layout.scalar_count(), other.layout.scalar_count());
    if own != theirs {
        return Err(written.text.problem(format!("wrong length: the target has {own} values, and this has {theirs}")));
    }
    let types = |layout: &Layout| layout.scalars().into_iter().map(|(_, scalar)| scalar);
    if view.layout != other.layout && !types(&view.layout).eq(types(&other.layout)) {
        return Err(written.text.problem("this holds other types than the target; view both as one with `type`"));
    }
    Ok(other)
}

impl View {
    fn of(case: &Case, target: &Target, scalar: Option<Scalar>, buffers: &[Buffer]) -> Parsed<Self> {
        let id = BufferId::named(case, &target.resource)?;
        let buffer = &buffers[id.0];
        let layout =
            scalar.map_or_else(|| buffer.layout.clone(), |scalar| Layout::packed(scalar).fitted_to(buffer.bytes.len()));
        if scalar.is_some() && target.parts.is_empty() && layout.size() < buffer.layout.extent() {
            return Err(target
                .text
                .problem(format!("its {} bytes are not a whole number of this `type`", buffer.bytes.len())));
        }
        let mut view = Self { buffer: id, offset: 0, layout, name: buffer.name.clone() };
        for part in &target.parts {
            match part {
                Part::Member(name) => view.enter_member(name, &target.text.span)?,
                Part::Brackets(axes) => axes.iter().try_for_each(|&axis| view.enter_axis(axis, &target.text.span))?,
            }
        }
        if view.layout.scalar_count() == 0 {
            return Err(target.text.problem("this target is empty, so nothing would be compared"));
        }
        Ok(view)
    }

    fn enter_member(&mut self, name: &str, span: &Span) -> Parsed<()> {
        let (offset, layout) = match &self.layout {
            Layout::Struct { members, .. } => match (members.iter().find(|member| member.name == name), &members[..]) {
                (Some(member), _) => (member.offset, member.layout.clone()),
                (None, [only]) if !matches!(only.layout, Layout::Scalar(_)) => {
                    (self.offset, self.layout) = (self.offset + only.offset, only.layout.clone());
                    return self.enter_member(name, span);
                }
                (None, _) => return Err(Problem::unknown(span, "member", name, members.iter().map(|it| &it.name))),
            },
            Layout::Sequence(vector) if vector.shape == Shape::Vector => {
                let components = &["x", "y", "z", "w"][..vector.len.min(4)];
                let index = components.iter().position(|component| *component == name);
                (
                    index.ok_or_else(|| Problem::unknown(span, "component", name, components))? * vector.stride,
                    (*vector.element).clone(),
                )
            }
            _ => return Err(Problem::new(span, format!("`{}` has no members", self.name))),
        };
        (self.offset, self.layout) = (self.offset + offset, layout);
        self.name = format!("{}.{name}", self.name);
        Ok(())
    }

    fn enter_axis(&mut self, axis: Axis, span: &Span) -> Parsed<()> {
        let not_a_list = || Problem::new(span, format!("`{}` is not a list", self.name));
        let (offset, sequence) = self.layout.main_sequence().ok_or_else(not_a_list)?;
        if sequence.shape == Shape::Range {
            return Err(Problem::new(span, "in a buffer, a range must be the last part of a target"));
        }
        let len = sequence.len as u64;
        let (start, end) = match axis {
            Axis::Index(index) => (index, index.saturating_add(1)),
            Axis::Range { start, end } => (start, end.unwrap_or(len)),
        };
        if start >= end {
            return Err(Problem::new(span, "this range is empty, so nothing would be compared; its end is excluded"));
        }
        if end > len {
            return Err(Problem::new(
                span,
                format!("this reaches past the end of `{}`, which has {len} elements", self.name),
            ));
        }
        let (first, len) = (start as usize, (end - start) as usize);
        self.offset += offset + first * sequence.stride;
        self.layout = match axis {
            Axis::Range { .. } => Layout::Sequence(Sequence { shape: Shape::Range, len, first, ..sequence.clone() }),
            Axis::Index(_) => {
                self.name = format!("{}[{first}]", self.name);
                (*sequence.element).clone()
            }
        };
        Ok(())
    }
}
