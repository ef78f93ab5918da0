//! Where a site is in the user's source, and which keys of a case select it.

use shadecheck_instrument::{Access, Operation, Site};

use crate::format::SiteChoice;
use crate::shader::{Kernel, SourceLine};

#[derive(Clone, Debug, Default)]
pub(crate) struct SourceSite {
    pub source: Option<SourceLine>,
    pub line: Option<u32>,
    pub access: Option<Access>,
    operation: Option<Operation>,
    function: Option<String>,
    instruction: String,
}

impl SourceSite {
    pub fn of(kernel: &Kernel, site: &Site) -> Self {
        let source = site
            .location
            .as_ref()
            .map(|location| kernel.shader.sources.line_with_access(location, site.variable.as_deref()));
        Self {
            source,
            line: site.location.as_ref().map(|location| location.line),
            access: site.access,
            operation: site.operation,
            function: site.function.clone(),
            instruction: site.instruction.clone(),
        }
    }

    /// Whether the keys of `choice` select it, in the shader named `shader`. Of a race it is one side.
    pub fn is_chosen(&self, choice: &SiteChoice, shader: &str) -> bool {
        let SiteChoice { shader: in_shader, file, at, line, other_line: _, access, operation, function } = choice;
        let source = self.source.as_ref();
        let is_on_line =
            |text: &String| source.and_then(|source| source.text.as_ref()).is_some_and(|line| line.contains(text));
        in_shader.as_ref().is_none_or(|name| name.value == shader)
            && file.as_ref().is_none_or(|name| source.is_some_and(|source| source.is_in(name)))
            && at.as_ref().is_none_or(is_on_line)
            && line.is_none_or(|line| Some(line) == self.line)
            && access.is_none_or(|access| Some(access) == self.access)
            && operation.is_none_or(|operation| Some(operation) == self.operation)
            && function.as_ref().is_none_or(|name| Some(name) == self.function.as_ref())
    }

    pub fn excerpt(&self) -> String {
        self.source.as_ref().map_or_else(
            || format!(" --> {} (the module has no line for it)", self.instruction),
            |source| source.excerpt.clone(),
        )
    }
}
