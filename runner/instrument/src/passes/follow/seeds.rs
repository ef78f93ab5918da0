//! The values that checks have found doubtful, from which following starts.

use foldhash::{HashMap, HashSet};

use super::Doubt;
use crate::Result;
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id, Instruction};
use crate::passes::cells::scalars_in;
use crate::passes::{Place, Work};
use crate::recorder::{Recorder, SiteId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Seeds {
    /// Each is a copy of a value of the shader's.
    pub(super) doubts: HashMap<Id, Doubt>,
    /// Results of the shader's own instructions, whose ids such a copy has taken.
    renamed: HashSet<Id>,
    sites: u32,
}

impl Seeds {
    /// The bit of `site` as a constant, unless its values need no following.
    /// Past 32 sites, some share one, so a real fault may bring another site's record with it.
    pub(in crate::passes) fn bit_for(
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        site: SiteId,
    ) -> Option<Id> {
        if !recorder.is_recorded(site) || place.options.every_use_sites.contains(&site.position) {
            return None;
        }
        let bit = recorder.seeds.sites % u32::BITS;
        recorder.seeds.sites += 1;
        recorder.site(site).consequence = Some(bit);
        Some(code.uint(1 << bit))
    }

    /// Makes `copy` of `value`. Each scalar has the doubt `bit` if its boolean in `lanes` holds. One may stand for all.
    pub(in crate::passes) fn sow(
        &mut self,
        code: &mut Emitter,
        value: Id,
        copy: Id,
        bit: Id,
        lanes: &[Id],
    ) -> Result<()> {
        let words = lanes.iter().map(|&lane| code.value_or_zero(lane, bit).map(Some)).collect::<Result<Doubt>>()?;
        let count = scalars_in(code.module, value)? as usize;
        self.doubts.insert(copy, words.into_iter().cycle().take(count).collect());
        code.define(copy, Op::CopyObject, code.module.type_of(value)?, &[value]);
        Ok(())
    }
}

/// Emits the instruction at `place`, whose result is doubtful in the lanes that `test` gives. It gets that result.
pub(in crate::passes) fn emit_doubtful(
    code: &mut Emitter,
    recorder: &mut Recorder,
    place: &Place,
    site: SiteId,
    test: impl FnOnce(&mut Emitter, Id) -> Result<Vec<Id>>,
) -> Result<()> {
    let inst = place.inst;
    let result = inst.result_id.unwrap_or(Id::NONE);
    let ty = code.module.type_of(result)?;
    let value = code.value_with(inst.op(), ty, inst.operands.clone());
    code.module.copy_annotations(result, value);
    recorder.seeds.renamed.insert(value);
    let lanes = test(code, value)?;
    let happened = code.any(&lanes);
    recorder.report_if(code, happened, site)?;
    match Seeds::bit_for(code, recorder, place, site) {
        Some(bit) => recorder.seeds.sow(code, value, result, bit, &lanes),
        None => {
            code.define(result, Op::CopyObject, ty, &[value]);
            Ok(())
        }
    }
}

impl Work<'_> {
    /// A check's own code looks at doubtful values too, and nothing comes of that.
    pub(super) fn is_the_shaders_own(&self, inst: &Instruction) -> bool {
        let Seeds { doubts, renamed, .. } = &self.recorder.seeds;
        match inst.result_id {
            _ if inst.op() == Op::FunctionCall => !self.module.generated.has(inst.id(0)),
            Some(id) => id < self.first_added || doubts.contains_key(&id) || renamed.contains(&id),
            None => inst.op() != Op::Store || inst.id(0) < self.first_added || doubts.contains_key(&inst.id(0)),
        }
    }
}
