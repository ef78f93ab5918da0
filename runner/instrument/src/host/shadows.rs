//! Laying shadow memory out in the record buffer, after its stream.

use std::collections::BTreeMap;

use super::launch::{Launch, RecordBuffer, bits_for, volume};
use crate::model::{Check, Input, MAX_RACE_INVOCATIONS, SiteTable};

impl SiteTable {
    pub(super) fn place_shadows(&self, buffer: &mut RecordBuffer, launch: &Launch) {
        let all = volume(buffer.workgroups);
        // It cannot do with a part of its shadow, so it comes first.
        self.place_checks_shadows(buffer, launch, |check| check == Check::StorageRace, all);
        let limit = self.workgroups_with_room(buffer, launch);
        let with_room = limit.map_or(all, u64::from);
        let placed = self.place_checks_shadows(buffer, launch, |check| check != Check::StorageRace, with_room);
        buffer.partly_checked.extend(placed.into_iter().filter_map(|check| Some((check, limit?))));
        for &(word, input) in &self.inputs {
            buffer.words[word as usize] = match input {
                Input::ShadowedWorkgroups => limit.unwrap_or(0),
                // Last, since every check can do without it.
                Input::TaintShadow { words_per_workgroup } => {
                    let size = (words_per_workgroup, 0);
                    self.place_shadow(buffer, launch, Check::UninitializedRead, size, with_room).unwrap_or(0)
                }
                _ => continue,
            };
        }
    }

    /// Gives those of the chosen checks that have found room.
    fn place_checks_shadows(
        &self,
        buffer: &mut RecordBuffer,
        launch: &Launch,
        is_chosen: fn(Check) -> bool,
        workgroups: u64,
    ) -> Vec<Check> {
        let mut placed = Vec::new();
        for &(word, input) in &self.inputs {
            if let Input::Shadow { check, words_per_workgroup, stamp_bits } = input
                && is_chosen(check)
            {
                let start = self.place_shadow(buffer, launch, check, (words_per_workgroup, stamp_bits), workgroups);
                buffer.words[word as usize] = start.unwrap_or(0);
                buffer.left_out.extend(start.is_none().then_some(check));
                placed.extend(start.map(|_| check));
            }
        }
        placed
    }

    /// For how many workgroups the shadows of workgroup memory fit. None if they fit for all, or for none.
    fn workgroups_with_room(&self, buffer: &RecordBuffer, launch: &Launch) -> Option<u32> {
        let (mut of_checks, mut of_taint) = (0, 0);
        for &(_, input) in &self.inputs {
            match input {
                Input::Shadow { check: Check::StorageRace, .. } => {}
                Input::Shadow { words_per_workgroup, .. } => of_checks += u64::from(words_per_workgroup),
                Input::TaintShadow { words_per_workgroup } => of_taint += u64::from(words_per_workgroup),
                _ => {}
            }
        }
        let room = u64::from(launch.max_words.saturating_sub(buffer.total_words));
        let all_fit = volume(buffer.workgroups).saturating_mul(of_checks) <= room;
        (!all_fit).then(|| (room / (of_checks + of_taint)) as u32).filter(|&count| count > 0)
    }

    fn place_shadow(
        &self,
        buffer: &mut RecordBuffer,
        launch: &Launch,
        check: Check,
        (words_per_workgroup, stamp_bits): (u32, u32),
        workgroups: u64,
    ) -> Option<u32> {
        let identity_bits =
            bits_for(launch.workgroup_size) + if check == Check::StorageRace { bits_for(buffer.workgroups) } else { 0 };
        if stamp_bits > 0
            && (stamp_bits + identity_bits > 32 || volume(launch.workgroup_size) > MAX_RACE_INVOCATIONS.into())
        {
            return None;
        }
        let start = buffer.total_words;
        let mut end = workgroups.checked_mul(words_per_workgroup.into())?.checked_add(start.into())?;
        let mut starts = BTreeMap::new();
        let buffers = self.inputs.iter().filter_map(|&(word, input)| match input {
            Input::BufferShadows { slot, cell_bytes, cell_words } if check == Check::StorageRace => {
                Some((word, (launch.bound)(slot), cell_bytes, cell_words))
            }
            Input::AddressShadows { cell_bytes, cell_words } if check == Check::StorageRace => {
                Some((word, launch.addressed_ranges(), cell_bytes, cell_words))
            }
            _ => None,
        });
        let buffers: Vec<_> = buffers.collect();
        for (word, bound, cell_bytes, cell_words) in &buffers {
            let words_for = |bytes: u64| bytes.div_ceil((*cell_bytes).into()).saturating_mul((*cell_words).into());
            for (row, (identity, offset, _)) in
                (buffer.words[*word as usize] as usize..).zip(bound.iter().map(|descriptor| descriptor.range()))
            {
                let first = *starts.entry(identity).or_insert_with(|| {
                    let ranges = buffers
                        .iter()
                        .flat_map(|(_, bound, ..)| bound)
                        .map(|descriptor| descriptor.range())
                        .filter(|&(own, ..)| own == identity);
                    let size = words_for(ranges.map(|(_, offset, bytes)| offset + bytes).max().unwrap_or(0));
                    let first = end;
                    end = end.saturating_add(size);
                    first
                });
                buffer.words[row] = first.saturating_add(words_for(offset)) as u32;
            }
        }
        for &(word, input) in self.inputs.iter().filter(|_| check == Check::StorageRace) {
            let Input::TextureShadows { slot, cell_words } = input else { continue };
            for (row, descriptor) in (buffer.words[word as usize] as usize..).zip((launch.bound)(slot)) {
                let [width, height, depth, ..] = descriptor.texture_words();
                buffer.words[row] = end as u32;
                end = end.saturating_add(volume([width, height, depth.max(1)]).saturating_mul(cell_words.into()));
            }
        }
        buffer.total_words = u32::try_from(end).ok().filter(|&end| end <= launch.max_words)?;
        Some(start)
    }
}
