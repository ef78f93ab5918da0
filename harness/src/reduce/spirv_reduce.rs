//! Running `spirv-reduce`.
//!
//! It starts a program to judge each module. That is this program, which only relays
//! the question over the pipes that it inherits, so that the workers and their devices are kept.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use shadecheck_runner::Tool;

use super::halt::{Halt, require_time};
use super::programs::Toolkit;

/// The relay's first argument, and the start of the line that it prints.
const ASK: &str = "shadecheck-judge-module";
const INPUT: &str = "input.spv";

/// Present in a process that was started as the relay.
pub fn relay_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let module = arguments.next().filter(|first| first == ASK).and(arguments.next())?;
    let mut answer = [0];
    let asked =
        writeln!(io::stdout(), "\n{ASK} {}", module.display()).and_then(|()| io::stdin().read_exact(&mut answer));
    Some(if asked.is_ok() && answer == [1] { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Ends the program however its use does.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn start(program: &Path, folder: &Path, module: &[u8]) -> io::Result<Running> {
    std::fs::write(folder.join(INPUT), module)?;
    // By its bare name, since `spirv-reduce` may hand the command to a shell unquoted.
    let own = std::env::current_exe()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = own.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
    let mut command = Command::new(program);
    command.args([INPUT, "-o", "reduced.spv", "--step-limit=1000000", "--"]).args(own.file_name()).arg(ASK);
    command.env("PATH", std::env::join_paths(path).map_err(io::Error::other)?).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map(Running)
}

/// `offer` judges each module.
pub(super) fn run(
    module: &[u8],
    toolkit: &Toolkit,
    mut offer: impl FnMut(Vec<u8>) -> Result<bool, Halt>,
) -> Result<(), Halt> {
    let Some(program) = toolkit.paths.get(&Tool::SpirvReduce) else { return Ok(()) };
    let failed = |error: io::Error| format!("cannot run spirv-reduce: {error}");
    let folder = &toolkit.scratch;
    let mut running = start(program, folder, module).map_err(failed)?;
    let Some((mut answers, output)) = running.0.stdin.take().zip(running.0.stdout.take()) else { return Ok(()) };
    let (sender, questions) = channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        lines.filter_map(|line| Some(line.strip_prefix(ASK)?.trim().to_owned())).try_for_each(|file| sender.send(file))
    });
    loop {
        require_time()?;
        match questions.recv_timeout(Duration::from_millis(100)) {
            Ok(file) => {
                let module = std::fs::read(folder.join(&file)).map_err(failed)?;
                _ = std::fs::remove_file(folder.join(file));
                _ = answers.write_all(&[offer(module)?.into()]);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                let status = running.0.wait().map_err(failed)?;
                return status.code().map(drop).ok_or_else(|| format!("spirv-reduce crashed ({status})").into());
            }
        }
    }
}
