//! One stage's specialization constants, from the bytes that the program gave.

use std::collections::BTreeMap;

use super::written::value_of;
use crate::base::Value;
use crate::data::Layout;
use crate::format::{ByName, Form};
use crate::shader::{Constant, Shader};

/// Those that the module has, for making its kernel and for its step.
pub(super) fn constants(shader: &Shader, given: &BTreeMap<u32, Vec<u8>>) -> (Vec<(Constant, u64)>, ByName<Value>) {
    let all = shader.constants();
    let mut values = Vec::new();
    let mut listed = Vec::new();
    for (&id, bytes) in given {
        let Some(constant) = all.iter().find(|constant| constant.id == Some(id)) else { continue };
        let padded = [bytes, &[0; 8][..]].concat();
        let (bits, value) = match constant.scalar {
            Some(scalar) => (scalar.read(&padded, 0), value_of(&Layout::Scalar(scalar), &padded, 0)),
            None => ((padded[..4] != [0; 4]).into(), (padded[..4] != [0; 4]).write()),
        };
        let is_its_own = |name: &&String| {
            !name.is_empty()
                && all.iter().filter(|other| other.id == Some(id) || other.name.as_ref() == Some(name)).count() == 1
        };
        listed
            .push((constant.name.as_ref().filter(is_its_own).cloned().unwrap_or_else(|| id.to_string()).into(), value));
        values.push((constant.clone(), bits));
    }
    (values, listed)
}
