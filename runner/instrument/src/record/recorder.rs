//! The shader's side of the record buffer: sites, inputs and the code that reports a fault.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::identity::{Identity, InWorkgroup};
use super::mesh_outputs::MeshOutputs;
use crate::analysis::Place;
use crate::ir::spirv::{Decoration, MemoryModel, MemorySemantics, Op, Scope, StorageClass};
use crate::ir::{Emitter, Id, Instruction, Module, Pointer};
use crate::model::{
    Access, BEST_RANK, CARRY, COUNT, CURSOR, Check, Counted, Counter, HEADER_WORDS, HEIGHT, Input, Options, Result,
    SITE_WORDS, Site, SiteTable, Slot, UncheckedSite, WIDTH,
};

const ORDERS_RECORDS: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::UNIFORM_MEMORY);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SiteId {
    pub position: usize,
    /// Where its counters are, which names it to the shader.
    word: u32,
    function: Id,
}

/// The chains of calls that lead to one function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Paths {
    /// Where they start in [`SiteTable::paths`].
    pub first: u32,
    /// If there are several, the variable that says which was taken.
    pub taken: Option<Id>,
}

impl SiteId {
    pub fn constant(self, code: &mut Emitter) -> Id {
        code.uint(self.word)
    }
}

/// The values that checks have tainted, for the pass that follows them.
#[derive(Clone, Debug, Default)]
pub(crate) struct TaintSources {
    /// Copies of the shader's values, each with a label for each of its scalars.
    pub copies: HashMap<Id, Vec<Option<Id>>>,
    /// Results of the shader's own instructions, whose ids such a copy has taken.
    pub renamed: HashSet<Id>,
    /// How many sites have been given a bit of a label.
    pub sites: u32,
    /// The bits that sites of `unwritten-read` have.
    pub unwritten_bits: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Recorder {
    pub table: SiteTable,
    pub identity: Identity,
    is_screening: bool,
    /// Those that are recorded in full even so, by position.
    recorded_sites: BTreeSet<usize>,
    /// The variables in which an invocation collects bits, by their words in the record buffer. See [`SiteTable::site_bits`].
    pub site_bits: BTreeMap<u32, Id>,
    pub taint_sources: TaintSources,
    pub mesh_outputs: MeshOutputs,
    /// By function.
    pub paths: HashMap<Id, Paths>,
    /// When screening, the variable that holds each input, by its word.
    pub(super) kept_inputs: BTreeMap<u32, Id>,
    /// Inputs that are constants in the code, and that the host is not asked for.
    pub known_inputs: Vec<(Input, u32)>,
    pub(super) buffer: Option<Id>,
    records_so_far: Option<Id>,
    idle_words: Option<u32>,
    counter: Option<Id>,
    conditional_reporter: Option<Id>,
    /// Functions that report a fault, by the number of words in its detail.
    reporters: HashMap<usize, Id>,
}

impl Recorder {
    pub fn new(options: &Options) -> Self {
        Self { is_screening: options.screening, recorded_sites: options.recorded_sites.clone(), ..Self::default() }
    }

    /// Whether the site's faults are counted and have a witness, and are not only screened.
    pub fn is_recorded(&self, site: SiteId) -> bool {
        !self.is_screening || self.recorded_sites.contains(&site.position)
    }

    /// Takes fixed words, which start as zeros.
    pub fn allocate(&mut self, words: u32) -> u32 {
        let start = self.table.fixed_words.max(HEADER_WORDS);
        self.table.fixed_words = start + words;
        start
    }

    /// Where 32 words start that nothing writes, so that any invocation may read them in place of a shadow's.
    pub fn idle_words(&mut self, code: &mut Emitter) -> Id {
        let start = self.idle_words.unwrap_or_else(|| self.allocate(u32::BITS));
        code.uint(*self.idle_words.insert(start))
    }

    /// Sets a fixed word to 1, as any number of invocations may.
    pub fn set_flag(&mut self, code: &mut Emitter, word: u32) -> Result<()> {
        let word = code.uint(word);
        let one = code.uint(1);
        self.write_atomically(code, word, one, Scope::Device);
        Ok(())
    }

    /// Orders this invocation's accesses to the record buffer against those of all others.
    pub fn fence(&mut self, code: &mut Emitter) {
        let scope = code.uint(widest_allowed(code.module, Scope::Device) as u32);
        let semantics = code.uint(ORDERS_RECORDS.bits());
        code.effect(Op::MemoryBarrier, &[scope, semantics]);
    }

    pub fn add_site(&mut self, kind: Check, access: Option<Access>, place: &Place) -> SiteId {
        let word = self.allocate(SITE_WORDS);
        let location = place.location();
        let instruction = place.describe();
        self.table.sites.push(Site {
            kind,
            access,
            operation: None,
            function: None,
            variable: None,
            alignment: None,
            may_read_workgroup_memory: false,
            is_unset_output: false,
            is_approximate: false,
            taint_bit: None,
            location,
            instruction,
            word,
            conflicts: None,
            format: None,
        });
        SiteId { position: self.table.sites.len() - 1, word, function: place.scope.id }
    }

    /// The same for an access through `pointer`.
    pub fn add_access_site(
        &mut self,
        kind: Check,
        access: Access,
        place: &Place,
        module: &Module,
        pointer: &Pointer,
    ) -> SiteId {
        let site = self.add_site(kind, Some(access), place);
        self.site(site).variable = pointer.variable_name(module);
        site
    }

    pub fn site(&mut self, site: SiteId) -> &mut Site {
        &mut self.table.sites[site.position]
    }

    pub fn add_unchecked(&mut self, kind: Check, place: &Place, reason: &str) {
        if place.wants(kind) {
            let location = place.location();
            let instruction = place.describe();
            self.table.unchecked.push(UncheckedSite { kind, location, instruction, reason: reason.to_owned() });
        }
    }

    /// Gives the first word of `len` counts for [`Self::count`], two words apart.
    pub fn add_counters(&mut self, len: u32, counts: Counted) -> u32 {
        let word = self.allocate(2 * len);
        self.table.counters.push(Counter { word, len, counts });
        word
    }

    /// Where the host is to put a value.
    pub fn input_word(&mut self, input: Input) -> u32 {
        match self.table.inputs.iter().find(|(_, known)| *known == input) {
            Some(&(word, _)) => word,
            None => {
                let word = self.allocate(1);
                self.table.inputs.push((word, input));
                word
            }
        }
    }

    /// Loads a value that the host supplies.
    pub fn input(&mut self, code: &mut Emitter, input: Input) -> Result<Id> {
        if let Some(&(_, value)) = self.known_inputs.iter().find(|(known, _)| *known == input) {
            return Ok(code.uint(value));
        }
        let word = self.input_word(input);
        if self.is_screening {
            // Read once, since no driver may move a load of this writable buffer out of a loop.
            self.buffer(code);
            let variable = *self.kept_inputs.entry(word).or_insert_with(|| code.private_word());
            return code.load(variable);
        }
        self.read_fixed(code, word)
    }

    pub fn workgroup(&mut self, code: &mut Emitter) -> Result<InWorkgroup> {
        self.identity.workgroup(code)
    }

    /// A boolean.
    pub fn is_first_in_workgroup(&mut self, code: &mut Emitter) -> Result<Id> {
        let local = self.workgroup(code)?.local;
        Ok(code.test_with(Op::IEqual, local, 0))
    }

    /// A boolean: whether the host had room for this workgroup in the shadow of workgroup memory that starts at `shadow`.
    pub fn has_room_in(&mut self, code: &mut Emitter, shadow: Id) -> Result<Id> {
        let (group, limit) = (self.workgroup(code)?.group, self.input(code, Input::ShadowedWorkgroups)?);
        // No limit is 0, which wraps to the greatest number.
        let last = code.word_with(Op::ISub, limit, 1);
        let tests = [code.test_with(Op::INotEqual, shadow, 0), code.test(Op::ULessThanEqual, &[group, last])];
        Ok(code.all(&tests))
    }

    pub fn subgroup(&mut self, code: &mut Emitter) -> Result<Id> {
        self.identity.subgroup(code)
    }

    fn buffer(&mut self, code: &mut Emitter) -> Id {
        *self.buffer.get_or_insert_with(|| {
            let (buffer, slot) = declare_word_buffer(code.module, "shadecheck_records");
            self.table.record_buffer = Some(slot);
            buffer
        })
    }

    fn pointer(&mut self, code: &mut Emitter, word: Id) -> Id {
        let buffer = self.buffer(code);
        let uint = code.module.uint_type();
        let member = code.uint(0);
        let ty = code.module.pointer_type(StorageClass::StorageBuffer, uint);
        code.value(Op::AccessChain, ty, &[buffer, member, word])
    }

    pub fn read(&mut self, code: &mut Emitter, word: Id) -> Result<Id> {
        let pointer = self.pointer(code, word);
        code.load(pointer)
    }

    pub fn read_fixed(&mut self, code: &mut Emitter, word: u32) -> Result<Id> {
        let word = code.uint(word);
        self.read(code, word)
    }

    pub fn write(&mut self, code: &mut Emitter, word: Id, value: Id) {
        let pointer = self.pointer(code, word);
        code.effect(Op::Store, &[pointer, value]);
    }

    /// Past any cache that the invocations in `scope` do not share.
    pub fn read_atomically(&mut self, code: &mut Emitter, word: Id, scope: Scope) -> Id {
        let operands = self.atomic_operands(code, word, scope);
        code.word(Op::AtomicLoad, &operands)
    }

    pub fn write_atomically(&mut self, code: &mut Emitter, word: Id, value: Id, scope: Scope) {
        let [pointer, scope, relaxed] = self.atomic_operands(code, word, scope);
        code.effect(Op::AtomicStore, &[pointer, scope, relaxed, value]);
    }

    /// Applies a relaxed atomic operation to a word, and gives the value before it.
    pub fn atomic(&mut self, code: &mut Emitter, op: Op, word: Id, value: Id) -> Id {
        let [pointer, scope, relaxed] = self.atomic_operands(code, word, Scope::Device);
        code.word(op, &[pointer, scope, relaxed, value])
    }

    /// The same, but it releases this invocation's earlier accesses to the record buffer, and acquires others'.
    pub fn ordered_atomic(&mut self, code: &mut Emitter, op: Op, word: Id, value: Id) -> Id {
        let [pointer, scope, _] = self.atomic_operands(code, word, Scope::Device);
        let semantics = code.uint(ORDERS_RECORDS.bits());
        code.word(op, &[pointer, scope, semantics, value])
    }

    fn atomic_operands(&mut self, code: &mut Emitter, word: Id, scope: Scope) -> [Id; 3] {
        let scope = widest_allowed(code.module, scope);
        [self.pointer(code, word), code.uint(scope as u32), code.uint(0)]
    }

    /// Like [`Self::atomic`], for when the value before is of no interest.
    pub fn update(&mut self, code: &mut Emitter, op: Op, word: Id, value: Id) -> Result<()> {
        self.atomic(code, op, word, value);
        Ok(())
    }

    /// Adds one to the 64-bit count at `word`.
    pub fn count(&mut self, code: &mut Emitter, word: Id) -> Result<()> {
        let counter = match self.counter {
            Some(counter) => counter,
            None => code.procedure(1, |code, parameters| {
                let low = code.plus(parameters[0], COUNT);
                let high = code.plus(parameters[0], CARRY);
                let one = code.uint(1);
                let before = self.atomic(code, Op::AtomicIAdd, low, one);
                let wrapped = code.test_with(Op::IEqual, before, u32::MAX);
                code.when(wrapped, |code| self.update(code, Op::AtomicIAdd, high, one))
            })?,
        };
        code.call(*self.counter.insert(counter), &[word]).map(drop)
    }

    /// Counts a fault at `site`, and keeps `detail` if the fault may be the witness.
    pub fn report(&mut self, code: &mut Emitter, site: SiteId, detail: &[Id]) -> Result<()> {
        let word = site.constant(code);
        self.report_among(code, &[site], word, detail)
    }

    /// The same for the one of `sites` whose [constant](SiteId::constant) is `chosen`.
    pub fn report_among(&mut self, code: &mut Emitter, sites: &[SiteId], chosen: Id, detail: &[Id]) -> Result<()> {
        if let Some(&site) = sites.iter().find(|&&site| self.is_recorded(site)) {
            let path = self.path_to(code, site)?;
            return self.record(code, chosen, &[detail, path.as_slice()].concat());
        }
        sites.iter().try_for_each(|&site| {
            let happened = (site.constant(code) != chosen).then(|| code.test_with(Op::IEqual, chosen, site.word));
            self.screen(code, site, happened)
        })
    }

    /// Reports a fault that has no detail, if it `happened`. It splits no block.
    pub fn report_if(&mut self, code: &mut Emitter, happened: Id, site: SiteId) -> Result<()> {
        if !self.is_recorded(site) {
            return self.screen(code, site, Some(happened));
        }
        let arguments: Vec<Id> = [happened, site.constant(code)].into_iter().chain(self.path_to(code, site)?).collect();
        let reporter = match self.conditional_reporter {
            Some(reporter) => reporter,
            None => {
                let void = code.module.void_type();
                let types = arguments.iter().map(|&id| code.module.type_of(id)).collect::<Result<Vec<_>>>()?;
                code.function(void, &types, |code, parameters| {
                    code.when(parameters[0], |code| self.record(code, parameters[1], &parameters[2..])).map(|()| None)
                })?
            }
        };
        code.call(*self.conditional_reporter.insert(reporter), &arguments).map(drop)
    }

    fn screen(&mut self, code: &mut Emitter, site: SiteId, happened: Option<Id>) -> Result<()> {
        let position = site.position as u32;
        let bit = code.uint(1 << (position % u32::BITS));
        let bits = happened.map_or(Ok(bit), |happened| code.value_or_zero(happened, bit))?;
        self.set_site_bits(code, 1 + position / u32::BITS, bits)
    }

    /// Notes that values with these bits of taint have had an observable effect.
    pub fn mark_taint_observed(&mut self, code: &mut Emitter, bits: Id) -> Result<()> {
        self.set_site_bits(code, 0, bits)
    }

    fn set_site_bits(&mut self, code: &mut Emitter, word: u32, bits: Id) -> Result<()> {
        self.buffer(code);
        let variable = *self.site_bits.entry(word).or_insert_with(|| code.private_word());
        let earlier = code.load(variable)?;
        let all = code.word(Op::BitwiseOr, &[earlier, bits]);
        code.effect(Op::Store, &[variable, all]);
        Ok(())
    }

    /// The number of the chain of calls that has led to `site`, if entries have one.
    fn path_to(&self, code: &mut Emitter, site: SiteId) -> Result<Option<Id>> {
        Ok(match self.paths.get(&site.function) {
            _ if self.table.paths.is_empty() => None,
            None => Some(code.uint(u32::MAX)),
            Some(&Paths { first, taken: None }) => Some(code.uint(first)),
            Some(&Paths { first, taken: Some(variable) }) => {
                let taken = code.load(variable)?;
                Some(code.plus(taken, first))
            }
        })
    }

    fn record(&mut self, code: &mut Emitter, site: Id, detail: &[Id]) -> Result<()> {
        let reporter = match self.reporters.get(&detail.len()) {
            Some(&reporter) => reporter,
            None => code.procedure(1 + detail.len(), |code, parameters| {
                self.emit_report(code, parameters[0], &parameters[1..])
            })?,
        };
        self.reporters.insert(detail.len(), reporter);
        code.call(reporter, &[&[site], detail].concat()).map(drop)
    }

    /// Counts a print, and keeps its arguments. Only for generated functions.
    pub fn print(&mut self, code: &mut Emitter, site: SiteId, arguments: &[Id]) -> Result<()> {
        let path = self.path_to(code, site)?;
        let site = site.constant(code);
        let cursor = self.input(code, Input::Messages)?;
        let head = self.entry_head(code, site)?;
        self.append(code, cursor, &[&head, arguments].concat())?;
        self.record(code, site, path.as_slice())
    }

    fn records_so_far(&mut self, code: &mut Emitter) -> Id {
        *self.records_so_far.get_or_insert_with(|| code.private_word())
    }

    fn emit_report(&mut self, code: &mut Emitter, site: Id, detail: &[Id]) -> Result<()> {
        let head @ [_, rank, sequence] = self.entry_head(code, site)?;
        let variable = self.records_so_far(code);
        let next = code.plus(sequence, 1);
        code.effect(Op::Store, &[variable, next]);
        self.count(code, site)?;
        let best_word = code.plus(site, BEST_RANK);
        let best = self.atomic(code, Op::AtomicUMax, best_word, rank);
        // Strictly less, so that an invocation appends only its first fault at a site.
        let is_new_best = code.test(Op::ULessThan, &[best, rank]);
        let cursor = code.uint(CURSOR);
        code.when(is_new_best, |code| self.append(code, cursor, &[&head, detail].concat()))
    }

    /// The site, the invocation's rank and the number of its records so far.
    fn entry_head(&mut self, code: &mut Emitter, site: Id) -> Result<[Id; 3]> {
        let linear = self.linear_index(code)?;
        let variable = self.records_so_far(code);
        Ok([site, code.word(Op::Not, &[linear]), code.load(variable)?])
    }

    /// The invocation's coordinates as one number.
    pub fn linear_index(&mut self, code: &mut Emitter) -> Result<Id> {
        let [x, y, mut linear] = self.identity.coordinates(code)?;
        for (extent, coordinate) in [(HEIGHT, y), (WIDTH, x)] {
            let extent = self.read_fixed(code, extent)?;
            let scaled = code.word(Op::IMul, &[linear, extent]);
            linear = code.word(Op::IAdd, &[scaled, coordinate]);
        }
        Ok(linear)
    }

    /// Adds to the stream whose cursor is the word `cursor`, with its end in the next.
    fn append(&mut self, code: &mut Emitter, cursor: Id, entry: &[Id]) -> Result<()> {
        let size = code.uint(entry.len() as u32);
        let end_word = code.plus(cursor, 1);
        let start = self.atomic(code, Op::AtomicIAdd, cursor, size);
        let end = self.read(code, end_word)?;
        let last_start = code.word(Op::ISub, &[end, size]);
        let fits = code.test(Op::ULessThanEqual, &[start, last_start]);
        let recorder = std::cell::RefCell::new(self);
        let write = |code: &mut Emitter| {
            // One store in a loop, since drivers inline this at every site and stores are large.
            let each = |code: &mut Emitter, round: Id, nothing: Id| {
                let value = code.choose_by_index(round, entry);
                let word = code.step(start, round, 1);
                recorder.borrow_mut().write(code, word, value);
                Ok(nothing)
            };
            code.fold(entry.len() as u32, size, each).map(|_| None)
        };
        // A full stream's cursor must not go on until it wraps round to the header.
        let hold = |code: &mut Emitter| {
            recorder.borrow_mut().atomic(code, Op::AtomicUMin, cursor, end);
            Ok(None)
        };
        code.if_else(fits, write, hold).map(drop)
    }
}

/// Under the Vulkan memory model, device scope needs a feature of its own.
pub(crate) fn widest_allowed(module: &Module, scope: Scope) -> Scope {
    let is_vulkan_model = |inst: &Instruction| inst.operands.contains(&MemoryModel::Vulkan.into());
    if scope == Scope::Device && module.memory_model.iter().any(is_vulkan_model) { Scope::QueueFamily } else { scope }
}

/// The same as [`declare_storage_block`], for one array of words.
pub(crate) fn declare_word_buffer(module: &mut Module, name: &str) -> (Id, Slot) {
    let uint = module.uint_type();
    let words = module.declare(Op::TypeRuntimeArray, None, [uint.operand()]);
    module.decorate(words, Decoration::ArrayStride, &[4u32.into()]);
    declare_storage_block(module, name, &[(words, 0)])
}

/// In the first set that the module does not use. Each member is a type and its offset.
pub(crate) fn declare_storage_block(module: &mut Module, name: &str, members: &[(Id, u32)]) -> (Id, Slot) {
    let taken: BTreeSet<u32> = module.variables().filter_map(|(id, _)| Some(module.slot(id)?.set)).collect();
    let slot = Slot { set: (0..).find(|set| !taken.contains(set)).unwrap_or(0), binding: 0 };
    (module.storage_block(name, slot, members).0, slot)
}
