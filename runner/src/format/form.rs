//! The forms that a key's value can have.

use std::path::PathBuf;

use super::schema::{self, Schema};
use crate::base::{At, Kind, Parsed, Value};

pub type PathVisitor<'a> = dyn FnMut(&mut PathBuf) + 'a;

/// A type that stands for a value in a case.
pub trait Form: Sized {
    fn read(value: &Value) -> Parsed<Self>;
    fn write(&self) -> Value;
    /// It accepts all that `read` does, and more: most mistakes show only beside the shader.
    fn schema() -> Schema;

    /// What a key that is left out means, if it may be.
    fn absent() -> Option<Self> {
        None
    }

    fn is_absent(&self) -> bool {
        false
    }

    /// Shows `visit` each file and folder that the value names.
    fn visit_paths(&mut self, _visit: &mut PathVisitor) {}
}

/// Implements [`Form`] for a type that holds no path and cannot be left out.
macro_rules! form {
    ($ty:ty, schema: $schema:expr, read: |$value:ident| $read:expr, write: |$own:ident| $write:expr $(,)?) => {
        impl $crate::format::Form for $ty {
            fn read($value: &$crate::base::Value) -> $crate::base::Parsed<Self> {
                $read
            }

            fn write(&self) -> $crate::base::Value {
                let $own = self;
                $write.into()
            }

            fn schema() -> $crate::format::schema::Schema {
                $schema
            }
        }
    };
}
pub(super) use form;

macro_rules! integer_forms {
    ($($ty:ty),*) => {$(
        form!($ty,
            schema: schema::integer(),
            read: |value| value.integer(Self::MIN..=Self::MAX),
            write: |number| Kind::Integer((*number).into()),
        );
    )*};
}
integer_forms!(u8, u16, u32, u64, i32);

// Its meaning depends on the shader.
form!(Kind, schema: schema::anything(), read: |value| Ok(value.value.clone()), write: |kind| kind.clone());
form!(String, schema: schema::of_type("string"), read: |value| value.string(), write: |text| Kind::Text(text.clone()));
form!(f64, schema: schema::or_formula("number"), read: |value| value.number(), write: |number| decimal(number));
form!(f32, schema: f64::schema(), read: |value| Ok(value.number()? as f32), write: |number| decimal(number));

fn decimal(number: impl std::fmt::Debug) -> Kind {
    Kind::Float(format!("{number:?}").to_lowercase())
}

/// The value of a key whose `false` would silently assert nothing.
#[derive(Clone, Copy, Debug)]
pub struct True;

form!(True,
    schema: bool::schema(),
    read: |value| match value.boolean()? {
        true => Ok(True),
        false => Err(value.problem("`false` asserts nothing here; write `true` or remove the key")),
    },
    write: |_true| Kind::Bool(true),
);

impl Form for bool {
    fn read(value: &Value) -> Parsed<Self> {
        value.boolean()
    }

    fn write(&self) -> Value {
        Kind::Bool(*self).into()
    }

    fn schema() -> Schema {
        schema::or_formula("boolean")
    }

    fn absent() -> Option<Self> {
        Some(false)
    }

    fn is_absent(&self) -> bool {
        !self
    }
}

impl Form for PathBuf {
    fn read(value: &Value) -> Parsed<Self> {
        value.string().map(Self::from)
    }

    fn write(&self) -> Value {
        self.to_string_lossy().into_owned().write()
    }

    fn schema() -> Schema {
        String::schema()
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        visit(self);
    }
}

impl<T: Form> Form for At<T> {
    fn read(value: &Value) -> Parsed<Self> {
        Ok(value.with(T::read(value)?))
    }

    fn write(&self) -> Value {
        self.value.write()
    }

    fn schema() -> Schema {
        T::schema()
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        self.value.visit_paths(visit);
    }
}

impl<T: Form> Form for Option<T> {
    fn read(value: &Value) -> Parsed<Self> {
        T::read(value).map(Some)
    }

    fn write(&self) -> Value {
        self.as_ref().map_or_else(|| Kind::Table(Vec::new()).into(), T::write)
    }

    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        self.iter_mut().for_each(|value| value.visit_paths(visit));
    }
}

impl<T: Form> Form for Vec<T> {
    fn read(value: &Value) -> Parsed<Self> {
        value.list()?.iter().map(T::read).collect()
    }

    fn write(&self) -> Value {
        Kind::List(self.iter().map(T::write).collect()).into()
    }

    fn schema() -> Schema {
        schema::list(T::schema())
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn is_absent(&self) -> bool {
        self.is_empty()
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        self.iter_mut().for_each(|item| item.visit_paths(visit));
    }
}

impl<T: Form + Clone, const N: usize> Form for [T; N] {
    fn read(value: &Value) -> Parsed<Self> {
        let found = value.list()?.len();
        if found != N {
            return Err(value.problem(format!("expected {N} numbers, found {found}")));
        }
        let items = Vec::<T>::read(value)?;
        Ok(std::array::from_fn(|at| items[at].clone()))
    }

    fn write(&self) -> Value {
        self.to_vec().write()
    }

    fn schema() -> Schema {
        Vec::<T>::schema()
    }
}

/// A table whose keys are the user's own names, in the file's order.
pub type ByName<T> = Vec<(At<String>, T)>;

/// A table whose keys are all of one form, which is some kind of text.
impl<K: Form, T: Form> Form for Vec<(K, T)> {
    fn read(value: &Value) -> Parsed<Self> {
        let entry = |(key, value): &(At<String>, Value)| {
            let as_value = key.with(Kind::Text(key.value.clone()));
            Ok((K::read(&as_value)?, T::read(value)?))
        };
        value.entries()?.iter().map(entry).collect()
    }

    fn write(&self) -> Value {
        let entries = self.iter().map(|(key, value)| (key.write().text().unwrap_or_default(), value.write()));
        Kind::Table(entries.collect()).into()
    }

    fn schema() -> Schema {
        schema::keyed_by(&K::schema(), &T::schema())
    }

    fn absent() -> Option<Self> {
        Some(Self::new())
    }

    fn is_absent(&self) -> bool {
        self.is_empty()
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        self.iter_mut().for_each(|(_, value)| value.visit_paths(visit));
    }
}

/// A list, which needs no brackets if it has one item.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> From<T> for OneOrMany<T> {
    fn from(only: T) -> Self {
        Self(vec![only])
    }
}

impl<T: Form> Form for OneOrMany<T> {
    fn read(value: &Value) -> Parsed<Self> {
        value.one_or_many().iter().map(T::read).collect::<Parsed<_>>().map(Self)
    }

    fn write(&self) -> Value {
        if let [only] = &self.0[..] { only.write() } else { self.0.write() }
    }

    fn schema() -> Schema {
        schema::either([T::schema(), Vec::<T>::schema()])
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        self.0.visit_paths(visit);
    }
}

/// A table, or a short form that is none.
#[derive(Clone, Debug)]
pub enum ShortOr<S, T> {
    Short(S),
    Table(T),
}

impl<S: Form, T: Form> Form for ShortOr<S, T> {
    fn read(value: &Value) -> Parsed<Self> {
        if value.is_table() { T::read(value).map(Self::Table) } else { S::read(value).map(Self::Short) }
    }

    fn write(&self) -> Value {
        match self {
            Self::Short(short) => short.write(),
            Self::Table(table) => table.write(),
        }
    }

    fn schema() -> Schema {
        schema::either([S::schema(), T::schema()])
    }

    fn visit_paths(&mut self, visit: &mut PathVisitor) {
        match self {
            Self::Short(short) => short.visit_paths(visit),
            Self::Table(table) => table.visit_paths(visit),
        }
    }
}

/// A value whose mistakes count only once it is used. It cannot hold a path.
#[derive(Clone, Debug)]
pub struct Deferred<T>(pub Parsed<T>);

impl<T: Form> Form for Deferred<T> {
    fn read(value: &Value) -> Parsed<Self> {
        Ok(Self(T::read(value)))
    }

    fn write(&self) -> Value {
        self.0.as_ref().map_or_else(|_| Kind::Table(Vec::new()).into(), T::write)
    }

    fn schema() -> Schema {
        T::schema()
    }
}
