//! Shrinking a SPIR-V module: first by many edits at once, and last with `spirv-reduce`.

use shadecheck_instrument::ir::spirv::Op;
use shadecheck_instrument::ir::{Module, bytes_from_words, instruction_ranges, words_from_bytes};
use shadecheck_instrument::shrink::{Edit, EditKind, KnownValues, edited};
use shadecheck_runner::Tool;

use super::halt::Halt;
use super::programs::Toolkit;
use super::search::{Shrinking, in_halving_runs};
use super::spirv_reduce;

/// Those that take most away come first, since each try compiles what is left.
const EDITS: [EditKind; 11] = [
    EditKind::PinSteadyValue,
    EditKind::FixBranch(false),
    EditKind::FixBranch(true),
    EditKind::DropEffect,
    EditKind::LoneInvocation,
    EditKind::PinKnownValue,
    EditKind::Bypass(0),
    EditKind::Bypass(1),
    EditKind::PinTo(0),
    EditKind::PinTo(1),
    EditKind::DropDeclaration,
];
/// A run of `spirv-opt` that takes out what an edit has left dead, and computes nothing.
const SWEEP: &[&str] =
    &["--eliminate-dead-branches", "--eliminate-dead-functions", "--eliminate-dead-code-aggressive", "--merge-blocks"];
/// Further runs, each kept if it helps. None reads undefined values into defined code.
const CLEAN_UPS: &[&[&str]] = &[
    &["--strip-nonsemantic"],
    &["--freeze-spec-const", "--fold-spec-const-op-composite", "--eliminate-dead-const"],
    &["--eliminate-local-single-block", "--eliminate-local-single-store", "--eliminate-dead-code-aggressive"],
    &[
        "--merge-return",
        "--inline-entry-points-exhaustive",
        "--eliminate-dead-functions",
        "--private-to-local",
        "--ssa-rewrite",
        "--eliminate-dead-code-aggressive",
        "--merge-blocks",
    ],
    &["--eliminate-dead-members", "--eliminate-dead-const"],
    &["-Os"],
];

fn opcodes(module: &[u8]) -> Vec<Option<Op>> {
    let words = words_from_bytes(module).unwrap_or_default();
    instruction_ranges(&words).map(|range| Op::from_u32(words[range.start] & 0xffff)).collect()
}

pub fn instruction_count(module: &[u8]) -> usize {
    opcodes(module).len()
}

/// Its code counts first: an instruction may give way to a constant, and to the type of that.
fn size(module: &[u8]) -> (usize, usize, usize) {
    let code = opcodes(module).into_iter().skip_while(|&op| op != Some(Op::Function));
    (code.filter(|op| !matches!(op, Some(Op::Line | Op::NoLine))).count(), instruction_count(module), module.len())
}

/// Drivers may rightly differ on an `OpUndef`, and no check sees one.
fn adds_undefined_values(new: &[u8], old: &[u8]) -> bool {
    count(Op::Undef, new) > count(Op::Undef, old)
}

fn loses_its_source(new: &[u8], old: &[u8]) -> bool {
    count(Op::Source, new) < count(Op::Source, old)
}

fn count(wanted: Op, module: &[u8]) -> usize {
    opcodes(module).into_iter().filter(|&op| op == Some(wanted)).count()
}

fn with_edits(module: &[u8], edits: &[Edit]) -> Option<Vec<u8>> {
    Some(bytes_from_words(&edited(parsed(module)?, edits)))
}

fn parsed(module: &[u8]) -> Option<Module> {
    Module::parse(&words_from_bytes(module).ok()?).ok().filter(|module| !module.has_newer_parts)
}

struct Shrinker<'a> {
    file: &'a mut dyn Shrinking,
    toolkit: &'a Toolkit,
}

impl Shrinker<'_> {
    fn offer_if(&mut self, module: Option<Vec<u8>>, is_better: fn(&[u8], &[u8]) -> bool) -> Result<bool, Halt> {
        let present = self.file.present();
        match module.filter(|module| is_better(module, &present) && !adds_undefined_values(module, &present)) {
            Some(module) => self.file.offer(module),
            None => Ok(false),
        }
    }

    fn offer_if_smaller(&mut self, module: Option<Vec<u8>>) -> Result<bool, Halt> {
        self.offer_if(module, |new, old| size(new) < size(old))
    }

    fn optimized(&self, passes: &[&str], module: &[u8]) -> Option<Vec<u8>> {
        let optimized = self.toolkit.transformed(Tool::SpirvOpt, &[passes, &["--skip-validation"]].concat(), module)?;
        with_edits(&optimized, &[]).or(Some(optimized))
    }

    fn round(&mut self, known: &KnownValues) -> Result<(), Halt> {
        self.offer_if_smaller(with_edits(&self.file.present(), &[]))?;
        // A compiler's bug may lie in dead code.
        let swept = self.optimized(SWEEP, &self.file.present());
        let may_sweep = swept.as_ref().is_some_and(|swept| size(swept) >= size(&self.file.present()))
            || self.offer_if_smaller(swept)?;
        for kind in EDITS {
            let list = |this: &mut Self| {
                let edits = parsed(&this.file.present()).map(|module| kind.find(&module, known)).unwrap_or_default();
                (edits.len(), edits)
            };
            in_halving_runs(self, list, |this, edits, run| {
                let Some(module) = with_edits(&this.file.present(), &edits[run]) else { return Ok(false) };
                if kind == EditKind::LoneInvocation {
                    return this.offer_if(Some(module), |new, old| new != old);
                }
                let swept = may_sweep.then(|| this.optimized(SWEEP, &module)).flatten();
                let swept = swept.filter(|swept| !adds_undefined_values(swept, &module));
                this.offer_if_smaller(swept.or(Some(module)))
            })?;
            if kind == EditKind::DropEffect {
                self.clean_up()?;
            }
        }
        self.clean_up()
    }

    fn clean_up(&mut self) -> Result<(), Halt> {
        CLEAN_UPS
            .iter()
            .try_for_each(|passes| self.offer_if_smaller(self.optimized(passes, &self.file.present())).map(drop))
    }
}

/// Until no edit helps.
pub(super) fn shrink(file: &mut dyn Shrinking, toolkit: &Toolkit, known: &KnownValues) -> Result<(), Halt> {
    let mut shrinker = Shrinker { file, toolkit };
    loop {
        let before = shrinker.file.present();
        shrinker.round(known)?;
        if shrinker.file.present() == before {
            return Ok(());
        }
    }
}

/// It knows more kinds of edit, and makes each in a try of its own.
pub(super) fn polish(file: &mut dyn Shrinking, toolkit: &Toolkit) -> Result<(), Halt> {
    spirv_reduce::run(&file.present(), toolkit, |module| match file.present() {
        present if *present == *module => Ok(true),
        present if adds_undefined_values(&module, &present) || loses_its_source(&module, &present) => Ok(false),
        _ => file.offer(module),
    })
}
