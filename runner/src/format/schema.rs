//! The pieces of a JSON Schema, with which editors complete keys and names.

use serde_json::json;

pub type Schema = serde_json::Value;
pub type Properties = serde_json::Map<String, Schema>;

pub fn document(title: &str, mut schema: Schema) -> Schema {
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}

pub fn described(mut schema: Schema, about: &str) -> Schema {
    schema["description"] = about.trim().into();
    schema
}

pub fn table(properties: Properties) -> Schema {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// A table that has a value like `each` under keys like `key`.
pub fn keyed_by(key: &Schema, each: &Schema) -> Schema {
    match key["enum"].as_array() {
        Some(names) => table(names.iter().filter_map(|name| Some((name.as_str()?.to_owned(), each.clone()))).collect()),
        None => json!({ "type": "object", "additionalProperties": each }),
    }
}

pub fn list(each: Schema) -> Schema {
    json!({ "type": "array", "items": each })
}

pub fn either<const N: usize>(forms: [Schema; N]) -> Schema {
    json!({ "anyOf": forms.to_vec() })
}

pub fn one_of(names: impl IntoIterator<Item = impl Into<Schema>>) -> Schema {
    json!({ "enum": names.into_iter().collect::<Schema>() })
}

pub fn anything() -> Schema {
    json!({})
}

pub fn of_type(name: &str) -> Schema {
    json!({ "type": name })
}

/// Text carries a formula, or an integer that TOML cannot.
pub fn integer() -> Schema {
    json!({ "type": ["integer", "string"], "pattern": "^([-+]?[0-9]+$|=)" })
}

pub fn or_formula(name: &str) -> Schema {
    json!({ "type": [name, "string"], "pattern": "^=" })
}
