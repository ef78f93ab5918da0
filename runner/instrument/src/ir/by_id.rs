//! A map from ids, which are small and dense, for the questions that are asked of every operand.

use super::Id;

#[derive(Clone, Debug, Default)]
pub(super) struct ById(Vec<Option<u32>>);

impl ById {
    pub fn get(&self, id: Id) -> Option<u32> {
        *self.0.get(id as usize)?
    }

    /// `id` must be below the module's bound.
    pub fn insert(&mut self, id: Id, value: u32) {
        if self.0.len() <= id as usize {
            self.0.resize(id as usize + 1, None);
        }
        self.0[id as usize] = Some(value);
    }
}
