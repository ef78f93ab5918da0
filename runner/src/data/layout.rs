//! Where the scalars of a type lie in memory.

use std::ops::Range;
use std::rc::Rc;

use crate::vocabulary::Scalar;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Scalar(Scalar),
    Sequence(Sequence),
    /// `size` includes any padding at the end.
    Struct {
        members: Vec<Member>,
        size: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub name: String,
    pub offset: usize,
    pub layout: Layout,
    /// Present for a pointer, or an array of them. Its layout is that of a `u64`.
    pub pointee: Option<Pointee>,
}

/// What a pointer points to. It is worked out when asked for, since a type may point to itself.
#[derive(Clone, derive_more::Debug)]
#[debug("Pointee")]
pub(crate) struct Pointee(pub Rc<dyn Fn() -> Result<PointedTo, String>>);

pub(crate) struct PointedTo {
    pub layout: Layout,
    /// The bytes from one such value to the next, if the pointer says.
    pub stride: Option<usize>,
}

/// It makes no difference to the bytes of the pointer itself.
impl PartialEq for Pointee {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Pointee {}

/// An array, a vector, or a matrix as its columns. A row-major matrix has the two strides swapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sequence {
    pub shape: Shape,
    pub element: Box<Layout>,
    pub len: usize,
    pub stride: usize,
    /// The index of the first element, where this is a range of a longer sequence.
    pub first: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Array,
    /// An array as long as its buffer allows. Reflection gives it no elements.
    RuntimeArray,
    /// Some elements of another sequence.
    Range,
    Vector,
    Matrix,
    /// A texture's texels along x, its rows along y, or its layers.
    Axis,
    /// A texel's channels.
    Texel,
}

/// Scalars of one type, side by side.
pub(crate) struct ScalarRun {
    /// The number of scalars before the first.
    pub nth: usize,
    pub scalar: Scalar,
    pub bytes: Range<usize>,
}

impl Sequence {
    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array | Shape::RuntimeArray | Shape::Range | Shape::Axis)
    }
}

impl Layout {
    pub fn sequence(shape: Shape, element: Self, len: usize, stride: usize) -> Self {
        Self::Sequence(Sequence { shape, element: Box::new(element), len, stride, first: 0 })
    }

    pub fn vector(scalar: Scalar, len: usize) -> Self {
        Self::sequence(Shape::Vector, Self::Scalar(scalar), len, scalar.size())
    }

    /// A tightly packed array with no elements yet.
    pub fn packed(scalar: Scalar) -> Self {
        Self::sequence(Shape::RuntimeArray, Self::Scalar(scalar), 0, scalar.size())
    }

    /// The bytes up to the end of the last scalar.
    pub fn extent(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Sequence(Sequence { len: 0, .. }) => 0,
            Self::Sequence(it) => (it.len - 1).saturating_mul(it.stride).saturating_add(it.element.extent()),
            Self::Struct { members, .. } => {
                members.iter().map(|member| member.offset.saturating_add(member.layout.extent())).max().unwrap_or(0)
            }
        }
    }

    /// The bytes taken, with the padding at the end.
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Sequence(it) => it.len.saturating_mul(it.stride).max(self.extent()),
            Self::Struct { members, size } => {
                let ends = members.iter().map(|member| member.offset.saturating_add(member.layout.size()));
                // Padding behind a runtime-sized array would pass for more elements.
                ends.max().unwrap_or(0).max(if self.runtime_array().is_some() { 0 } else { *size })
            }
        }
    }

    pub fn scalar_count(&self) -> usize {
        self.sum_over_scalars(|_| 1)
    }

    /// Without visiting each element of an array.
    pub fn sum_over_scalars(&self, term: fn(Scalar) -> usize) -> usize {
        match self {
            Self::Scalar(scalar) => term(*scalar),
            Self::Sequence(it) => it.len.saturating_mul(it.element.sum_over_scalars(term)),
            Self::Struct { members, .. } => members.iter().map(|member| member.layout.sum_over_scalars(term)).sum(),
        }
    }

    /// Visits each scalar in the order in which a case writes them.
    pub fn for_each_scalar(&self, offset: usize, visit: &mut impl FnMut(usize, Scalar)) {
        match self {
            Self::Scalar(scalar) => visit(offset, *scalar),
            Self::Sequence(it) => (0..it.len).for_each(|i| it.element.for_each_scalar(offset + i * it.stride, visit)),
            Self::Struct { members, .. } => {
                members.iter().for_each(|member| member.layout.for_each_scalar(offset + member.offset, visit));
            }
        }
    }

    /// The same as far as the first error. `visit` gets each scalar's number too, before its offset.
    pub fn try_for_each_scalar<E>(
        &self,
        mut visit: impl FnMut(usize, usize, Scalar) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut nth = 0;
        let mut result = Ok(());
        self.for_each_scalar(0, &mut |offset, scalar| {
            if result.is_ok() {
                result = visit(nth, offset, scalar);
            }
            nth += 1;
        });
        result
    }

    /// The one type of its scalars, if they have one.
    pub fn only_scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Sequence(it) => it.element.only_scalar(),
            Self::Struct { members, .. } => {
                let first = members.first()?.layout.only_scalar();
                first.filter(|_| members.iter().all(|member| member.layout.only_scalar() == first))
            }
        }
    }

    /// The lengths of its nested lists, outermost first, as `data` would have them. A struct counts as one flat list.
    pub fn shape(&self) -> Vec<usize> {
        match self.unwrapped().1 {
            Self::Scalar(_) => Vec::new(),
            Self::Sequence(it) => [vec![it.len], it.element.shape()].concat(),
            Self::Struct { .. } => vec![self.scalar_count()],
        }
    }

    /// The one type of its scalars, if they lie in order with no gap.
    fn dense(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Sequence(it) => it.element.dense().filter(|_| it.stride == it.element.extent()),
            Self::Struct { .. } => None,
        }
    }

    /// Visits the scalars that lie in `window`, which must cut none, without walking over the rest.
    pub fn for_each_run(
        &self,
        offset: usize,
        mut nth: usize,
        window: &Range<usize>,
        visit: &mut impl FnMut(ScalarRun),
    ) {
        match (self.dense(), self) {
            (Some(scalar), _) => {
                let bytes = offset.max(window.start)..(offset + self.extent()).min(window.end);
                if !bytes.is_empty() {
                    visit(ScalarRun { nth: nth + (bytes.start - offset) / scalar.size(), scalar, bytes });
                }
            }
            (_, Self::Sequence(it)) => {
                let stride = it.stride.max(1);
                let each = it.element.scalar_count();
                let first = window.start.saturating_sub(offset + it.element.extent()) / stride;
                for i in first..it.len.min(window.end.saturating_sub(offset).div_ceil(stride).max(1)) {
                    it.element.for_each_run(offset + i * it.stride, nth + i * each, window, visit);
                }
            }
            (_, Self::Struct { members, .. }) => {
                for member in members {
                    member.layout.for_each_run(offset + member.offset, nth, window, visit);
                    nth += member.layout.scalar_count();
                }
            }
            (_, Self::Scalar(_)) => {}
        }
    }

    /// The offset and type of each scalar.
    pub fn scalars(&self) -> Vec<(usize, Scalar)> {
        let mut scalars = Vec::new();
        self.for_each_scalar(0, &mut |offset, scalar| scalars.push((offset, scalar)));
        scalars
    }

    /// The way to the `nth` scalar, such as `[9].position.y`.
    pub fn path_to(&self, mut nth: usize) -> String {
        match self {
            Self::Scalar(_) => String::new(),
            Self::Sequence(it) => {
                let each = it.element.scalar_count().max(1);
                let index = it.first + nth / each;
                let rest = it.element.path_to(nth % each);
                match (it.shape, rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))) {
                    (Shape::Vector, _) if index < 4 => format!(".{}", ["x", "y", "z", "w"][index]),
                    (Shape::Texel, _) => format!(".{}", ["r", "g", "b", "a"][index]),
                    // x comes first, though it is innermost.
                    (Shape::Axis, Some((inner, channel))) => format!("[{inner}, {index}]{channel}"),
                    _ => format!("[{index}]{rest}"),
                }
            }
            Self::Struct { members, .. } => {
                for member in members {
                    match nth.checked_sub(member.layout.scalar_count()) {
                        Some(later) => nth = later,
                        None => return format!(".{}{}", member.name, member.layout.path_to(nth)),
                    }
                }
                String::new()
            }
        }
    }

    /// For a texture, one texel.
    pub fn within_axes(&self) -> &Self {
        match self {
            Self::Sequence(it) if it.shape == Shape::Axis => it.element.within_axes(),
            _ => self,
        }
    }

    pub fn holds_floats(&self) -> bool {
        match self {
            Self::Scalar(scalar) => scalar.is_float(),
            Self::Sequence(it) => it.element.holds_floats(),
            Self::Struct { members, .. } => members.iter().any(|member| member.layout.holds_floats()),
        }
    }

    /// Whether `other` has the same scalars in the same places, whatever it calls them.
    pub fn is_like(&self, other: &Self) -> bool {
        let (start, own) = self.unwrapped();
        let (other_start, other) = other.unwrapped();
        start == other_start
            && match (own, other) {
                (Self::Sequence(a), Self::Sequence(b)) => {
                    (a.shape, a.len, a.stride) == (b.shape, b.len, b.stride) && a.element.is_like(&b.element)
                }
                (Self::Struct { members: a, .. }, Self::Struct { members: b, .. }) => {
                    a.len() == b.len()
                        && a.iter().zip(b).all(|(a, b)| a.offset == b.offset && a.layout.is_like(&b.layout))
                }
                _ => own == other,
            }
    }

    pub fn only_member(&self) -> Option<&Member> {
        match self {
            Self::Struct { members, .. } if members.len() == 1 => members.first(),
            _ => None,
        }
    }

    /// What is inside any structs of one member, and its offset.
    pub fn unwrapped(&self) -> (usize, &Self) {
        self.only_member().map_or((0, self), |member| {
            let (offset, inner) = member.layout.unwrapped();
            (member.offset + offset, inner)
        })
    }

    /// The runtime-sized array at the end, and its offset.
    pub fn runtime_array(&self) -> Option<(usize, &Sequence)> {
        match self {
            Self::Sequence(it) if it.shape == Shape::RuntimeArray => Some((0, it)),
            Self::Struct { members, .. } => {
                let last = members.last()?;
                last.layout.runtime_array().map(|(offset, array)| (last.offset + offset, array))
            }
            _ => None,
        }
    }

    /// The array at the end, if it has elements, and its offset.
    pub fn trailing_array(&self) -> Option<(usize, &Self)> {
        match self {
            Self::Sequence(it) if it.is_array() && it.len > 0 => Some((0, self)),
            Self::Struct { members, .. } => members
                .last()
                .and_then(|last| last.layout.trailing_array().map(|(offset, array)| (last.offset + offset, array))),
            _ => None,
        }
    }

    /// The sequence that ranges, `fill` and `all` mean: the whole, or the array behind a header.
    pub fn main_sequence(&self) -> Option<(usize, &Sequence)> {
        match self.unwrapped() {
            (offset, Self::Sequence(sequence)) => Some((offset, sequence)),
            _ => self.runtime_array(),
        }
    }

    pub fn with_runtime_len(mut self, len: usize) -> Self {
        let mut last = Some(&mut self);
        while let Some(layout) = last.take() {
            match layout {
                Self::Sequence(it) if it.shape == Shape::RuntimeArray => it.len = len,
                Self::Struct { members, .. } => last = members.last_mut().map(|member| &mut member.layout),
                _ => {}
            }
        }
        self
    }

    /// With as many elements as `size` bytes hold.
    pub fn fitted_to(&self, size: usize) -> Self {
        let len = self.runtime_array().map_or(0, |(offset, array)| size.saturating_sub(offset) / array.stride.max(1));
        self.clone().with_runtime_len(len)
    }
}
