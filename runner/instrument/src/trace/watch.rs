//! Shader code that tells which invocations write to some memory. A store only compares and hashes, with no branch.

use super::buffer::{TraceLayout, WATCHES_ALL, WATCHES_PART};
use super::program::{Program, Space};
use super::shapes::{Part, matrix_access, scalars};
use crate::analysis::Place;
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Instruction, Type};
use crate::model::Result;
use crate::record::Builder;

/// The words of a number, an address or anything made of those.
pub(super) fn words_of(code: &mut Builder, value: Id) -> Result<Vec<Id>> {
    let ty = code.module.type_of(value)?;
    if code.module.is_address_type(ty) {
        let pair = code.module.uint_vector_type(2);
        code.module.generated.reads_addresses = true;
        let halves = code.value(Op::Bitcast, pair, &[value]);
        return code.scalars(halves);
    }
    if !matches!(code.module.ty(ty)?, Type::Struct { .. } | Type::Array { .. }) {
        return Ok(code.scalar_words(value)?.into_iter().flat_map(|(_, words)| words).collect());
    }
    let parts = code.parts(value)?.unwrap_or_default();
    Ok(parts.into_iter().map(|part| words_of(code, part)).collect::<Result<Vec<_>>>()?.concat())
}

pub(super) struct Watch<'a> {
    pub program: &'a Program,
    pub layout: TraceLayout,
    /// An invocation's own variables: whether it has written there, and a hash of what.
    pub has_written: Id,
    pub digest: Id,
}

/// Loads the four words of a row of the trace buffer.
pub(super) type RowReader<'a> = &'a dyn Fn(&mut Builder, u32) -> Result<Vec<Id>>;

impl Watch<'_> {
    /// Emits what has to precede the store or the atomic at `place`. `value` is absent if it is not to be hashed.
    pub fn note(&self, code: &mut Builder, place: &Place, value: Option<Id>, row: RowReader) -> Result<()> {
        let Some((watch, is_within)) = self.test(code, place, row)? else { return Ok(()) };
        let mut ways = vec![code.test_with(Op::IEqual, watch, WATCHES_ALL)];
        let is_of_part = [code.test_with(Op::IEqual, watch, WATCHES_PART), code.all(&is_within)];
        ways.push(code.all(&is_of_part));
        let is_watched = code.any(&ways);
        let (earlier, one) = (code.load(self.digest)?, code.uint(1));
        let words = value.map(|value| words_of(code, value)).transpose()?.unwrap_or_default();
        let digest = words.into_iter().chain([one]).fold(earlier, |hash, word| code.mixed(hash, word));
        let has_written = code.load(self.has_written)?;
        for (variable, new, old) in [(self.digest, digest, earlier), (self.has_written, one, has_written)] {
            let chosen = code.word(Op::Select, &[is_watched, new, old]);
            code.effect(Op::Store, &[variable, chosen]);
        }
        Ok(())
    }

    /// The last word of the access's watch, and the tests of whether it meets the part that the others give.
    fn test(&self, code: &mut Builder, place: &Place, row: RowReader) -> Result<Option<(Id, Vec<Id>)>> {
        use StorageClass::{Output, PhysicalStorageBuffer, StorageBuffer, TaskPayloadWorkgroupEXT, Uniform};
        let inst = place.inst;
        let watch_of = |root: Id| {
            let is_it =
                |variable: &super::Variable| variable.id == root && matches!(variable.space, Space::Resource(_));
            self.program.variables.iter().position(is_it).map(|position| position as u32)
        };
        let whole = |code: &mut Builder, watch: u32| Ok(Some((row(code, watch)?[3], Vec::new())));
        let coordinate = (inst.op() == Op::ImageWrite).then(|| inst.id(1));
        if let Some(coordinate) = coordinate.or(place.pointers.texel_pointer(inst).map(|texel| texel.id(1))) {
            let images = place.pointers.descriptors_used_by(code.module, inst)?.unwrap_or_default();
            let Some(watch) = images.first().and_then(|image| watch_of(image.root)) else {
                return whole(code, self.layout.any_watch());
            };
            let watch = row(code, watch)?;
            let axes = words_of(code, coordinate)?.into_iter().zip(&watch[..3]);
            return Ok(Some((watch[3], axes.map(|(own, &wanted)| code.test(Op::IEqual, &[own, wanted])).collect())));
        }
        let (watch, start, part) = match code.module.storage_class(inst.id(0)) {
            Some(Output | TaskPayloadWorkgroupEXT) => return whole(code, self.layout.output_watch()),
            Some(PhysicalStorageBuffer) => {
                (self.layout.address_watch(), words_of(code, inst.id(0))?[0], Part::pointee(code.module, inst.id(0))?)
            }
            Some(StorageBuffer | Uniform) => {
                let pointer = place.pointers.resolve(code.module, inst.id(0))?;
                let Some(watch) = watch_of(pointer.root) else { return whole(code, self.layout.any_watch()) };
                let root = Part::pointee(code.module, pointer.root)?;
                let (chain, part) = root.chain(code.module, pointer.root, pointer.parts().skip(1))?;
                let mut start = code.uint(chain.offset as u32);
                for (index, stride) in chain.links.iter().filter_map(|link| Some((link.index, link.stride?))) {
                    let index = code.low_word(index)?;
                    start = code.step(start, index, stride as u32);
                }
                (watch, start, part)
            }
            _ => return Ok(None),
        };
        if inst.op() == Op::CooperativeMatrixStoreKHR {
            let watch = row(code, watch)?;
            return Ok(Some((watch[3], is_in_matrix(code, inst, start, watch[0])?)));
        }
        let size = scalars(code.module, part)?.into_iter().map(|(kind, offset)| offset + kind.bytes()).max();
        let (watch, end) = (row(code, watch)?, code.plus(start, size.unwrap_or(0) as u32));
        Ok(Some((
            watch[3],
            vec![code.test(Op::ULessThan, &[start, watch[1]]), code.test(Op::UGreaterThan, &[end, watch[0]])],
        )))
    }
}

/// The tests of whether the cooperative matrix that `inst` stores from the byte `start` on has the byte `wanted`.
fn is_in_matrix(code: &mut Builder, inst: &Instruction, start: Id, wanted: Id) -> Result<Vec<Id>> {
    let (access, stride) = matrix_access(code.module, inst)?;
    let Some(lines) = access.matrix else { return Ok(Vec::new()) };
    let (stride, distance) = (code.low_word(stride)?, code.word(Op::ISub, &[wanted, start]));
    let stride = code.word_with(Op::IMul, stride, lines.stride_unit as u32);
    let [line, within] = [Op::UDiv, Op::UMod].map(|op| code.word(op, &[distance, stride]));
    let line_bytes = access.offsets.len() as u64 * lines.element.bytes();
    Ok([(line, lines.count), (within, line_bytes)]
        .map(|(at, end)| code.test_with(Op::ULessThan, at, end as u32))
        .into())
}
