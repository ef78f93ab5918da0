//! Running compilers and the SPIRV-Tools from this process, within the budget.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use process_wrap::std::CommandWrap;
use shadecheck_runner::{DEFAULT_TIMEOUT, Options, Tool, read_bytes};

use crate::interrupt::is_interrupted;
use crate::system::isolate;

const POLL: Duration = Duration::from_millis(1);
/// What a program may take even after Ctrl-C, so that the report is whole.
const GRACE: Duration = Duration::from_millis(300);
const MAX_SAID_BYTES: u64 = 1 << 20;

/// How a program has ended, and what it has printed. With no status it was stopped.
pub(super) struct Ran {
    pub status: Option<ExitStatus>,
    pub said: String,
}

pub(super) fn run(mut command: Command, limit: Duration, scratch: &Path) -> io::Result<Ran> {
    let (log, began) = (tempfile::NamedTempFile::new_in(scratch)?, Instant::now());
    command.stdin(Stdio::null()).stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
    let mut command = CommandWrap::from(command);
    isolate(&mut command);
    let mut child = command.spawn()?;
    let mut status = child.try_wait()?;
    while status.is_none() && began.elapsed() < limit && (began.elapsed() < GRACE || !is_interrupted()) {
        std::thread::sleep(POLL);
        status = child.try_wait()?;
    }
    if status.is_none() {
        child.kill()?;
    }
    let said = read_bytes(log.path(), MAX_SAID_BYTES).unwrap_or_default();
    Ok(Ran { status, said: String::from_utf8_lossy(&said).trim_end().to_owned() })
}

/// The SPIRV-Tools that shrink modules, and a folder for their files.
#[derive(Clone)]
pub struct Toolkit {
    pub paths: BTreeMap<Tool, PathBuf>,
    pub scratch: PathBuf,
}

impl Toolkit {
    /// Those that a case in `folder` would use.
    pub fn find(folder: &Path, options: &Options, scratch: &Path) -> Self {
        let found = <Tool as shadecheck_runner::Named>::ALL
            .iter()
            .filter_map(|&tool| Some((tool, tool.path(folder, options)?)));
        Self { paths: found.collect(), scratch: scratch.to_owned() }
    }

    /// None if the tool is missing or cannot start.
    pub(super) fn run_on(&self, tool: Tool, arguments: &[&str], module: &[u8]) -> Option<Ran> {
        std::fs::write(self.scratch.join("module.spv"), module).ok()?;
        let mut command = Command::new(self.paths.get(&tool)?);
        command.args(arguments).arg("module.spv").current_dir(&self.scratch);
        run(command, DEFAULT_TIMEOUT, &self.scratch).ok()
    }

    /// What a tool writes for `module`, if it succeeds.
    pub(super) fn transformed(&self, tool: Tool, arguments: &[&str], module: &[u8]) -> Option<Vec<u8>> {
        let ran = self.run_on(tool, &[arguments, &["-o", "transformed"]].concat(), module)?;
        std::fs::read(self.scratch.join("transformed")).ok().filter(|_| ran.status.is_some_and(|it| it.success()))
    }

    pub fn disassembly(&self, module: &[u8]) -> Option<Vec<u8>> {
        self.transformed(Tool::SpirvDis, &[], module)
    }
}
