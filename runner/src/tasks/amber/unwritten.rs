//! Failing a value that no step has written, even where the poison that it holds would match.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::probes::{Demand, Element, require_within_reach};
use super::script::{Declared, Script};
use crate::base::Problem;
use crate::data::Poison;
use crate::plan::{Expectation, Plan, Reference, ResourceId};
use crate::vocabulary::{Relation, Scalar};

const WORD: usize = size_of::<u32>();

/// Gives two resources that are compared different poisons, so that no unwritten byte of theirs agrees. Returns all in use.
pub(super) fn vary_the_poison(plan: &mut Plan) -> BTreeSet<[u8; WORD]> {
    let expectations = plan.steps.iter().flat_map(|step| &step.expectations);
    let compared = expectations.filter_map(|it| match &it.reference {
        Reference::SameAs(other) => Some((it.view.resource(), other.resource())),
        _ => None,
    });
    let partners = compared.flat_map(|(a, b)| [(a, b), (b, a)]).into_group_map();
    let buffers = plan.resources.buffers.iter_mut().enumerate().filter(|(_, buffer)| !buffer.is_fully_initialized);
    let buffers = buffers.map(|(id, buffer)| (ResourceId::Buffer(id), &mut buffer.bytes));
    let textures = plan.resources.textures.iter_mut().enumerate();
    let textures = textures.filter_map(|(id, texture)| Some((ResourceId::Texture(id), texture.levels.first_mut()?)));

    let (mut masks, mut poisons) = (BTreeMap::new(), BTreeSet::new());
    for (id, bytes) in buffers.chain(textures.filter(|(_, bytes)| Poison::Usual.fills(bytes, 0))) {
        let is_free = |mask: &u8| partners.get(&id).into_iter().flatten().all(|other| masks.get(other) != Some(mask));
        let mask = (0..=u8::MAX).find(is_free).unwrap_or_default();
        masks.insert(id, mask);
        for word in bytes.chunks_mut(WORD).filter(|word| Poison::Usual.fills(word, 0)) {
            word.iter_mut().for_each(|byte| *byte ^= mask);
            poisons.insert(std::array::from_fn(|at| Poison::Usual.bytes(WORD)[at] ^ mask));
        }
    }
    poisons
}

/// The bits of each channel of `element`, if it holds `poison`.
fn poisoned(element: &Element, poison: [u8; WORD]) -> Vec<u64> {
    let bytes = poison.into_iter().cycle().skip(element.offset % WORD).take(element.bytes()).collect_vec();
    bytes.chunks(element.scalar.size()).map(|value| element.scalar.read(value, 0)).collect()
}

/// That no word of the `bytes` at `offset` is the poison.
fn written_words(offset: usize, bytes: usize, poison: [u8; WORD]) -> Element {
    let demand = Demand::Unlike(vec![u32::from_le_bytes(poison).into(); bytes / WORD]);
    Element { offset, scalar: Scalar::U32, demand }
}

impl Script<'_> {
    /// None where the case states its values, since the poison can then match only on purpose.
    fn poisons_against(&self, Expectation { reference, rule, .. }: &Expectation) -> BTreeSet<[u8; WORD]> {
        match reference {
            Reference::Values(_) if !rule.could_pass_the_poison() => BTreeSet::new(),
            Reference::Unchanged => BTreeSet::new(),
            _ => self.poisons.clone(),
        }
    }

    /// For each of `elements` whose demand a poison meets.
    pub fn require_written(&mut self, expectation: &Expectation, own: &Declared, elements: &[Element]) {
        for poison in self.poisons_against(expectation) {
            let open = elements.iter().filter(|it| it.admits(&poisoned(it, poison)));
            let guards = open.filter_map(|it| match it.offset % WORD == 0 && it.bytes() % WORD == 0 {
                true => Some(written_words(it.offset, it.bytes(), poison)),
                // A narrow result equals its part of the poison too often, and is then as right as any other.
                false if expectation.rule.relation == Relation::Equal => None,
                false => Some(Element { demand: Demand::Unlike(poisoned(it, poison)), ..*it }),
            });
            self.probe(own, &guards.collect_vec());
        }
    }

    /// For all of a resource.
    pub fn require_all_written(&mut self, expectation: &Expectation, own: &Declared) -> Result<(), Problem> {
        let (bytes, unit) = (self.bytes_of(&expectation.view), own.element_bytes.max(WORD));
        for poison in self.poisons_against(expectation) {
            let words = (0..bytes / unit).map(|nth| written_words(nth * unit, unit, poison)).collect_vec();
            require_within_reach(&words, &expectation.span)?;
            self.probe(own, &words);
        }
        Ok(())
    }
}
