//! Comparing indices with lengths in shader code, and reporting the first that is out of range.

use crate::ir::spirv::Op;
use crate::ir::{Id, Type};
use crate::model::Result;
use crate::record::{Builder, SiteId};

/// One index compared with one length.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub in_range: Id,
    site: SiteId,
    /// The index's low and high words, whether it is signed, and the length.
    detail: [Id; 4],
}

impl Comparison {
    pub fn new(code: &mut Builder, site: SiteId, index: Id, length: Id) -> Result<Self> {
        let ([low, high], in_range) = compare(code, index, length)?;
        let is_signed = matches!(code.module.value_type(index)?, Type::Int { signed: true, .. });
        Ok(Self { in_range, site, detail: [low, high, code.uint(is_signed.into()), length] })
    }

    /// For a count, which may equal its limit. One that is greater is reported as the index of its last element.
    pub fn of_count(code: &mut Builder, site: SiteId, count: Id, limit: u32) -> Result<Self> {
        let (last, length) = (code.word_with(Op::ISub, count, 1), code.uint(limit));
        Ok(Self { in_range: code.test(Op::ULessThanEqual, &[count, length]), ..Self::new(code, site, last, length)? })
    }
}

/// The low and the high word of an integer of any type, and whether it is below the word `length`.
pub(crate) fn compare(code: &mut Builder, index: Id, length: Id) -> Result<([Id; 2], Id)> {
    let low = code.low_word(index)?;
    let ty = code.module.type_of(index)?;
    let zero = code.uint(0);
    let high = match code.module.ty(ty)? {
        Type::Int { width: 64, .. } => {
            let half = code.uint(32);
            let shifted = code.value(Op::ShiftRightLogical, ty, &[index, half]);
            code.low_word(shifted)?
        }
        Type::Int { signed: true, .. } => {
            let is_negative = code.test_with(Op::UGreaterThanEqual, low, 1 << 31);
            let ones = code.uint(u32::MAX);
            code.word(Op::Select, &[is_negative, ones, zero])
        }
        _ => zero,
    };
    let mut tests = vec![code.test(Op::ULessThan, &[low, length])];
    tests.extend((high != zero).then(|| code.test(Op::IEqual, &[high, zero])));
    Ok(([low, high], code.all(&tests)))
}

/// Runs `access` if every comparison holds. Otherwise reports the first that does not, and gives
/// `fallback` in place of the access's result.
pub(crate) fn guard(
    code: &mut Builder,
    comparisons: &[Comparison],
    fallback: Option<Id>,
    access: impl FnOnce(&mut Builder) -> Result<Option<Id>>,
) -> Result<Option<Id>> {
    let Some((last, earlier)) = comparisons.split_last() else { return access(code) };
    let all_hold = earlier.iter().fold(last.in_range, |all, one| code.test(Op::LogicalAnd, &[all, one.in_range]));
    let report = |code: &mut Builder| {
        let words = |code: &mut Builder, one: &Comparison| [&[one.site.constant(code)], &one.detail[..]].concat();
        let mut chosen = words(code, last);
        for comparison in earlier.iter().rev() {
            for (own, later) in words(code, comparison).into_iter().zip(&mut chosen) {
                if own != *later {
                    *later = code.word(Op::Select, &[comparison.in_range, *later, own]);
                }
            }
        }
        let mut sites: Vec<SiteId> = comparisons.iter().map(|comparison| comparison.site).collect();
        sites.dedup_by_key(|site| site.position);
        code.report_among(&sites, chosen[0], &chosen[1..])?;
        Ok(fallback)
    };
    code.if_else(all_hold, access, report)
}
