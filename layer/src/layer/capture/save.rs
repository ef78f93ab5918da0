//! Writing a capture to the spool folder.

use super::copies::Copies;
use super::describe::addressable;
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::vulkan::Driver;
use crate::spool::{CAPTURE, Capture, DATA, Held, MODULE, Operation, Part, Piece, State};

/// A capture whose data may still be to come.
pub(super) fn capture_of(
    operations: Vec<Operation>,
    before: &Copies,
    after: &Copies,
    driver: &Driver,
    objects: &Objects,
) -> Capture {
    let parts = operations.iter().flat_map(|operation| operation.work.parts());
    let images = parts.filter_map(|(part, _)| match part {
        Part::Texels(view) => Some((view.image, objects.images.get(&view.image)?.described.clone())),
        Part::Bytes(_) => None,
    });
    Capture {
        adapter: driver.name.clone(),
        is_robust: driver.is_robust,
        state: State::Finished,
        images: images.collect(),
        addressable: addressable(objects).map(|(_, span)| span).collect(),
        before: before.pieces.clone(),
        after: after.pieces.clone(),
        operations,
    }
}

/// Its modules were saved as their pipelines were made.
pub(super) fn save(capture: &Capture, state: State, data: &[u8]) {
    let (session, order) = (session::current(), capture.order());
    let after = if state == State::Finished { capture.after.clone() } else { Vec::new() };
    let capture = Capture { state, after, ..capture.clone() };
    // The capture last, so that none is there without its data.
    if session.write(&format!("{order}.{DATA}"), data) {
        session.write(&format!("{order}.{CAPTURE}"), &serde_json::to_vec(&capture).unwrap_or_default());
    }
    session::write_summary();
}

pub(crate) fn save_module(name: &str, words: &[u32]) -> bool {
    let session = session::current();
    let file = format!("{name}.{MODULE}");
    session.has(&file) || session.write(&file, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

/// The buffers' contents now, where the host can reach their memory, and otherwise zeros.
pub(super) fn present_contents(driver: &Driver, objects: &Objects, pieces: &[Piece], bytes: u64) -> Vec<u8> {
    let mut data = vec![0; bytes as usize];
    for &Piece { of, at, size } in pieces {
        let Held::Bytes { memory, start } = of else { continue };
        let Some((&handle, memory)) =
            objects.memories.iter().find(|(_, it)| it.identity == memory && it.is_host_visible)
        else {
            continue;
        };
        let to = &mut data[at as usize..][..size as usize];
        // SAFETY: the range is within what is mapped. The program cannot map, unmap or free it while the state is locked.
        unsafe {
            match &memory.mapped {
                Some((address, part)) if part.contains(&start) && start + size <= part.end => {
                    let from = address + (start - part.start) as usize;
                    std::ptr::copy_nonoverlapping(from as *const u8, to.as_mut_ptr(), to.len());
                }
                Some(_) => {}
                None => {
                    let Ok(from) = driver.calls.map_memory(handle, start, size, Default::default()) else { continue };
                    std::ptr::copy_nonoverlapping(from.cast(), to.as_mut_ptr(), to.len());
                    driver.calls.unmap_memory(handle);
                }
            }
        }
    }
    data
}
