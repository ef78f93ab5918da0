//! How a check makes a fault depend on its value having an observable effect. `consequences` follows that value.

use super::transfer::taint_where;
use crate::analysis::Place;
use crate::ir::Id;
use crate::ir::spirv::Op;
use crate::model::Result;
use crate::record::{Builder, SiteId};

/// The last bit of a label is no site's.
pub(super) const SITE_BITS: u32 = u32::BITS - 1;
/// So many of a label's bits may go to the sites that are expected to fault.
const MAX_RESERVED_BITS: usize = 16;

/// The label for the values of `site`, as a constant, unless they need no following.
/// Past 31 sites some share a bit, so an unexpected fault may bring another site's record with it.
pub(crate) fn label_for(code: &mut Builder, place: &Place, site: SiteId) -> Option<Id> {
    if !code.recorder.is_recorded(site) || place.options.every_use_sites.contains(&site.position) {
        return None;
    }
    let expected = &place.options.expected_sites;
    let reserved_bits = expected.len().min(MAX_RESERVED_BITS) as u32;
    let bit = match expected.iter().position(|&own| own == site.position) {
        Some(rank) => rank as u32 % reserved_bits,
        None => reserved_bits + code.recorder.taint_sources.sites % (SITE_BITS - reserved_bits),
    };
    code.recorder.taint_sources.sites += u32::from(bit >= reserved_bits);
    code.recorder.site(site).taint_bit = Some(bit);
    Some(code.uint(1 << bit))
}

/// Defines `copy` as `value`, with `label` in each scalar whose boolean in `lanes` holds. One boolean may stand for all.
pub(crate) fn tainted_copy(code: &mut Builder, [value, copy]: [Id; 2], lanes: &[Id], label: Id) -> Result<()> {
    let labels = taint_where(code, value, lanes, label)?;
    code.recorder.taint_sources.copies.insert(copy, labels);
    code.define(copy, Op::CopyObject, code.module.type_of(value)?, &[value]);
    Ok(())
}

/// Emits the instruction at `place`, whose result is faulty in the lanes that `test` finds in it.
pub(crate) fn emit_tainted(
    code: &mut Builder,
    place: &Place,
    site: SiteId,
    test: impl FnOnce(&mut Builder, Id) -> Result<Vec<Id>>,
) -> Result<()> {
    let inst = place.inst;
    let result = inst.result_id.unwrap_or(Id::NONE);
    let ty = code.module.type_of(result)?;
    let value = code.value_with(inst.op(), ty, inst.operands.clone());
    code.module.copy_annotations(result, value);
    code.recorder.taint_sources.renamed.insert(value);
    let lanes = test(code, value)?;
    let happened = code.any(&lanes);
    code.report_if(happened, site)?;
    match label_for(code, place, site) {
        Some(label) => tainted_copy(code, [value, result], &lanes, label)?,
        None => code.define(result, Op::CopyObject, ty, &[value]),
    }
    Ok(())
}
