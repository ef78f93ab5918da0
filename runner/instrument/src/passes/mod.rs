//! The pipeline: which passes run, in which order, and what follows them.

mod addresses;
mod arithmetic;
mod barriers;
mod bounds;
mod callbacks;
mod cells;
mod coverage;
mod cut_loops;
mod descriptors;
mod effect;
mod faults;
mod image_bounds;
mod loops;
mod matrices;
mod memory_bounds;
mod non_finite;
mod non_uniform_index;
mod outline;
mod plain_accesses;
pub(crate) mod pointer_arguments;
mod print;
mod proof;
mod races;
mod screen;
mod shadow_order;
mod texels;
mod uninitialized;
mod unreachable;
pub(crate) mod walk;

use std::cell::OnceCell;

use foldhash::HashSet;
pub(crate) use walk::Place;

use self::Purpose::Checks;
use crate::ir::{EntryPoint, Id, Instruction, Module};
use crate::recorder::Recorder;
use crate::{Check, Error, Instrumented, Observer, Options, Result, SiteTable, UncheckedSite, derive};

/// Whether a pass changed the module.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Unchanged,
    Changed,
}

struct Pass {
    name: &'static str,
    serves: Purpose,
    run: fn(&mut Work) -> Result<Progress>,
}

/// What has to be asked for if a pass is to run.
enum Purpose {
    /// Any one of these.
    Checks(&'static [Check]),
    Coverage,
    Proof,
}

impl Purpose {
    fn is_wanted(&self, options: &Options) -> bool {
        match self {
            Checks(checks) => checks.iter().any(|check| options.checks.contains(check)),
            Self::Coverage => options.coverage,
            Self::Proof => options.proves_dispatch,
        }
    }
}

const PASSES: &[Pass] = &[
    // First, so that the copies of a function share its counts.
    Pass { name: "coverage", serves: Purpose::Coverage, run: coverage::run },
    Pass { name: "plain-accesses", serves: Checks(Check::ALL), run: plain_accesses::run },
    Pass { name: "pointer-arguments", serves: Checks(Check::ALL), run: pointer_arguments::run },
    Pass { name: "callbacks", serves: Checks(Check::ALL), run: callbacks::run },
    // Before any pass adds arithmetic of its own.
    Pass { name: "undefined-arithmetic", serves: Checks(&[Check::UndefinedArithmetic]), run: arithmetic::run },
    Pass { name: "non-finite", serves: Checks(&[Check::NonFinite]), run: non_finite::run },
    Pass { name: "non-uniform-index", serves: Checks(&[Check::NonUniformIndex]), run: non_uniform_index::run },
    Pass { name: "workgroup-race", serves: Checks(&[Check::WorkgroupRace]), run: races::in_workgroup_memory },
    Pass { name: "storage-race", serves: Checks(&[Check::StorageRace]), run: races::in_storage },
    Pass { name: "uninitialized-read", serves: Checks(&[Check::UninitializedRead]), run: uninitialized::run },
    // After the races, which go by what the shader's own barriers order.
    Pass {
        name: "shadow-order",
        serves: Checks(&[Check::WorkgroupRace, Check::UninitializedRead]),
        run: shadow_order::run,
    },
    Pass { name: "print", serves: Checks(&[Check::Print]), run: print::run },
    Pass { name: "divergent-barrier", serves: Checks(&[Check::DivergentBarrier]), run: barriers::run },
    Pass { name: "unreachable", serves: Checks(&[Check::Unreachable]), run: unreachable::run },
    Pass { name: "runaway-loop", serves: Checks(&[Check::RunawayLoop]), run: loops::run },
    Pass { name: "cut-loops", serves: Checks(&[Check::RunawayLoop]), run: cut_loops::run },
    Pass { name: "proof", serves: Purpose::Proof, run: proof::run },
    // These move instructions into generated functions, where no later pass would see them.
    Pass {
        name: "image-bounds",
        serves: Checks(&[Check::DescriptorOutOfBounds, Check::TexelOutOfBounds]),
        run: image_bounds::run,
    },
    Pass {
        name: "out-of-bounds",
        serves: Checks(&[Check::OutOfBounds, Check::DescriptorOutOfBounds, Check::AddressOutOfBounds]),
        run: memory_bounds::run,
    },
];

/// A module on its way through the passes.
#[derive(Clone)]
pub(crate) struct Work<'a> {
    pub module: Module,
    options: &'a Options,
    recorder: Recorder,
    /// The entry points whose code is checked.
    entries: Vec<EntryPoint>,
    /// The functions that they reach. A pass that redirects calls must empty it.
    reached: OnceCell<HashSet<Id>>,
    /// Room for the next body that is rewritten. Fresh memory costs more than filling it does.
    spare: Vec<Instruction>,
}

impl<'a> Work<'a> {
    pub fn new(module: Module, options: &'a Options) -> Self {
        let is_wanted = |entry: &EntryPoint| options.entry.as_ref().is_none_or(|name| *name == entry.name);
        Self {
            entries: module.entries().filter(is_wanted).collect(),
            module,
            options,
            reached: OnceCell::new(),
            spare: Vec::new(),
            recorder: Recorder::new(options.screening),
        }
    }

    fn finish(mut self) -> Result<Instrumented> {
        screen::mark_on_leaving(&mut self)?;
        let mut done = std::collections::BTreeSet::new();
        for entry in self.entries.clone().iter().filter(|entry| done.insert(entry.function)) {
            self.prepend(entry.function, |code, recorder| recorder.start(code, entry))?;
        }
        derive::recompute(&mut self.module)?;
        self.recorder.table.flags = derive::flags(&self.module);
        Ok(Instrumented { words: self.module.assemble(), table: self.recorder.table })
    }
}

/// For a caller that has parsed `words` into `module` already.
pub fn instrument_parsed(
    module: Module,
    words: &[u32],
    options: &Options,
    mut observer: Option<&mut Observer>,
) -> Result<Instrumented> {
    let original_flags = derive::flags(&module);
    if let Some(what) = &module.unreadable {
        let unchecked = |&kind: &Check| UncheckedSite {
            kind,
            location: None,
            instruction: what.clone(),
            reason: "the module has an instruction that is newer than the instrumenter".to_owned(),
        };
        let unchecked = options.checks.iter().map(unchecked).collect();
        let table = SiteTable { unchecked, flags: original_flags, ..SiteTable::default() };
        return Ok(Instrumented { words: words.to_vec(), table });
    }
    let mut work = Work::new(module, options);
    for pass in PASSES.iter().filter(|pass| pass.serves.is_wanted(options)) {
        let progress = (pass.run)(&mut work)?;
        if let Some(observer) = &mut observer {
            let snapshot = (progress == Progress::Changed).then(|| work.clone().finish()).transpose()?;
            observer(pass.name, snapshot.as_ref().map(|snapshot| &*snapshot.words))
                .map_err(|message| Error::BrokenByPass { pass: pass.name, message })?;
        }
    }
    let table = &mut work.recorder.table;
    if table.record_buffer.is_none() || (table.sites.is_empty() && table.counters.is_empty() && table.proof.is_none()) {
        // Whatever the passes changed serves no check.
        let table = SiteTable {
            unchecked: std::mem::take(&mut table.unchecked),
            flags: original_flags,
            ..SiteTable::default()
        };
        return Ok(Instrumented { words: words.to_vec(), table });
    }
    work.finish()
}
