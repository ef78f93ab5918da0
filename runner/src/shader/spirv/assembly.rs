//! SPIR-V assembly: its version, and its own lines and names as the module's debug information.

use shadecheck_instrument::ir::spirv::{Op, SourceLanguage};
use shadecheck_instrument::ir::{Instruction, Module};

use super::older_tools::{real_name_refused, restore_language, too_old};
use super::{SpirvShader, read_module, validate};
use crate::base::{Named, Stop};
use crate::shader::sources::INLINE_STEM;
use crate::shader::{Sources, Toolbox};
use crate::vocabulary::Tool;

/// One instruction of the text.
struct Statement<'a> {
    opcode: &'a str,
    /// Without its `%`.
    result: Option<&'a str>,
    line: u32,
}

pub(in crate::shader) fn assemble(
    text: &str,
    args: &[String],
    sources: &Sources,
    tools: &Toolbox,
) -> Result<SpirvShader, Stop> {
    let path = tools.vacant("shader.spv")?;
    let run = |text: &str| {
        let input = tools.write("shader.spvasm", text.as_bytes())?;
        let flags: Vec<&str> = args.iter().map(String::as_str).chain(["--preserve-numeric-ids"]).collect();
        tools.run(Tool::SpirvAs, &flags, &input, Some(&path))
    };
    let mut output = run(text)?;
    let language = real_name_refused(&output.text).and_then(|name| name.parse::<SourceLanguage>().ok());
    if let Some(language) = language {
        output = run(&text.replace(&format!("OpSource {language:?}"), "OpSource Unknown"))?;
    }
    let statements = statements(text);
    let rejection = |tool: Tool, said: String, line: Option<u32>| {
        let excerpt = line.map(|line| sources.excerpt_of_line(line)).unwrap_or_default();
        Stop::Rejected { compiler: tool.name().into(), shown: format!("{said}\n{excerpt}"), said, tool: None }
    };
    if !output.succeeded {
        // With a `--target-env` it also refuses what a later version of SPIR-V has.
        if real_name_refused(&output.text).is_some() && !names_a_version(args) {
            return Err(Stop::Skip(too_old(Tool::SpirvAs, &output.text, tools)));
        }
        let line = number_after("error: ", &output.text);
        return Err(rejection(Tool::SpirvAs, output.text, line));
    }
    let mut words = read_module(&path, "spirv-as")?;
    if let Some(language) = language {
        restore_language(&mut words, language as u32);
    }
    let mut objections = Vec::new();
    for version in versions(text, args, words[1]) {
        words[1] = version;
        match validate(&words, tools)? {
            Ok(validity) => {
                return Ok(annotated(SpirvShader::new(&words, validity)?, &statements));
            }
            Err(objection) => objections.push(objection),
        }
    }
    // The validator counts instructions. It gets furthest under the version that was meant.
    let position = |objection: &String| number_after("error: line ", objection);
    let objection = objections.into_iter().rev().max_by_key(position).unwrap_or_default();
    let line = position(&objection)
        .and_then(|nth| statements.get((nth as usize).checked_sub(1)?))
        .map(|statement| statement.line);
    Err(rejection(Tool::SpirvVal, objection, line))
}

/// The header words to try: the version that `args` or a disassembler's comment gives, or else
/// one on each side of 1.4's change of rules, and the latest.
fn versions(text: &str, args: &[String], assembled: u32) -> Vec<u32> {
    let word = |minor: u8| u32::from_be_bytes([0, 1, minor, 0]);
    let stated = text.lines().find_map(|line| line.trim().strip_prefix("; Version: 1.")?.parse().ok());
    match stated {
        _ if names_a_version(args) => vec![assembled],
        Some(minor) => vec![word(minor)],
        None => [3, 5, 6].map(word).to_vec(),
    }
}

fn names_a_version(args: &[String]) -> bool {
    args.iter().any(|arg| arg.starts_with("--target-env"))
}

fn number_after(prefix: &str, text: &str) -> Option<u32> {
    text.split_once(prefix)?.1.split(':').next()?.parse().ok()
}

fn statements(text: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let mut earlier = ["", ""];
    let mut rest = text;
    let mut line = 1;
    while let Some(first) = rest.chars().next() {
        let mut escaped = false;
        let closes_string = |letter: char| {
            let closes = !escaped && letter == '"';
            escaped = !escaped && letter == '\\';
            closes
        };
        let length = match first {
            ';' => rest.find('\n'),
            '"' => rest[1..].find(closes_string).map(|end| end + 2),
            _ if first.is_whitespace() => Some(first.len_utf8()),
            _ => rest.find(|letter: char| letter.is_whitespace() || letter == ';'),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        if let Some(opcode) = token.strip_prefix("Op").filter(|name| name.starts_with(char::is_uppercase)) {
            let result = earlier[0].strip_prefix('%').filter(|_| earlier[1] == "=");
            statements.push(Statement { opcode, result, line });
        }
        if first != ';' && !first.is_whitespace() {
            earlier = [earlier[1], token];
        }
        line += token.matches('\n').count() as u32;
    }
    statements
}

fn annotated(mut shader: SpirvShader, statements: &[Statement]) -> SpirvShader {
    let first_function =
        statements.iter().position(|statement| statement.opcode == "Function").unwrap_or(statements.len());
    let (globals, functions) = statements.split_at(first_function);
    let module = shader.annotated.insert(shader.plain.clone());
    name_globals(module, globals);
    if !module.has_lines() {
        add_lines(module, functions);
    }
    shader
}

/// Lets a case say `dst` for `%dst` where there is no `OpName`.
fn name_globals(module: &mut Module, statements: &[Statement]) {
    for op in [
        Op::Variable,
        Op::UntypedVariableKHR,
        Op::TypeStruct,
        Op::SpecConstant,
        Op::SpecConstantTrue,
        Op::SpecConstantFalse,
    ] {
        let ids: Vec<_> =
            module.globals().iter().filter(|inst| inst.op() == op).filter_map(|inst| inst.result_id).collect();
        let opcode = format!("{op:?}");
        let names =
            statements.iter().filter(|statement| statement.opcode == opcode).filter_map(|statement| statement.result);
        for (id, name) in ids.into_iter().zip(names) {
            if module.name(id, None).is_none() && name.parse::<u32>().is_err() {
                module.set_name(id, name);
            }
        }
    }
}

fn add_lines(module: &mut Module, statements: &[Statement]) {
    let string = module.fresh_id();
    module.sources.insert(0, Instruction::new(Op::String, None, Some(string), vec![INLINE_STEM.into()]));
    let bodies = statements.split(|statement| statement.opcode == "FunctionEnd");
    for (function, statements) in module.functions.iter_mut().zip(bodies) {
        let statements = statements.iter().skip_while(|statement| statement.opcode != "Label");
        // Lines are of no use if the text has instructions that were not recognised, as with `!17`.
        if statements.clone().count() != function.body.len() {
            continue;
        }
        for (inst, statement) in std::mem::take(&mut function.body).into_iter().zip(statements) {
            let follows_merge =
                function.body.last().is_some_and(|last| matches!(last.op(), Op::LoopMerge | Op::SelectionMerge));
            if inst.op() != Op::Label && !follows_merge {
                let operands = vec![string.operand(), statement.line.into(), 0u32.into()];
                function.body.push(Instruction::new(Op::Line, None, None, operands));
            }
            function.body.push(inst);
        }
    }
}
