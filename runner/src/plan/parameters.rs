//! The values that a step hands its shaders directly: constants and push constants.

use std::rc::Rc;

use super::{Buffer, BufferId};
use crate::case::Case;
use crate::case::document::{Kind, Parsed, Value};
use crate::case::step::Step;
use crate::data::{Encoder, Layout, Member, poisoned};
use crate::shader::{Constant, Kernel, Shader};
use crate::source::{At, Problem, quoted_list};

/// More than any device allows.
const MAX_PUSH_BYTES: usize = 1 << 16;

type Table = [(At<String>, Value)];

/// The bits of each of the shader's constants that is given a value. The variant's value wins.
pub(super) fn constants_for(shader: &Shader, step: &Table, variant: &Table) -> Parsed<Vec<(Constant, u64)>> {
    let mut values = Vec::new();
    for constant in shader.constants() {
        let Some(value) = value_of(&constant, variant)?.or(value_of(&constant, step)?) else { continue };
        let bits = match (constant.scalar, &value.value) {
            (Some(scalar), _) => scalar.parse(value)?,
            (None, Kind::Integer(_)) => value.integer(0..=1)?,
            (None, _) => value.boolean()?.into(),
        };
        values.push((constant, bits));
    }
    Ok(values)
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

/// One block for all stages. Members that are given no value hold the poison.
pub(super) fn push_constants(case: &Case, step: &Step, kernels: &[Rc<Kernel>], buffers: &[Buffer]) -> Parsed<Vec<u8>> {
    let blocks = || kernels.iter().filter_map(|kernel| kernel.interface.push.as_ref());
    let size = blocks().map(Layout::size).max().unwrap_or(0);
    let members: Vec<&Member> = blocks().flat_map(members_of).collect();
    let names = || members.iter().map(|member| &member.name);
    if let Some(name) = step.push_buffer.as_ref().filter(|_| size <= MAX_PUSH_BYTES) {
        let (given, needed) =
            (&buffers[BufferId::named(case, name)?.0].bytes, blocks().map(Layout::extent).max().unwrap_or(0));
        if given.len() < needed || (size == 0 && !case.allow_unused) {
            return Err(
                name.problem(format!("the push constants take {needed} bytes, and this buffer has {}", given.len()))
            );
        }
        return Ok(given.iter().copied().chain(std::iter::repeat(0)).take(size.next_multiple_of(4)).collect());
    }
    let value = match &step.push {
        _ if size > MAX_PUSH_BYTES => {
            return Err(Problem::new(&step.span, format!("the push constants take {size} bytes")));
        }
        None if size == 0 => return Ok(Vec::new()),
        None => return Err(Problem::new(&step.span, format!("this step needs `push` with {}", quoted_list(names())))),
        Some(value) if size == 0 => return Err(value.problem("this step's shader uses no push constants")),
        Some(value) => value,
    };
    let mut bytes = poisoned(size.next_multiple_of(4));
    let mut encoder = Encoder::new(&mut bytes);
    let Ok(entries) = value.entries() else {
        blocks().try_for_each(|block| encoder.whole(block, 0, value))?;
        return Ok(bytes);
    };
    for (key, value) in entries {
        let mut named = blocks().filter_map(|block| find_member(block, &key.value)).peekable();
        named.peek().ok_or_else(|| Problem::unknown(&key.span, "push constant", &key.value, names()))?;
        named.try_for_each(|(offset, layout)| encoder.value(layout, offset, value))?;
    }
    Ok(bytes)
}

fn members_of(layout: &Layout) -> &[Member] {
    match layout {
        Layout::Struct { members, .. } => members,
        _ => &[],
    }
}

/// Also looks inside a block's only member: compilers wrap the user's struct in one of their own.
fn find_member<'a>(block: &'a Layout, name: &str) -> Option<(usize, &'a Layout)> {
    let own = members_of(block).iter().find(|member| member.name == name).map(|member| (member.offset, &member.layout));
    own.or_else(|| {
        let only = block.only_member()?;
        find_member(&only.layout, name).map(|(offset, layout)| (only.offset + offset, layout))
    })
}
