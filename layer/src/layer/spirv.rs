//! The little that the layer has to know of a module.

use std::collections::{BTreeSet, HashMap};

const STRING: u32 = 7;
const SOURCE: u32 = 3;
const ENTRY_POINT: u32 = 15;
const CAPABILITY: u32 = 17;
const FUNCTION: u32 = 54;
const CALL: u32 = 57;
const DECORATE: u32 = 71;
const BINDING: u32 = 33;
const DESCRIPTOR_SET: u32 = 34;
const COMPUTE: u32 = 5;

#[derive(Default)]
pub(super) struct Facts {
    /// The set and the binding of each variable that the entry point uses. Other descriptors may be stale.
    pub slots: BTreeSet<(u32, u32)>,
    /// The name of its source file, without the folder and the extension.
    pub source: Option<String>,
    pub has_halves: bool,
    pub has_subgroups: bool,
    pub has_addresses: bool,
    pub has_atomics: bool,
}

fn text(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Each instruction's opcode and operands.
fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = words.get(5..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (own, after) = rest.split_at_checked((*rest.first()? >> 16) as usize)?;
        rest = after;
        own.split_first().map(|(first, operands)| (first & 0xffff, operands))
    })
}

/// Those of an instruction's operands that can be a variable or a function.
fn references(opcode: u32, operands: &[u32]) -> &[u32] {
    let part = match opcode {
        // Taking a texel's pointer, loading, the access chains, an array's length, copying and casting.
        60 | 61 | 65..=68 | 70 | 83 | 124 => operands.get(2..3),
        // Storing, and copying memory.
        62..=64 => operands.get(..2),
        // Calling, selecting and joining; the untyped chains and length.
        CALL | 169 | 245 | 4419 | 4420 | 4423 | 4424 => operands.get(2..),
        4425 => operands.get(3..4),
        _ => None,
    };
    part.unwrap_or_default()
}

pub(super) fn facts(words: &[u32], entry: &str) -> Facts {
    let mut facts = Facts::default();
    let mut strings = HashMap::new();
    let mut decorations = HashMap::new();
    let mut bodies = HashMap::<u32, Vec<u32>>::new();
    let mut pending = Vec::new();
    let mut function = 0;
    for (opcode, operands) in instructions(words) {
        match (opcode, operands) {
            (CAPABILITY, [9]) => facts.has_halves = true,
            (CAPABILITY, [61..=68 | 4423 | 4431]) => facts.has_subgroups = true,
            (CAPABILITY, [5347]) => facts.has_addresses = true,
            (ENTRY_POINT, [COMPUTE, id, name @ ..]) if text(name) == entry => pending.push(*id),
            (STRING, [id, name @ ..]) => _ = strings.insert(*id, name),
            (SOURCE, [_, _, file, ..]) if facts.source.is_none() => {
                let path = strings.get(file).map(|name| std::path::PathBuf::from(text(name)));
                facts.source = path.and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
            }
            (DECORATE, &[id, kind @ (BINDING | DESCRIPTOR_SET), number]) => _ = decorations.insert((id, kind), number),
            (FUNCTION, [_, id, ..]) => function = *id,
            // Those that change memory atomically, on integers and on floats.
            (229..=242 | 5614 | 5615 | 6035, _) => facts.has_atomics = true,
            _ => bodies.entry(function).or_default().extend(references(opcode, operands)),
        }
    }
    while let Some(id) = pending.pop() {
        pending.extend(bodies.remove(&id).unwrap_or_default());
        facts
            .slots
            .extend(decorations.get(&(id, DESCRIPTOR_SET)).copied().zip(decorations.get(&(id, BINDING)).copied()));
    }
    facts
}
