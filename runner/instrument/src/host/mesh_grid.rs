//! The host's side of a mesh stage's workgroups, which it cannot count beforehand.

use crate::model::{Input, MESH_COUNT, MESH_IDS, MESH_WIDEST, SiteTable};

/// How many workgroups a mesh stage has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MeshGrid {
    /// Over all the grids that were launched.
    pub count: u32,
    /// The most that any grid has along each axis.
    pub widest: [u32; 3],
}

impl MeshGrid {
    /// Whether a launch that was prepared for this has room for `other`.
    pub fn holds(self, other: Self) -> bool {
        other.count <= self.count && (0..3).all(|axis| other.widest[axis] <= self.widest[axis])
    }
}

impl SiteTable {
    /// What a mesh stage came to. Unless the launch [holds](MeshGrid::holds) it, the records are wrong: prepare a larger one.
    pub fn mesh_grid(&self, after: &[u32]) -> Option<MeshGrid> {
        let table = self.mesh_table(after)?;
        Some(MeshGrid { count: table[MESH_COUNT as usize], widest: *table[MESH_WIDEST as usize..].first_chunk()? })
    }

    fn mesh_table<'a>(&self, after: &'a [u32]) -> Option<&'a [u32]> {
        let (word, _) = self.inputs.iter().find(|(_, input)| matches!(input, Input::MeshWorkgroups { .. }))?;
        let table = after.get(*after.get(*word as usize)? as usize..)?;
        (table.len() >= MESH_IDS as usize && table[MESH_COUNT as usize] > 0).then_some(table)
    }

    /// The id of the workgroup that took `number`, if a mesh stage ran.
    pub(crate) fn mesh_workgroup(&self, after: &[u32], number: u32) -> Option<[u32; 3]> {
        self.mesh_table(after)?.get(MESH_IDS as usize + 3 * number as usize..)?.first_chunk().copied()
    }
}
