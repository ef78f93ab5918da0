//! Each stage as the SPIR-V assembly of what the driver is given, so that Amber's own compilers play no part.

use shadecheck_instrument::ir::Module;

use super::script::{Script, refusal};
use super::spelling;
use crate::base::{Named, Span, Stop};
use crate::gpu::{FULLSCREEN_ENTRY, fullscreen_module};
use crate::shader::needs::Declared;
use crate::shader::{Kernel, disassemble, optimize, without_language};
use crate::vocabulary::Stage;

impl Script<'_> {
    /// The line of a pipeline that attaches it.
    pub fn attach(&mut self, kernel: &Kernel, span: &Span) -> Result<String, Stop> {
        let mut module = Module::parse(&optimize(kernel.named_spirv()?, self.plan.case.optimize, self.tools)?)?;
        kernel.shader.sources.name_lines_as_stored(&mut module);
        module.keep_only_cited_source_lines();
        let words = without_language(&module.assemble()).into_owned();
        let declared = Declared::of(&words);
        let needs = [declared.capability_needs(kernel.stage), declared.extension_needs()];
        for needs in needs.into_iter().chain([Ok(kernel.interface.needs.clone())]) {
            needs.map_err(Stop::Skip)?.iter().try_for_each(|need| self.require(need, span))?;
        }
        if !kernel.entry.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Err(refusal(span, &format!("the name of the entry point `{}`", kernel.entry)).into());
        }
        let name = self.shader(&kernel.shader.name, kernel.stage, words)?;
        Ok(format!("ATTACH {name} ENTRY_POINT {}", kernel.entry))
    }

    pub fn attach_fullscreen(&mut self) -> Result<String, Stop> {
        let name = self.shader("fullscreen", Stage::Vertex, fullscreen_module())?;
        Ok(format!("ATTACH {name} ENTRY_POINT {FULLSCREEN_ENTRY}"))
    }

    fn shader(&mut self, like: &str, stage: Stage, words: Vec<u32>) -> Result<String, Stop> {
        let key = (stage.name(), words);
        if let Some(name) = self.shader_names.get(&key) {
            return Ok(name.clone());
        }
        let name = self.name_like(like);
        let (assembly, minor_version) = (disassemble(&key.1, self.tools)?, key.1[1].to_be_bytes()[2]);
        self.shaders += &format!(
            "SHADER {} {name} SPIRV-ASM TARGET_ENV spv1.{minor_version}\n{}END\n\n",
            spelling::stage(stage),
            without_the_word_end(&assembly)
        );
        self.shader_names.insert(key, name.clone());
        Ok(name)
    }
}

/// Those three letters end a shader wherever they stand. In a string a backslash parts them, and changes nothing.
fn without_the_word_end(assembly: &str) -> String {
    let (mut text, mut is_in_string, mut is_escaped) = (String::new(), false, false);
    for letter in assembly.chars() {
        if letter == 'D' && text.ends_with("EN") {
            text.push(if is_in_string { '\\' } else { '_' });
        }
        is_in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        text.push(letter);
    }
    text
}
