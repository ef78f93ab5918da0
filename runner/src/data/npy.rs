//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use super::Array;
use crate::base::{Named, has_extension, size_of_file};
use crate::vocabulary::Scalar;

/// NumPy refuses a longer header too.
const MAX_HEADER_BYTES: u64 = 10_000;

pub(crate) fn is_npy(path: &Path) -> bool {
    has_extension(path, "npy")
}

/// One whose header has been read, and which has as many values as that says.
pub(crate) struct NpyFile<Stream = BufReader<File>> {
    pub len: usize,
    header: Header,
    values: Stream,
}

struct Header {
    scalar: Scalar,
    is_boolean: bool,
    is_big_endian: bool,
    is_column_major: bool,
    shape: Vec<u64>,
}

impl Header {
    fn read(file: &mut impl Read) -> io::Result<Self> {
        let mut next = |count: u64| {
            let mut bytes = Vec::new();
            file.take(count).read_to_end(&mut bytes).map(|_| bytes)
        };
        let width_of_length = match next(8)?[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => 2,
            [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => 4,
            _ => return Err(io::Error::other("it is no NumPy array")),
        };
        let length = next(width_of_length)?.iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
        let text = String::from_utf8_lossy(&next(length.min(MAX_HEADER_BYTES))?).into_owned();
        let unfit = || {
            io::Error::other(format!("it is no plain array of integers or floats: its header is {}", text.trim_end()))
        };
        Self::from_dictionary(&text.replace('"', "'").replace(' ', "")).ok_or_else(unfit)
    }

    /// Such as `{'descr':'<f4','fortran_order':False,'shape':(2,3),}`.
    fn from_dictionary(text: &str) -> Option<Self> {
        let between = |start: &str, end: char| Some(text.split_once(start)?.1.split_once(end)?.0);
        let (order, ty) = between("'descr':'", '\'')?.split_at_checked(1)?;
        let (kind, width) = ty.split_at_checked(1)?;
        let width = width.parse().ok()?;
        let scalar = match kind {
            "f" => Scalar::float(width),
            "i" => Scalar::integer(width, true),
            "u" | "b" => Scalar::integer(width, false),
            _ => None,
        };
        let sides = between("'shape':(", ')')?.split_terminator(',');
        Some(Self {
            scalar: scalar?,
            is_boolean: kind == "b",
            is_big_endian: order == ">",
            is_column_major: text.contains("'fortran_order':True"),
            shape: sides.map(|side| side.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

impl NpyFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::new(size_of_file(path)?, BufReader::new(File::open(path)?))
    }
}

impl<Stream: Read + Seek> NpyFile<Stream> {
    /// `values` is at the start of a file of `size` bytes.
    pub fn new(size: u64, mut values: Stream) -> io::Result<Self> {
        let header = Header::read(&mut values)?;
        let width = header.scalar.size();
        let present = size.saturating_sub(values.stream_position()?);
        let needed = header.shape.iter().fold(width as u64, |so_far, &side| so_far.saturating_mul(side));
        if present != needed {
            return Err(io::Error::other(format!(
                "its header promises {needed} bytes of values, and it has {present}"
            )));
        }
        Ok(Self { len: needed as usize / width, header, values })
    }

    /// In row-major order. `most_bytes` is the size of what it is for.
    pub fn read(mut self, most_bytes: usize) -> io::Result<Array> {
        let width = self.header.scalar.size();
        if self.len > most_bytes {
            return Err(io::Error::other(format!("its {} values are too many for {most_bytes} bytes", self.len)));
        }
        let mut bytes = vec![0; self.len * width];
        self.values.read_exact(&mut bytes)?;
        if self.header.is_big_endian {
            bytes.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        if self.header.is_column_major {
            let stored_at = |nth: usize| {
                let axes = self.header.shape.iter().rev().map(|&side| side as usize);
                axes.fold((0, nth), |(position, rest), side| (position * side + rest % side, rest / side)).0
            };
            bytes = (0..self.len).flat_map(|nth| &bytes[stored_at(nth) * width..][..width]).copied().collect();
        }
        let mut array = Array::new(self.header.scalar, &bytes);
        array.shape = self.header.shape.iter().map(|&side| side as usize).collect();
        array.is_boolean = self.header.is_boolean;
        Ok(array)
    }
}

impl Array {
    /// As a file of version 1 with one axis.
    pub fn to_npy(&self) -> Vec<u8> {
        const HEADER_BYTES: u16 = 118;
        let width = self.scalar.size();
        // NumPy has the same letters: `f`, `i` and `u`.
        let kind = &self.scalar.name()[..1];
        let order = if width == 1 { '|' } else { '<' };
        let len = self.bytes().len() / width;
        let fields = format!("{{'descr': '{order}{kind}{width}', 'fortran_order': False, 'shape': ({len},), }}");
        let header = format!("{fields:<room$}\n", room = usize::from(HEADER_BYTES) - 1);
        [b"\x93NUMPY\x01\x00", &HEADER_BYTES.to_le_bytes()[..], header.as_bytes(), self.bytes()].concat()
    }
}
