//! The passes that a level of optimisation stands for, which differ between versions of `spirv-opt`.

use std::path::Path;
use std::process::{Command, Stdio};

/// In order, as this `spirv-opt` lists them for `flag`.
pub fn passes_of(spirv_opt: &Path, flag: &str) -> Result<Vec<String>, String> {
    let help = Command::new(spirv_opt).arg("--help").stdin(Stdio::null()).output();
    let help = help.map_err(|error| format!("cannot run {}: {error}", spirv_opt.display()))?;
    match listed_in(&String::from_utf8_lossy(&help.stdout), flag) {
        passes if passes.is_empty() => Err(format!("{} --help lists no passes for {flag}", spirv_opt.display())),
        passes => Ok(passes),
    }
}

/// They follow the flag's description, each on a line that starts with a tab.
fn listed_in(help: &str, flag: &str) -> Vec<String> {
    let from_the_flag = help.lines().skip_while(|line| line.trim() != flag).skip(1);
    let description = from_the_flag.take_while(|line| !line.trim_start_matches(' ').starts_with('-'));
    let passes = description.filter(|line| line.trim_start_matches(' ').starts_with('\t')).map(str::trim);
    passes.filter(|pass| !pass.is_empty()).map(str::to_owned).collect()
}
