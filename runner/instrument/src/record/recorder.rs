//! What the checks have put in the record buffer so far: sites, inputs and counters.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use crate::analysis::Place;
use crate::ir::{Id, Module, Pointer};
use crate::model::{
    Access, Check, Counted, Counter, HEADER_WORDS, Input, Options, SITE_WORDS, Site, SiteTable, UncheckedSite,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SiteId {
    pub position: usize,
    /// Where its counters are, which names it to the shader.
    pub(super) word: u32,
    pub(super) function: Id,
}

/// The chains of calls that lead to one function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Paths {
    /// Where they start in [`SiteTable::paths`].
    pub first: u32,
    /// If there are several, the variable that says which was taken.
    pub taken: Option<Id>,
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

/// The variables for an invocation's identity that have been asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    pub(super) coordinates: Option<[Id; 3]>,
    pub(super) workgroup: Option<[Id; 2]>,
    pub(super) subgroup: Option<[Id; 1]>,
    pub(super) lane: Option<[Id; 1]>,
    pub(super) is_helper: Option<[Id; 1]>,
}

/// What an output has one element for, in the order of the operands of `OpSetMeshOutputsEXT`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MeshOutput {
    Vertices,
    Primitives,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MeshOutputs {
    pub variables: HashMap<Id, MeshOutput>,
    /// A word of workgroup memory for each [`MeshOutput`], since many shaders set the counts in one invocation alone.
    pub counts: Vec<Id>,
}

impl MeshOutputs {
    /// Whether the first step of `pointer` picks a vertex or a primitive.
    pub fn has(&self, pointer: &Pointer) -> bool {
        self.variables.contains_key(&pointer.root)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Recorder {
    pub table: SiteTable,
    pub identity: Identity,
    pub(super) is_screening: bool,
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
    pub(super) records_so_far: Option<Id>,
    pub(super) idle_words: Option<u32>,
    pub(super) counter: Option<Id>,
    pub(super) conditional_reporter: Option<Id>,
    /// Functions that report a fault, by the number of words in its detail.
    pub(super) reporters: HashMap<usize, Id>,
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
}
