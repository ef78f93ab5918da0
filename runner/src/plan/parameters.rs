//! The values that a step hands its shaders directly: constants and push constants.

use std::rc::Rc;

use super::addresses::{self, Address};
use super::{Buffer, BufferId, GivenBytes};
use crate::base::{At, Kind, Parsed, Problem, Stop, Value, quoted_list};
use crate::case::{Case, Step};
use crate::data::{Encoder, Layout, Member, Poison, WrittenAddress};
use crate::format::{AdapterValue, Form, OfAdapter};
use crate::shader::{Constant, Kernel, Shader};

/// More than any device allows.
const MAX_PUSH_BYTES: usize = 1 << 16;

type Table = [(At<String>, Value)];

/// The bits of each of the shader's constants that is given a value. The variant's value wins.
pub(super) fn constants_for(
    shader: &Shader,
    step: &Table,
    variant: &Table,
    subgroup_size: Option<u32>,
) -> Result<Vec<(Constant, u64)>, Stop> {
    let mut values = Vec::new();
    for constant in shader.constants() {
        let Some(mut value) = value_of(&constant, variant)?.or(value_of(&constant, step)?) else { continue };
        let from_adapter;
        if value.is_table() {
            let AdapterValue { adapter: OfAdapter::SubgroupSize } = AdapterValue::read(value)?;
            let lacking = || Stop::Skip("the adapter lacks a subgroup size that is known in advance".into());
            from_adapter = value.with(Kind::Integer(subgroup_size.ok_or_else(lacking)?.into()));
            value = &from_adapter;
        }
        let bits = match (constant.scalar, &value.value) {
            (Some(scalar), _) => scalar.parse(value)?,
            (None, Kind::Integer(_)) => value.integer(0..=1)?,
            (None, _) => value.boolean()?.into(),
        };
        values.push((constant, bits));
    }
    Ok(values)
}

/// The size that both runs of `step` must have: its own, or the adapter's if a constant is told that.
pub(super) fn subgroup_size(case: &Case, step: &Step, usual: Option<u32>) -> Option<u32> {
    let is_told = step.constants.iter().chain(&case.constants).any(|(_, value)| value.is_table());
    step.subgroup_size.or(usual.filter(|_| is_told && step.runs_a_shader()))
}

fn value_of<'a>(constant: &Constant, table: &'a Table) -> Parsed<Option<&'a Value>> {
    let mut entries = table.iter().filter(|(key, _)| constant.keys().any(|own| own == key.value));
    match (entries.next(), entries.next()) {
        (Some((first, _)), Some((second, _))) => {
            Err(second.problem(format!("this is the same constant as `{}`", first.value)))
        }
        (first, _) => Ok(first.map(|(_, value)| value)),
    }
}

/// One block for all stages. It is empty when none uses push constants.
#[derive(Default)]
pub(crate) struct Push {
    pub bytes: Vec<u8>,
    /// The same with the poison inverted, if the step leaves any bytes out.
    pub inverted: Option<Vec<u8>>,
    /// Present if it leaves any scalar out.
    pub given: Option<GivenBytes>,
    pub addresses: Vec<Address>,
}

fn blocks(kernels: &[Rc<Kernel>]) -> impl Iterator<Item = &Layout> {
    kernels.iter().filter_map(|kernel| kernel.interface.push.as_ref())
}

fn push_size(step: &Step, kernels: &[Rc<Kernel>]) -> Parsed<usize> {
    match blocks(kernels).map(Layout::size).max().unwrap_or(0) {
        size @ ..=MAX_PUSH_BYTES => Ok(size.next_multiple_of(4)),
        size => Err(Problem::new(&step.span, format!("the push constants take {size} bytes"))),
    }
}

pub(super) fn push_constants(case: &Case, step: &Step, kernels: &[Rc<Kernel>], buffers: &[Buffer]) -> Parsed<Push> {
    let is_partial = |given: &GivenBytes| !blocks(kernels).all(|block| given.has_all_of(block));
    let Some(name) = &step.push_buffer else {
        let (bytes, written) = encode_push(step, kernels, Poison::Usual)?;
        let inverted = Some(encode_push(step, kernels, Poison::Inverted)?.0).filter(|inverted| *inverted != bytes);
        let addresses = addresses::resolve(case, &written)?;
        let given = inverted.as_ref().map(|inverted| GivenBytes::of(&bytes, inverted, &addresses)).filter(is_partial);
        return Ok(Push { bytes, inverted, given, addresses });
    };
    let size = push_size(step, kernels)?;
    let id = BufferId::named(case, name)?;
    let given = &buffers[id.0];
    let needed = blocks(kernels).map(Layout::extent).max().unwrap_or(0);
    if given.bytes.len() < needed || (size == 0 && !case.allow_unused) {
        let found = given.bytes.len();
        return Err(name.problem(format!("the push constants take {needed} bytes, and this buffer has {found}")));
    }
    Ok(Push {
        bytes: given.bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect(),
        inverted: None,
        given: Some(given.given_bytes(&case.buffers[id.0])?).filter(is_partial),
        addresses: given.addresses.iter().copied().filter(|address| address.at + size_of::<u64>() <= size).collect(),
    })
}

/// The bytes of a step's `push`, and the addresses in it. Members that are given no value hold the poison.
pub(super) fn encode_push(
    step: &Step,
    kernels: &[Rc<Kernel>],
    poison: Poison,
) -> Parsed<(Vec<u8>, Vec<WrittenAddress>)> {
    let size = push_size(step, kernels)?;
    let names = || blocks(kernels).flat_map(members_of).map(|member| &member.name);
    let value = match &step.push {
        None if size == 0 => return Ok(Default::default()),
        None => return Err(Problem::new(&step.span, format!("this step needs `push` with {}", quoted_list(names())))),
        Some(value) if size == 0 => return Err(value.problem("this step's shader uses no push constants")),
        Some(value) => value,
    };
    let mut bytes = poison.bytes(size);
    let mut written = Vec::new();
    let mut encoder = Encoder::with_addresses(&mut bytes, &mut written);
    let is_one_address = blocks(kernels).all(|block| WrittenAddress::is_meant(value, block));
    let Some(entries) = value.entries().ok().filter(|_| !is_one_address) else {
        blocks(kernels).try_for_each(|block| encoder.whole(block, 0, value))?;
        return Ok((bytes, written));
    };
    for (key, value) in entries {
        let mut named = blocks(kernels).filter_map(|block| find_member(block, &key.value)).peekable();
        named.peek().ok_or_else(|| key.unknown("push constant", names()))?;
        named.try_for_each(|(offset, member)| encoder.member(member, offset, value))?;
    }
    Ok((bytes, written))
}

fn members_of(layout: &Layout) -> &[Member] {
    match layout {
        Layout::Struct { members, .. } => members,
        _ => &[],
    }
}

/// A member, and where its struct starts. Also looks inside a block's only member: compilers wrap
/// the user's struct in one of their own.
fn find_member<'a>(block: &'a Layout, name: &str) -> Option<(usize, &'a Member)> {
    let own = members_of(block).iter().find(|member| member.name == name).map(|member| (0, member));
    own.or_else(|| {
        let only = block.only_member()?;
        find_member(&only.layout, name).map(|(offset, member)| (only.offset + offset, member))
    })
}
