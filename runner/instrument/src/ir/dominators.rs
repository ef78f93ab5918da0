//! Which blocks every way to a block passes through.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Flow;

/// For each block, its immediate dominator. The entry has itself, and an unreachable block none.
pub(crate) struct Dominators(Vec<Option<usize>>);

impl Dominators {
    pub fn of(flow: &Flow) -> Self {
        let edges =
            (0..).zip(&flow.blocks).flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)));
        let tree = simple_fast(&DiGraph::<(), (), usize>::from_edges(edges.chain([(0, 0)])), NodeIndex::new(0));
        let immediate = |block| tree.immediate_dominator(NodeIndex::new(block)).map(NodeIndex::index);
        Self([Some(0)].into_iter().chain((1..flow.blocks.len()).map(immediate)).collect())
    }

    /// SPIR-V puts each block after its dominators. In a function that does not, this may wrongly say no.
    pub fn dominates(&self, earlier: usize, mut later: usize) -> bool {
        while let Some(&Some(immediate)) = self.0.get(later) {
            if later <= earlier {
                return later == earlier;
            }
            later = immediate;
        }
        false
    }
}
