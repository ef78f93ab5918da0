//! The pipeline: which passes run, in which order, and what follows them.

mod finish;
mod site_bits;

pub use self::finish::Instrumented;
use crate::analysis::{is_workgroup_block, prove_facts};
use crate::host::{bits_for, volume};
use crate::ir::spirv::ExecutionModel;
use crate::ir::{EntryPoint, Module, derive};
use crate::model::{Check, Error, Input, Options, Result, SiteTable, UncheckedSite};
use crate::passes::checks::{
    arguments, arithmetic, barriers, cut_loops, derivatives, image_bounds, launches, loops, memory_bounds,
    mesh_outputs, non_finite, non_uniform_index, primitives, races, rays, shadow_order, uninitialized, unreachable,
    unwritten,
};
use crate::passes::normalize::{callbacks, chosen_pointers, plain_accesses, pointer_arguments};
use crate::passes::observe::{call_paths, coverage, print, proof};
use crate::passes::specialize;
use crate::rewrite::{Progress, Work};
use crate::taint::follow_to_observable_effects;

/// Sees a pass's name and, if the pass changed it, the module as it would be returned now.
pub type Observer<'a> = dyn FnMut(&'static str, Option<&[u32]>) -> std::result::Result<(), String> + 'a;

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
    Specializing,
}

impl Purpose {
    fn is_wanted(&self, options: &Options) -> bool {
        match self {
            Self::Checks(checks) => checks.iter().any(|check| options.checks.contains(check)),
            Self::Coverage => options.coverage,
            Self::Proof => options.proves_dispatch,
            Self::Specializing => options.specializes,
        }
    }
}

const TAINTING: &[Check] =
    &[Check::UninitializedRead, Check::UndefinedArgument, Check::UndefinedArithmetic, Check::UnwrittenRead];

const PASSES: &[Pass] = &[
    // First, so that the copies of a function share its counts.
    Pass { name: "coverage", serves: Purpose::Coverage, run: coverage::run },
    Pass { name: "plain-accesses", serves: Purpose::Checks(Check::ALL), run: plain_accesses::run },
    Pass { name: "chosen-pointers", serves: Purpose::Checks(Check::ALL), run: chosen_pointers::run },
    Pass { name: "pointer-arguments", serves: Purpose::Checks(Check::ALL), run: pointer_arguments::run },
    Pass { name: "callbacks", serves: Purpose::Checks(Check::ALL), run: callbacks::run },
    Pass { name: "facts", serves: Purpose::Checks(Check::ALL), run: prove },
    Pass { name: "call-paths", serves: Purpose::Checks(Check::ALL), run: call_paths::run },
    // Before any pass adds arithmetic of its own.
    Pass { name: "undefined-arithmetic", serves: Purpose::Checks(&[Check::UndefinedArithmetic]), run: arithmetic::run },
    Pass { name: "non-finite", serves: Purpose::Checks(&[Check::NonFinite]), run: non_finite::run },
    Pass { name: "non-uniform-index", serves: Purpose::Checks(&[Check::NonUniformIndex]), run: non_uniform_index::run },
    Pass { name: "workgroup-race", serves: Purpose::Checks(&[Check::WorkgroupRace]), run: races::in_workgroup_memory },
    Pass { name: "storage-race", serves: Purpose::Checks(&[Check::StorageRace]), run: races::in_storage },
    Pass { name: "uninitialized-read", serves: Purpose::Checks(&[Check::UninitializedRead]), run: uninitialized::run },
    Pass { name: "payload", serves: Purpose::Checks(&[Check::UninitializedRead]), run: uninitialized::mark_payloads },
    Pass { name: "patch", serves: Purpose::Checks(&[Check::UninitializedRead]), run: uninitialized::mark_patches },
    Pass { name: "undefined-argument", serves: Purpose::Checks(&[Check::UndefinedArgument]), run: arguments::run },
    Pass { name: "unwritten-read", serves: Purpose::Checks(&[Check::UnwrittenRead]), run: unwritten::run },
    Pass { name: "taint", serves: Purpose::Checks(TAINTING), run: follow_to_observable_effects },
    // These four replace operands, through which no taint could be followed.
    Pass { name: "rays", serves: Purpose::Checks(&[Check::UndefinedArgument]), run: rays::run },
    Pass { name: "mesh-outputs", serves: Purpose::Checks(&[Check::OutOfBounds]), run: mesh_outputs::run },
    Pass { name: "primitives", serves: Purpose::Checks(&[Check::OutOfBounds]), run: primitives::run },
    Pass { name: "launches", serves: Purpose::Checks(&[Check::OutOfBounds]), run: launches::run },
    Pass {
        name: "divergent-derivative",
        serves: Purpose::Checks(&[Check::DivergentDerivative]),
        run: derivatives::run,
    },
    // After the races, which go by what the shader's own barriers order.
    Pass {
        name: "shadow-order",
        serves: Purpose::Checks(&[
            Check::WorkgroupRace,
            Check::UninitializedRead,
            Check::UndefinedArgument,
            Check::UndefinedArithmetic,
            Check::UnwrittenRead,
        ]),
        run: shadow_order::run,
    },
    Pass { name: "print", serves: Purpose::Checks(&[Check::Print]), run: print::run },
    Pass { name: "divergent-barrier", serves: Purpose::Checks(&[Check::DivergentBarrier]), run: barriers::run },
    Pass { name: "unreachable", serves: Purpose::Checks(Check::ALL), run: unreachable::run },
    Pass { name: "runaway-loop", serves: Purpose::Checks(&[Check::RunawayLoop]), run: loops::run },
    Pass { name: "proof", serves: Purpose::Proof, run: proof::run },
    // These move instructions into generated functions, where no later pass would see them.
    Pass {
        name: "image-bounds",
        serves: Purpose::Checks(&[Check::DescriptorOutOfBounds, Check::TexelOutOfBounds]),
        run: image_bounds::run,
    },
    Pass {
        name: "out-of-bounds",
        serves: Purpose::Checks(&[Check::OutOfBounds, Check::DescriptorOutOfBounds, Check::AddressOutOfBounds]),
        run: memory_bounds::run,
    },
    Pass { name: "cut-loops", serves: Purpose::Checks(&[Check::RunawayLoop]), run: cut_loops::run },
    Pass { name: "specialize", serves: Purpose::Specializing, run: specialize::run },
];

/// It comes before any check adds code.
fn prove(work: &mut Work) -> Result<Progress> {
    work.first_added = work.module.fresh_id();
    work.facts = prove_facts(&work.module, &work.entries, &work.functions(), work.options).unwrap_or_default();
    if let Some([width, height, depth, columns, rows, layers]) = work.facts.sides.filter(|_| work.options.specializes) {
        let (size, grid) = ([width, height, depth], [columns, rows, layers]);
        let known = &mut work.recorder.known_inputs;
        known.extend([(Input::WorkgroupSize, volume(size) as u32), (Input::LocalBits, bits_for(size))]);
        known.extend((volume(grid) > 0).then(|| (Input::WorkgroupBits, bits_for(grid))));
    }
    Ok(Progress::Unchanged)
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
    let has_blocks = |entry: &EntryPoint| entry.interface.iter().any(|&id| is_workgroup_block(&work.module, id));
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
    if !table.serves_any_check() {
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
