//! Whether the texel that an instruction names exists. The host gives the sizes, since a query
//! through a non-uniform descriptor index is unreliable.

use super::descriptors::{safe_index, slot_of};
use super::outline::Inside;
use crate::analysis::Place;
use crate::ir::spirv::{Dim, ImageOperands, Op};
use crate::ir::{Id, Module, Operand, Pointer, Type, malformed};
use crate::model::{Access, Input, Result, TEXTURE_WORDS};
use crate::record::Builder;

/// An instruction that reads or writes one texel.
pub(crate) struct TexelAccess {
    pub access: Access,
    pub coordinate: Id,
    offset: Option<Id>,
    level: Option<Id>,
    sample: Option<Id>,
    /// The axes that shrink from one level to the next.
    axes: usize,
    /// Whether a layer or a cube's face follows them.
    is_layered: bool,
}

pub(crate) struct TexelCheck {
    pub in_range: Id,
    /// Where it is among the texels of its level, or among their samples.
    pub position: Id,
    pub detail: Vec<Id>,
}

impl TexelAccess {
    pub fn of(module: &Module, place: &Place) -> Result<Option<Self>> {
        let texel_pointer = place.pointers.texel_pointer(place.inst);
        let (access, inst, image) = match (place.inst.op(), texel_pointer) {
            (_, Some(pointer)) => (Access::Atomic, pointer, module.pointee(pointer.id(0))?.1),
            (Op::ImageFetch | Op::ImageRead, _) => (Access::Read, place.inst, module.type_of(place.inst.id(0))?),
            (Op::ImageWrite, _) => (Access::Write, place.inst, module.type_of(place.inst.id(0))?),
            _ => return Ok(None),
        };
        let image = module
            .global(image)
            .filter(|ty| ty.op() == Op::TypeImage)
            .ok_or_else(|| malformed("a texel is not an image's"))?;
        let (axes, has_faces) = match image.operands.get(1) {
            Some(Operand::Dim(Dim::Dim1D | Dim::DimBuffer)) => (1, false),
            Some(Operand::Dim(Dim::Dim2D | Dim::DimRect)) => (2, false),
            Some(Operand::Dim(Dim::Dim3D)) => (3, false),
            Some(Operand::Dim(Dim::DimCube)) => (2, true),
            _ => return Ok(None),
        };
        // The optional operands follow their mask, in the order of its bits.
        let mut rest = inst.operands.iter().skip_while(|operand| !matches!(operand, Operand::ImageOperands(_)));
        let mask = if let Some(Operand::ImageOperands(mask)) = rest.next() { *mask } else { ImageOperands::empty() };
        let mut take = |flags| mask.intersects(flags).then(|| Id::of(rest.next()?)).flatten();
        let level = take(ImageOperands::LOD);
        let offset = take(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET);
        let sample = take(ImageOperands::SAMPLE).or(texel_pointer.map(|pointer| pointer.id(2)));
        let is_layered = axes < 3 && (has_faces || image.literal(3) == Some(1));
        Ok(Some(Self { access, coordinate: inst.id(1), offset, level, sample, axes, is_layered }))
    }

    /// How many components of its coordinate count.
    pub fn dimensions(&self) -> usize {
        self.axes + usize::from(self.is_layered)
    }

    /// The values that say which texel it is.
    pub fn coordinates(&self) -> impl Iterator<Item = Id> {
        [Some(self.coordinate), self.offset, self.level, self.sample].into_iter().flatten()
    }

    pub fn check(&self, code: &mut Builder, place: &Place, image: &Pointer, inside: &Inside) -> Result<TexelCheck> {
        let zero = code.uint(0);
        let [width, height, depth, levels, samples] = bound_sizes(code, place, image, inside)?;
        let mut word = |id: Option<Id>| id.map_or(Ok(zero), |id| code.low_word(inside.get(id)));
        let level = word(self.level)?;
        let sample = word(self.sample)?;
        let has_level = code.test(Op::ULessThan, &[level, levels]);
        let shift = code.word(Op::Select, &[has_level, level, zero]);
        let has_sample = code.test(Op::ULessThan, &[sample, samples]);
        let mut in_range = code.test(Op::LogicalAnd, &[has_level, has_sample]);
        let dimensions = self.dimensions();
        let mut coordinate = [zero; 3];
        let mut size = [zero; 3];
        for axis in 0..dimensions {
            coordinate[axis] = component(code, inside.get(self.coordinate), axis)?;
            size[axis] = depth;
            if axis < self.axes {
                if let Some(offset) = self.offset {
                    let offset = component(code, inside.get(offset), axis)?;
                    coordinate[axis] = code.word(Op::IAdd, &[coordinate[axis], offset]);
                }
                let shrunk = code.word(Op::ShiftRightLogical, &[[width, height, depth][axis], shift]);
                size[axis] = code.at_least_one(shrunk);
            }
            let is_inside = code.test(Op::ULessThan, &[coordinate[axis], size[axis]]);
            in_range = code.test(Op::LogicalAnd, &[in_range, is_inside]);
        }
        let shape = [code.uint(dimensions as u32), code.uint(self.is_layered.into())];
        let position = (0..dimensions).rev().fold(zero, |above, axis| {
            let before = code.word(Op::IMul, &[above, size[axis]]);
            code.word(Op::IAdd, &[before, coordinate[axis]])
        });
        let position = if self.sample.is_some() {
            let first_sample = code.word(Op::IMul, &[position, samples]);
            code.word(Op::IAdd, &[first_sample, sample])
        } else {
            position
        };
        Ok(TexelCheck {
            in_range,
            position,
            detail: [&shape[..], &coordinate, &size, &[level, levels, sample, samples]].concat(),
        })
    }
}

fn bound_sizes(code: &mut Builder, place: &Place, image: &Pointer, inside: &Inside) -> Result<[Id; TEXTURE_WORDS]> {
    let table = code.input(Input::TextureSizes { slot: slot_of(code.module, image)? })?;
    let index = safe_index(code, (place, inside), image)?;
    let row = code.step(table, index, TEXTURE_WORDS as u32);
    let mut words = [Id::NONE; TEXTURE_WORDS];
    for (offset, word) in (0..).zip(&mut words) {
        let position = code.plus(row, offset);
        *word = code.read_record(position)?;
    }
    Ok(words)
}

fn component(code: &mut Builder, value: Id, axis: usize) -> Result<Id> {
    let scalar = if matches!(code.module.value_type(value)?, Type::Vector { .. }) {
        code.component(value, axis as u32)?
    } else {
        value
    };
    code.low_word(scalar)
}
