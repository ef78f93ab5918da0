//! Each buffer's layout, size and first contents.

use std::ops::Range;
use std::path::PathBuf;

use super::BufferId;
use super::addresses::{self, Address};
use super::given::GivenBytes;
use crate::base::{At, Parsed, read_bytes};
use crate::case::{BufferSpec, Case};
use crate::data::{Encoder, Layout, NpyFile, Poison, WrittenAddress, is_npy, runtime_len_of};
use crate::format::Generator;
use crate::vocabulary::{Format, Scalar};

pub(crate) struct Buffer {
    pub name: String,
    pub bytes: Vec<u8>,
    /// The places in `bytes` that hold addresses.
    pub addresses: Vec<Address>,
    /// Whether the case takes its own address.
    pub is_addressed: bool,
    /// Whether any step binds it as a texel buffer.
    pub holds_texels: bool,
    /// Whether any binds it as a storage texel buffer, which fewer formats can be.
    pub stores_texels: bool,
    /// What the device must allocate for every binding to fit.
    pub padded_size: u64,
    /// Whether the case gives every scalar a value. It is known once the buffer is filled.
    pub is_fully_initialized: bool,
    /// How expectations view it: by its `type`, or as the latest step to bind all of it did.
    pub(super) layout: Layout,
    has_own_type: bool,
    /// The layout that its first contents go by.
    first_layout: Layout,
    /// Whether a block, a pointer or a copy may lay it out otherwise, and so read the padding of its first contents.
    pub(super) has_other_views: bool,
    is_filled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BufferRange {
    pub buffer: BufferId,
    pub offset: u64,
    /// What the case binds, and what indices are checked against.
    pub size: u64,
    /// Rounded up to whole words, and to the least that the shader's declaration takes.
    pub padded_size: u64,
    /// Whether the shader reads the length of an array that this padding would lengthen.
    pub is_padding_visible: bool,
    /// Present for a texel buffer.
    pub texels: Option<Format>,
}

impl BufferRange {
    pub fn bytes(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.size) as usize
    }

    pub fn texel_size(&self) -> u64 {
        self.texels.and_then(|format| format.block_copy_size(None)).map_or(1, u64::from)
    }

    pub fn texel_count(&self) -> u64 {
        self.size / self.texel_size()
    }
}

impl Buffer {
    pub(super) fn new(spec: &BufferSpec, layout: Layout, is_addressed: bool) -> Parsed<Self> {
        require_fitting_file(spec, &layout)?;
        let size = layout.size();
        Ok(Self {
            name: spec.name.value.clone(),
            // These take no memory until they are written.
            bytes: vec![0; size],
            addresses: Vec::new(),
            is_addressed,
            holds_texels: false,
            stores_texels: false,
            padded_size: (size as u64).max(1).next_multiple_of(4),
            first_layout: layout.clone(),
            has_other_views: is_addressed,
            is_filled: false,
            is_fully_initialized: false,
            layout,
            has_own_type: spec.scalar.is_some(),
        })
    }

    /// Gives it its first contents, unless it has them.
    pub(super) fn fill(&mut self, case: &Case, spec: &BufferSpec) -> Parsed<()> {
        if std::mem::replace(&mut self.is_filled, true) {
            return Ok(());
        }
        let mut written = Vec::new();
        self.bytes = contents(spec, &self.first_layout, Poison::Usual, &mut written)?;
        self.addresses = addresses::resolve(case, &written)?;
        self.is_fully_initialized = match (&spec.data, &spec.generator) {
            (None, None) => spec.file.is_some() || self.bytes.is_empty(),
            (None, Some(Generator::Fill(value))) if !value.is_list() && !value.is_table() => true,
            (None, Some(Generator::Series(_) | Generator::Random(_))) => true,
            // A table can leave a member out. Few cases have a value that equals the poison.
            _ => {
                let mut looks_given = true;
                self.first_layout.for_each_scalar(0, &mut |at, scalar| {
                    looks_given &= !Poison::Usual.fills(&self.bytes[at..at + scalar.size()], at)
                });
                looks_given || self.given_bytes(spec)?.has_all_of(&self.first_layout)
            }
        };
        Ok(())
    }

    /// Whether a shader can read a byte that the case gives no value.
    pub fn has_readable_gaps(&self) -> bool {
        !self.is_fully_initialized || self.has_readable_padding()
    }

    pub fn has_readable_padding(&self) -> bool {
        self.has_other_views
            && !self.has_own_type
            && self.first_layout.sum_over_scalars(Scalar::size) < self.bytes.len()
    }

    pub(super) fn note_view(&mut self, offset: u64, layout: &Layout) {
        self.has_other_views |= offset > 0 || !layout.fitted_to(self.bytes.len()).is_like(&self.first_layout);
    }

    pub fn given_bytes(&self, spec: &BufferSpec) -> Parsed<GivenBytes> {
        if !self.has_readable_gaps() {
            return Ok(GivenBytes::all(self.bytes.len()));
        }
        let inverted = contents(spec, &self.first_layout, Poison::Inverted, &mut Vec::new())?;
        Ok(GivenBytes::of(&self.bytes, &inverted, &self.addresses))
    }

    /// Its first contents with the poison inverted. Absent if the case gives every byte.
    pub fn with_poison_inverted(&self, spec: &BufferSpec) -> Parsed<Option<Vec<u8>>> {
        let inverted = contents(spec, &self.first_layout, Poison::Inverted, &mut Vec::new())?;
        Ok(Some(inverted).filter(|inverted| *inverted != self.bytes))
    }

    /// The elements of its runtime-sized array.
    pub fn runtime_len(&self) -> Option<usize> {
        self.layout.fitted_to(self.bytes.len()).runtime_array().map(|(_, array)| array.len)
    }

    pub(super) fn note_binding(&mut self, range: BufferRange, layout: Option<&Layout>) {
        self.padded_size = self.padded_size.max(range.offset + range.padded_size);
        self.holds_texels |= range.texels.is_some();
        let whole = layout.map(|layout| layout.fitted_to(self.bytes.len()));
        // A view that leaves values out would let `all` and `unchanged` overlook them.
        let covers_all = |layout: &Layout| range.offset == 0 && layout.size() >= self.layout.extent();
        if let Some(layout) = whole.filter(|layout| !self.has_own_type && covers_all(layout)) {
            self.layout = layout;
        }
    }
}

/// `bytes`, with the values of a NumPy file laid out in them.
pub(super) fn array_file(file: &At<PathBuf>, layout: &Layout, mut bytes: Vec<u8>) -> Parsed<Vec<u8>> {
    let array = NpyFile::open(&file.value)
        .and_then(|opened| opened.read(layout.size()))
        .map_err(|error| file.unreadable(error))?;
    array
        .write(layout, &mut bytes)
        .map_err(|why| file.problem(format!("{} will not do: {why}", file.value.display())))?;
    Ok(bytes)
}

/// How many elements of `layout`'s runtime-sized array a file has.
fn elements_in_file(spec: &BufferSpec, layout: &Layout) -> Parsed<Option<usize>> {
    let Some((start, array)) = layout.runtime_array() else { return Ok(None) };
    let in_bytes = |size: usize| size.saturating_sub(start) / array.stride.max(1);
    let Some(file) = spec.file.as_ref().filter(|file| is_npy(&file.value)) else {
        return Ok(file_size(spec)?.map(in_bytes));
    };
    let len = NpyFile::open(&file.value).map_err(|error| file.unreadable(error))?.len;
    let header = layout.clone().with_runtime_len(0).scalar_count();
    let in_scalars = len.saturating_sub(header).div_ceil(array.element.scalar_count().max(1));
    Ok(Some(if layout.only_scalar().is_some() { in_scalars } else { in_bytes(len) }))
}

/// Of a file of raw bytes.
fn file_size(spec: &BufferSpec) -> Parsed<Option<usize>> {
    let Some(file) = spec.file.as_ref().filter(|file| !is_npy(&file.value)) else { return Ok(None) };
    let metadata = file.value.metadata().map_err(|error| file.unreadable(error))?;
    Ok(Some(metadata.len().try_into().unwrap_or(usize::MAX)))
}

pub(super) fn with_length(spec: &BufferSpec, layout: Layout, default: Option<usize>) -> Parsed<Layout> {
    let stated = spec.len.as_ref().map(|len| usize::try_from(len.value).unwrap_or(usize::MAX));
    if layout.runtime_array().is_none() {
        let fixed = layout.main_sequence().filter(|(_, it)| it.is_array()).map(|(_, it)| it.len);
        return match &spec.len {
            Some(len) if stated != fixed => {
                let size = fixed
                    .map_or_else(|| "no runtime-sized array".to_owned(), |fixed| format!("a fixed length of {fixed}"));
                Err(len.problem(format!("the shader gives this buffer {size}; leave `len` out, or give a `type`")))
            }
            _ => Ok(layout),
        };
    }
    let listed =
        spec.data.as_ref().and_then(|data| runtime_len_of(&layout, data)).map(|list| list.list()).transpose()?;
    let in_file = elements_in_file(spec, &layout)?;
    let len = stated.or(listed.map(<[_]>::len)).or(in_file).or(default);
    let missing = || spec.name.problem("this buffer has a runtime-sized array; give its `len`, or its `data`");
    Ok(layout.clone().with_runtime_len(len.ok_or_else(missing)?))
}

fn require_fitting_file(spec: &BufferSpec, layout: &Layout) -> Parsed<()> {
    match (&spec.file, file_size(spec)?) {
        (Some(file), Some(size)) if !(layout.extent()..=layout.size()).contains(&size) => {
            Err(file.problem(format!("this file has {size} bytes, where the buffer's layout takes {}", layout.size())))
        }
        _ => Ok(()),
    }
}

fn contents(
    spec: &BufferSpec,
    layout: &Layout,
    poison: Poison,
    addresses: &mut Vec<WrittenAddress>,
) -> Parsed<Vec<u8>> {
    let mut bytes = poison.bytes(layout.size());
    if let Some(file) = &spec.file {
        if is_npy(&file.value) {
            return array_file(file, layout, bytes);
        }
        let read = read_bytes(&file.value, bytes.len() as u64).map_err(|error| file.unreadable(error))?;
        bytes.iter_mut().zip(read).for_each(|(byte, read)| *byte = read);
    }
    if let Some(generator) = &spec.generator {
        // Beside a header in `data`, it fills only the array.
        match layout.runtime_array().filter(|_| spec.data.is_some()) {
            Some((start, array)) => generator.generate(&Layout::Sequence(array.clone()), &mut bytes[start..])?,
            None => generator.generate(layout, &mut bytes)?,
        }
    }
    if let Some(data) = &spec.data {
        Encoder::with_addresses(&mut bytes, addresses).whole(layout, 0, data)?;
    }
    Ok(bytes)
}
