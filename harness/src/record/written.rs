//! A case that is on disk, and what is said of it once its replay has ended.

use std::path::PathBuf;
use std::thread::JoinHandle;

use super::replay::Replay;
use super::summary::{Tally, tell};
use crate::outputs::OutputFolder;

pub struct WrittenCase {
    pub path: PathBuf,
    /// Its own file, and those that no earlier case has.
    pub new_files: Vec<String>,
    /// The pipeline of each draw and dispatch that it holds.
    pub pipelines: Vec<String>,
    pub replay: Option<JoinHandle<Replay>>,
    pub has_finished: bool,
    pub is_unfaithful: bool,
    pub has_an_effect: bool,
    pub has_floats_as_bytes: bool,
    pub has_addresses: bool,
}

impl WrittenCase {
    /// Waits for the replay. A case that it shows to be invalid is removed.
    pub fn conclude(self, output: &mut OutputFolder, tally: &mut Tally) {
        let Self { has_finished, is_unfaithful, .. } = self;
        let replay = self.replay.map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        tally.differing += usize::from(has_finished && (is_unfaithful || matches!(replay, Some(Replay::Fails(_)))));
        let remark = match replay {
            Some(Replay::Invalid(why)) => {
                self.new_files.iter().for_each(|name| output.remove(name));
                return self.pipelines.iter().for_each(|name| tally.refuse(name, &why, 1));
            }
            Some(Replay::NotRun(why)) => format!(": it could not be replayed: {why}"),
            Some(Replay::Fails(how)) if has_finished => format!(": it does NOT give what the program got\n{how}"),
            Some(Replay::Fails(how)) => format!(": it fails on its own too\n{how}"),
            Some(Replay::Passes) if !has_finished => ": on its own it completes".to_owned(),
            _ if !has_finished => String::new(),
            _ if is_unfaithful => {
                ": it expects what a replay gave, and that replay did NOT end with the program's picture".to_owned()
            }
            _ if !self.has_an_effect => {
                ": it changes nothing by more than its tolerance, so a driver that does nothing passes".to_owned()
            }
            _ if self.has_floats_as_bytes => {
                ": a buffer is seen in several types, so its floats must be equal to the bit".to_owned()
            }
            _ => String::new(),
        };
        let holds_all = if self.has_addresses && !has_finished {
            "\nit holds all of each buffer that it has an address of"
        } else {
            ""
        };
        tally.cases += 1;
        tell(format!("shadecheck: wrote {}{remark}{holds_all}", self.path.display()));
    }
}
