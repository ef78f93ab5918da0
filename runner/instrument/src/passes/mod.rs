//! The pipeline: which passes run, in which order, and what follows them.

mod bounds;
mod descriptors;
mod image_bounds;
mod memory_bounds;
mod non_uniform_index;
mod outline;
mod plain_accesses;
pub(crate) mod pointer_arguments;
mod texels;
pub(crate) mod walk;

pub(crate) use walk::Place;

use crate::ir::{EntryPoint, Module};
use crate::recorder::Recorder;
use crate::{Check, Error, Instrumented, Observer, Options, Result, derive};

/// Whether a pass changed the module.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Unchanged,
    Changed,
}

struct Pass {
    name: &'static str,
    /// The pass runs if any of these is asked for.
    serves: &'static [Check],
    run: fn(&mut Work) -> Result<Progress>,
}

const PASSES: &[Pass] = &[
    Pass { name: "plain-accesses", serves: Check::ALL, run: plain_accesses::run },
    Pass { name: "pointer-arguments", serves: Check::ALL, run: pointer_arguments::run },
    Pass { name: "non-uniform-index", serves: &[Check::NonUniformIndex], run: non_uniform_index::run },
    // These move instructions into generated functions, where no later pass would see them.
    Pass {
        name: "image-bounds",
        serves: &[Check::DescriptorOutOfBounds, Check::TexelOutOfBounds],
        run: image_bounds::run,
    },
    Pass {
        name: "out-of-bounds",
        serves: &[Check::OutOfBounds, Check::DescriptorOutOfBounds],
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
}

impl<'a> Work<'a> {
    pub fn new(module: Module, options: &'a Options) -> Self {
        let is_wanted = |entry: &EntryPoint| options.entry.as_ref().is_none_or(|name| *name == entry.name);
        Self { entries: module.entries().filter(is_wanted).collect(), module, options, recorder: Recorder::default() }
    }

    fn finish(mut self) -> Result<Instrumented> {
        self.recorder.identify_invocations(&mut self.module, &self.entries)?;
        derive::recompute(&mut self.module)?;
        self.recorder.table.flags = derive::flags(&self.module);
        Ok(Instrumented { words: self.module.assemble(), table: self.recorder.table })
    }
}

pub(crate) fn run(words: &[u32], options: &Options, mut observer: Option<&mut Observer>) -> Result<Instrumented> {
    let module = Module::parse(words)?;
    let original_flags = derive::flags(&module);
    let mut work = Work::new(module, options);
    for pass in PASSES.iter().filter(|pass| pass.serves.iter().any(|check| options.checks.contains(check))) {
        let progress = (pass.run)(&mut work)?;
        if let Some(observer) = &mut observer {
            let snapshot = (progress == Progress::Changed).then(|| work.clone().finish()).transpose()?;
            observer(pass.name, snapshot.as_ref().map(|snapshot| &*snapshot.words))
                .map_err(|message| Error::BrokenByPass { pass: pass.name, message })?;
        }
    }
    if work.recorder.table.sites.is_empty() {
        // What the preparing passes changed served no check.
        work.recorder.table.flags = original_flags;
        return Ok(Instrumented { words: words.to_vec(), table: work.recorder.table });
    }
    work.finish()
}
