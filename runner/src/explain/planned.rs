//! A test's plan for one side. The side's worker and the parent each make their own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use shadecheck_instrument::trace::Layering;

use super::parts::{Parts, Value};
use super::protocol::{Device, Key, State};
use super::store::Store;
use crate::base::{Failure, Source};
use crate::plan::{Library, Plan, PlannedStep};
use crate::run::{Heading, Phase, with_case};
use crate::shader::Toolbox;
use crate::suite::{Options, Test};

/// Once so much has been loaded from the store, it is all dropped.
const CACHED_BYTES: usize = 64 << 20;

/// A part, and where its contents are stored. Its first contents have no key.
type Version = (usize, Option<Key>);

pub(super) struct Planned<'a> {
    pub plan: &'a Plan<'a>,
    pub source: &'a Source,
    pub tools: &'a Toolbox<'a>,
    pub device: &'a Device,
    pub parts: Parts,
    pub store: Store,
    loaded: RefCell<HashMap<Version, Rc<Vec<u8>>>>,
}

/// Compiles and plans the test, and gives that to `then`.
pub(super) fn with_plan<T>(
    (test, options): (&Test, &Options),
    device: &Device,
    progress: &dyn Fn(Phase),
    then: impl FnOnce(&Planned) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_case(test, options, |case, source, tools| {
        progress(Phase::Compiling(Heading::of(case, Vec::new())));
        let mut library = Library::new(case, source, tools);
        library.usual_subgroup_size = device.usual_subgroup_size;
        library.matrix_products = &device.matrix_products;
        // One that only an assertion on its compiler uses would count as unused.
        for shader in case.shaders.iter().filter(|shader| shader.asserts()) {
            _ = library.kernels_to_list(shader);
        }
        let mut plan = Plan::new(case, &mut library)?;
        progress(Phase::Planned { resource_bytes: plan.resources.bytes(), dependencies: Vec::new() });
        plan.fill_large_resources()?;
        let (parts, store) = (Parts::of(&plan.resources), Store::open(options)?);
        Ok(then(&Planned { plan: &plan, source, tools, device, parts, store, loaded: RefCell::default() })?)
    })
}

impl<'a> Planned<'a> {
    /// Steps are counted from 1.
    pub fn step(&self, number: usize) -> &'a PlannedStep<'a> {
        &self.plan.steps[number - 1]
    }

    pub fn layering(&self, step: usize) -> Layering {
        let own = self.step(step);
        match own.draw().filter(|draw| draw.attachments.layers > 1) {
            Some(draw) if draw.state.view_mask != 0 => Layering::Views,
            Some(_) if own.stages.iter().any(|stage| stage.kernel.interface.writes_layer) => Layering::Chosen,
            _ => Layering::None,
        }
    }

    pub fn label(&self, step: usize) -> String {
        self.plan.case.step_names.label(step)
    }

    pub fn written_by(&self, step: usize) -> Vec<usize> {
        self.parts.written_by(self.plan, self.step(step))
    }

    pub fn contents(&self, state: &State, part: usize) -> Result<Rc<Vec<u8>>, Failure> {
        let (key, mut loaded) = ((part, state.contents.get(&part).cloned()), self.loaded.borrow_mut());
        if let Some(bytes) = loaded.get(&key) {
            return Ok(bytes.clone());
        }
        if loaded.values().map(|bytes| bytes.len()).sum::<usize>() > CACHED_BYTES {
            loaded.clear();
        }
        let first = || Ok(self.parts.first_contents(part, &self.plan.resources));
        let bytes = key.1.as_ref().map_or_else(first, |key| self.store.read(key))?;
        Ok(loaded.entry(key).or_insert(Rc::new(bytes)).clone())
    }

    pub fn read(&self, state: &State, value: Value) -> Result<u64, Failure> {
        let bytes = self.contents(state, value.part)?;
        Ok(bytes.get(value.bytes()).map_or(0, |own| value.scalar.read(own, 0)))
    }
}
