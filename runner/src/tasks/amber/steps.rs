//! A step as Amber's commands.

use super::script::{Script, comment, refusal, refuse_any};
use crate::base::{Problem, Span, Stop};
use crate::plan::{Action, Copying, PlannedStep, ResourceId};

impl Script<'_> {
    pub fn add_step(&mut self, number: usize, step: &PlannedStep) -> Result<(), Stop> {
        self.commands += &format!("\n{}", comment(&self.plan.case.step_names.label(number)));
        let references = step.expectations.iter().map(|expectation| self.reference_before(number, expectation));
        let references = references.collect::<Result<Vec<_>, _>>()?;
        let span = &step.spec.span;
        match &step.action {
            Action::Dispatch(workgroups) => self.dispatch(number, step, *workgroups)?,
            Action::DispatchIndirect => return Err(refusal(span, "an indirect dispatch").into()),
            Action::Draw(draw) => self.draw(number, step, draw)?,
            Action::Copy(copying) => self.copy(copying, span)?,
            Action::Idle => {}
        }
        self.written.extend(self.plan.written_by(step));
        step.expectations
            .iter()
            .zip(references)
            .try_for_each(|(expectation, reference)| self.expect(expectation, reference))
    }

    fn dispatch(&mut self, number: usize, step: &PlannedStep, [x, y, z]: [u32; 3]) -> Result<(), Stop> {
        let attach = self.attach(&step.stages[0].kernel, &step.spec.span)?;
        let shader = attach.split(' ').nth(1).unwrap_or_default();
        let subgroup = step.subgroup_size.map(|size| format!("SUBGROUP {shader}\n  REQUIRED_SIZE {size}\nEND"));
        subgroup.iter().for_each(|_| self.require_feature("subgroupSizeControl"));
        let lines: Vec<String> = [attach].into_iter().chain(subgroup).chain(self.bind_all(step)?).collect();
        let pipeline = self.pipeline("compute", &format!("step{number}"), &lines);
        self.command(format!("RUN {pipeline} {x} {y} {z}"));
        Ok(())
    }

    fn copy(&mut self, copying: &Copying, span: &Span) -> Result<(), Problem> {
        let resources = &self.plan.resources;
        let [from, to] = match *copying {
            Copying::Buffers(ends, part) => {
                let is_whole = ends.iter().all(|end| resources.buffers[end.0].bytes.len() as u64 == part.size);
                refuse_any(span, &[(!is_whole, "a copy of a part of a buffer")])?;
                [self.buffer(ends[0])?, self.buffer(ends[1])?]
            }
            Copying::Textures(ends) => {
                let is_whole = ends.iter().all(|end| resources.textures[end.texture.0].size == end.size);
                let source = &resources.textures[ends[0].texture.0];
                let lacks_contents = source.form.format.has_stencil_aspect()
                    && !self.written.contains(&ResourceId::Texture(ends[0].texture.0));
                let rows = [
                    (!is_whole, "a copy of a part of a texture"),
                    (source.samples > 1 || lacks_contents, "a copy of this texture"),
                ];
                refuse_any(span, &rows)?;
                [self.image(ends[0].texture)?, self.image(ends[1].texture)?]
            }
            Copying::Blit(..) => return Err(refusal(span, "a blit")),
        };
        self.notes.insert("Amber makes copies on the host, so the driver's own are not tested.".to_owned());
        self.command(format!("COPY {} TO {}", from.name, to.name));
        Ok(())
    }
}
