//! The buffers that last for one execution of a step, on either route: its records, its indirect counts and its token.

use shadecheck_instrument::RecordBuffer;
use wgpu::BufferUsages;

use super::completion::Token;
use super::executable::Submission;
use super::{Gpu, Memory};

pub(super) struct StepBuffers {
    /// For each stage that has one.
    pub records: Vec<Option<wgpu::Buffer>>,
    /// A copy of the counts, since wgpu refuses a buffer that the same step may also write.
    pub indirect: Option<wgpu::Buffer>,
    token: Token,
}

impl Gpu {
    pub(super) fn upload_inputs(&self, work: &Submission) -> Result<StepBuffers, String> {
        let upload = |words: &[u32], length: u32, usage| {
            self.upload("shadecheck", bytemuck::cast_slice(words), 4 * u64::from(length), usage)
        };
        let upload_records = |given: &RecordBuffer| upload(&given.words, given.total_words, BufferUsages::STORAGE);
        let records = work.records.iter().map(|given| given.as_ref().map(upload_records).transpose());
        let indirect =
            work.step.indirect.map(|_| upload(work.indirect, work.indirect.len() as u32, BufferUsages::INDIRECT));
        let token = Token::new(self)?;
        Ok(StepBuffers { records: records.collect::<Result<_, _>>()?, indirect: indirect.transpose()?, token })
    }
}

impl Memory<'_> {
    /// Runs a step's commands to their end, and gives what its record buffers hold then.
    /// `encode` is told whether it is for the warm-up.
    pub(super) fn execute(
        &self,
        work: &Submission,
        StepBuffers { records, indirect: _, token }: &StepBuffers,
        mut encode: impl FnMut(bool) -> Result<wgpu::CommandEncoder, String>,
    ) -> Result<Vec<Vec<u32>>, String> {
        if work.warms_up {
            self.gpu.finish(encode(true)?)?;
        }
        (work.on_start)();
        let mut pending = Some(encode(false)?);
        let download = |(buffer, before): (&Option<wgpu::Buffer>, &Option<RecordBuffer>)| {
            let Some((buffer, before)) = buffer.as_ref().zip(before.as_ref()) else { return Ok(Vec::new()) };
            Ok(bytemuck::pod_collect_to_vec(&self.gpu.download(&mut pending, buffer, 0..4 * before.words.len())?))
        };
        let after = records.iter().zip(work.records).map(download).collect::<Result<_, String>>()?;
        pending.map_or(Ok(()), |encoder| self.finish_with_proof(encoder, token, work.step)).map(|()| after)
    }
}
