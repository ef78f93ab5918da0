//! The pipeline: which passes run, in which order, and what follows them.

mod addresses;
mod arguments;
mod arithmetic;
mod barriers;
mod bounds;
mod call_paths;
mod callbacks;
mod cells;
mod coverage;
mod cut_loops;
mod derivatives;
mod descriptors;
mod effect;
mod facts;
mod faults;
mod follow;
mod image_bounds;
mod launches;
mod loops;
mod matrices;
mod memory_bounds;
mod mesh_outputs;
mod non_finite;
mod non_uniform_index;
mod outline;
mod plain_accesses;
pub(crate) mod pointer_arguments;
mod print;
mod proof;
mod races;
mod rays;
mod screen;
mod shadow_order;
mod texels;
mod uninitialized;
mod unreachable;
mod unwritten;
pub(crate) mod walk;

use std::cell::OnceCell;

use foldhash::HashSet;
pub(crate) use follow::Seeds;
pub(crate) use mesh_outputs::MeshOutputs;
pub(crate) use walk::Place;

use self::Purpose::Checks;
use self::facts::Facts;
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Emitter, EntryPoint, Id, Instruction, Module};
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

const FOLLOWED: &[Check] = &[Check::UninitializedRead, Check::UndefinedArgument, Check::UnwrittenRead];

const PASSES: &[Pass] = &[
    // First, so that the copies of a function share its counts.
    Pass { name: "coverage", serves: Purpose::Coverage, run: coverage::run },
    Pass { name: "plain-accesses", serves: Checks(Check::ALL), run: plain_accesses::run },
    Pass { name: "pointer-arguments", serves: Checks(Check::ALL), run: pointer_arguments::run },
    Pass { name: "callbacks", serves: Checks(Check::ALL), run: callbacks::run },
    Pass { name: "facts", serves: Checks(Check::ALL), run: facts::run },
    Pass { name: "call-paths", serves: Checks(Check::ALL), run: call_paths::run },
    // Before any pass adds arithmetic of its own.
    Pass { name: "undefined-arithmetic", serves: Checks(&[Check::UndefinedArithmetic]), run: arithmetic::run },
    Pass { name: "non-finite", serves: Checks(&[Check::NonFinite]), run: non_finite::run },
    Pass { name: "non-uniform-index", serves: Checks(&[Check::NonUniformIndex]), run: non_uniform_index::run },
    Pass { name: "workgroup-race", serves: Checks(&[Check::WorkgroupRace]), run: races::in_workgroup_memory },
    Pass { name: "storage-race", serves: Checks(&[Check::StorageRace]), run: races::in_storage },
    Pass { name: "uninitialized-read", serves: Checks(&[Check::UninitializedRead]), run: uninitialized::run },
    Pass { name: "payload", serves: Checks(&[Check::UninitializedRead]), run: uninitialized::mark_payloads },
    Pass { name: "undefined-argument", serves: Checks(&[Check::UndefinedArgument]), run: arguments::run },
    Pass { name: "unwritten-read", serves: Checks(&[Check::UnwrittenRead]), run: unwritten::run },
    Pass { name: "follow", serves: Checks(FOLLOWED), run: follow::run },
    // These three replace operands, through which no doubt could be followed.
    Pass { name: "rays", serves: Checks(&[Check::UndefinedArgument]), run: rays::run },
    Pass { name: "mesh-outputs", serves: Checks(&[Check::OutOfBounds]), run: mesh_outputs::run },
    Pass { name: "launches", serves: Checks(&[Check::OutOfBounds]), run: launches::run },
    Pass { name: "divergent-derivative", serves: Checks(&[Check::DivergentDerivative]), run: derivatives::run },
    // After the races, which go by what the shader's own barriers order.
    Pass {
        name: "shadow-order",
        serves: Checks(&[
            Check::WorkgroupRace,
            Check::UninitializedRead,
            Check::UndefinedArgument,
            Check::UnwrittenRead,
        ]),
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
    facts: Facts,
    /// Ids from this one on belong to the checks.
    first_added: Id,
    /// Procedures to call once an entry point has returned.
    on_return: Vec<Id>,
    /// The entry points whose code is checked.
    entries: Vec<EntryPoint>,
    /// The functions that they reach. A pass that redirects calls must empty it.
    reached: OnceCell<HashSet<Id>>,
    /// Room for the next body that is rewritten. Fresh memory costs more than filling it does.
    spare: Vec<Instruction>,
}

impl<'a> Work<'a> {
    pub fn new(mut module: Module, options: &'a Options) -> Self {
        module.constants_are_final = options.constants_are_final;
        module.loops_may_be_cut = options.driver_cuts_loops;
        let is_wanted = |entry: &EntryPoint| options.entry.as_ref().is_none_or(|name| *name == entry.name);
        Self {
            entries: module.entries().filter(is_wanted).collect(),
            module,
            options,
            reached: OnceCell::new(),
            spare: Vec::new(),
            recorder: Recorder::new(options),
            facts: Facts::default(),
            first_added: Id::NONE,
            on_return: Vec::new(),
        }
    }

    /// Puts a function around an entry point to call `on_return`, which a driver would inline at each of its returns.
    fn wrap(&mut self, entry: &EntryPoint) -> Result<()> {
        if self.on_return.is_empty() {
            return Ok(());
        }
        let wrapper = Emitter::new(&mut self.module).procedure(0, |code, _| {
            [entry.function]
                .iter()
                .chain(&self.on_return)
                .try_for_each(|&function| code.call(function, &[]).map(drop))?;
            // A task stage returns only if a check has stopped it, and then launches nothing.
            if entry.model == ExecutionModel::TaskEXT {
                let none = code.uint(0);
                code.effect(Op::EmitMeshTasksEXT, &[none; 3]);
                let never_reached = code.module.fresh_id();
                code.open_block(never_reached);
            }
            Ok(())
        })?;
        for inst in self.module.entry_points.iter_mut().chain(&mut self.module.execution_modes) {
            inst.replace_ids(|id| if id == entry.function { wrapper } else { id });
        }
        Ok(())
    }

    fn has_task_stage(&self) -> bool {
        self.entries.iter().any(|entry| entry.model == ExecutionModel::TaskEXT)
    }

    /// A task stage ends there, and never returns.
    fn call_before_launching_meshes(&mut self) -> Result<()> {
        let on_return = self.on_return.clone();
        if !self.has_task_stage() {
            return Ok(());
        }
        walk::rewrite(self, |code, _, place| {
            if place.inst.op() == Op::EmitMeshTasksEXT {
                on_return.iter().try_for_each(|&function| code.call(function, &[]).map(drop))?;
            }
            Ok(Progress::Unchanged)
        })
        .map(drop)
    }

    fn finish(mut self) -> Result<Instrumented> {
        screen::write_out_on_leaving(&mut self)?;
        self.call_before_launching_meshes()?;
        let mut done = std::collections::BTreeSet::new();
        for entry in self.entries.clone().iter().filter(|entry| done.insert(entry.function)) {
            self.prepend(entry.function, |code, recorder| recorder.start(code, entry))?;
            self.wrap(entry)?;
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
    let has_blocks =
        |entry: &EntryPoint| entry.interface.iter().any(|&id| effect::is_workgroup_block(&work.module, id));
    if work.entries.iter().any(|entry| entry.model == ExecutionModel::MeshEXT && has_blocks(entry)) {
        return Err(Error::Limit(
            "a mesh stage's checks need workgroup memory, and the shader has laid all of that out".into(),
        ));
    }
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
