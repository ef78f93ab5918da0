//! How far a worker has come with a test, and the verdict if it gets no further.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use shadecheck_runner::{
    Activity, Failure, Fault, Heading, Named, Outcome, Phase, Run, StepDependencies, Symptom, ToolCall, Verdict,
    end_of_log,
};

use super::Ending;

/// The results file has them all.
const FAULTS_SHOWN: usize = 10;

/// A timeout in running tells how long the driver compiled before, if that was over this share of the time.
const NOTABLE_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct Progress {
    pub heading: Option<Heading>,
    pub dependencies: Vec<StepDependencies>,
    /// The runs whose code naga has translated from SPIR-V.
    pub translated: Vec<Run>,
    pub programs_run: BTreeMap<String, PathBuf>,
    run: Option<Run>,
    step: Option<usize>,
    activity: Activity,
    /// When the driver began to compile, if it still does, and how long it has compiled in this run before.
    compiling: (Option<Instant>, Duration),
    /// Present while one runs.
    tool: Option<Box<ToolCall>>,
    /// Present while one is being computed.
    reference: Option<Reference>,
    faults: Vec<Fault>,
}

struct Reference {
    target: String,
    excerpt: String,
    log: PathBuf,
}

impl Progress {
    pub fn follow(&mut self, phase: Phase) {
        match phase {
            Phase::Compiling(heading) => self.heading = Some(heading),
            Phase::Planned { dependencies, .. } => self.dependencies = dependencies,
            Phase::Calling(tool) => {
                self.programs_run.extend(tool.iter().map(|call| (call.name.clone(), call.program.clone())));
                self.tool = tool;
            }
            Phase::Running(run) => {
                (self.run, self.step, self.reference, self.compiling) = (Some(run), None, None, Default::default())
            }
            Phase::Doing(activity) => {
                self.compiling.1 += self.compiling.0.map(|began| began.elapsed()).unwrap_or_default();
                self.compiling.0 = (activity == Activity::Compiling).then(Instant::now);
                self.activity = activity;
            }
            Phase::Computing { target, excerpt, log } => {
                (self.run, self.reference) = (None, Some(Reference { target, excerpt, log }))
            }
            Phase::Translated => self.translated.extend(self.run),
            Phase::Step(number) => (self.step, self.activity) = (Some(number), Activity::Running),
            Phase::Preparing => (self.run, self.step) = (None, None),
            Phase::Faulted(of_step) => {
                // A later run of a step says more than an earlier one.
                self.faults.retain(|earlier| of_step.iter().all(|fault| fault.record.step != earlier.record.step));
                self.faults.extend(of_step);
            }
        }
    }

    fn label(&self, step: usize) -> String {
        self.heading.as_ref().map(|heading| heading.step_names.clone()).unwrap_or_default().label(step)
    }

    fn describe(&self) -> String {
        match (self.run, self.step, &self.reference) {
            (Some(run), Some(step), _) => format!("in {} of the {} run", self.label(step), run.name()),
            (Some(run), None, _) => format!("as the {} run began", run.name()),
            (None, _, Some(reference)) => format!("while computing the reference of `{}`", reference.target),
            (None, _, None) => "while compiling".to_owned(),
        }
    }

    fn describe_timeout(&self, after: Duration) -> String {
        let (seconds, phase) = (after.as_secs_f64(), self.describe());
        let still = |doing: &str| format!("timeout: still {doing} after {seconds} s, {phase}");
        match (self.activity, &self.tool) {
            (_, Some(tool)) => format!("timeout: {} is still compiling after {seconds} s", tool.name),
            _ if self.run.is_none() && self.reference.is_none() => {
                format!("timeout: still compiling after {seconds} s")
            }
            _ if self.step.is_none() => still("running"),
            (Activity::Compiling, _) => still("compiling the pipeline"),
            (Activity::CompilingOrRunning, _) => {
                still("compiling or running") + "\na software driver compiles this step as it first runs it"
            }
            _ if self.compiling.1 > after.mul_f64(NOTABLE_SHARE) => {
                format!(
                    "{}\nthe driver took {:.1} s of that to compile",
                    still("running"),
                    self.compiling.1.as_secs_f64()
                )
            }
            (Activity::Running, _) => still("running"),
        }
    }

    /// The verdict on a test whose worker gave none. Absent if the run was interrupted.
    pub fn verdict_on(&self, ending: Ending) -> Option<Verdict> {
        let phase = self.describe();
        let (symptom, message, output) = match ending {
            Ending::Interrupted => return None,
            Ending::Died { exit, output } => {
                let verb = if exit.was_killed() { "was killed" } else { "crashed" };
                let is_nagas = output.lines().any(|line| line.contains("panicked at") && line.contains("naga"));
                let verb = if is_nagas { "crashed in the compiler naga," } else { verb };
                (Symptom::Crash, format!("the worker {verb} {phase} ({exit})"), output)
            }
            Ending::TimedOut { after, output } => (Symptom::Timeout, self.describe_timeout(after), output),
            Ending::OutOfMemory { limit_mib, output } => {
                let advice =
                    "to allow more, raise `max_memory_mib` in the case or in shadecheck.toml, or give --max-memory-mib";
                (
                    Symptom::OutOfMemory,
                    format!("the test passed its limit of {limit_mib} MiB of memory {phase}\n{advice}"),
                    output,
                )
            }
        };
        let mut failure = Failure::new(symptom, message);
        (failure.run, failure.step) = (self.run, self.step);
        failure.tool = self.tool.clone().filter(|_| symptom != Symptom::Crash);
        if let Some(Reference { excerpt, log, .. }) = &self.reference {
            // A reference is part of the case, so the driver is not to blame.
            failure.symptom = Symptom::Invalid;
            failure.note(excerpt);
            note_lines(&mut failure, "the last output of its program:", &end_of_log(log).unwrap_or_default());
        }
        for Fault { record, excerpt, .. } in self.faults.iter().take(FAULTS_SHOWN) {
            failure.note(&format!("before that, {} recorded {}", self.label(record.step), record.kind));
            failure.note(excerpt);
        }
        note_output(&mut failure, &output);
        let mut verdict = Verdict::default();
        verdict.records = self.faults.iter().map(|fault| fault.record.clone()).collect();
        verdict.outcome = Outcome::Fail(failure);
        Some(verdict)
    }
}

pub fn note_output(failure: &mut Failure, output: &str) {
    note_lines(failure, "the last output of the worker and its driver:", output);
}

fn note_lines(failure: &mut Failure, title: &str, text: &str) {
    if !text.is_empty() {
        failure.note(title);
        text.lines().for_each(|line| failure.note(&format!("  {line}")));
    }
}
