//! Reading what the layer left.

use std::io;
use std::path::{Path, PathBuf};

use shadecheck_layer::spool::{CAPTURE, Capture, DATA, MODULE, SUMMARY_FILE, Summary};
use shadecheck_runner::Recorded;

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
        captures.sort_by_key(|capture| capture.order);
        // One that was killed at once has none.
        let summary = std::fs::read(folder.join(SUMMARY_FILE))
            .map_or(Ok(Summary::default()), |bytes| serde_json::from_slice(&bytes))?;
        Ok(Process { folder, summary, captures })
    };
    sorted_paths(spool)?.into_iter().map(process).collect()
}

impl Process {
    pub fn module(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.{MODULE}"))
    }

    pub fn load(&self, capture: &Capture) -> io::Result<Recorded> {
        let data = std::fs::read(self.folder.join(format!("{}.{DATA}", capture.order)))?;
        Ok(Recorded { data, module: self.module(&capture.pipeline.module), capture: capture.clone() })
    }
}
