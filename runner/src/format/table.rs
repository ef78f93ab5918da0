//! Declaring a table's keys.

use std::marker::PhantomData;

use super::form::{Form, PathVisitor};
use super::schema::{self, Properties};
use crate::base::{At, Parsed, Problem, Span, Value, quoted_list};

pub type Entries = Vec<(At<String>, Value)>;

/// Some keys of a table. A group of them can be part of several tables.
pub trait Keys: Sized {
    fn names() -> &'static [&'static str];
    /// Reads its own keys from a table, which may have others.
    fn read_from(table: &Value) -> Parsed<Self>;
    fn write_to(&self, entries: &mut Entries);
    fn describe(properties: &mut Properties);
    fn visit_own_paths(&mut self, visit: &mut PathVisitor);
}

/// Declares a table as a struct with a field for each key. A field's comment describes it in the schema.
///
/// ```text
/// len: Option<u64>,                        a key that may be left out, as a `bool` or a `Vec` may
/// buffer: String,                          a key that must be there
/// scalar as "type": Option<Scalar>,        a key that is spelt otherwise than its field
/// mips: Option<u32> = in_range(1..=32),    a key with a reader that is stricter than its type's
/// view as flattened: View,                 all the keys of another `table!` or a `one_of!`
/// ```
macro_rules! table {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($(#[doc = $about:literal])* $field:ident $(as $key:tt)?: $ty:ty $(= $reader:expr)?,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $($(#[doc = $about])* pub $field: $ty,)*
        }

        impl $crate::format::Keys for $name {
            fn names() -> &'static [&'static str] {
                static NAMES: std::sync::OnceLock<Vec<&str>> = std::sync::OnceLock::new();
                NAMES.get_or_init(|| [$(&field!($field $(as $key)?: $ty).names()[..]),*].concat())
            }

            fn read_from(table: &$crate::base::Value) -> $crate::base::Parsed<Self> {
                Ok(Self {$(
                    $field: field!($field $(as $key)?: $ty)
                        $(.read_by(|value| ($reader)(value).map(Into::into)))?
                        .read(table)?,
                )*})
            }

            fn write_to(&self, entries: &mut $crate::format::table::Entries) {
                $(field!($field $(as $key)?: $ty).write(&self.$field, entries);)*
            }

            fn describe(properties: &mut $crate::format::schema::Properties) {
                $(field!($field $(as $key)?: $ty).describe(concat!($($about),*), properties);)*
            }

            fn visit_own_paths(&mut self, visit: &mut $crate::format::form::PathVisitor) {
                $(field!($field $(as $key)?: $ty).visit_paths(&mut self.$field, visit);)*
            }
        }

        impl $crate::format::Form for $name {
            fn read(value: &$crate::base::Value) -> $crate::base::Parsed<Self> {
                $crate::format::table::refuse_other_keys(value, <Self as $crate::format::Keys>::names())?;
                $crate::format::Keys::read_from(value)
            }

            fn write(&self) -> $crate::base::Value {
                let mut entries = Vec::new();
                $crate::format::Keys::write_to(self, &mut entries);
                $crate::base::Kind::Table(entries).into()
            }

            fn schema() -> $crate::format::schema::Schema {
                let mut properties = Default::default();
                <Self as $crate::format::Keys>::describe(&mut properties);
                $crate::format::schema::table(properties)
            }

            fn visit_paths(&mut self, visit: &mut $crate::format::form::PathVisitor) {
                $crate::format::Keys::visit_own_paths(self, visit);
            }
        }
    };
}

/// Declares keys of which a table has at most one, as an enum. Flatten an `Option` of it into the table.
macro_rules! one_of {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident {
            $($(#[doc = $about:literal])* $key:ident => $variant:ident($ty:ty) $(= $reader:expr)?,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug)]
        pub enum $name {
            $($(#[doc = $about])* $variant($ty),)*
        }

        impl $name {
            pub fn key(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($key),)*
                }
            }
        }

        impl $crate::format::Keys for Option<$name> {
            fn names() -> &'static [&'static str] {
                &[$(stringify!($key)),*]
            }

            fn read_from(table: &$crate::base::Value) -> $crate::base::Parsed<Self> {
                $crate::format::table::refuse_two_of(table.entries()?.iter().map(|(key, _)| key), Self::names())?;
                $(if table.get(stringify!($key)).is_some() {
                    return Ok(Some($name::$variant(field!($key: $ty)$(.read_by($reader))?.read(table)?)));
                })*
                Ok(None)
            }

            fn write_to(&self, entries: &mut $crate::format::table::Entries) {
                match self {
                    $(Some($name::$variant(value)) => field!($key: $ty).write(value, entries),)*
                    None => {}
                }
            }

            fn describe(properties: &mut $crate::format::schema::Properties) {
                $(field!($key: $ty).describe(concat!($($about),*), properties);)*
            }

            fn visit_own_paths(&mut self, visit: &mut $crate::format::form::PathVisitor) {
                match self {
                    $(Some($name::$variant(value)) => $crate::format::Form::visit_paths(value, visit),)*
                    None => {}
                }
            }
        }
    };
}

/// The [`Key`] or the [`Group`] that a field stands for. The two have the same methods.
macro_rules! field {
    ($field:ident as flattened: $ty:ty) => {
        $crate::format::table::Group::<$ty>(std::marker::PhantomData)
    };
    ($field:ident as $key:literal: $ty:ty) => {
        $crate::format::table::Key::<$ty>::new($key)
    };
    ($field:ident: $ty:ty) => {
        $crate::format::table::Key::<$ty>::new(stringify!($field))
    };
}

/// The names of keys, from the variables that their table was taken apart into, and then of whole groups.
macro_rules! keys {
    ($($field:ident),* $(; $group:ty)?) => {{
        $(_ = &$field;)*
        [&[$(stringify!($field)),*][..] $(, <$group as $crate::format::Keys>::names())?].concat()
    }};
}
pub(crate) use keys;

pub(super) struct Key<T> {
    name: &'static str,
    reader: fn(&Value) -> Parsed<T>,
}

impl<T: Form> Key<T> {
    pub fn new(name: &'static str) -> Self {
        Self { name, reader: T::read }
    }

    pub fn read_by(self, reader: fn(&Value) -> Parsed<T>) -> Self {
        Self { reader, ..self }
    }

    pub fn names(self) -> [&'static str; 1] {
        [self.name]
    }

    pub fn read(self, table: &Value) -> Parsed<T> {
        match table.get(self.name) {
            Some(value) => (self.reader)(value),
            None => T::absent().ok_or_else(|| missing(&table.span, self.name)),
        }
    }

    pub fn write(self, value: &T, entries: &mut Entries) {
        if !value.is_absent() {
            entries.push((self.name.into(), value.write()));
        }
    }

    pub fn describe(self, about: &str, properties: &mut Properties) {
        properties.insert(self.name.to_owned(), schema::described(T::schema(), about));
    }

    pub fn visit_paths(self, value: &mut T, visit: &mut PathVisitor) {
        value.visit_paths(visit);
    }
}

pub(super) struct Group<T>(pub PhantomData<T>);

impl<T: Keys> Group<T> {
    pub fn names(self) -> &'static [&'static str] {
        T::names()
    }

    pub fn read(self, table: &Value) -> Parsed<T> {
        T::read_from(table)
    }

    pub fn write(self, group: &T, entries: &mut Entries) {
        group.write_to(entries);
    }

    pub fn describe(self, _about: &str, properties: &mut Properties) {
        T::describe(properties);
    }

    pub fn visit_paths(self, group: &mut T, visit: &mut PathVisitor) {
        group.visit_own_paths(visit);
    }
}

/// An unknown key is an error, so that a typo cannot delete an assertion.
pub(super) fn refuse_other_keys(table: &Value, known: &[&str]) -> Parsed<()> {
    table.entries()?.iter().try_for_each(|(key, _)| key.require_among("key", known))
}

pub(super) fn refuse_two_of<'a>(given: impl Iterator<Item = &'a At<String>>, exclusive: &[&str]) -> Parsed<()> {
    let mut given = given.filter(|key| exclusive.contains(&&*key.value));
    let Some((first, second)) = given.next().zip(given.next()) else { return Ok(()) };
    Err(second.problem(format!("`{}` cannot be given together with `{}`", second.value, first.value)))
}

fn missing(table: &Span, key: &str) -> Problem {
    Problem::new(table, format!("`{key}` is missing"))
}

/// Where a table and its keys stand in their file. Flatten it into a table whose keys depend on one another.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub(crate) span: Span,
    /// Each key in the file's order, and where its value is.
    keys: Vec<(At<String>, Span)>,
}

impl Written {
    /// The first of `keys` that is given, at the place of its value.
    pub(crate) fn first_of(&self, keys: &[&str]) -> Option<At<&str>> {
        let (key, span) = self.keys.iter().find(|(key, _)| keys.contains(&&*key.value))?;
        Some(At { value: &key.value, span: span.clone() })
    }

    pub(crate) fn require(&self, keys: &[&str]) -> Parsed<()> {
        keys.iter().find(|key| self.first_of(&[key]).is_none()).map_or(Ok(()), |key| Err(missing(&self.span, key)))
    }

    pub(crate) fn at_most_one(&self, keys: &[&str]) -> Parsed<()> {
        refuse_two_of(self.keys.iter().map(|(key, _)| key), keys)
    }

    /// The one of a `one_of!` that the table must have.
    pub(crate) fn needs<T>(&self, choice: Option<T>) -> Parsed<T>
    where
        Option<T>: Keys,
    {
        choice.ok_or_else(|| self.none_of(Option::<T>::names()))
    }

    pub(crate) fn none_of(&self, keys: &[&str]) -> Problem {
        Problem::new(&self.span, format!("one of {} is needed here", quoted_list(keys)))
    }
}

impl Keys for Written {
    fn names() -> &'static [&'static str] {
        &[]
    }

    fn read_from(table: &Value) -> Parsed<Self> {
        let keys = table.entries()?.iter().map(|(key, value)| (key.clone(), value.span.clone()));
        Ok(Self { span: table.span.clone(), keys: keys.collect() })
    }

    fn write_to(&self, _: &mut Entries) {}

    fn describe(_: &mut Properties) {}

    fn visit_own_paths(&mut self, _: &mut PathVisitor) {}
}
