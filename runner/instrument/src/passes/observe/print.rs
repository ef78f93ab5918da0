//! Turns each debug printf into a record, with its arguments in a stream of their own.

use crate::ir::Type;
use crate::model::{Argument, Check, Format, Result};
use crate::rewrite::{Progress, Work, outline_effect, walk};

const PRINTF: &str = "NonSemantic.DebugPrintf";

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.module.imports.iter().any(|import| import.text(0) == Some(PRINTF)) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        let inst = place.inst;
        if code.module.instruction_set(inst) != Some(PRINTF) {
            return Ok(Progress::Unchanged);
        }
        let mut arguments = Vec::new();
        let mut words = Vec::new();
        // The set and the format come first.
        for value in inst.ids().skip(2) {
            let scalars = code.scalars(value)?;
            let (is_float, is_signed, width) = match code.module.value_type(scalars[0]) {
                Ok(Type::Float { width }) => (true, true, width),
                Ok(Type::Int { width, signed }) => (false, signed, width),
                Ok(Type::Bool) => (false, false, 32),
                _ => {
                    code.recorder.add_unchecked(
                        Check::Print,
                        place,
                        "an argument is not a number, a vector or a matrix",
                    );
                    return Ok(Progress::Unchanged);
                }
            };
            arguments.push(Argument { components: scalars.len() as u32, is_float, is_signed, is_wide: width == 64 });
            for scalar in scalars {
                words.extend(code.words_of(scalar)?);
            }
        }
        let site = code.recorder.add_site(Check::Print, None, place);
        code.recorder.site(site).format =
            Some(Format { text: code.module.string(inst.id(2)).unwrap_or_default().to_owned(), arguments });
        outline_effect(code, words.clone(), |code, inside| {
            let words: Vec<_> = words.iter().map(|&word| inside.get(word)).collect();
            code.print(site, &words)
        })?;
        Ok(Progress::Changed)
    })
}
