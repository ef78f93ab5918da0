//! Ways into this crate's parsers that need no device and run no program. None may panic.
//! Each says whether its input was accepted.

use std::rc::Rc;

use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::{Check, Descriptor, Launch, RecordBuffer, link};

use crate::base::{Named, Source, Stop};
use crate::case::Case;
use crate::plan::{Library, Plan};
use crate::shader::{Checked, Kernel, Shader, Toolbox, Unfit};
use crate::suite::{Options, Settings};
use crate::verdict::{Coverage, LocatedRecord, Outcome, judge_records, note_prints};
use crate::vocabulary::Stage;

const SHADER: &str = include_str!("everything.wgsl");

fn with_tools<T>(work: impl FnOnce(&Toolbox) -> T) -> T {
    work(&Toolbox::new(&Settings::default(), &Options::default()))
}

fn with_shader(rest: &str) -> Rc<Source> {
    Rc::new(Source { path: "fuzz.toml".into(), text: format!("shader.main.wgsl = '''\n{SHADER}'''\n{rest}") })
}

/// A case but for its shader, as far as its plan.
pub fn case(bytes: &[u8]) -> bool {
    let source = with_shader(&String::from_utf8_lossy(bytes));
    let planned = with_tools(|tools| -> Result<bool, Stop> {
        let case = Case::parse(&source, None, None)?;
        if case.shaders.len() > 1 || case.shaders[0].build.compiler.is_some() {
            return Ok(false);
        }
        Plan::new(&case, &mut Library::new(&case, &source, tools)).map(|_| true)
    });
    planned.map_err(|stop| Outcome::of(stop, &source)).unwrap_or(false)
}

fn checked(kernel: &Kernel, screening: bool) -> Result<(Checked, RecordBuffer), Stop> {
    let mut options = shadecheck_instrument::Options::new(Check::ALL.iter().copied().collect());
    options.entry = Some(kernel.entry.clone());
    options.coverage = !screening;
    options.screening = screening;
    let checked = with_tools(|tools| kernel.checked(&options, false, tools))?.map_err(|Unfit(why)| Stop::Skip(why))?;
    let bound = |_| vec![Descriptor::Buffer { identity: 0, offset: 0, bytes: 64 }];
    let mut launch = Launch::new([8, 2, 1], &bound);
    launch.workgroup_size = [4, 1, 1];
    launch.message_words = 64;
    let buffer = checked.table.prepare(launch);
    Ok((checked, buffer))
}

/// A SPIR-V module, through reflection and every pass.
pub fn module(bytes: &[u8]) -> bool {
    let work = || -> Result<(), Stop> {
        let shader = Rc::new(Shader::unvalidated(&words_from_bytes(bytes)?)?);
        let constants: Vec<_> = shader.constants().into_iter().map(|constant| (constant, 3)).collect();
        for &stage in Stage::ALL {
            for entry in shader.entries(stage) {
                let kernel = Kernel::new(shader.clone(), stage, entry, &constants)?;
                let (mut checked, _) = checked(&kernel, bytes.len().is_multiple_of(8))?;
                let moved: Vec<_> = checked.table.record_buffer.iter().map(|&slot| (slot, slot)).collect();
                link::move_slots(&mut checked.words, &moved);
            }
        }
        Ok(())
    };
    work().is_ok()
}

/// A record buffer as a broken driver might leave it: each six bytes are a position and a word.
pub fn records(bytes: &[u8]) -> bool {
    thread_local! {
        static RUN: (Rc<Source>, Case, Rc<Kernel>, Checked, RecordBuffer) = {
            let step = "step = [{ dispatch = [2, 2], entry = 'faults', record = [{ kind = 'workgroup-race' }] }]";
            let source = with_shader(step);
            let case = Case::parse(&source, None, None).unwrap();
            let kernel = with_tools(|tools| Library::new(&case, &source, tools).kernels(&case.steps[0])).unwrap().remove(0);
            let (checked, buffer) = checked(&kernel, false).unwrap();
            (source, case, kernel, checked, buffer)
        };
    }
    RUN.with(|(source, case, kernel, Checked { table, .. }, before)| {
        let mut after = before.words.clone();
        for &[low, high, word @ ..] in bytes.as_chunks::<6>().0 {
            after[usize::from(u16::from_le_bytes([low, high])) % before.words.len()] = u32::from_le_bytes(word);
        }
        Coverage::default().merge(Coverage::of(kernel, &table.counters, &after));
        let Ok(records) = table.decode(before, &after) else { return false };
        let found = LocatedRecord::all(kernel, &table.sites, &records, 1, &[]);
        if let Err(mut failure) = judge_records(&case.steps[0].records, &found, source) {
            note_prints(&mut failure, &found);
        }
        true
    })
}
