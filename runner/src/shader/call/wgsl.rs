//! The caller of a WGSL function, written from naga's view of it.

use naga::common::wgsl::TypeContext;
use naga::{AddressSpace, ArraySize, Handle, Module, ScalarKind, Type, TypeInner};

use super::{ENTRY, RETURNED, Variable, require_few_parameters};
use crate::base::{At, Parsed};

/// The text to add to `module`'s, in which `function` is named `name`.
pub(in crate::shader) fn caller(module: &Module, function: &At<String>, name: &str) -> Parsed<(String, Vec<Variable>)> {
    let functions = || module.functions.iter().map(|(_, function)| function);
    let Some(called) = functions().find(|function| function.name.as_deref() == Some(name)) else {
        if module.entry_points.iter().any(|entry| entry.name == name) {
            return Err(function.problem("this is an entry point; run it with `dispatch` or `draw`"));
        }
        let known: Vec<&String> = functions().filter_map(|function| function.name.as_ref()).collect();
        return Err(match known[..] {
            [] => function.problem(format!("the shader has no function `{}`", function.value)),
            _ => function.unknown("function", known),
        });
    };
    require_few_parameters(function, called.arguments.len())?;
    let mut caller = Caller { module, declarations: String::new(), variables: Vec::new() };
    let [mut before, mut after] = [String::new(), String::new()];
    let mut arguments = Vec::new();
    for argument in &called.arguments {
        let own_name = argument.name.as_deref().unwrap_or_default();
        arguments.push(match module.types[argument.ty].inner {
            TypeInner::Image { .. } | TypeInner::Sampler { .. } | TypeInner::AccelerationStructure { .. } => {
                caller.declare(own_name, "", &caller.name_of(argument.ty))
            }
            TypeInner::Pointer { base, space: space @ (AddressSpace::Function | AddressSpace::Private) } => {
                let row = caller.rows(own_name, base, "read_write");
                let local = format!("shadecheck_pointee_{}", arguments.len());
                let declaration = format!(" {local}: {};\n", caller.name_of(base));
                if space == AddressSpace::Private {
                    caller.declarations += &format!("var<private>{declaration}")
                } else {
                    before += &format!("var{declaration}")
                }
                before += &format!("{local} = {};\n", caller.converted(&row, base, Way::FromBuffer));
                after += &format!("{row} = {};\n", caller.converted(&local, base, Way::ToBuffer));
                format!("&{local}")
            }
            TypeInner::Pointer { .. } => {
                return Err(function
                    .problem(format!("the parameter `{own_name}` points to neither `function` nor `private` memory")));
            }
            _ => {
                let row = caller.rows(own_name, argument.ty, "read");
                caller.converted(&row, argument.ty, Way::FromBuffer)
            }
        });
    }
    let mut call = format!("{name}({});\n", arguments.join(", "));
    if let Some(result) = &called.result {
        let row = caller.rows(RETURNED, result.ty, "read_write");
        call = format!(
            "let shadecheck_returned = {call}{row} = {};\n",
            caller.converted("shadecheck_returned", result.ty, Way::ToBuffer)
        );
    }
    let head =
        format!("@compute @workgroup_size(1)\nfn {ENTRY}(@builtin(global_invocation_id) shadecheck_row: vec3<u32>)");
    Ok((format!("\n{}{head} {{\n{before}{call}{after}}}\n", caller.declarations), caller.variables))
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    FromBuffer,
    ToBuffer,
}

struct Caller<'a> {
    module: &'a Module,
    declarations: String,
    variables: Vec<Variable>,
}

impl Caller<'_> {
    fn name_of(&self, ty: Handle<Type>) -> String {
        self.module.to_ctx().type_to_string(ty)
    }

    /// Gives the variable's name. `space` is empty for a texture or a sampler.
    fn declare(&mut self, own_name: &str, space: &str, ty: &str) -> String {
        let variable = Variable::new(self.variables.len(), own_name, space.is_empty());
        let name = variable.name.clone();
        self.declarations += &format!("@group(0) @binding({}) var{space} {name}: {ty};\n", variable.binding);
        self.variables.push(variable);
        name
    }

    /// Declares a buffer, and gives this row's element.
    fn rows(&mut self, own_name: &str, ty: Handle<Type>, access: &str) -> String {
        let element = self.stored_type(ty);
        self.declare(own_name, &format!("<storage, {access}>"), &format!("array<{element}>")) + "[shadecheck_row.x]"
    }

    fn holds_a_bool(&self, ty: Handle<Type>) -> bool {
        match &self.module.types[ty].inner {
            TypeInner::Array { base, .. } => self.holds_a_bool(*base),
            TypeInner::Struct { members, .. } => members.iter().any(|member| self.holds_a_bool(member.ty)),
            other => other.scalar_kind() == Some(ScalarKind::Bool),
        }
    }

    /// No buffer can hold a `bool`, so each is kept as a `u32`.
    fn stored_type(&mut self, ty: Handle<Type>) -> String {
        match &self.module.types[ty].inner {
            _ if !self.holds_a_bool(ty) => self.name_of(ty),
            TypeInner::Array { base, size: ArraySize::Constant(len), .. } => {
                format!("array<{}, {len}>", self.stored_type(*base))
            }
            TypeInner::Struct { members, .. } => {
                let name = format!("shadecheck_type_{}", ty.index());
                let member = |member: &naga::StructMember| {
                    format!("{}: {}", member.name.as_deref().unwrap_or_default(), self.stored_type(member.ty))
                };
                let declaration =
                    format!("struct {name} {{ {} }}\n", members.iter().map(member).collect::<Vec<_>>().join(", "));
                if !self.declarations.contains(&declaration) {
                    self.declarations += &declaration;
                }
                name
            }
            _ => self.name_of(ty).replace("bool", "u32"),
        }
    }

    fn converted(&mut self, value: &str, ty: Handle<Type>, way: Way) -> String {
        let parts = match &self.module.types[ty].inner {
            _ if !self.holds_a_bool(ty) => return value.to_owned(),
            TypeInner::Array { base, size: ArraySize::Constant(len), .. } => {
                (0..len.get()).map(|at| self.converted(&format!("{value}[{at}]"), *base, way)).collect()
            }
            TypeInner::Struct { members, .. } => {
                let part = |member: &naga::StructMember| {
                    self.converted(&format!("{value}.{}", member.name.as_deref().unwrap_or_default()), member.ty, way)
                };
                members.iter().map(part).collect()
            }
            _ => vec![value.to_owned()],
        };
        format!(
            "{}({})",
            if way == Way::FromBuffer { self.name_of(ty) } else { self.stored_type(ty) },
            parts.join(", ")
        )
    }
}
