//! A step's constants and push constants, as a case writes them.

use std::collections::BTreeMap;

use itertools::Itertools;
use shadecheck_layer::spool::Address;

use super::shaders::RecordedStage;
use super::written::value_of;
use crate::base::{Kind, Value};
use crate::data::{Layout, Member};
use crate::format::{self, ByName, Form};
use crate::vocabulary::Scalar;

/// Push constants that point into a buffer.
pub(super) struct Pointer {
    pub address: Address,
    pub member: String,
    /// What it points to, if its type says.
    pub layout: Option<Layout>,
}

fn can_be_an_address(layout: &Layout) -> bool {
    let is_whole =
        layout.only_scalar().is_some_and(|scalar| !scalar.is_float() && scalar.size() >= 4) && layout.extent() == 8;
    is_whole && !matches!(layout, Layout::Struct { .. })
}

/// Those of `addresses` for which the push constants have a pointer, or a `u64` or two `u32` that the shader makes one of.
pub(super) fn pointers(stage: &RecordedStage, addresses: &[Address]) -> Vec<Pointer> {
    fn holder<'a>(layout: &'a Layout, at: usize, within: Option<&'a Member>) -> Option<&'a Member> {
        match layout {
            _ if at == 0 && can_be_an_address(layout) => within,
            Layout::Scalar(_) => None,
            Layout::Sequence(it) => holder(&it.element, at % it.stride.max(1), within).filter(|_| at < layout.extent()),
            Layout::Struct { members, .. } => {
                members.iter().find_map(|member| holder(&member.layout, at.checked_sub(member.offset)?, Some(member)))
            }
        }
    }
    let pointer = |&address: &Address| {
        let block @ Layout::Struct { members, .. } = stage.kernel.interface.push.as_ref()? else { return None };
        let outermost =
            members.iter().position(|it| (it.offset..it.offset + it.layout.extent()).contains(&address.at))?;
        let is_meant =
            |member: &&Member| member.pointee.is_some() || stage.module.address_sources.has_push_member(outermost);
        let member = holder(block, address.at, None).filter(is_meant)?;
        let layout = member.pointee.as_ref().and_then(|pointee| pointee.0().ok()).map(|pointed_to| pointed_to.layout);
        Some(Pointer { address, member: member.name.clone(), layout })
    };
    addresses.iter().filter_map(pointer).collect()
}

/// Those of all stages together. A step gives a constant to each stage that has its name or its id.
pub(super) fn merged_constants(stages: &[std::rc::Rc<RecordedStage>]) -> Result<ByName<Value>, String> {
    let all =
        stages.iter().flat_map(|stage| stage.constants.clone()).unique_by(|(key, _)| key.value.clone()).collect_vec();
    for (stage, constant) in
        stages.iter().flat_map(|it| it.kernel.shader.constants().into_iter().map(move |own| (it, own)))
    {
        let values = |table: &ByName<Value>| {
            table
                .iter()
                .filter(|(key, _)| constant.keys().any(|own| own == key.value))
                .map(|(_, it)| it.to_string())
                .collect_vec()
        };
        if values(&all) != values(&stage.constants) {
            return Err(format!("its stages have different values for the constant {}", constant.keys().join(" or ")));
        }
    }
    Ok(all)
}

/// `layout` is that of `bytes` from `offset` on. `addresses` are by their offsets.
pub(super) fn with_addresses(
    layout: &Layout,
    bytes: &[u8],
    offset: usize,
    addresses: &BTreeMap<usize, format::Address>,
) -> Result<Value, String> {
    Ok(match layout {
        _ if let Some(address) = addresses.get(&offset).filter(|_| can_be_an_address(layout)) => address.write(),
        Layout::Scalar(_) => value_of(layout, bytes, offset),
        Layout::Sequence(it) => Kind::List(
            (0..it.len)
                .map(|nth| with_addresses(&it.element, bytes, offset + nth * it.stride, addresses))
                .collect::<Result<_, _>>()?,
        )
        .into(),
        Layout::Struct { members, .. } => {
            let entry = |member: &Member| {
                let at = offset + member.offset;
                if member.pointee.is_some()
                    && member.layout.extent() == 8
                    && !addresses.contains_key(&at)
                    && Scalar::U64.read(bytes, at) != 0
                {
                    return Err(format!("its push constant `{}` points to no buffer that is known", member.name));
                }
                Ok((member.name.clone().into(), with_addresses(&member.layout, bytes, at, addresses)?))
            };
            Kind::Table(members.iter().map(entry).collect::<Result<_, _>>()?).into()
        }
    })
}
