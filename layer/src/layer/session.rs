//! What holds for the whole process: which work is wanted, and the files that are written.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::layer::support::{Refusal, locked};
use crate::spool::{INTACT_FILE, SETTINGS_VARIABLE, SUMMARY_FILE, Settings, Summary};

static SESSION: OnceLock<Option<Session>> = OnceLock::new();
static IS_BROKEN: AtomicBool = AtomicBool::new(false);
/// Whether there is anything that a crash would lose.
pub(crate) static HAS_UNSAVED_WORK: AtomicBool = AtomicBool::new(false);

pub(crate) struct Session {
    pub settings: Settings,
    folder: PathBuf,
    tally: Mutex<Tally>,
    /// The summary as it was last written.
    written: Mutex<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub summary: Summary,
    pub latest_position: u64,
    pub latest_order: u64,
    /// Those that the present frame has begun.
    pub passes: u64,
    /// By a pipeline's identity, how many of its draws or dispatches have been taken.
    pub taken: HashMap<u64, u64>,
    pub taken_bytes: u64,
}

pub(crate) fn note_unsaved_work() {
    HAS_UNSAVED_WORK.store(true, Ordering::SeqCst);
}

/// `start_watcher` is called once, if the process is to be recorded.
pub(crate) fn begin(start_watcher: fn()) {
    SESSION.get_or_init(|| {
        let settings: Settings = serde_json::from_str(&std::env::var(SETTINGS_VARIABLE).ok()?).ok()?;
        // Ordered by time. One id may serve several programs in turn.
        let began = std::time::UNIX_EPOCH.elapsed().ok()?.as_nanos();
        let folder = settings.spool.join(format!("{began}-{}", std::process::id()));
        std::fs::create_dir(&folder).inspect_err(|_| note_failed_write(&settings)).ok()?;
        // The library has a standard library of its own, so this leaves the program's panics alone.
        std::panic::set_hook(Box::new(|_| {}));
        start_watcher();
        Some(Session { settings, folder, tally: Mutex::default(), written: Mutex::default() })
    });
}

fn note_failed_write(settings: &Settings) {
    _ = std::fs::remove_file(settings.spool.join(INTACT_FILE));
}

/// Only for work that is [`guarded`], which runs only where there is one.
pub(crate) fn current() -> &'static Session {
    SESSION.get().and_then(Option::as_ref).expect("the session has begun")
}

pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let session = SESSION.get()?.as_ref().filter(|_| !IS_BROKEN.load(Ordering::Relaxed))?;
    let failed = |panic: Box<dyn std::any::Any + Send>| {
        IS_BROKEN.store(true, Ordering::Relaxed);
        let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        session.note_error(format!("it recorded nothing more after this: {}", said.unwrap_or_default()));
        write_summary();
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(failed).ok()
}

/// A short program may be killed before the watcher has written any summary. A long one must not wait for a file each time.
pub(crate) fn note_submission() {
    const PROMPTLY_SUMMARISED: u64 = 200;
    static SUBMISSIONS: AtomicU64 = AtomicU64::new(0);
    if SUBMISSIONS.fetch_add(1, Ordering::Relaxed) < PROMPTLY_SUMMARISED {
        write_summary();
    }
}

pub(crate) fn write_summary() {
    let Some(Some(session)) = SESSION.get() else { return };
    let mut written = locked(&session.written);
    let summary = session.tally(|tally| serde_json::to_vec(&tally.summary).unwrap_or_default());
    if summary != *written {
        session.write(SUMMARY_FILE, &summary);
        *written = summary;
    }
}

impl Session {
    pub fn tally<T>(&self, work: impl FnOnce(&mut Tally) -> T) -> T {
        work(&mut locked(&self.tally))
    }

    /// Whether the options choose a draw or a dispatch, were there room for more of its pipeline.
    pub fn chooses(&self, name: &str, position: u64, is_empty: bool) -> bool {
        let Settings { names, positions, only_lists, frame, .. } = &self.settings;
        !only_lists
            && frame.is_none()
            && (names.is_empty() || names.iter().any(|part| name.contains(part)))
            && ((positions.is_empty() && !is_empty) || positions.iter().any(|range| range.contains(&position)))
    }

    /// Whether the present frame is the one to be taken.
    pub fn takes_this_frame(&self) -> bool {
        self.settings.frame.is_some_and(|wanted| wanted == self.tally(|tally| tally.frame()))
    }

    pub fn total_is_reached(&self) -> Refusal {
        format!("the {} MiB of --max-total-mib are used up", self.settings.max_total_bytes >> 20)
    }

    /// A file is there whole or not at all, whenever the program dies.
    pub fn write(&self, name: &str, bytes: &[u8]) -> bool {
        let path = self.folder.join(name);
        let unfinished = path.with_added_extension("part");
        let result = std::fs::write(&unfinished, bytes).and_then(|()| std::fs::rename(&unfinished, &path));
        let failed = |error| {
            _ = std::fs::remove_file(&unfinished);
            note_failed_write(&self.settings);
            self.note_error(format!("it cannot write to the temporary folder: {error}"));
        };
        result.map_err(failed).is_ok()
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    pub fn remove(&self, name: &str) {
        _ = std::fs::remove_file(self.folder.join(name));
    }

    fn note_error(&self, error: String) {
        self.tally(|Tally { summary, .. }| summary.errors.extend((!summary.errors.contains(&error)).then_some(error)));
    }
}

impl Tally {
    /// Counted from 1.
    pub fn frame(&self) -> u64 {
        self.summary.presents + 1
    }

    pub fn next_position(&mut self) -> u64 {
        self.latest_position += 1;
        self.latest_position
    }

    pub fn taken_of(&self, pipeline: u64) -> u64 {
        self.taken.get(&pipeline).copied().unwrap_or(0)
    }

    pub fn refuse(&mut self, name: &str, why: &str) {
        *self.summary.refused.entry(name.to_owned()).or_default().entry(why.to_owned()).or_default() += 1;
    }
}
