//! The buffers that last for one execution of a step, on either route: its records and its indirect counts.

use shadecheck_instrument::RecordBuffer;
use wgpu::BufferUsages;

use super::Gpu;
use super::executable::Submission;

/// For each stage that has one.
type RecordBuffers = Vec<Option<wgpu::Buffer>>;

impl Gpu {
    /// The counts are a copy, since wgpu refuses a buffer that the same step may also write.
    pub(super) fn upload_inputs(&self, work: &Submission) -> Result<(RecordBuffers, Option<wgpu::Buffer>), String> {
        let upload = |words: &[u32], length: u32, usage| {
            self.upload("shadecheck", bytemuck::cast_slice(words), 4 * u64::from(length), usage)
        };
        let records = work.records.iter().map(|own| {
            let sized =
                own.as_ref().map(|it| if work.is_warm_up { (&[][..], 1) } else { (&it.words[..], it.total_words) });
            sized.map(|(words, length)| upload(words, length, BufferUsages::STORAGE)).transpose()
        });
        let indirect =
            work.step.indirect.map(|_| upload(work.indirect, work.indirect.len() as u32, BufferUsages::INDIRECT));
        Ok((records.collect::<Result<_, _>>()?, indirect.transpose()?))
    }

    /// Runs `encoder` to its end, and gives what `records` hold then.
    pub(super) fn finish_with_records(
        &self,
        encoder: wgpu::CommandEncoder,
        records: &RecordBuffers,
        work: &Submission,
    ) -> Result<Vec<Vec<u32>>, String> {
        if work.is_warm_up {
            return self.finish(encoder).map(|()| Vec::new());
        }
        let mut pending = Some(encoder);
        let download = |(buffer, before): (&Option<wgpu::Buffer>, &Option<RecordBuffer>)| {
            let Some((buffer, before)) = buffer.as_ref().zip(before.as_ref()) else { return Ok(Vec::new()) };
            Ok(bytemuck::pod_collect_to_vec(&self.download(&mut pending, buffer, 0..4 * before.words.len())?))
        };
        let after = records.iter().zip(work.records).map(download).collect::<Result<_, String>>()?;
        pending.map_or(Ok(()), |encoder| self.finish_with_proof(encoder)).map(|()| after)
    }

    /// Metal can abort a command buffer, and wgpu takes that for its end. So it finishes with a copy that must arrive.
    fn finish_with_proof(&self, encoder: wgpu::CommandEncoder) -> Result<(), String> {
        let token = self.next_token().to_le_bytes();
        let source = self.upload("shadecheck", &token, 4, BufferUsages::empty())?;
        if self.download(&mut Some(encoder), &source, 0..4)? != token {
            self.note_lost("the driver dropped the step's commands".to_owned());
        }
        Ok(())
    }
}
