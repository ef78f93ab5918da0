//! Operations that ran one after another, with what memory held before and after them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use shadecheck_layer::spool::{Capture, Held, Image, Operation, Part, Piece, Range, State, Subresource};

use crate::vocabulary::Format;
use crate::vocabulary::graphics::TextureFormat;

pub(super) type Bytes = Rc<Vec<u8>>;

/// A capture, or a part of one.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Span {
    pub operations: Vec<Operation>,
    pub state: State,
    pub(super) setting: Rc<Setting>,
    pub(super) before: Contents,
    pub(super) after: Contents,
}

/// What all parts of a capture share.
pub(super) struct Setting {
    /// Where its modules are.
    pub folder: PathBuf,
    pub is_robust: bool,
    pub images: BTreeMap<u64, Image>,
    pub addressable: Vec<RangeInclusive<u64>>,
}

/// Some of the program's memory. A copy shares the bytes until it is changed.
#[derive(Clone, Default)]
pub(super) struct Contents {
    /// By memory and start. No two overlap.
    pub bytes: BTreeMap<(u64, u64), Bytes>,
    /// As a device stores them, but each depth is a 32-bit float.
    pub texels: BTreeMap<Subresource, Bytes>,
}

impl Span {
    /// `data` is the capture's, and `folder` has its modules.
    pub fn new(capture: Capture, data: &[u8], folder: &Path) -> Self {
        let Capture { is_robust, state, operations, images, addressable, before, after, .. } = capture;
        let [before, after] = [before, after].map(|pieces| Contents::new(&pieces, data, &images));
        let setting = Rc::new(Setting { folder: folder.to_owned(), is_robust, images, addressable });
        Self { operations, state, setting, before, after }
    }

    /// Whether it is one operation, and all that this may write is known both before and after it.
    pub fn stands_alone(&self) -> bool {
        let is_in = |part: Part, contents: &Contents| match part {
            Part::Bytes(range) => range.size == 0 || contents.get(range).is_some(),
            Part::Texels(view) => {
                view.subresources(&self.setting.images[&view.image]).iter().all(|it| contents.texels.contains_key(it))
            }
        };
        let is_known =
            |&(part, is_written): &(Part, bool)| !is_written || (is_in(part, &self.before) && is_in(part, &self.after));
        matches!(&self.operations[..], [only] if only.work.parts().iter().all(is_known))
    }
}

impl Contents {
    fn new(pieces: &[Piece], data: &[u8], images: &BTreeMap<u64, Image>) -> Self {
        let mut contents = Self::default();
        for &Piece { of, at, size } in pieces {
            let bytes = &data[at as usize..][..size as usize];
            match of {
                Held::Bytes { memory, start } => contents.bytes.insert((memory, start), Rc::new(bytes.to_vec())),
                Held::Texels(it) if it.is_stencil => contents.texels.insert(it, Rc::new(bytes.to_vec())),
                Held::Texels(it) => {
                    contents.texels.insert(it, Rc::new(with_float_depths(images[&it.image].format, bytes)))
                }
            };
        }
        contents
    }

    /// The key of the piece that has all of `range`, and where it is in that.
    fn find(&self, range: &Range) -> Option<((u64, u64), std::ops::Range<usize>)> {
        let (&key, bytes) = self.bytes.range((range.memory, 0)..=(range.memory, range.start)).next_back()?;
        let within = (range.start - key.1) as usize..(range.end() - key.1) as usize;
        (within.end <= bytes.len()).then_some((key, within))
    }

    pub fn get(&self, range: &Range) -> Option<&[u8]> {
        self.find(range).map(|(key, within)| &self.bytes[&key][within])
    }

    pub fn get_mut(&mut self, range: &Range) -> Option<&mut [u8]> {
        let (key, within) = self.find(range)?;
        Some(&mut Rc::make_mut(self.bytes.get_mut(&key)?)[within])
    }

    /// What could not be copied counts as zeros.
    pub fn read(&self, range: &Range) -> Vec<u8> {
        self.get(range).map_or_else(|| vec![0; range.size as usize], <[u8]>::to_vec)
    }

    pub fn write(&mut self, range: &Range, bytes: &[u8]) {
        match self.get(range).map(|own| own == bytes) {
            Some(true) => {}
            Some(false) => self.get_mut(range).into_iter().for_each(|own| own.copy_from_slice(bytes)),
            None => _ = self.bytes.insert((range.memory, range.start), Rc::new(bytes.to_vec())),
        }
    }
}

pub(super) fn format_of(number: i32) -> Result<Format, String> {
    Format::numbered(number)
        .ok_or_else(|| format!("a case cannot have the format {:?}", ash::vk::Format::from_raw(number)))
}

pub(super) fn with_float_depths(format: i32, texels: &[u8]) -> Vec<u8> {
    let fraction = |steps: u32, bits: u32| ((f64::from(steps) / f64::from((1_u32 << bits) - 1)) as f32).to_le_bytes();
    match Format::numbered(format).map(Format::in_wgpu) {
        Some(TextureFormat::Depth16Unorm) => {
            texels.as_chunks().0.iter().flat_map(|&it| fraction(u16::from_le_bytes(it).into(), 16)).collect()
        }
        Some(TextureFormat::Depth24Plus | TextureFormat::Depth24PlusStencil8) => {
            texels.as_chunks().0.iter().flat_map(|&it| fraction(u32::from_le_bytes(it) & 0xff_ffff, 24)).collect()
        }
        _ => texels.to_vec(),
    }
}
