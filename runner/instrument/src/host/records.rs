//! The record buffer after a run.
//!
//! After a header, each site has three counters. Details go to a bounded stream, which an
//! invocation appends to only when it is the lowest to have faulted at that site so far.

use std::collections::BTreeMap;

use serde::Serialize;

use super::launch::{Launch, RecordBuffer, volume};
use crate::model::{
    BEST_RANK, CARRY, COUNT, CURSOR, Check, Counter, Detail, Error, HEADER_WORDS, HEIGHT, Input, Location, Result,
    STREAM_END, Site, SiteTable, WIDTH,
};

/// The meaning of the record buffer's words, for a host that does not use this crate.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[doc(hidden)]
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
    /// run again with [`SiteTable::prepare_replay`].
    pub witness: Option<Witness>,
    /// For a race, the sites of the other accesses, the witness's first.
    pub conflicts: Vec<usize>,
    /// For a print, the messages that there was room for, in the order of their invocations.
    pub messages: Vec<Message>,
    /// The site was only screened, so nothing but `site` means anything.
    pub is_screened: bool,
}

/// One fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Witness {
    /// How many records the invocation had made before this one, at any site.
    pub sequence: u32,
    /// What went wrong.
    pub detail: Detail,
    /// The calls that led to it, the innermost first. See [`crate::Options::names_calls`].
    pub calls: Vec<Location>,
}

/// What one execution of a debug printf printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The invocation.
    pub invocation: [u32; 3],
    /// How many records it had made before.
    pub sequence: u32,
    /// The format, filled in.
    pub text: String,
}

/// One entry of a stream.
struct Entry<'a> {
    site: usize,
    rank: u32,
    sequence: u32,
    words: &'a [u32],
}

fn count_at(words: &[u32], word: u32) -> u64 {
    let half = |which: u32| words.get((word + which) as usize).copied().map_or(0, u64::from);
    half(COUNT) | half(CARRY) << 32
}

fn unflatten(linear: u32, [width, height]: [u32; 2]) -> [u32; 3] {
    let width = width.max(1);
    let height = height.max(1);
    [linear % width, linear / width % height, linear / width / height]
}

impl Record {
    /// With nothing known about any one fault.
    fn new(site: usize, count: u64, invocation: [u32; 3]) -> Self {
        Self { site, count, invocation, witness: None, conflicts: Vec::new(), messages: Vec::new(), is_screened: false }
    }
}

impl Counter {
    /// Its counts, from what was read back.
    pub fn counts(&self, after: &[u32]) -> impl Iterator<Item = u64> {
        (0..self.len).map(move |which| count_at(after, self.word + 2 * which))
    }
}

impl SiteTable {
    /// Names each word of the record buffer.
    #[doc(hidden)]
    pub fn layout(&self) -> BufferLayout {
        BufferLayout {
            header: &["cursor", "stream-end", "width", "height"],
            site: &["count-low", "count-high", "best-rank"],
            entry: &["site-word", "rank", "sequence"],
            details: self.sites.iter().map(|site| (site.kind, Detail::fields(site.kind))).collect(),
        }
    }

    /// A buffer with which only the lowest invocations of `earlier` append to the stream, so that
    /// it cannot overflow if the run repeats itself.
    pub fn prepare_replay(&self, launch: Launch, earlier: &[Record]) -> RecordBuffer {
        let mut buffer = self.prepare(launch);
        let [width, height, _] = launch.extent;
        for record in earlier {
            let [x, y, z] = record.invocation;
            let linear = z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x);
            buffer.words[(self.sites[record.site].word + BEST_RANK) as usize] = (!linear).saturating_sub(1);
        }
        buffer
    }

    /// Whether what was read back shows that the dispatch ran. Absent without [`crate::Options::proves_dispatch`].
    pub fn has_run(&self, after: &[u32]) -> Option<bool> {
        self.proof.map(|word| after.get(word as usize).is_some_and(|&flag| flag != 0))
    }

    /// The checks that stopped early: a race check after more barriers than a stamp can count, and
    /// `runaway-loop` where the driver ended a loop first.
    pub fn overrun(&self, after: &[u32]) -> impl Iterator<Item = Check> {
        self.overruns
            .iter()
            .filter(|(word, _)| after.get(*word as usize).is_some_and(|&flag| flag != 0))
            .map(|&(_, check)| check)
    }

    /// The records in `after`, which is what was read back once a run with `before` was over.
    pub fn decode(&self, before: &RecordBuffer, after: &[u32]) -> Result<Vec<Record>> {
        let first = &before.words;
        if after.len() != first.len() || after.len() < self.fixed_words.max(HEADER_WORDS) as usize {
            return Err(Error::DamagedRecords("it has the wrong size"));
        }
        let mut host_words = [STREAM_END, WIDTH, HEIGHT].into_iter().chain(self.inputs.iter().map(|input| input.0));
        if !host_words.all(|word| after[word as usize] == first[word as usize]) {
            return Err(Error::DamagedRecords("a word that only the host writes has changed"));
        }
        let invocation = |rank: u32| unflatten(!rank, [after[WIDTH as usize], after[HEIGHT as usize]]);
        let best_rank = |site: usize| after[(self.sites[site].word + BEST_RANK) as usize];
        let mut records = BTreeMap::new();
        for (site, own) in self.sites.iter().enumerate() {
            let is_screened = self.has_site_bit(after, u32::BITS + site as u32);
            let count = count_at(after, own.word).max(is_screened.into());
            if count > 0 && (is_screened || self.was_observed(own, after)) {
                let invocation = if is_screened { [0; 3] } else { invocation(best_rank(site)) };
                let conflicts = self.conflicts(site, after);
                records.insert(site, Record { conflicts, is_screened, ..Record::new(site, count, invocation) });
            }
        }
        let stream = self.entries(first, after, CURSOR, |site| self.words_after_head(&self.sites[site]))?;
        for Entry { site, sequence, words, .. } in stream.into_iter().filter(|it| it.rank == best_rank(it.site)) {
            let Some(record) = records.get_mut(&site) else { continue };
            let detail = Detail::decode(self.sites[site].kind, words, &before.addressed);
            let calls = words.last().and_then(|&path| self.paths.get(path as usize)).cloned().unwrap_or_default();
            record.witness = Some(Witness { sequence, detail, calls });
            let of_witness =
                words.first().and_then(|&number| self.sites_of(self.sites[site].kind).nth(number as usize));
            record.conflicts.sort_by_key(|&conflict| Some(conflict) != of_witness);
        }
        for &(word, input) in &self.inputs {
            match (input, first[word as usize]) {
                (Input::Arrivals { barriers }, start @ 1..) => records.extend(
                    self.divergences(before, after, start as usize, barriers as usize)
                        .map(|record| (record.site, record)),
                ),
                (Input::Messages, cursor) => {
                    let format_of = |site: usize| self.sites[site].format.as_ref();
                    let words_of = |site| format_of(site).map_or(0, |format| format.words());
                    let mut entries = self.entries(first, after, cursor, words_of)?;
                    entries.sort_by_key(|entry| (!entry.rank, entry.sequence));
                    for Entry { site, rank, sequence, words } in entries {
                        let text = format_of(site).map(|format| format.render(words));
                        let message = text.map(|text| Message { invocation: invocation(rank), sequence, text });
                        records.entry(site).and_modify(|record| record.messages.extend(message));
                    }
                }
                _ => {}
            }
        }
        Ok(records.into_values().collect())
    }

    pub(crate) fn words_after_head(&self, site: &Site) -> usize {
        Detail::words(site.kind) + usize::from(!self.paths.is_empty())
    }

    fn has_site_bit(&self, after: &[u32], bit: u32) -> bool {
        let pair =
            self.site_bits.and_then(|first| after.get((first + 2 * (bit / u32::BITS)) as usize..)?.first_chunk());
        pair.is_some_and(|[at_the_end, at_a_barrier]| (at_the_end | at_a_barrier) >> (bit % u32::BITS) & 1 == 1)
    }

    /// With no room to follow values through workgroup memory, all count as observed.
    fn was_observed(&self, site: &Site, after: &[u32]) -> bool {
        let had_no_room =
            |&(word, input): &(u32, Input)| matches!(input, Input::TaintShadow { .. }) && after[word as usize] == 0;
        site.taint_bit.is_none_or(|bit| self.has_site_bit(after, bit) || self.inputs.iter().any(had_no_room))
    }

    fn sites_of(&self, kind: Check) -> impl Iterator<Item = usize> {
        (0..self.sites.len()).filter(move |&site| self.sites[site].kind == kind)
    }

    fn conflicts(&self, site: usize, after: &[u32]) -> Vec<usize> {
        let Some(mask) = self.sites[site].conflicts else { return Vec::new() };
        let is_set =
            |number: usize| after.get(mask as usize + number / 32).is_some_and(|word| word >> (number % 32) & 1 == 1);
        self.sites_of(self.sites[site].kind)
            .enumerate()
            .filter(|&(number, _)| is_set(number))
            .map(|(_, conflict)| conflict)
            .collect()
    }

    /// The entries of the stream whose cursor is at `cursor`, with its end in the next word.
    fn entries<'a>(
        &self,
        before: &[u32],
        after: &'a [u32],
        cursor: u32,
        words_of: impl Fn(usize) -> usize,
    ) -> Result<Vec<Entry<'a>>> {
        let cursor = cursor as usize;
        let written = before[cursor] as usize..after[cursor].min(before[cursor + 1]) as usize;
        let mut stream = after.get(written).ok_or(Error::DamagedRecords("its cursor moved backwards"))?;
        let mut entries = Vec::new();
        // An entry that did not fit was not written, which leaves zeros.
        while let [site_word @ 1..=u32::MAX, rank, sequence, rest @ ..] = stream {
            let unknown = |_| Error::DamagedRecords("an entry names no site");
            let site = self.sites.binary_search_by_key(site_word, |site| site.word).map_err(unknown)?;
            let words;
            (words, stream) =
                rest.split_at_checked(words_of(site)).ok_or(Error::DamagedRecords("an entry is cut short"))?;
            entries.push(Entry { site, rank: *rank, sequence: *sequence, words });
        }
        Ok(entries)
    }

    /// An arrival is a fault if some of its workgroup came to that barrier less often.
    fn divergences(
        &self,
        buffer: &RecordBuffer,
        after: &[u32],
        start: usize,
        barriers: usize,
    ) -> impl Iterator<Item = Record> {
        let paths = self.inputs.iter().find(|(_, input)| matches!(input, Input::ArrivalPaths { .. }));
        let paths = paths.map(|&(word, _)| buffer.words[word as usize] as usize).filter(|&table| table > 0);
        let sides = buffer.workgroup_size;
        let size = volume(buffer.workgroup_size) as usize;
        self.sites_of(Check::DivergentBarrier).enumerate().filter_map(move |(number, site)| {
            let mut count = 0;
            let mut lowest = None;
            for group in 0..volume(buffer.workgroups) as u32 {
                let of_each_invocation = |table: usize| {
                    let rows = after.iter().skip(table + group as usize * size * barriers).take(size * barriers);
                    rows.skip(number).step_by(barriers).copied()
                };
                let least = of_each_invocation(start).min().unwrap_or(0);
                let mut unmatched: Vec<u32> = of_each_invocation(start).map(|times| times - least).collect();
                if let Some(paths) = paths.filter(|_| unmatched.iter().all(|&times| times == 0)) {
                    let of_first = of_each_invocation(paths).next();
                    unmatched = of_each_invocation(paths).map(|sum| (Some(sum) != of_first).into()).collect();
                }
                let arrived = unmatched.iter().filter(|&&times| times > 0).count() as u32;
                count += unmatched.iter().copied().map(u64::from).sum::<u64>();
                let Some(local) = unmatched.iter().position(|&times| times > 0) else { continue };
                let in_grid = unflatten(group, [buffer.workgroups[0], buffer.workgroups[1]]);
                let group = self.mesh_workgroup(after, group).unwrap_or(in_grid);
                let local = unflatten(local as u32, [sides[0], sides[1]]);
                let found =
                    ([2, 1, 0].map(|axis| group[axis].wrapping_mul(sides[axis]).wrapping_add(local[axis])), arrived);
                lowest = Some(lowest.map_or(found, |known| found.min(known)));
            }
            let ([z, y, x], arrived) = lowest?;
            let detail = Detail::Barrier { arrived, invocations: size as u32 };
            let witness = Some(Witness { sequence: u32::MAX, detail, calls: Vec::new() });
            Some(Record { witness, ..Record::new(site, count, [x, y, z]) })
        })
    }
}
