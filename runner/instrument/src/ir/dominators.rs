//! Which blocks every way to a block passes through.

use super::Flow;

/// For each block, the nearest other that dominates it. The entry has itself, and an unreachable block none.
pub(crate) struct Dominators(Vec<Option<usize>>);

impl Dominators {
    /// SPIR-V puts each block after its dominators. If a function does not, nothing dominates anything.
    pub fn of(flow: &Flow) -> Self {
        let mut nearest: Vec<Option<usize>> = (0..flow.blocks.len()).map(|block| (block == 0).then_some(0)).collect();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (number, block) in flow.blocks.iter().enumerate().skip(1) {
                let reached = block.predecessors.iter().copied().filter(|&from| nearest[from].is_some());
                let common = reached.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = nearest[*later].unwrap_or(0);
                    }
                    a
                });
                if common.is_some_and(|common| common >= number) {
                    return Self(vec![None; flow.blocks.len()]);
                }
                has_changed |= std::mem::replace(&mut nearest[number], common) != common;
            }
        }
        Self(nearest)
    }

    pub fn dominates(&self, earlier: usize, mut later: usize) -> bool {
        while let Some(&Some(nearest)) = self.0.get(later) {
            if later <= earlier {
                return later == earlier;
            }
            later = nearest;
        }
        false
    }
}
