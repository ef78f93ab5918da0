//! The declarations at the top level of WGSL or WESL, and which of them a use needs.
//!
//! naga and the `wesl` crate take more than linear time over a module's functions, so a large library is cut down first.

use std::collections::{HashMap, HashSet};

use crate::base::{Comments, Span, tokens};

struct Declaration {
    span: Span,
    /// The names that it has anywhere in it.
    mentions: Vec<String>,
}

pub(in crate::shader) struct Declarations {
    all: Vec<Declaration>,
    /// The positions of the functions, types and constants, which are needed only if something names them.
    by_name: HashMap<String, Vec<usize>>,
    /// The positions of the rest.
    always_needed: Vec<usize>,
}

impl Declarations {
    /// `text` must be well formed. Entry points count as functions unless `keeps_entry_points`.
    pub fn of(text: &str, keeps_entry_points: bool) -> Self {
        let mut own = Self { all: Vec::new(), by_name: HashMap::new(), always_needed: Vec::new() };
        let all = tokens(text, Comments::Nested);
        let (mut first, mut depth) = (0, 0);
        for (last, token) in all.iter().enumerate() {
            depth += i32::from(token.text == "{") - i32::from(token.text == "}");
            if depth > 0 || !matches!(token.text, ";" | "}") {
                continue;
            }
            let words: Vec<&str> = all[first..=last].iter().map(|token| token.text).collect();
            let head = words.split(|&word| word == "{").next().unwrap_or_default();
            let name =
                head.array_windows().find(|[keyword, _]| matches!(*keyword, "fn" | "struct" | "const" | "alias"));
            let is_a_stage =
                |pair: &[&str; 2]| matches!(pair, ["@", "compute" | "vertex" | "fragment" | "task" | "mesh"]);
            match name.filter(|_| !(keeps_entry_points && head.array_windows().any(is_a_stage))) {
                Some(&[_, name]) => own.by_name.entry(name.to_owned()).or_default().push(own.all.len()),
                None => own.always_needed.push(own.all.len()),
            }
            let mentions = all[first..=last].iter().filter(|token| token.is_name()).map(|token| token.text.to_owned());
            own.all.push(Declaration { span: all[first].start..token.end(), mentions: mentions.collect() });
            first = last + 1;
        }
        own
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// The spans, in order, of what `names` need. All that those mention is added to `names`.
    pub fn needed_by(&self, names: &mut HashSet<String>) -> Vec<Span> {
        let named = |name: &String| self.by_name.get(name).into_iter().flatten().copied();
        let mut pending: Vec<usize> = names.iter().flat_map(named).chain(self.always_needed.iter().copied()).collect();
        let mut needed = Vec::new();
        while let Some(position) = pending.pop() {
            needed.push(position);
            pending
                .extend(self.all[position].mentions.iter().filter(|&name| names.insert(name.clone())).flat_map(named));
        }
        needed.sort_unstable();
        needed.into_iter().map(|position| self.all[position].span.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_named_or_declares_a_resource_is_needed() {
        let text = "enable f16; struct A { b: B }; struct B { x: u32 } struct C { x: u32 } const N = 2; alias D = C;
            @group(0) @binding(0) var<storage> a: A; @must_use fn f() -> u32 { if true { return g(); } return 0; }
            fn g() -> u32 { const M = N; return M; } fn h() { } @compute @workgroup_size(1) fn main() { h(); }";
        let names = |keeps_entry_points| {
            let spans = Declarations::of(text, keeps_entry_points).needed_by(&mut ["f".to_owned()].into());
            let kept: String = spans.into_iter().map(|span| &text[span]).collect();
            let all = [
                "enable",
                "struct A",
                "struct B",
                "struct C",
                "const N",
                "alias",
                "var<",
                "@must_use fn f",
                "fn g",
                "fn h",
            ];
            all.into_iter().filter(|start| !kept.contains(start)).collect::<Vec<_>>()
        };
        assert_eq!(names(false), ["struct C", "alias", "fn h"]);
        assert_eq!(names(true), ["struct C", "alias"]);
    }
}
