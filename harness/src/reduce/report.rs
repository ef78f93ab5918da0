//! What a maintainer gets beside the smaller case: a README, and the case as an Amber script.

use std::fmt::Write;
use std::path::Path;

use shadecheck_runner::explain::Explanation;
use shadecheck_runner::{Named, ToolCall, amber_script};

use super::candidate::CASE_FILE;
use super::compiler::{CompilerReducer, is_a_module};
use super::reducer::Reducer;
use crate::report::{amber_command, finding, library_note, printable};
use crate::side::Side;

const README: &str = "README.txt";
const SCRIPT: &str = "case.amber";

fn heading() -> String {
    format!("Reduced by shadecheck {}.\n\n", env!("CARGO_PKG_VERSION"))
}

fn indented(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

fn describe(side: &Side, reducer: &Reducer) -> String {
    let adapter = &side.supervisor.adapter;
    let mut text = format!(
        "{}\n  driver {}, version {}, vendor {}",
        library_note(adapter),
        adapter.driver,
        adapter.version,
        adapter.vendor
    );
    side.options.tools.iter().for_each(|folder| _ = write!(text, "\n  with the tools in {}", folder.display()));
    let level = side.options.optimize.or(reducer.best.case.optimize).filter(|_| reducer.best.case.optimize.is_some());
    level.iter().for_each(|level| _ = write!(text, "\n  with optimize = \"{}\"", level.name()));
    text
}

impl Reducer<'_> {
    /// Writes all but the case's own files.
    pub fn write_report(&mut self, explanation: Option<&Explanation>) -> Result<(), String> {
        let oracle = self.oracle;
        let mut text = heading();
        for (word, side) in [("Fails", Some(&oracle.bad)), ("Passes", oracle.good.as_ref())] {
            side.iter().for_each(|side| _ = writeln!(text, "{word} on {}", describe(side, self)));
        }
        _ = writeln!(
            text,
            "\nThe symptom is `{}`:\n{}",
            self.evidence.failure.symptom.name(),
            indented(&self.message())
        );
        explanation.iter().for_each(|explanation| _ = writeln!(text, "\n{}", finding(explanation)));
        _ = writeln!(text, "\n{}", self.write_script()?);
        let checks = if oracle.is_plain { " --checks none" } else { "" };
        let side = if oracle.bad.options.tools.is_some() { "--tools YOUR-FOLDER" } else { "--driver YOUR-ICD.json" };
        _ = writeln!(text, "\nWith shadecheck:\n  shadecheck run {CASE_FILE}{checks} {side}");
        self.bench.output.write(README, printable(&text).as_bytes())?;
        for (name, module) in self.best.modules() {
            oracle
                .toolkit
                .disassembly(module)
                .map_or(Ok(()), |text| self.bench.output.write(&format!("{name}asm"), &text))?;
        }
        Ok(())
    }

    /// Gives how to run it, or why there is none.
    fn write_script(&mut self) -> Result<String, String> {
        let oracle = self.oracle;
        let laid_out = oracle.lay_out(&self.best, &self.evidence.goldens)?;
        if !oracle.is_plain {
            return Ok("There is no Amber script, since the symptom shows only with shadecheck's checks.".to_owned());
        }
        let script = match amber_script(&laid_out.test, &oracle.side_for(&oracle.bad, &laid_out).options) {
            Ok(script) => script,
            Err(refusal) => {
                let why = refusal.message.lines().next().unwrap_or_default();
                return Ok(format!("There is no Amber script:\n  {why}"));
            }
        };
        self.bench.output.write(SCRIPT, script.text.as_bytes())?;
        let mut text = format!(
            "To see it with Amber (github.com/google/amber), run in this folder:\n  {}",
            amber_command(&script, Path::new(SCRIPT))
        );
        if let Some(flag) = self.best.case.optimize.and_then(|level| level.flag()) {
            _ = write!(
                text,
                "\nThe script has what the failing side's `spirv-opt {flag}` makes of each .spv file here."
            );
        }
        Ok(text)
    }

    /// That of the failure, without the temporary folder in which it was seen.
    fn message(&self) -> String {
        let scratch = self.oracle.toolkit.scratch.to_string_lossy();
        let lines =
            self.evidence.failure.message.lines().filter(|line| !line.contains("-->") || !line.contains(&*scratch));
        let lines = lines.map(|line| {
            line.split_once(" from ").filter(|(_, path)| path.contains(&*scratch)).map_or(line, |(start, _)| start)
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl CompilerReducer<'_> {
    pub fn write_report(&mut self) -> Result<(), String> {
        let mut text = heading();
        for (word, call) in [("Fails", Some(&self.bad)), ("Passes", self.good.as_ref())] {
            let version = |call: &ToolCall| call.version.clone().unwrap_or_else(|| call.program.display().to_string());
            call.iter().for_each(|call| _ = writeln!(text, "{word} with {}: {}", call.name, version(call)));
        }
        let output = self.bad.output.clone().unwrap_or_default();
        let mut call = self.bad.with_files(&self.input_name(), &output);
        call.program = call.program.file_name().unwrap_or_default().into();
        _ = writeln!(text, "\nIn this folder, run:\n  {}", call.command_line());
        let said = if self.said.is_empty() { "nothing, and does not end" } else { &self.said };
        _ = writeln!(text, "\nIt gives:\n{}", indented(said));
        self.bench.output.write(README, printable(&text).as_bytes())?;
        let assembly = is_a_module(&self.best).then(|| self.toolkit.disassembly(&self.best)).flatten();
        assembly.map_or(Ok(()), |text| self.bench.output.write("input.spvasm", &text))
    }
}
