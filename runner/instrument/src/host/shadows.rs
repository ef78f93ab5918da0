//! Sharing the rest of the record buffer, after its stream, among the checks' shadows.

use super::launch::{Launch, RecordBuffer, bits_for, volume};
use super::storage_shadows::StorageShadows;
use crate::model::{Check, Input, MAX_RACE_INVOCATIONS, SiteTable};

/// The shadow that one check has for each workgroup.
#[derive(Clone, Copy)]
struct PerWorkgroup {
    /// The input that is to point to it.
    word: usize,
    check: Check,
    words: u32,
    stamp_bits: u32,
}

impl SiteTable {
    pub(super) fn place_shadows(&self, buffer: &mut RecordBuffer, launch: &Launch) {
        let (mut of_storage, mut of_checks, mut of_taint) = (None, Vec::new(), None);
        for &(word, input) in &self.inputs {
            let shadow = |check, words, stamp_bits| PerWorkgroup { word: word as usize, check, words, stamp_bits };
            match input {
                Input::Shadow { check: check @ Check::StorageRace, words_per_workgroup, stamp_bits } => {
                    of_storage = Some(shadow(check, words_per_workgroup, stamp_bits))
                }
                Input::Shadow { check, words_per_workgroup, stamp_bits } => {
                    of_checks.push(shadow(check, words_per_workgroup, stamp_bits))
                }
                Input::TaintShadow { words_per_workgroup } => {
                    of_taint = Some(shadow(Check::UninitializedRead, words_per_workgroup, 0))
                }
                _ => {}
            }
        }
        let all = volume(buffer.workgroups);
        let each: u64 = of_checks.iter().map(|shadow| u64::from(shadow.words)).sum();
        let needed = all.saturating_mul(each);

        if let Some(shadow) = of_storage {
            // It may take half, and whatever the others do not need.
            let share = |room: u64| room - needed.min(room / 2);
            let is_placed = shadow.place(buffer, launch, all)
                && StorageShadows::of(self, buffer, launch).place(buffer, share(buffer.room(launch)));
            if !is_placed {
                buffer.words[shadow.word] = 0;
                buffer.left_out.insert(shadow.check);
            }
        }

        let with_room = || buffer.room(launch) / (each + of_taint.map_or(0, |shadow| u64::from(shadow.words)));
        let limit = (needed > buffer.room(launch)).then(|| with_room() as u32).filter(|&count| count > 0);
        let workgroups = limit.map_or(all, u64::from);
        for shadow in of_checks {
            match shadow.place(buffer, launch, workgroups) {
                true => buffer.partly_checked.extend(limit.map(|count| (shadow.check, count))),
                false => buffer.left_out.extend([shadow.check]),
            }
        }
        // Last, since every check can do without it.
        of_taint.into_iter().for_each(|shadow| _ = shadow.place(buffer, launch, workgroups));

        for &(word, input) in &self.inputs {
            match input {
                Input::ShadowedWorkgroups => buffer.words[word as usize] = limit.unwrap_or(0),
                Input::ShadowedBytes => buffer.words[word as usize] = buffer.shadowed_bytes.unwrap_or(0),
                _ => {}
            }
        }
    }
}

impl RecordBuffer {
    fn room(&self, launch: &Launch) -> u64 {
        launch.max_words.saturating_sub(self.total_words).into()
    }
}

impl PerWorkgroup {
    /// False if it does not fit, or if a stamp cannot name each invocation.
    fn place(self, buffer: &mut RecordBuffer, launch: &Launch, workgroups: u64) -> bool {
        let group_bits = if self.check == Check::StorageRace { bits_for(buffer.workgroups) } else { 0 };
        let fits_a_stamp = self.stamp_bits + bits_for(launch.workgroup_size) + group_bits <= u32::BITS
            && volume(launch.workgroup_size) <= MAX_RACE_INVOCATIONS.into();
        let words = workgroups.saturating_mul(self.words.into());
        let fits = words <= buffer.room(launch) && (self.stamp_bits == 0 || fits_a_stamp);
        if fits {
            buffer.words[self.word] = buffer.total_words;
            buffer.total_words += words as u32;
        }
        fits
    }
}
