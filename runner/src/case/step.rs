//! `[[step]]`: one dispatch or draw, what it binds, and what must hold after it.

use super::workgroups::workgroup_counts;
use super::{BindSpec, DrawSpec, Drawn, ExpectationSpec};
use crate::base::{At, Parsed, Span, Value};
use crate::format::{
    self, Action, Blit, ByName, CopyEnds, DrawState, Indirect, Keys, ListedRecord, ShortOr, Target, Written, keys,
};
use crate::vocabulary::graphics::FilterMode;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub span: Span,
    pub action: ActionSpec,
    pub completes: bool,
    pub shader: Option<At<String>>,
    pub entry: Option<At<String>>,
    pub binds: ByName<Vec<BindSpec>>,
    pub push: Option<Value>,
    /// A buffer whose first contents are the push constants.
    pub push_buffer: Option<At<String>>,
    pub constants: ByName<Value>,
    pub subgroup_size: Option<u32>,
    pub expectations: Vec<ExpectationSpec>,
    pub records: Vec<ListedRecord>,
}

#[derive(Clone, Debug)]
pub(crate) enum ActionSpec {
    Dispatch([u32; 3]),
    DispatchIndirect(Indirect),
    Call(At<String>),
    Draw(Box<DrawSpec>),
    /// From the first to the second.
    /// Between buffers it may have a size in bytes, and where that starts in each.
    Copy(Box<[Target; 2]>, Option<(At<u64>, [u64; 2])>),
    Blit(Box<[Target; 2]>, FilterMode),
    Idle,
}

impl Step {
    pub(super) fn new(table: format::Step) -> Parsed<Self> {
        let format::Step {
            name: _,
            pass: _,
            action,
            shader,
            entry,
            state,
            bind,
            push,
            push_buffer,
            constants,
            subgroup_size,
            completes,
            expect,
            records,
            written,
        } = table;
        let action = ActionSpec::new(written.needs(action)?, state, &written)?;
        written.at_most_one(&keys![push, push_buffer])?;
        let mut expectations = Vec::new();
        for (target, tables) in expect {
            expectations.extend(ExpectationSpec::all_of(&target, tables)?);
        }
        let binds = bind.into_iter().map(|(variable, all)| (variable, all.0.into_iter().map(BindSpec::from).collect()));
        let step = Self {
            span: written.span,
            action,
            completes,
            shader,
            entry,
            binds: binds.collect(),
            push,
            push_buffer,
            constants,
            subgroup_size: subgroup_size.as_ref().map(|size| size.value),
            expectations,
            records,
        };
        match subgroup_size.filter(|_| !step.runs_a_shader()) {
            Some(size) => Err(size.problem("this step runs no shader, so it has no subgroups")),
            None => Ok(step),
        }
    }

    pub fn draw(&self) -> Option<&DrawSpec> {
        if let ActionSpec::Draw(draw) = &self.action { Some(draw) } else { None }
    }

    pub fn call(&self) -> Option<&At<String>> {
        if let ActionSpec::Call(function) = &self.action { Some(function) } else { None }
    }

    /// Where its counts are, if in a buffer, and how many words they take.
    pub fn indirect(&self) -> Option<(&Indirect, u64)> {
        match (&self.action, self.draw().map(|draw| (&draw.drawn, draw.index.is_some()))) {
            (ActionSpec::DispatchIndirect(indirect), _) | (_, Some((Drawn::MeshesIndirect(indirect), _))) => {
                Some((indirect, 3))
            }
            (_, Some((Drawn::VerticesIndirect(indirect), is_indexed))) => {
                Some((indirect, if is_indexed { 5 } else { 4 }))
            }
            _ => None,
        }
    }

    pub fn dispatches_nothing(&self) -> bool {
        matches!(&self.action, ActionSpec::Dispatch(counts) if counts.contains(&0))
    }

    pub fn runs_a_shader(&self) -> bool {
        match &self.action {
            ActionSpec::Dispatch(_) | ActionSpec::DispatchIndirect(_) | ActionSpec::Call(_) => true,
            ActionSpec::Draw(draw) => !draw.is_nothing,
            ActionSpec::Copy(..) | ActionSpec::Blit(..) | ActionSpec::Idle => false,
        }
    }

    pub fn asserts(&self) -> bool {
        self.completes || !self.expectations.is_empty() || self.records.iter().any(|record| !record.optional)
    }
}

impl ActionSpec {
    fn new(action: Action, state: DrawState, step: &Written) -> Parsed<Self> {
        if !matches!(action, Action::Draw(_)) {
            DrawState::names().iter().try_for_each(|of_draw| step.at_most_one(&[action.key(), of_draw]))?;
        }
        Ok(match action {
            Action::Dispatch(At { value: ShortOr::Short(given), span }) => {
                Self::Dispatch(workgroup_counts(&given, &span)?)
            }
            Action::Dispatch(At { value: ShortOr::Table(indirect), .. }) => Self::DispatchIndirect(indirect),
            Action::Draw(draw) => Self::Draw(Box::new(DrawSpec::new(draw, state, step)?)),
            Action::Call(function) => {
                step.at_most_one(&["call", "entry"])?;
                Self::Call(function)
            }
            Action::Copy(CopyEnds { from, to, size, from_offset, to_offset, written }) => {
                if from_offset.or(to_offset).is_some() {
                    written.require(&keys![size])?;
                }
                let part = size.map(|size| (size, [from_offset, to_offset].map(Option::unwrap_or_default)));
                Self::Copy(Box::new([Target::parse(&from)?, Target::parse(&to)?]), part)
            }
            Action::Blit(Blit { from, to, filter }) => {
                Self::Blit(Box::new([from, to]), filter.unwrap_or(FilterMode::Nearest))
            }
            Action::Idle(_) => Self::Idle,
        })
    }
}
