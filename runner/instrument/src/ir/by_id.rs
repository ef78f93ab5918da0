//! A map from ids, which are small and dense, for the questions that are asked of every operand.

use smart_default::SmartDefault;

use super::Id;

#[derive(Clone, Debug, SmartDefault)]
pub(super) struct ById<T = u32>(Vec<Option<T>>);

impl<T: Copy> ById<T> {
    pub fn get(&self, id: Id) -> Option<T> {
        *self.0.get(id.0 as usize)?
    }

    /// `id` must be below the module's bound.
    pub fn insert(&mut self, id: Id, value: T) {
        if self.0.len() <= id.0 as usize {
            self.0.resize(id.0 as usize + 1, None);
        }
        self.0[id.0 as usize] = Some(value);
    }
}
