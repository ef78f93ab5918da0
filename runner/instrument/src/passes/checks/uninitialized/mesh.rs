//! What a mesh stage has left unset of the primitives that it announces, and of the vertices that those use.
//!
//! Any invocation may write any output, so the first one looks at them when all have ended. An output cannot be read back:
//! the counts, the corners and the culling flags are copied beside the shadows.

use foldhash::HashMap;

use super::outputs::{Output, Role};
use crate::analysis::{Granularity, MemoryAccess, Place, can_be_taken_apart, scalar_count};
use crate::ir::Id;
use crate::ir::spirv::{MemorySemantics, Op, Scope};
use crate::model::{Access, Check, Result};
use crate::record::{Builder, SiteId, least};
use crate::rewrite::{Work, outline_effect};
use crate::taint::Shadows;

/// All of a mesh's corners, if they are stored at once.
const MAX_COPIED_SCALARS: u32 = 1024;

pub(super) struct MeshCheck {
    /// Those that have shadows, and the culling flags.
    outputs: Vec<Output>,
    limits: [u32; 2],
    /// Where the counts of vertices and of primitives are among a workgroup's words.
    counts: u32,
    /// The same for the copies of outputs, by variable.
    copies: HashMap<Id, u32>,
    /// For a primitive with no corners, and for a corner with no position.
    sites: Option<[SiteId; 2]>,
}

impl MeshCheck {
    pub fn new(work: &Work, outputs: &[Output], shadows: &mut Shadows) -> Result<Self> {
        let is_known = |output: &&Output| output.role == Role::Culling || shadows.has(output.variable);
        let outputs: Vec<Output> = outputs.iter().filter(is_known).cloned().collect();
        let mut copies = HashMap::default();
        for &Output { variable, .. } in outputs.iter().filter(|it| matches!(it.role, Role::Corners | Role::Culling)) {
            copies.insert(
                variable,
                shadows.reserve_shared(scalar_count(&work.module, work.module.pointee(variable)?.1)?),
            );
        }
        let limits = work.entries.first().map_or([0; 2], |entry| work.module.output_limits(entry));
        Ok(Self { outputs, limits, counts: shadows.reserve_shared(2), copies, sites: None })
    }

    fn output(&self, role: Role) -> Option<&Output> {
        self.outputs.iter().find(|output| output.role == role)
    }

    /// Emits what has to precede an `OpSetMeshOutputsEXT`.
    pub fn note_counts(&mut self, code: &mut Builder, place: &Place, shadows: &Shadows) -> Result<()> {
        let add_site = |role| {
            let site = code.recorder.add_site(Check::UninitializedRead, Some(Access::Read), place);
            code.recorder.site(site).variable = self.output(role).and_then(|output| output.name(code.module));
            code.recorder.site(site).is_unset_output = true;
            site
        };
        self.sites = self.sites.or_else(|| Some([Role::Corners, Role::Position].map(add_site)));
        outline_effect(code, place.inst.ids(), |code, inside| {
            let (words, has_room) = shadows.shared(code)?;
            let tests = [has_room, code.is_first_in_workgroup()?];
            let counts = code.all(&tests);
            code.when(counts, |code| {
                for (which, (given, limit)) in (0..).zip(place.inst.ids().zip(self.limits)) {
                    let (count, limit) = (code.low_word(inside.get(given))?, code.uint(limit));
                    let (word, allowed) = (code.plus(words, self.counts + which), least(code, count, limit));
                    code.write_record_atomically(word, allowed, Scope::Workgroup);
                }
                Ok(())
            })
        })
    }

    /// Emits what has to precede a store.
    pub fn copy(&self, code: &mut Builder, place: &Place, access: &MemoryAccess, shadows: &Shadows) -> Result<()> {
        let value = place.inst.id(1);
        let is_small = can_be_taken_apart(code.module, code.module.type_of(value)?, MAX_COPIED_SCALARS);
        let Some(&start) = self.copies.get(&access.pointer.root).filter(|_| is_small) else { return Ok(()) };
        outline_effect(code, access.coordinates().chain([value]), |code, inside| {
            let (cell, is_in_range) = Granularity::Scalars.locate(code, (place, inside), access)?;
            let (words, has_room) = shadows.shared(code)?;
            let (first, is_kept) = (code.step(words, cell, 1), code.all(&[is_in_range, has_room]));
            code.when(is_kept, |code| {
                for (position, (_, words)) in (start..).zip(code.scalar_words(inside.get(value))?) {
                    let word = code.plus(first, position);
                    words
                        .first()
                        .into_iter()
                        .for_each(|&low| code.write_record_atomically(word, low, Scope::Workgroup));
                }
                Ok(())
            })
        })
    }

    /// Has the outputs looked at once the entry point has returned.
    pub fn finish(&self, work: &mut Work, shadows: &Shadows) -> Result<()> {
        let Some(sites) = self.sites else { return Ok(()) };
        let check = work.builder().procedure(0, |code, _| {
            code.barrier_on(MemorySemantics::UNIFORM_MEMORY);
            let (words, has_room) = shadows.shared(code)?;
            let tests = [has_room, code.is_first_in_workgroup()?];
            let looks = code.all(&tests);
            code.when(looks, |code| {
                let [vertices, primitives] = [0, 1].map(|which| {
                    let word = code.plus(words, self.counts + which);
                    code.read_record_atomically(word, Scope::Workgroup)
                });
                let mesh = Mesh { check: self, shadows, words, vertices, sites };
                code.for_each_below(primitives, |code, primitive| mesh.check_primitive(code, primitive))?;
                for output in self.outputs.iter().filter(|output| output.role == Role::Varying) {
                    let count =
                        if code.module.is_per_primitive(output.variable, output.ty) { primitives } else { vertices };
                    code.for_each_below(count, |code, element| {
                        output.mark_unset_scalars(code, shadows, Some(element))
                    })?;
                }
                Ok(())
            })
        })?;
        work.on_return.push(check);
        Ok(())
    }
}

/// What one workgroup has made.
struct Mesh<'a> {
    check: &'a MeshCheck,
    shadows: &'a Shadows,
    /// Where the workgroup's words start.
    words: Id,
    vertices: Id,
    sites: [SiteId; 2],
}

impl Mesh<'_> {
    fn copied(&self, code: &mut Builder, output: &Output, primitive: Id) -> Result<Vec<Id>> {
        let first = code.plus(self.words, self.check.copies[&output.variable]);
        let read = |&scalar: &u32| {
            let number = output.scalar_number(code, Some(primitive), scalar)?;
            let word = code.step(first, number, 1);
            Ok(code.read_record_atomically(word, Scope::Workgroup))
        };
        output.scalars.iter().map(read).collect()
    }

    fn check_primitive(&self, code: &mut Builder, primitive: Id) -> Result<()> {
        let flags = self.check.output(Role::Culling).map(|output| self.copied(code, output, primitive)).transpose()?;
        let is_drawn: Vec<Id> = flags.into_iter().flatten().map(|flag| code.test_with(Op::IEqual, flag, 0)).collect();
        let is_drawn = code.all(&is_drawn);
        let Some(corners) = self.check.output(Role::Corners) else { return Ok(()) };
        code.when(is_drawn, |code| {
            let lacks_corners = corners.is_unset(code, self.shadows, Some(primitive))?;
            code.report_if(lacks_corners, self.sites[0])?;
            let Some(position) = self.check.output(Role::Position) else { return Ok(()) };
            let mut faults = Vec::new();
            for corner in self.copied(code, corners, primitive)? {
                // A corner past the last vertex is another check's to find.
                let exists = code.test(Op::ULessThan, &[corner, self.vertices]);
                let vertex = code.value_or_zero(exists, corner)?;
                let tests = [exists, position.is_unset(code, self.shadows, Some(vertex))?];
                faults.push(code.all(&tests));
            }
            let tests = [code.test(Op::LogicalNot, &[lacks_corners]), code.any(&faults)];
            let lacks_a_position = code.all(&tests);
            code.report_if(lacks_a_position, self.sites[1])
        })
    }
}
