//! A worker's side: running one step at a time, each from the state that it is told.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use shadecheck_instrument::{RecordBuffer, SiteTable};

use super::planned::{Planned, with_plan};
use super::protocol::{Answer, Device, Key, Order, Probe, Reply, State, Task};
use crate::base::{Failure, Run, Stop};
use crate::gpu::{Gpu, Linked, Linker, Memory, Pipelines, StageInput, Submission};
use crate::plan::{BufferId, ResourceId, Texture, TextureId};
use crate::run::failure_of;
use crate::run::{Grid, Phase, plain_input};
use crate::shader::Checked;
use crate::suite::{Options, Test};

/// The process that a worker answers to.
pub trait Parent {
    /// Hears of each phase first, since that may never end.
    fn progress(&self, phase: Phase);
    /// Waits for the next order, if there is to be one.
    fn next_order(&self) -> Option<Order>;
    /// Answers the latest.
    fn reply(&self, reply: Reply);
}

/// Carries out the parent's orders about one test, until there are no more.
pub fn serve(test: &Test, options: &Options, gpu: &Gpu, parent: &dyn Parent) {
    let served = with_plan((test, options), &Device::of(gpu), &|phase| parent.progress(phase), |planned| {
        let (plan, failed) = (planned.plan, |stop| failure_of(stop, planned.source));
        gpu.admit(&plan.case.requires, plan).map_err(failed)?;
        let linker = Linker::new(gpu, planned.tools, plan);
        let (linked, pipelines, holds, spoiled) = Default::default();
        let memory = Memory::new(gpu, &plan.resources)?;
        let mut server = Server { planned, parent, linker, linked, pipelines, memory, holds, spoiled };
        while let Some(Order(task)) = parent.next_order() {
            parent.progress(Phase::Running(Run::Plain));
            parent.reply(Reply(server.carry_out(task).map_err(failed)));
        }
        Ok(())
    });
    while let Some(failure) = served.as_ref().err().filter(|_| parent.next_order().is_some()) {
        parent.reply(Reply(Err(failure.clone())));
    }
}

struct Server<'a> {
    planned: &'a Planned<'a>,
    parent: &'a dyn Parent,
    linker: Linker<'a>,
    /// By step, and by the module with probes.
    linked: HashMap<(usize, Option<Key>), Linked>,
    pipelines: Pipelines,
    memory: Memory<'a>,
    /// What the device holds, but for the `spoiled` parts, which have been written and not read back.
    holds: State,
    spoiled: BTreeSet<usize>,
}

impl Server<'_> {
    fn carry_out(&mut self, task: Task) -> Result<Answer, Stop> {
        let (planned, addressed) = (self.planned, self.memory.addressed.clone());
        let mut answer = Answer { device: planned.device.clone(), addressed, ..Answer::default() };
        match task {
            Task::Describe => {}
            Task::Run(from) => {
                self.restore(&from)?;
                self.run(from.steps_run + 1, None)?;
                for part in self.spoiled.clone() {
                    self.holds.contents.insert(part, planned.store.add(&self.read(part)?)?);
                }
                self.spoiled.clear();
                answer.state = State { steps_run: from.steps_run + 1, ..self.holds.clone() };
            }
            Task::Trace(from, probe) => {
                self.restore(&from)?;
                let trace = self.run(from.steps_run + 1, Some(&probe))?;
                planned.store.write(&probe.trace, bytemuck::cast_slice(&trace))?;
                answer.witness = match probe.witness {
                    Some((part, bytes)) if planned.parts.region(part).is_some() => self.read(part)?[bytes].to_vec(),
                    Some((part, bytes)) => self.memory.read(BufferId(part), bytes)?,
                    None => Vec::new(),
                };
            }
        }
        Ok(answer)
    }

    /// Without the addresses that the case has put there, which differ from side to side.
    fn read(&self, part: usize) -> Result<Vec<u8>, Failure> {
        let Some(buffer) = self.planned.plan.resources.buffers.get(part) else {
            return self.memory.read_view(&self.planned.parts.views[part]);
        };
        let mut bytes = self.memory.read(BufferId(part), 0..buffer.bytes.len())?;
        for own in buffer.addresses.iter().map(|address| address.at..address.at + size_of::<u64>()) {
            bytes[own.clone()].copy_from_slice(&buffer.bytes[own]);
        }
        Ok(bytes)
    }

    fn stale_parts(&self, wanted: &State) -> Vec<usize> {
        let is_stale =
            |part: &usize| self.spoiled.contains(part) || self.holds.contents.get(part) != wanted.contents.get(part);
        (0..self.planned.parts.views.len()).filter(is_stale).collect()
    }

    /// What cannot be refilled is drawn again, by the steps that drew it.
    fn restore(&mut self, wanted: &State) -> Result<(), Stop> {
        let Planned { plan, parts, .. } = self.planned;
        let can_be_refilled = |part: &usize| parts.can_be_refilled(*part, &plan.resources);
        if !self.stale_parts(wanted).iter().all(can_be_refilled) {
            self.refill(&self.stale_parts(&State::default()), &State::default())?;
            (1..=wanted.steps_run).try_for_each(|step| self.run(step, None).map(drop))?;
        }
        let stale: Vec<usize> = self.stale_parts(wanted).into_iter().filter(can_be_refilled).collect();
        self.refill(&stale, wanted)
    }

    fn refill(&mut self, stale: &[usize], wanted: &State) -> Result<(), Stop> {
        let Planned { plan, parts, store, .. } = self.planned;
        let stored = |part: usize| wanted.contents.get(&part).map(|key| store.read(key)).transpose();
        for resource in stale.iter().map(|&part| parts.resource(part)).collect::<BTreeSet<_>>() {
            match resource {
                ResourceId::Buffer(id) => self
                    .memory
                    .refill_buffer(BufferId(id), stored(id)?.as_ref().unwrap_or(&plan.resources.buffers[id].bytes))?,
                ResourceId::Texture(id) => {
                    let mut texture: Texture = plan.resources.textures[id].clone();
                    for (level, bytes) in (0..).zip(&mut texture.levels) {
                        if let Some(texels) = parts.level(id, level).map(stored).transpose()?.flatten() {
                            *bytes = texture.form.to_stored(texels).map_err(Stop::Skip)?;
                        }
                    }
                    self.memory.refill_texture(TextureId(id), &texture)?;
                }
            }
        }
        (self.holds, self.spoiled) = (wanted.clone(), BTreeSet::new());
        Ok(())
    }

    /// Gives the trace buffer, if there is one.
    fn run(&mut self, number: usize, probe: Option<&Probe>) -> Result<Vec<u32>, Stop> {
        self.parent.progress(Phase::Step(number));
        let (planned, step) = (self.planned, self.planned.step(number));
        let key = (number, probe.map(|probe| probe.module.clone()));
        if !self.linked.contains_key(&key) {
            let linked = self.link(number, probe)?;
            self.linked.insert(key.clone(), linked);
        }
        let mut records: Vec<Option<RecordBuffer>> = step.stages.iter().map(|_| None).collect();
        if let Some(Probe { stage, head, words, .. }) = probe {
            let mut all = head.clone();
            all.resize(*words, 0);
            records[*stage] = Some(RecordBuffer::of_words(all));
        }
        let grid = Grid::of(step, &self.memory, planned.source)?;
        let work = Submission::new(step, &step.push.bytes, &grid.indirect, &records);
        self.spoiled.extend(planned.written_by(number));
        let ran = self.linked[&key].executable.run(&self.memory, &work, &mut self.pipelines);
        let mut after = ran.map_err(|stop| stop.amended(|failure| failure.step = Some(number)))?;
        Ok(probe.map(|probe| after.swap_remove(probe.stage)).unwrap_or_default())
    }

    fn link(&mut self, number: usize, probe: Option<&Probe>) -> Result<Linked, Stop> {
        let (Planned { plan, store, .. }, step) = (self.planned, self.planned.step(number));
        let inputs = step.stages.iter().map(|stage| plain_input(plan.case, step, &stage.kernel));
        let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if let Some(Probe { stage, module, as_storage, slot, .. }) = probe {
            let (words, mut table) = (store.read_words(module)?, SiteTable::default());
            self.memory.gpu.admit_capabilities(&words, step.stages[*stage].kernel.stage).map_err(Stop::Skip)?;
            table.record_buffer = Some(*slot);
            inputs[*stage] = StageInput::Checked(Rc::new(Checked { words, table, as_storage: as_storage.clone() }));
        }
        self.linker.link(step, inputs)
    }
}
