//! Shrinking modules, with `spirv-opt` for the large strides and `spirv-reduce` for the rest.
//!
//! `spirv-reduce` starts a program to judge each module. That is this program, which only relays
//! the question over the pipes that it inherits, so that the workers and their devices are kept.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use shadecheck_runner::Tool;
use shadecheck_runner::format::{At, Shader};

use super::candidate::{instruction_count, undefined_values};
use super::edits::edit;
use super::{Halt, Oracle, Reducer};

/// The relay's first argument, and the start of the line that it prints.
const ASK: &str = "shadecheck-judge-module";
const INPUT: &str = "input.spv";
/// Each is a run of `spirv-opt`. None reads undefined values into defined code.
const CLEAN_UPS: &[&[&str]] = &[
    &["--strip-nonsemantic"],
    &["--eliminate-dead-functions", "--eliminate-dead-code-aggressive", "--eliminate-dead-const"],
    &["-Os"],
];

/// Present in a process that was started as the relay.
pub fn relay_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let module = arguments.next().filter(|first| first == ASK).and(arguments.next())?;
    let mut answer = [0];
    let asked =
        writeln!(io::stdout(), "\n{ASK} {}", module.display()).and_then(|()| io::stdin().read_exact(&mut answer));
    Some(if asked.is_ok() && answer == [1] { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn shrink(reducer: &mut Reducer) -> Result<(), Halt> {
    for name in reducer.best.modules().map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        if !is_validated(reducer, &name)? {
            continue;
        }
        for passes in CLEAN_UPS {
            let own = reducer.best.files[&name].clone();
            let cleaned = transformed(reducer.oracle, Tool::SpirvOpt, passes, &own);
            if let Some(module) = cleaned.filter(|module| instruction_count(module) < instruction_count(&own)) {
                offer_module(reducer, &name, module)?;
            }
        }
        if let Some(program) = reducer.oracle.tools.get(&Tool::SpirvReduce) {
            run_spirv_reduce(reducer, program, &name)?;
        }
    }
    Ok(())
}

/// Tries the module without any `allow_invalid`. With that, nothing would notice a change that breaks more rules.
fn is_validated(reducer: &mut Reducer, file: &str) -> Result<bool, Halt> {
    let is_excused =
        |(name, shader): &(At<String>, Shader)| format!("{}.spv", name.value) == file && shader.allow_invalid.is_some();
    let Some(position) = reducer.best.case.shaders.iter().position(is_excused) else { return Ok(true) };
    edit(reducer, |case| case.shaders[position].1.allow_invalid = None)
}

pub fn disassembly(oracle: &Oracle, module: &[u8]) -> Option<Vec<u8>> {
    transformed(oracle, Tool::SpirvDis, &[], module)
}

/// What a tool writes for `module`, if it is there and succeeds.
fn transformed(oracle: &Oracle, tool: Tool, arguments: &[&str], module: &[u8]) -> Option<Vec<u8>> {
    let folder = oracle.scratch.path();
    std::fs::write(folder.join(INPUT), module).ok()?;
    let mut command = Command::new(oracle.tools.get(&tool)?);
    let ended = command.args(arguments).args([INPUT, "-o", "output"]).current_dir(folder).output().ok()?;
    std::fs::read(folder.join("output")).ok().filter(|_| ended.status.success())
}

fn offer_module(reducer: &mut Reducer, name: &str, module: Vec<u8>) -> Result<bool, Halt> {
    let own = &reducer.best.files[name];
    if **own == *module {
        return Ok(true);
    }
    // Drivers may rightly differ on an `OpUndef`, and no check sees one.
    if undefined_values(&module) > undefined_values(own) {
        return Ok(false);
    }
    let mut candidate = reducer.best.clone();
    candidate.files.insert(name.to_owned(), module.into());
    reducer.offer(candidate)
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

fn run_spirv_reduce(reducer: &mut Reducer, program: &Path, name: &str) -> Result<(), Halt> {
    let failed = |error: io::Error| format!("cannot run spirv-reduce: {error}");
    let folder = reducer.oracle.scratch.path();
    let mut running = start(program, folder, &reducer.best.files[name]).map_err(failed)?;
    let Some((mut answers, output)) = running.0.stdin.take().zip(running.0.stdout.take()) else { return Ok(()) };
    let (sender, questions) = channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        lines.filter_map(|line| Some(line.strip_prefix(ASK)?.trim().to_owned())).try_for_each(|file| sender.send(file))
    });
    let mut was_asked = false;
    loop {
        reducer.require_time()?;
        match questions.recv_timeout(Duration::from_millis(100)) {
            Ok(file) => {
                let module = std::fs::read(folder.join(&file)).map_err(failed)?;
                _ = std::fs::remove_file(folder.join(file));
                _ = answers.write_all(&[offer_module(reducer, name, module)?.into()]);
                was_asked = true;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) if was_asked => {
                let status = running.0.wait().map_err(failed)?;
                return status.code().map(drop).ok_or_else(|| format!("spirv-reduce crashed ({status})").into());
            }
            Err(RecvTimeoutError::Disconnected) => return Err(format!("spirv-reduce would not take {name}").into()),
        }
    }
}
