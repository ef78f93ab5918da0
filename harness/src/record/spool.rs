//! Reading what the layer left.

use std::io;
use std::path::{Path, PathBuf};

use shadecheck_layer::spool::{CAPTURE, Capture, DATA, MODULE, SUMMARY_FILE, Summary};
use shadecheck_runner::RecordedSpan;

/// One that made a Vulkan instance.
pub struct Process {
    folder: PathBuf,
    pub summary: Summary,
    /// In the order of submission.
    pub captures: Vec<Capture>,
}

fn sorted_paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// In the order in which they began.
pub fn processes(spool: &Path) -> io::Result<Vec<Process>> {
    let process = |folder: PathBuf| {
        let files =
            sorted_paths(&folder)?.into_iter().filter(|path| path.extension().is_some_and(|ending| ending == CAPTURE));
        let mut captures = files
            .map(|path| Ok(serde_json::from_slice(&std::fs::read(path)?)?))
            .collect::<io::Result<Vec<Capture>>>()?;
        captures.sort_by_key(Capture::order);
        // One that was killed at once has none.
        let summary = std::fs::read(folder.join(SUMMARY_FILE))
            .map_or(Ok(Summary::default()), |bytes| serde_json::from_slice(&bytes))?;
        Ok(Process { folder, summary, captures })
    };
    sorted_paths(spool)?.into_iter().filter(|path| path.is_dir()).map(process).collect()
}

/// Of those that have begun so far. A folder's name ends with it.
pub fn process_ids(spool: &Path) -> Vec<String> {
    let id = |path: PathBuf| Some(path.file_name()?.to_str()?.split_once('-')?.1.to_owned());
    sorted_paths(spool).unwrap_or_default().into_iter().filter_map(id).collect()
}

impl Process {
    pub fn module(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.{MODULE}"))
    }

    pub fn load(&self, capture: &Capture) -> Result<RecordedSpan, String> {
        let data = std::fs::read(self.folder.join(format!("{}.{DATA}", capture.order())));
        Ok(RecordedSpan::new(
            capture.clone(),
            &data.map_err(|error| format!("cannot read the temporary folder: {error}"))?,
            &self.folder,
        ))
    }
}
