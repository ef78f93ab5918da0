//! Putting the probes into the module. They add no loop, and split none of the shader's blocks.

use foldhash::HashMap;

use super::buffer::{CLAIMS, SELF_TEST, TraceLayout, UNIT_ID, WRITER_COUNT, WRITER_ROOM, WRITER_ROWS, WRITERS_START};
use super::probes::{Layering, Probes, words_in};
use super::program::{Action, PointId, Program};
use super::respell::respelled;
use super::watch::{Watch, words_of};
use crate::analysis::Place;
use crate::ir::spirv::{BuiltIn, Decoration, ExecutionModel, Op, Scope, StorageClass};
use crate::ir::{EntryPoint, Id, Module};
use crate::model::{Options, Result, Slot};
use crate::record::{Builder, built_in, declare_storage_block, widest_allowed};
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// A vertex of a patch is known by its coordinates, in so many steps along each side.
const PATCH_STEPS: u32 = 1000;

/// A module with probes.
pub struct Probed {
    pub words: Vec<u32>,
    /// That of the trace buffer.
    pub slot: Slot,
}

/// The shader's side of the trace buffer.
#[derive(Clone, Copy)]
struct TraceBuffer {
    variable: Id,
    row_type: Id,
}

/// An invocation's own variables: where it is in its window, the rows of that, and where they start.
#[derive(Clone, Copy)]
struct Window {
    position: Id,
    length: Id,
    start: Id,
}

struct Inserter<'a> {
    program: &'a Program,
    probes: &'a Probes,
    buffer: TraceBuffer,
    window: Window,
    watch: Watch<'a>,
    /// The words of the values that the module has no id for.
    extra_words: HashMap<PointId, Vec<Id>>,
    /// The functions that write a chunk, by its rows.
    writers: HashMap<usize, Id>,
}

impl Probed {
    pub fn new(program: &Program, probes: &Probes) -> Result<Self> {
        let (options, layout) = (Options::new(Default::default()), TraceLayout::new(program, probes));
        let mut work = Work::new(program.module.clone(), &options);
        work.entries = vec![program.entry.clone()];
        let (buffer, slot) = TraceBuffer::declare(&mut work.module, layout);
        let mut code = work.builder();
        let [position, length, start, has_written, digest] = [(); 5].map(|()| code.module.private_word());
        let (window, watch) = (Window { position, length, start }, Watch { program, layout, has_written, digest });
        let mut inserter = Inserter {
            program,
            probes,
            buffer,
            window,
            watch,
            extra_words: Default::default(),
            writers: Default::default(),
        };
        let model = program.entry.model;
        let makes_a_vertex = matches!(model, ExecutionModel::Vertex | ExecutionModel::TessellationEvaluation);
        let leave = code.procedure(0, |code, _| inserter.report_as_writer(code, makes_a_vertex))?;
        let emit = (model == ExecutionModel::Geometry)
            .then(|| code.procedure(0, |code, _| inserter.report_as_writer(code, true)));
        let emit = emit.transpose()?;

        let mut points = HashMap::<(Id, usize), Vec<PointId>>::default();
        (0..)
            .zip(&program.points)
            .for_each(|(number, point)| points.entry(point.instruction).or_default().push(number));
        let starts: HashMap<PointId, PointId> = probes.chunks.iter().map(|chunk| (chunk.end, chunk.start)).collect();
        _ = walk::rewrite(&mut work, |code, place| {
            for &point in points.get(&(place.scope.id, place.position)).into_iter().flatten() {
                starts.get(&point).map_or(Ok(()), |&start| inserter.write_chunk(code, start..point))?;
                inserter.precede(code, place, point)?;
            }
            if matches!(place.inst.op(), Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation) {
                code.call(leave, &[])?;
            } else if let Some(emit) = emit.filter(|_| place.inst.op() == Op::EmitVertex) {
                code.call(emit, &[])?;
            }
            Ok(Progress::Unchanged)
        })?;
        work.prepend(program.entry.function, |code| outline_effect(code, [], |code, _| inserter.claim_window(code)))?;
        work.on_return.push(leave);
        let words = work.finish()?.words;
        Ok(Self { words: if probes.is_respelled { respelled(&words, &program.module)? } else { words }, slot })
    }
}

impl TraceBuffer {
    fn declare(module: &mut Module, layout: TraceLayout) -> (Self, Slot) {
        let (uint, count) = (module.uint_type(), module.uint(layout.header_words));
        let row_type = module.vector_type(uint, 4);
        let header = module.declare(Op::TypeArray, None, [uint.operand(), count.operand()]);
        let rows = module.declare(Op::TypeRuntimeArray, None, [row_type.operand()]);
        for (array, stride) in [(header, 4_u32), (rows, 16)] {
            module.decorate(array, Decoration::ArrayStride, &[stride.into()]);
        }
        let (variable, slot) =
            declare_storage_block(module, "shadecheck_trace", &[(header, 0), (rows, 4 * layout.header_words)]);
        (Self { variable, row_type }, slot)
    }

    fn pointer(self, code: &mut Builder, member: u32, element: Id, index: Id) -> Id {
        let (ty, member) = (code.module.pointer_type(StorageClass::StorageBuffer, element), code.uint(member));
        code.value(Op::AccessChain, ty, &[self.variable, member, index])
    }

    fn word(self, code: &mut Builder, index: Id) -> Id {
        let uint = code.module.uint_type();
        self.pointer(code, 0, uint, index)
    }

    fn read_word(self, code: &mut Builder, index: u32) -> Result<Id> {
        let index = code.uint(index);
        let pointer = self.word(code, index);
        code.load(pointer)
    }

    /// Adds one to a word, and gives what it was.
    fn count(self, code: &mut Builder, index: Id) -> Id {
        let scope = widest_allowed(code.module, Scope::Device);
        let operands = [self.word(code, index), code.uint(scope as u32), code.uint(0), code.uint(1)];
        code.word(Op::AtomicIAdd, &operands)
    }

    fn read_row(self, code: &mut Builder, index: Id) -> Result<Vec<Id>> {
        let pointer = self.pointer(code, 1, self.row_type, index);
        let row = code.load(pointer)?;
        code.scalars(row)
    }

    fn rows_of(self, code: &mut Builder, words: &[Id]) -> Vec<Id> {
        let zero = code.uint(0);
        let row = |words: &[Id]| code.value(Op::CompositeConstruct, self.row_type, &[words, &[zero; 3]].concat()[..4]);
        words.chunks(4).map(row).collect()
    }

    fn write_rows(self, code: &mut Builder, first: Id, rows: &[Id]) {
        for (nth, &row) in (0..).zip(rows) {
            let index = code.plus(first, nth);
            let pointer = self.pointer(code, 1, self.row_type, index);
            code.effect(Op::Store, &[pointer, row]);
        }
    }
}

/// The id of the invocation's unit, and its lane there.
fn identity(code: &mut Builder, entry: &EntryPoint, layering: Layering) -> Result<Vec<Id>> {
    let zero = code.uint(0);
    let layer = match layering {
        Layering::Views if !entry.has_workgroups() => built_in(code, entry, BuiltIn::ViewIndex)?[0],
        Layering::Chosen if entry.model == ExecutionModel::Fragment => built_in(code, entry, BuiltIn::Layer)?[0],
        _ => zero,
    };
    let mut words_of = |built_ins: &[BuiltIn]| {
        built_ins.iter().map(|&which| built_in(code, entry, which)).collect::<Result<Vec<_>>>().map(|all| all.concat())
    };
    let [x, y, lane] = match entry.model {
        ExecutionModel::Vertex => {
            words_of(&[BuiltIn::VertexIndex, BuiltIn::InstanceIndex]).map(|it| [it[0], it[1], zero])?
        }
        ExecutionModel::Fragment => words_of(&[BuiltIn::FragCoord]).map(|it| [it[0], it[1], zero])?,
        ExecutionModel::Geometry => {
            words_of(&[BuiltIn::InvocationId, BuiltIn::PrimitiveId]).map(|it| [it[0], it[1], zero])?
        }
        ExecutionModel::TessellationControl => {
            words_of(&[BuiltIn::PrimitiveId, BuiltIn::InvocationId]).map(|it| [zero, it[0], it[1]])?
        }
        ExecutionModel::TessellationEvaluation => {
            let words = words_of(&[BuiltIn::PrimitiveId, BuiltIn::TessCoord])?;
            [place_in_patch(code, [words[1], words[2]]), words[0], zero]
        }
        _ => return words_of(&[BuiltIn::WorkgroupId, BuiltIn::LocalInvocationIndex]),
    };
    Ok(vec![x, y, layer, lane])
}

/// The bits of two coordinates as one word. They are rounded, since tessellators differ in the last places.
fn place_in_patch(code: &mut Builder, coordinates: [Id; 2]) -> Id {
    let float = code.module.declare(Op::TypeFloat, None, [32_u32.into()]);
    let [steps, half] = [PATCH_STEPS as f32, 0.5]
        .map(|number| code.module.declare(Op::Constant, Some(float), [number.to_bits().into()]));
    let [u, v] = coordinates.map(|bits| {
        let coordinate = code.value(Op::Bitcast, float, &[bits]);
        let scaled = code.value(Op::FMul, float, &[coordinate, steps]);
        let rounded = code.value(Op::FAdd, float, &[scaled, half]);
        code.word(Op::ConvertFToU, &[rounded])
    });
    code.step(u, v, PATCH_STEPS + 1)
}

impl Inserter<'_> {
    /// Uses each kind of arithmetic that the probes depend on.
    fn test_own_arithmetic(&self, code: &mut Builder) -> Result<()> {
        let (input, one, output) = (self.buffer.read_word(code, SELF_TEST)?, code.uint(1), code.uint(SELF_TEST + 1));
        let (fourfold, is_small) = (code.step(input, input, 3), code.test_with(Op::ULessThan, input, 7));
        let operands = [self.buffer.word(code, output), code.word(Op::Select, &[is_small, one, fourfold])];
        code.effect(Op::Store, &operands);
        Ok(())
    }

    fn claim_window(&self, code: &mut Builder) -> Result<()> {
        self.test_own_arithmetic(code)?;
        let identity = identity(code, &self.program.entry, self.probes.layering)?;
        let mut tests = Vec::new();
        for (word, &own) in (UNIT_ID..).zip(&identity[..3]) {
            let wanted = self.buffer.read_word(code, word)?;
            tests.push(code.test(Op::IEqual, &[own, wanted]));
        }
        let has_the_id = code.all(&tests);
        code.when(has_the_id, |code| {
            let [claims, row] = [CLAIMS, self.watch.layout.first_window()].map(|first| code.plus(identity[3], first));
            let (nth, row) = (self.buffer.count(code, claims), self.buffer.read_row(code, row)?);
            let is_the_one = code.test(Op::IEqual, &[nth, row[3]]);
            // The position is negative until the window begins.
            let own = [code.word(Op::SNegate, &[row[0]]), code.value_or_zero(is_the_one, row[1])?, row[2]];
            let Window { position, length, start } = self.window;
            [position, length, start].into_iter().zip(own).for_each(|(to, word)| code.effect(Op::Store, &[to, word]));
            Ok(())
        })
    }

    fn report_as_writer(&self, code: &mut Builder, has_position: bool) -> Result<()> {
        let has_written = code.load(self.watch.has_written)?;
        let has_written = code.test_with(Op::INotEqual, has_written, 0);
        code.when(has_written, |code| {
            let count = code.uint(WRITER_COUNT);
            let (nth, room) = (self.buffer.count(code, count), self.buffer.read_word(code, WRITER_ROOM)?);
            let fits = code.test(Op::ULessThan, &[nth, room]);
            code.when(fits, |code| {
                let [layer, position] = [BuiltIn::Layer, BuiltIn::Position]
                    .map(|which| if has_position { self.output(code, which) } else { Ok(Vec::new()) });
                let mut words = identity(code, &self.program.entry, self.probes.layering)?;
                words.push(code.load(self.watch.digest)?);
                words.extend(layer?);
                words.resize(8, code.uint(0));
                words.extend(position?);
                let (start, rows) = (self.buffer.read_word(code, WRITERS_START)?, self.buffer.rows_of(code, &words));
                let first = code.step(start, nth, WRITER_ROWS);
                self.buffer.write_rows(code, first, &rows);
                Ok(())
            })
        })
    }

    /// The words of a built-in output, if the stage has it.
    fn output(&self, code: &mut Builder, which: BuiltIn) -> Result<Vec<Id>> {
        let is_output = |&&id: &&Id| code.module.storage_class(id) == Some(StorageClass::Output);
        let mut outputs = self.program.entry.interface.iter().filter(is_output);
        let Some((variable, member)) = outputs.find_map(|&id| code.module.path_to_built_in(id, which)) else {
            return Ok(Vec::new());
        };
        let members = code.module.part_types(code.module.pointee(variable)?.1)?.unwrap_or_default();
        let pointer = member.map_or(variable, |member| {
            let (ty, member) =
                (code.module.pointer_type(StorageClass::Output, members[member as usize]), code.uint(member));
            code.value(Op::AccessChain, ty, &[variable, member])
        });
        let value = code.load(pointer)?;
        words_of(code, value)
    }

    fn write_chunk(&mut self, code: &mut Builder, points: std::ops::Range<PointId>) -> Result<()> {
        let mut words = vec![code.uint(points.start as u32 + 1)];
        for point in points.filter(|&point| self.probes.has(point)) {
            match (self.extra_words.remove(&point), self.program.points[point].id) {
                (None, Some(value)) => words.extend(words_of(code, value)?),
                (extra, _) => words.extend(extra.unwrap_or_default()),
            }
        }
        let rows = self.buffer.rows_of(code, &words);
        if !self.writers.contains_key(&rows.len()) {
            let (void, Window { position, length, start }) = (code.module.void_type(), self.window);
            let writer = code.function(void, &vec![self.buffer.row_type; rows.len()], |code, rows| {
                let (at, length) = (code.load(position)?, code.load(length)?);
                let (next, is_in_window) = (code.plus(at, rows.len() as u32), code.test(Op::ULessThan, &[at, length]));
                code.effect(Op::Store, &[position, next]);
                let write = |code: &mut Builder| {
                    let start = code.load(start)?;
                    let first = code.step(start, at, 1);
                    self.buffer.write_rows(code, first, rows);
                    Ok(())
                };
                code.when(is_in_window, write).map(|()| None)
            })?;
            self.writers.insert(rows.len(), writer);
        }
        code.call(self.writers[&rows.len()], &rows).map(drop)
    }

    /// Emits what has to come before the instruction of `number`.
    fn precede(&mut self, code: &mut Builder, place: &Place, number: PointId) -> Result<()> {
        let point = &self.program.points[number];
        let words = match point.action {
            Action::Store(_) | Action::Atomic(_) => {
                let value = match place.inst.op() {
                    Op::Store => Some(place.inst.id(1)),
                    Op::ImageWrite => Some(place.inst.id(2)),
                    Op::AtomicCompareExchange => Some(place.inst.id(4)),
                    _ => place.inst.ids().nth(3).filter(|_| place.inst.is_atomic()),
                };
                let read_row = |code: &mut Builder, row: u32| {
                    let row = code.uint(row);
                    self.buffer.read_row(code, row)
                };
                let is_small = point.operands.last().and_then(words_in).is_some();
                return self.watch.note(code, place, value.filter(|_| is_small), &read_row);
            }
            Action::Lanes => {
                let (entry, ballot) = (&self.program.entry, code.active_lanes());
                let subgroup = if entry.has_workgroups() {
                    built_in(code, entry, BuiltIn::SubgroupId)?
                } else {
                    vec![code.uint(0)]
                };
                [code.scalars(ballot)?, subgroup, built_in(code, entry, BuiltIn::SubgroupLocalInvocationId)?].concat()
            }
            Action::Neighbours(value) if self.probes.has(number) => {
                code.module.generated.reads_quads = true;
                let (ty, scope) = (code.module.type_of(value)?, code.uint(Scope::Subgroup as u32));
                let of_pixel = |pixel: u32| {
                    let pixel = code.uint(pixel);
                    let theirs = code.value(Op::GroupNonUniformQuadBroadcast, ty, &[scope, value, pixel]);
                    words_of(code, theirs)
                };
                (0..4).map(of_pixel).collect::<Result<Vec<_>>>()?.concat()
            }
            _ => return Ok(()),
        };
        self.extra_words.insert(number, words);
        Ok(())
    }
}
