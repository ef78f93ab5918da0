//! Shrinking a failing case, or a failing compiler's input, while it keeps its symptom.

mod candidate;
mod compiler;
mod draws;
mod edits;
mod first_form;
mod halt;
mod modules;
mod observe;
mod oracle;
mod programs;
mod reducer;
mod report;
mod search;
mod shaders;
mod slices;
mod sources;
mod spirv_reduce;
mod workbench;

use shadecheck_runner::explain::Explanation;

pub use self::compiler::CompilerReducer;
pub use self::first_form::first_form;
pub use self::halt::Halt;
pub use self::observe::{Observed, observe};
pub use self::oracle::Oracle;
pub use self::reducer::Reducer;
pub use self::spirv_reduce::relay_if_asked;
pub use self::workbench::Workbench;

impl Reducer<'_> {
    /// Shrinks the case and its shaders in turn, since each frees parts of the other. `explanation` is that of the first form.
    pub fn run(&mut self, explanation: Option<&Explanation>) -> Result<(), Halt> {
        let clues = explanation.and_then(|it| it.origin.shader.clone().zip(it.clues.as_deref()));
        let is_sliced = clues.as_ref().map_or(Ok(false), |(_, clues)| slices::offer(self, &clues.kernels))?;
        let known = clues.filter(|_| !is_sliced).map(|(shader, clues)| (shader, clues.values.clone()));
        loop {
            let before = self.best.size();
            edits::drop_steps(self)?;
            draws::shrink(self)?;
            // Smaller data would make the known values wrong, and each try compiles the shaders.
            shaders::shrink(self, known.as_ref())?;
            edits::shrink(self)?;
            if self.best.size() >= before {
                shaders::polish(self)?;
            }
            if self.best.size() >= before {
                return Ok(());
            }
        }
    }
}
