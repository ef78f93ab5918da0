//! Trying, in place of the whole case, the few operations in which `explain` has seen the wrong value begin.

use shadecheck_instrument::evaluate::Number;
use shadecheck_instrument::ir::bytes_from_words;
use shadecheck_instrument::shrink::SliceKernel;
use shadecheck_runner::format;

use super::candidate::Candidate;
use super::halt::Halt;
use super::reducer::Reducer;

const SHADER: &str = "shader-1";

/// Whether one of them shows the bug.
pub(super) fn offer(reducer: &mut Reducer, kernels: &[SliceKernel]) -> Result<bool, Halt> {
    for kernel in kernels {
        if candidate(kernel, &reducer.best.case).map_or(Ok(false), |candidate| reducer.offer(candidate))? {
            reducer.has_fixed_values = kernel.tolerance > 0.0;
            return Ok(true);
        }
    }
    Ok(false)
}

fn candidate(SliceKernel { words, inputs, tolerance }: &SliceKernel, whole: &format::Case) -> Option<Candidate> {
    let member = |(name, scalars): &(String, Vec<Number>)| {
        let values: Vec<String> = scalars.iter().map(|number| number.to_string().to_lowercase()).collect();
        if let [only] = &values[..] { format!("{name} = {only}") } else { format!("{name} = [{}]", values.join(", ")) }
    };
    let members: Vec<String> = inputs.iter().map(member).collect();
    let inputs =
        if members.is_empty() { String::new() } else { format!("buffer.inputs.data = {{ {} }}", members.join(", ")) };
    // To three figures, and no less.
    let within = if *tolerance > 0.0 { format!(", within.abs = {:.2e}", 1.005 * tolerance) } else { String::new() };
    let text = format!(
        "shader.{SHADER}.file = '{SHADER}.spv'\n{inputs}\nbuffer.result = {{}}
        step = [{{ shader = '{SHADER}', dispatch = [1], expect.result = {{ golden = true{within} }} }}]"
    );
    let format::Case { shaders, buffers, steps, .. } = format::settled_case(&text, None).ok()?.case;
    let format::Case { about, bug, checks, optimize, native, timeout, repeat, max_memory_mib, .. } = whole.clone();
    let kept =
        format::Case { about, bug, checks, optimize, native, timeout, repeat, max_memory_mib, ..Default::default() };
    let case = format::Case { shaders, buffers, steps, allow_unused: true, ..kept };
    Some(Candidate { case, files: [(format!("{SHADER}.spv"), bytes_from_words(words).into())].into() })
}
