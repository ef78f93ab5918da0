//! What all steps of one kernel have in common, for proofs that serve each of them with one pipeline.

use std::collections::{BTreeMap, HashMap};

use shadecheck_instrument::{Descriptor, Slot};

use crate::plan::{Binding, BoundKernel, Plan, Push};
use crate::shader::KernelId;

const WORD: usize = size_of::<u32>();

pub(super) struct KnownInputs {
    pub buffer_bytes: BTreeMap<Slot, u64>,
    pub push_words: BTreeMap<u32, u32>,
}

impl KnownInputs {
    pub fn by_kernel(plan: &Plan) -> HashMap<KernelId, Self> {
        let mut all = HashMap::<KernelId, Self>::new();
        for (step, stage) in plan.steps.iter().flat_map(|step| step.stages.iter().map(move |stage| (step, stage))) {
            let own = Self { buffer_bytes: buffer_bytes(plan, stage), push_words: push_words(&step.push) };
            all.entry(stage.kernel.id()).and_modify(|known| known.keep_what_holds_for(&own)).or_insert(own);
        }
        all
    }

    fn keep_what_holds_for(&mut self, other: &Self) {
        self.push_words.retain(|offset, word| other.push_words.get(offset) == Some(word));
        for (slot, bytes) in &mut self.buffer_bytes {
            *bytes = other.buffer_bytes.get(slot).map_or(0, |&its| its.min(*bytes));
        }
    }
}

fn buffer_bytes(plan: &Plan, stage: &BoundKernel) -> BTreeMap<Slot, u64> {
    let of_one = |binding: &Binding| match binding.items.first()?.descriptor(&plan.resources) {
        Descriptor::Buffer { bytes, .. } if binding.count.is_none() => Some((binding.slot, bytes)),
        _ => None,
    };
    stage.bindings.iter().filter_map(of_one).collect()
}

/// Neither an address, which the device chooses, nor the poison, which a probe inverts.
fn push_words(Push { bytes, inverted, addresses, .. }: &Push) -> BTreeMap<u32, u32> {
    let is_known = |&(at, word): &(usize, &[u8; WORD])| {
        inverted.as_ref().is_none_or(|other| other.get(at..at + WORD) == Some(word))
            && !addresses.iter().any(|address| address.at < at + WORD && at < address.at + size_of::<u64>())
    };
    let words = (0..).step_by(WORD).zip(bytes.as_chunks().0);
    words.filter(is_known).map(|(at, &word)| (at as u32, u32::from_le_bytes(word))).collect()
}
