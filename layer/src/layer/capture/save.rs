//! Writing one submitted dispatch to the spool folder.

use std::sync::Arc;

use super::dispatch::Dispatch;
use super::reach::Reach;
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::vulkan::Driver;
use crate::spool::{self, CAPTURE, Capture, DATA, MODULE};

/// One submission of a dispatch.
#[derive(Clone)]
pub(crate) struct Execution {
    pub dispatch: Arc<Dispatch>,
    pub order: u64,
}

impl Execution {
    pub fn save(&self, driver: &Driver, state: spool::State, data: &[u8]) {
        let session = session::current();
        let Dispatch { position, pipeline, push, reach, .. } = &*self.dispatch;
        let (Ok(code), Ok(reach)) = (&pipeline.code, reach) else { return };
        let capture = Capture {
            name: pipeline.name.to_string(),
            position: *position,
            order: self.order,
            adapter: driver.name.clone(),
            pipeline: code.described.clone(),
            push: push.clone(),
            resources: reach.described.clone(),
            state,
        };
        // The capture last, so that none is there without its files.
        if save_module(&code.described.module, &code.words) && session.write(&format!("{}.{DATA}", self.order), data) {
            session.write(&format!("{}.{CAPTURE}", self.order), &serde_json::to_vec(&capture).unwrap_or_default());
        }
        session::write_summary();
    }
}

pub(crate) fn save_module(name: &str, words: &[u32]) -> bool {
    let session = session::current();
    let file = format!("{name}.{MODULE}");
    session.has(&file) || session.write(&file, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

/// The buffers' contents now, where the host can reach their memory, and otherwise zeros.
pub(super) fn present_contents(driver: &Driver, objects: &Objects, reach: &Reach) -> Vec<u8> {
    let mut data = vec![0; reach.copied_bytes as usize];
    for ((buffer, _), spool::Range { start, contents, .. }) in reach.buffers.iter().zip(&reach.described.ranges) {
        let Some(place) = buffer.place.get() else { continue };
        let Some(memory) = objects
            .memories
            .get(&place.memory)
            .filter(|memory| memory.is_host_visible && memory.identity == place.identity)
        else {
            continue;
        };
        let to = &mut data[contents.before as usize..][..contents.size as usize];
        // SAFETY: the range is within what is mapped. The program cannot map, unmap or free it while the state is locked.
        unsafe {
            match &memory.mapped {
                Some((address, part)) if part.contains(start) && start + contents.size <= part.end => {
                    std::ptr::copy_nonoverlapping(
                        (address + (start - part.start) as usize) as *const u8,
                        to.as_mut_ptr(),
                        to.len(),
                    );
                }
                Some(_) => {}
                None => {
                    let Ok(from) = driver.calls.map_memory(place.memory, *start, contents.size, Default::default())
                    else {
                        continue;
                    };
                    std::ptr::copy_nonoverlapping(from.cast(), to.as_mut_ptr(), to.len());
                    driver.calls.unmap_memory(place.memory);
                }
            }
        }
    }
    data
}
