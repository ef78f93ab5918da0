//! Objects by their handles. A driver may give one handle for several equal objects, which are then destroyed one by one.

use std::collections::HashMap;
use std::hash::Hash;

pub(crate) struct Handles<H, T>(HashMap<H, (T, u32)>);

impl<H, T> Default for Handles<H, T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<H: Eq + Hash, T> Handles<H, T> {
    pub fn insert(&mut self, handle: H, object: T) {
        let earlier = self.0.get(&handle).map_or(0, |&(_, count)| count);
        self.0.insert(handle, (object, earlier + 1));
    }

    pub fn remove(&mut self, handle: &H) {
        match self.0.get_mut(handle) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = self.0.remove(handle),
        }
    }

    pub fn get(&self, handle: &H) -> Option<&T> {
        self.0.get(handle).map(|(object, _)| object)
    }

    pub fn get_mut(&mut self, handle: &H) -> Option<&mut T> {
        self.0.get_mut(handle).map(|(object, _)| object)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut().map(|(object, _)| object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_is_given_twice_lasts_until_both_objects_are_destroyed() {
        let mut samplers = Handles::default();
        (0..2).for_each(|_| samplers.insert(7, "linear"));
        samplers.remove(&7);
        assert_eq!(samplers.get(&7), Some(&"linear"));
        samplers.remove(&7);
        assert_eq!(samplers.get(&7), None);
    }
}
