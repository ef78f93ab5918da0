use super::*;

const FLOAT: Kind = Kind::Float { width: 32 };
const INT: Kind = Kind::Int { width: 32, signed: true };

fn float(value: f32) -> Number {
    Number::new(FLOAT, value.to_bits().into())
}

fn int(value: i32) -> Number {
    Number::new(INT, value.cast_unsigned().into())
}

fn expected(code: Code, operands: &[&[Number]], (result, component): (&[Kind], usize)) -> Expected {
    let lengths = operands.iter().map(|operand| operand.len()).collect();
    let operation =
        Operation { code, lengths, result: result.into(), is_relaxed: false, wraps_shifts: false, grouping: None };
    operation.expected(component, &mut |operand, index| operands[operand][index])
}

fn permits(code: Code, operands: &[f32], result: f32) -> bool {
    let operands: Vec<[Number; 1]> = operands.iter().map(|&value| [float(value)]).collect();
    let operands: Vec<&[Number]> = operands.iter().map(|operand| &operand[..]).collect();
    expected(code, &operands, (&[FLOAT], 0)).permits(float(result))
}

#[test]
fn a_correctly_rounded_result_is_exact_where_it_can_be_and_else_either_neighbour() {
    let add = Code::Core(Op::FAdd);
    assert!(permits(add, &[1.0, 2.0], 3.0) && !permits(add, &[1.0, 2.0], 3f32.next_up()));
    assert!(permits(add, &[1e30, -1.0], 1e30) && permits(add, &[1e30, -1.0], 1e30f32.next_down()));
    assert!(!permits(add, &[0.1, 0.2], 0.3f32.next_up().next_up()));
}

#[test]
fn functions_have_the_bounds_of_vulkans_table() {
    let cos = Code::Glsl(GlslStd450Op::Cos);
    assert!(permits(cos, &[0.5], 0.5f32.cos() + 0.00048) && !permits(cos, &[0.5], 0.5f32.cos() + 0.0005));
    let fma = Code::Glsl(GlslStd450Op::Fma);
    let (a, c) = (1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON);
    assert!(
        permits(fma, &[a, a, c], 0.0) && permits(fma, &[a, a, c], a.mul_add(a, c)) && !permits(fma, &[a, a, c], 1e-6)
    );
    assert!(permits(Code::Glsl(GlslStd450Op::Tanh), &[100.0], f32::NAN));
    assert!(permits(Code::Core(Op::FMod), &[0.3, 0.3], 0.3));
    assert!(permits(Code::Core(Op::FMul), &[1e-20, 1e-20], 0.0));
}

#[test]
fn the_hosts_own_floats_are_always_permitted_and_their_doubles_never() {
    type Host = fn(f32) -> f32;
    let functions: [(GlslStd450Op, Host); 17] = [
        (GlslStd450Op::Sin, f32::sin),
        (GlslStd450Op::Cos, f32::cos),
        (GlslStd450Op::Tan, f32::tan),
        (GlslStd450Op::Asin, f32::asin),
        (GlslStd450Op::Acos, f32::acos),
        (GlslStd450Op::Atan, f32::atan),
        (GlslStd450Op::Sinh, f32::sinh),
        (GlslStd450Op::Cosh, f32::cosh),
        (GlslStd450Op::Tanh, f32::tanh),
        (GlslStd450Op::Asinh, f32::asinh),
        (GlslStd450Op::Atanh, f32::atanh),
        (GlslStd450Op::Exp, f32::exp),
        (GlslStd450Op::Exp2, f32::exp2),
        (GlslStd450Op::Log, f32::ln),
        (GlslStd450Op::Log2, f32::log2),
        (GlslStd450Op::Sqrt, f32::sqrt),
        (GlslStd450Op::Fract, f32::fract),
    ];
    for (function, host) in functions {
        for x in (1..200).map(|step| step as f32 / 201.0) {
            assert!(permits(Code::Glsl(function), &[x], host(x)), "{function:?}({x})");
            assert!(!permits(Code::Glsl(function), &[x], host(x) * 2.0), "{function:?}({x})");
        }
    }
}

#[test]
fn integers_have_one_result_or_none() {
    let of = |op, a, b| expected(Code::Core(op), &[&[int(a)], &[int(b)]], (&[INT], 0));
    assert_eq!(of(Op::SDiv, -7, 2).nominal(), Some(int(-3).bits));
    assert_eq!(of(Op::ShiftRightArithmetic, -8, 1).nominal(), Some(int(-4).bits));
    assert_eq!(of(Op::SMod, 300_000_000, 2_000_000_001).nominal(), Some(300_000_000));
    for (op, a, b) in [(Op::SDiv, 1, 0), (Op::SDiv, i32::MIN, -1), (Op::SMod, -1, 2), (Op::ShiftLeftLogical, 1, 32)] {
        assert!(matches!(of(op, a, b), Expected::Undefined(_)), "{op:?}");
    }
}

#[test]
fn matrices_are_multiplied_by_columns() {
    let (matrix, vector) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(float), [10.0, 100.0].map(float));
    let product = expected(Code::Core(Op::MatrixTimesVector), &[&matrix, &vector], (&[FLOAT; 3], 1));
    assert_eq!(product.nominal(), Some(float(520.0).bits));
    let product = expected(Code::Core(Op::VectorTimesMatrix), &[&vector, &matrix], (&[FLOAT; 3], 1));
    assert_eq!(product.nominal(), Some(float(430.0).bits));
}
