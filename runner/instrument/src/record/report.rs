//! Emitting the code that reports a fault: a bit when screening, and otherwise a count and a witness.

use super::builder::Builder;
use super::recorder::{Paths, SiteId};
use crate::ir::Id;
use crate::ir::spirv::Op;
use crate::model::{BEST_RANK, CURSOR, HEIGHT, Input, Result, WIDTH};

impl SiteId {
    pub fn constant(self, code: &mut Builder) -> Id {
        code.uint(self.word)
    }
}

impl Builder<'_> {
    /// Counts a fault at `site`, and keeps `detail` if the fault may be the witness.
    pub fn report(&mut self, site: SiteId, detail: &[Id]) -> Result<()> {
        let word = site.constant(self);
        self.report_among(&[site], word, detail)
    }

    /// The same for the one of `sites` whose [constant](SiteId::constant) is `chosen`.
    pub fn report_among(&mut self, sites: &[SiteId], chosen: Id, detail: &[Id]) -> Result<()> {
        if let Some(&site) = sites.iter().find(|&&site| self.recorder.is_recorded(site)) {
            let path = self.path_to(site)?;
            return self.record_fault(chosen, &[detail, path.as_slice()].concat());
        }
        sites.iter().try_for_each(|&site| {
            let happened = (site.constant(self) != chosen).then(|| self.test_with(Op::IEqual, chosen, site.word));
            self.screen(site, happened)
        })
    }

    /// Reports a fault that has no detail, if it `happened`. It splits no block.
    pub fn report_if(&mut self, happened: Id, site: SiteId) -> Result<()> {
        if !self.recorder.is_recorded(site) {
            return self.screen(site, Some(happened));
        }
        let arguments: Vec<Id> = [happened, site.constant(self)].into_iter().chain(self.path_to(site)?).collect();
        let reporter = match self.recorder.conditional_reporter {
            Some(reporter) => reporter,
            None => {
                let void = self.module.void_type();
                let types = arguments.iter().map(|&id| self.module.type_of(id)).collect::<Result<Vec<_>>>()?;
                self.function(void, &types, |code, parameters| {
                    code.when(parameters[0], |code| code.record_fault(parameters[1], &parameters[2..])).map(|()| None)
                })?
            }
        };
        self.recorder.conditional_reporter = Some(reporter);
        self.call(reporter, &arguments).map(drop)
    }

    fn screen(&mut self, site: SiteId, happened: Option<Id>) -> Result<()> {
        let position = site.position as u32;
        let bit = self.uint(1 << (position % u32::BITS));
        let bits = happened.map_or(Ok(bit), |happened| self.value_or_zero(happened, bit))?;
        self.set_site_bits(1 + position / u32::BITS, bits)
    }

    /// Notes that values with these bits of taint have had an observable effect.
    pub fn mark_taint_observed(&mut self, bits: Id) -> Result<()> {
        self.set_site_bits(0, bits)
    }

    fn set_site_bits(&mut self, word: u32, bits: Id) -> Result<()> {
        self.record_buffer();
        let variable = *self.recorder.site_bits.entry(word).or_insert_with(|| self.module.private_word());
        let earlier = self.load(variable)?;
        let all = self.word(Op::BitwiseOr, &[earlier, bits]);
        self.effect(Op::Store, &[variable, all]);
        Ok(())
    }

    /// The number of the chain of calls that has led to `site`, if entries have one.
    fn path_to(&mut self, site: SiteId) -> Result<Option<Id>> {
        Ok(match self.recorder.paths.get(&site.function) {
            _ if self.recorder.table.paths.is_empty() => None,
            None => Some(self.uint(u32::MAX)),
            Some(&Paths { first, taken: None }) => Some(self.uint(first)),
            Some(&Paths { first, taken: Some(variable) }) => {
                let taken = self.load(variable)?;
                Some(self.plus(taken, first))
            }
        })
    }

    fn record_fault(&mut self, site: Id, detail: &[Id]) -> Result<()> {
        let reporter = match self.recorder.reporters.get(&detail.len()) {
            Some(&reporter) => reporter,
            None => {
                self.procedure(1 + detail.len(), |code, parameters| code.emit_report(parameters[0], &parameters[1..]))?
            }
        };
        self.recorder.reporters.insert(detail.len(), reporter);
        self.call(reporter, &[&[site], detail].concat()).map(drop)
    }

    /// Counts a print, and keeps its arguments. Only for generated functions.
    pub fn print(&mut self, site: SiteId, arguments: &[Id]) -> Result<()> {
        let path = self.path_to(site)?;
        let site = site.constant(self);
        let cursor = self.input(Input::Messages)?;
        let head = self.entry_head(site)?;
        self.append_to_stream(cursor, &[&head, arguments].concat())?;
        self.record_fault(site, path.as_slice())
    }

    fn records_so_far(&mut self) -> Id {
        *self.recorder.records_so_far.get_or_insert_with(|| self.module.private_word())
    }

    fn emit_report(&mut self, site: Id, detail: &[Id]) -> Result<()> {
        let head @ [_, rank, sequence] = self.entry_head(site)?;
        let variable = self.records_so_far();
        let next = self.plus(sequence, 1);
        self.effect(Op::Store, &[variable, next]);
        self.count_in_record(site)?;
        let best_word = self.plus(site, BEST_RANK);
        let best = self.record_atomic(Op::AtomicUMax, best_word, rank);
        // Strictly less, so that an invocation appends only its first fault at a site.
        let is_new_best = self.test(Op::ULessThan, &[best, rank]);
        let cursor = self.uint(CURSOR);
        self.when(is_new_best, |code| code.append_to_stream(cursor, &[&head, detail].concat()))
    }

    /// The site, the invocation's rank and the number of its records so far.
    fn entry_head(&mut self, site: Id) -> Result<[Id; 3]> {
        let linear = self.linear_index()?;
        let variable = self.records_so_far();
        Ok([site, self.word(Op::Not, &[linear]), self.load(variable)?])
    }

    /// The invocation's coordinates as one number.
    pub fn linear_index(&mut self) -> Result<Id> {
        let [x, y, mut linear] = self.coordinates()?;
        for (extent, coordinate) in [(HEIGHT, y), (WIDTH, x)] {
            let extent = self.read_fixed_record(extent)?;
            let scaled = self.word(Op::IMul, &[linear, extent]);
            linear = self.word(Op::IAdd, &[scaled, coordinate]);
        }
        Ok(linear)
    }

    /// Adds to the stream whose cursor is the word `cursor`, with its end in the next.
    fn append_to_stream(&mut self, cursor: Id, entry: &[Id]) -> Result<()> {
        let size = self.uint(entry.len() as u32);
        let end_word = self.plus(cursor, 1);
        let start = self.record_atomic(Op::AtomicIAdd, cursor, size);
        let end = self.read_record(end_word)?;
        let last_start = self.word(Op::ISub, &[end, size]);
        let fits = self.test(Op::ULessThanEqual, &[start, last_start]);
        let write = |code: &mut Self| {
            // One store in a loop, since drivers inline this at every site and stores are large.
            let each = |code: &mut Self, round: Id, nothing: Id| {
                let value = code.choose_by_index(round, entry);
                let word = code.step(start, round, 1);
                code.write_record(word, value);
                Ok(nothing)
            };
            code.fold(entry.len() as u32, size, each).map(|_| None)
        };
        // A full stream's cursor must not go on until it wraps round to the header.
        let hold = |code: &mut Self| {
            code.record_atomic(Op::AtomicUMin, cursor, end);
            Ok(None)
        };
        self.if_else(fits, write, hold).map(drop)
    }
}
