//! What a pass sees of each instruction that it visits.

use super::effect::Effect;
use super::facts::Facts;
use super::scope::Scope;
use crate::ir::{Instruction, LineTracker, Module, Pointers};
use crate::model::{Check, Location, Options, Result};

/// One instruction of the shader, with its surroundings.
pub(crate) struct Place<'a> {
    pub inst: &'a Instruction,
    pub position: usize,
    pub scope: &'a Scope<'a>,
    pub pointers: &'a Pointers<'a>,
    pub options: &'a Options,
    pub facts: &'a Facts,
    pub lines: &'a LineTracker,
}

impl Place<'_> {
    /// Another instruction of its function. The source location stays this one's.
    pub fn at(&self, position: usize) -> Self {
        Self { inst: &self.scope.body[position], position, ..*self }
    }

    pub fn wants(&self, check: Check) -> bool {
        self.options.checks.contains(&check)
    }

    pub fn effect(&self, module: &Module) -> Result<Effect> {
        Effect::of(module, self.pointers, self.inst)
    }

    /// The instruction that code which is emitted here comes before. No code may stand between a merge instruction and its
    /// branch, so for the first that is the branch, and for the branch it is none.
    pub fn next_to_run(&self) -> Option<&Instruction> {
        let body = self.scope.body;
        match self.position.checked_sub(1) {
            Some(before) if body[before].is_merge() => None,
            _ if self.inst.is_merge() => body.get(self.position + 1),
            _ => Some(self.inst),
        }
    }

    pub fn location(&self) -> Option<Location> {
        self.lines.location()
    }

    pub fn describe(&self) -> String {
        let op = self.inst.op();
        let function = &self.scope.name;
        match self.inst.result_id {
            Some(id) => format!("%{id} = Op{op:?} in {function}"),
            None => format!("Op{op:?} %{} in {function}", self.inst.id(0)),
        }
    }
}
