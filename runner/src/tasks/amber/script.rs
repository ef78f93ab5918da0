//! A script while it is being written.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::{Problem, Span};
use crate::plan::{Plan, ResourceId};
use crate::shader::Toolbox;
use crate::verdict::Goldens;
use crate::vocabulary::Scalar;

pub(super) const OPENING: &str = "#!amber\n# Exported by shadecheck ";
/// Amber takes the first for a number, and resizes a buffer of the second name for each compute pipeline.
const RESERVED_NAMES: [&str; 2] = ["nan", "framebuffer"];

pub(super) struct Script<'a> {
    pub plan: &'a Plan<'a>,
    pub tools: &'a Toolbox<'a>,
    pub goldens: Goldens,
    /// The parts of the text, in their order.
    pub requirements: BTreeSet<String>,
    pub shaders: String,
    pub declarations: String,
    pub pipelines: String,
    /// Copies that give images their first contents.
    pub preparations: String,
    pub commands: String,
    pub notes: BTreeSet<String>,
    /// The minor version of Vulkan 1 that it needs.
    pub vulkan_version: u8,
    pub has_invalid_modules: bool,
    /// Those that have been declared.
    pub resources: BTreeMap<ResourceId, Declared>,
    pub shader_names: HashMap<(&'static str, Vec<u32>), String>,
    /// What the steps so far may have changed.
    pub written: BTreeSet<ResourceId>,
    /// The words that resources hold where the case gives no value.
    pub poisons: BTreeSet<[u8; 4]>,
    names: BTreeSet<String>,
    uses_of_stems: HashMap<String, usize>,
}

/// A buffer or an image of the script's.
#[derive(Clone)]
pub(super) struct Declared {
    pub name: String,
    /// The type of its values in a probe, unless Amber misreads them.
    pub scalar: Option<Scalar>,
    /// Of a buffer's value, or of a texel.
    pub element_bytes: usize,
}

pub(super) fn refusal(span: &Span, what: &str) -> Problem {
    Problem::new(span, format!("this cannot be exported: the script has no way to express {what}"))
}

/// Refuses the first of `rows` that holds.
pub(super) fn refuse_any(span: &Span, rows: &[(bool, &str)]) -> Result<(), Problem> {
    rows.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, what)| Err(refusal(span, what)))
}

/// With no line of it able to pass for a command.
pub(super) fn comment(text: &str) -> String {
    text.split(['\n', '\r']).map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}

impl<'a> Script<'a> {
    pub fn new(plan: &'a Plan, tools: &'a Toolbox, goldens: Goldens) -> Self {
        let mut script = Self {
            plan,
            tools,
            goldens,
            requirements: BTreeSet::new(),
            shaders: String::new(),
            declarations: String::new(),
            pipelines: String::new(),
            preparations: String::new(),
            commands: String::new(),
            notes: BTreeSet::new(),
            vulkan_version: 1,
            has_invalid_modules: plan.case.shaders.iter().any(|shader| shader.given.allow_invalid.is_some()),
            resources: BTreeMap::new(),
            shader_names: HashMap::new(),
            written: BTreeSet::new(),
            poisons: BTreeSet::new(),
            uses_of_stems: HashMap::new(),
            names: RESERVED_NAMES.map(str::to_owned).into(),
        };
        let case = plan.case;
        if case.robust || !case.native {
            script.requirements.insert("DEVICE_FEATURE robustBufferAccess".to_owned());
        }
        script.notes.extend(
            (case.repeat > 1).then(|| format!("The case runs {} times, so run the script as often.", case.repeat)),
        );
        script
    }

    /// One that nothing else has, and that is none of Amber's words, which are in capitals.
    pub fn name_like(&mut self, wanted: &str) -> String {
        let is_safe = |letter: char| letter.is_ascii_alphanumeric();
        let mut stem = wanted.replace(|letter| !is_safe(letter), "_").to_lowercase();
        if !stem.starts_with(|letter: char| letter.is_ascii_lowercase()) {
            stem.insert_str(0, "n_");
        }
        let earlier = self.uses_of_stems.entry(stem.clone()).or_default();
        loop {
            *earlier += 1;
            let name = if *earlier == 1 { stem.clone() } else { format!("{stem}_{earlier}") };
            if self.names.insert(name.clone()) {
                return name;
            }
        }
    }

    pub fn command(&mut self, line: impl AsRef<str>) {
        self.commands += line.as_ref();
        self.commands.push('\n');
    }

    pub fn flags(&self) -> String {
        let validation = if self.has_invalid_modules { " --disable-spirv-val" } else { "" };
        format!("-d -v 1.{}{validation}", self.vulkan_version)
    }

    pub fn into_text(self, test: &str, flags: &str) -> String {
        let case = self.plan.case;
        let origin = format!("The test {test}.");
        let usage = format!("Run it with: amber {flags} FILE");
        let heading = [&origin].into_iter().chain(&case.about).chain(&case.bug).chain([&usage]).chain(&self.notes);
        let heading = format!("{OPENING}{}.\n", env!("CARGO_PKG_VERSION"))
            + &heading.map(|line| comment(line)).collect::<String>();
        let timeout = format!("SET ENGINE_DATA fence_timeout_ms {}", case.timeout.as_millis().max(1));
        let settings = self.requirements.into_iter().chain([timeout]).map(|line| line + "\n").collect();
        let parts =
            [heading, settings, self.shaders, self.declarations, self.pipelines, self.preparations, self.commands];
        let parts: Vec<&str> = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
        parts.join("\n\n") + "\n"
    }
}
