//! The record buffer as the host sees it: its first contents, and what a run left in it.
//!
//! After a header, each site has three counters. Details go to a bounded stream, which an
//! invocation appends to only when it is the lowest to have faulted at that site so far.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Check, Detail, Error, Input, Result, SiteTable, Slot};

/// Header word: where the next stream entry goes.
pub(crate) const CURSOR: u32 = 0;
/// Header word: where the stream ends.
pub(crate) const STREAM_END: u32 = 1;
/// Header word: invocations along x.
pub(crate) const WIDTH: u32 = 2;
/// Header word: invocations along y.
pub(crate) const HEIGHT: u32 = 3;
pub(crate) const HEADER_WORDS: u32 = 4;

/// Site word: the low half of the count.
pub(crate) const COUNT: u32 = 0;
/// Site word: the high half of the count.
pub(crate) const CARRY: u32 = 1;
/// Site word: the highest rank to have faulted. A rank is the complement of an invocation's
/// linear index, so that zero can mean "none".
pub(crate) const BEST_RANK: u32 = 2;
pub(crate) const SITE_WORDS: u32 = 3;

/// A stream entry starts with the site's word, the rank and the fault's number in its invocation.
const ENTRY_HEAD: usize = 3;
/// Stream space beyond one entry a site, which is what a replay needs.
const SPARE_STREAM_WORDS: usize = 4096;

/// The meaning of the record buffer's words, for a host that does not use this crate.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BufferLayout {
    /// The first words of the buffer.
    pub header: &'static [&'static str],
    /// The words from each site's `word` on.
    pub site: &'static [&'static str],
    /// The first words of an entry in the stream.
    pub entry: &'static [&'static str],
    /// The words that follow them, for each check that has a site.
    pub details: BTreeMap<Check, &'static [&'static str]>,
}

/// What the host knows about one run of the module.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Invocations along x and y; for a draw, pixels, or vertices and instances. The total over
    /// all three axes must be below 2^32.
    pub extent: [u32; 2],
    /// What is bound at a slot.
    pub bound: &'a dyn Fn(Slot) -> Vec<Descriptor>,
}

/// One bound resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Descriptor {
    /// A buffer, with the bytes that are bound.
    Buffer(u64),
    /// A texture, as its view shows it.
    Texture {
        /// The first level's width and height, and its depth or its layers.
        size: [u32; 3],
        /// Mip levels.
        levels: u32,
        /// Samples in a texel.
        samples: u32,
    },
    /// A sampler.
    Sampler,
}

/// The words of one texture in the table of [`Input::TextureSizes`].
pub(crate) const TEXTURE_WORDS: usize = 5;

impl Descriptor {
    fn array_length(self, offset: u32, stride: u32) -> u32 {
        let Self::Buffer(bytes) = self else { return 0 };
        (bytes.saturating_sub(offset.into()) / u64::from(stride.max(1))).try_into().unwrap_or(u32::MAX)
    }

    fn texture_words(self) -> [u32; TEXTURE_WORDS] {
        let Self::Texture { size: [width, height, depth], levels, samples } = self else { return [0; TEXTURE_WORDS] };
        [width, height, depth, levels, samples]
    }
}

/// The faults of one site.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// An index into [`SiteTable::sites`].
    pub site: usize,
    /// How many executions faulted.
    pub count: u64,
    /// The lowest invocation that faulted, ordered by z, y, x. A fragment's is its pixel, and a
    /// vertex's is its index and its instance.
    pub invocation: [u32; 3],
    /// That invocation's first fault here. Absent when the stream overflowed before it:
    /// run again from [`SiteTable::replay_words`].
    pub witness: Option<Witness>,
}

/// One fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// How many faults the invocation had before this one, at any site.
    pub sequence: u32,
    /// What went wrong.
    pub detail: Detail,
}

impl SiteTable {
    /// Names each word of the record buffer.
    pub fn layout(&self) -> BufferLayout {
        BufferLayout {
            header: &["cursor", "stream-end", "width", "height"],
            site: &["count-low", "count-high", "best-rank"],
            entry: &["site-word", "rank", "sequence"],
            details: self.sites.iter().map(|site| (site.kind, Detail::fields(site.kind))).collect(),
        }
    }

    /// The contents that the record buffer must have before a run.
    pub fn initial_words(&self, launch: Launch) -> Vec<u32> {
        let mut words = vec![0; self.fixed_words.max(HEADER_WORDS) as usize];
        for &(word, input) in &self.inputs {
            let end = words.len() as u32;
            words[word as usize] = match input {
                Input::ArrayLength { slot, offset, stride } => {
                    (launch.bound)(slot).first().map_or(0, |it| it.array_length(offset, stride))
                }
                Input::DescriptorCount { slot } => (launch.bound)(slot).len() as u32,
                Input::ArrayLengths { slot, offset, stride } => {
                    words.extend((launch.bound)(slot).iter().map(|it| it.array_length(offset, stride)));
                    end
                }
                Input::TextureSizes { slot } => {
                    words.extend((launch.bound)(slot).iter().flat_map(|it| it.texture_words()));
                    end
                }
            };
        }
        let one_entry_each: usize = self.sites.iter().map(|site| ENTRY_HEAD + Detail::words(site.kind)).sum();
        words[CURSOR as usize] = words.len() as u32;
        words.resize(words.len() + one_entry_each + SPARE_STREAM_WORDS, 0);
        words[STREAM_END as usize] = words.len() as u32;
        words[WIDTH as usize] = launch.extent[0];
        words[HEIGHT as usize] = launch.extent[1];
        words
    }

    /// First contents under which only the lowest invocations of `earlier` append to the stream,
    /// so that it cannot overflow if the run repeats itself.
    pub fn replay_words(&self, launch: Launch, earlier: &[Record]) -> Vec<u32> {
        let mut words = self.initial_words(launch);
        let [width, height] = launch.extent;
        for record in earlier {
            let [x, y, z] = record.invocation;
            let linear = z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x);
            words[(self.sites[record.site].word + BEST_RANK) as usize] = (!linear).saturating_sub(1);
        }
        words
    }

    /// The records in `after`, the buffer's contents once a run that began with `before` is over.
    pub fn decode(&self, before: &[u32], after: &[u32]) -> Result<Vec<Record>> {
        let is_untouched = |word: u32| after[word as usize] == before[word as usize];
        if after.len() != before.len() || after.len() < self.fixed_words.max(HEADER_WORDS) as usize {
            return Err(Error::DamagedRecords("it has the wrong size"));
        }
        let mut host_words = [STREAM_END, WIDTH, HEIGHT].into_iter().chain(self.inputs.iter().map(|input| input.0));
        if !host_words.all(is_untouched) {
            return Err(Error::DamagedRecords("a word that only the host writes has changed"));
        }
        let mut witnesses = self.witnesses(before[CURSOR as usize] as usize, after)?;
        let (width, height) = (after[WIDTH as usize].max(1), after[HEIGHT as usize].max(1));
        let records = self.sites.iter().enumerate().filter_map(|(index, site)| {
            let counter = |which: u32| after[(site.word + which) as usize];
            let count = u64::from(counter(COUNT)) | u64::from(counter(CARRY)) << 32;
            let linear = !counter(BEST_RANK);
            (count > 0).then(|| Record {
                site: index,
                count,
                invocation: [linear % width, linear / width % height, linear / width / height],
                witness: witnesses[index].take(),
            })
        });
        Ok(records.collect())
    }

    /// For each site, the stream entry of its best rank.
    fn witnesses(&self, start: usize, words: &[u32]) -> Result<Vec<Option<Witness>>> {
        let end = words.len().min(words[CURSOR as usize] as usize);
        let mut stream = words.get(start..end).ok_or(Error::DamagedRecords("its cursor moved backwards"))?;
        let mut witnesses = vec![None; self.sites.len()];
        // An entry that did not fit was not written, which leaves zeros.
        while let [site_word @ 1..=u32::MAX, rank, sequence, rest @ ..] = stream {
            let unknown = |_| Error::DamagedRecords("an entry names no site");
            let index = self.sites.binary_search_by_key(site_word, |site| site.word).map_err(unknown)?;
            let kind = self.sites[index].kind;
            let cut = Error::DamagedRecords("an entry is cut short");
            let (detail, next) = rest.split_at_checked(Detail::words(kind)).ok_or(cut)?;
            if *rank == words[(site_word + BEST_RANK) as usize] {
                witnesses[index] = Some(Witness { sequence: *sequence, detail: Detail::decode(kind, detail) });
            }
            stream = next;
        }
        Ok(witnesses)
    }
}
