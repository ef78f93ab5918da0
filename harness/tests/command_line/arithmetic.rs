//! Integer operations that give an undefined value.

use crate::support::{Suite, passes, records};

fn case(body: &str, data: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
layout(binding = 0) buffer Io {{ int io[3]; }};
void main() {{ int a = io[0], b = io[1]; {body} }}'''
buffer.io.data = [{data}, 0]
step = [{{ dispatch = [1], completes = true }}]"
    )
}

#[test]
fn an_undefined_value_is_a_fault_only_if_it_is_used_and_a_division_by_zero_always() {
    let fault = |operation: &str| {
        records("undefined-arithmetic")
            .with("/records/0/operation", operation)
            .with("/records/1", serde_json::Value::Null)
    };
    let rows = [
        ("negative-dividend", case("io[2] = a % 4;", "-5, 0"), fault("remainder")),
        ("negative-divisor", case("io[2] = a % b;", "5, -4"), fault("remainder")),
        ("positive", case("io[2] = a % b;", "5, 4"), passes()),
        ("by-zero", case("io[2] = a % b;", "-5, 0"), fault("divide")),
        ("remainder-replaced", case("int r = a % b; if (a < 0) r = 0; io[2] = r;", "-5, 4"), passes()),
        ("shift-used", case("int r = a << b; if (b > 40) r = 0; io[2] = r;", "1, 33"), fault("shift")),
        ("shift-replaced", case("int r = a << b; if (b > 31) r = 0; io[2] = r;", "1, 33"), passes()),
        ("conversion-used", case("uint r = uint(float(a)); io[2] = int(r);", "-5, 0"), fault("convert")),
        ("conversion-replaced", case("uint r = uint(float(a)); if (a < 0) r = 0; io[2] = int(r);", "-5, 0"), passes()),
        ("quotient-replaced", case("int r = a / b; if (b == 0) r = 0; io[2] = r;", "5, 0"), fault("divide")),
    ];
    Suite::new().judge(&[], &rows);
}
