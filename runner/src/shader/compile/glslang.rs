//! What it takes for glslang, a distribution's old one too, to compile a shader as glslc would.

use std::io::Read;
use std::path::{Path, PathBuf};

use shadecheck_instrument::ir::instruction_ranges;
use shadecheck_instrument::ir::spirv::Op;

use crate::vocabulary::dotted_numbers;

const INCLUDE_EXTENSIONS: [&str; 2] = ["GL_GOOGLE_include_directive", "GL_ARB_shading_language_include"];

/// glslc lets any shader include files. glslang wants it to ask for an extension first.
pub(super) fn includes_without_asking(text: &str, args: &[String]) -> bool {
    let directives = || text.lines().filter_map(|line| Some(line.trim_start().strip_prefix('#')?.trim_start()));
    let names_extension = |text: &str| INCLUDE_EXTENSIONS.iter().any(|name| text.contains(name));
    let asks = directives().any(|directive| directive.starts_with("extension") && names_extension(directive));
    directives().any(|directive| directive.starts_with("include"))
        && !asks
        && !args.iter().any(|arg| names_extension(arg))
}

/// The argument that asks for it, before the shader's first line.
pub(super) fn include_extension(glslang_version: &str) -> String {
    let directive = format!("#extension {} : enable", INCLUDE_EXTENSIONS[0]);
    let major =
        dotted_numbers(glslang_version).next().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    match major {
        // These have no `-P`. They put each definition on a line of the preamble, which a carriage return ends.
        Some(..=12) => format!("-DSHADECHECK_INCLUDES=\r{directive}"),
        _ => format!("-P{directive}\n"),
    }
}

/// An older glslang looks nowhere for a name in angle brackets.
pub(super) fn overlooked_a_header(said: &str, include: &[PathBuf]) -> bool {
    let mut names = said.lines().filter_map(|line| Some(line.split_once("include directive for header name: ")?.1));
    names.any(|name| include.iter().any(|folder| folder.join(name.trim_end()).is_file()))
}

/// An older glslang refuses such a file.
pub(super) fn starts_with_byte_order_mark(path: &Path) -> bool {
    let mut start = [0; 3];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == "\u{feff}".as_bytes()
}

/// An older glslang garbles each text that is not ASCII. The names of `files_read` are put right.
/// Other such texts are emptied: the source is then read from its file.
pub(super) fn with_texts_mended(module: &[u32], files_read: &[String]) -> Vec<u32> {
    let mut mended = Vec::with_capacity(module.len());
    let mut copied = 0;
    let mut source_is_dropped = false;
    for range in instruction_ranges(module) {
        let instruction = &module[range.clone()];
        let opcode = instruction[0] & 0xffff;
        let (text_start, is_source) = match Op::from_u32(opcode) {
            Some(Op::ModuleProcessed) => (1, false),
            Some(Op::String) => (2, false),
            Some(Op::SourceContinued) => (1, true),
            Some(Op::Source) => (4, true),
            _ => continue,
        };
        let Some((operands, text)) = instruction.split_at_checked(text_start) else { continue };
        let continues_a_dropped_source = source_is_dropped && opcode == Op::SourceContinued as u32;
        let is_dropped = continues_a_dropped_source || is_garbled(text);
        source_is_dropped = is_source && is_dropped;
        if is_dropped {
            let name = files_read.iter().find(|name| packed(name, |byte| byte as i8 as u32) == text);
            let text = packed(name.map_or("", |name| name), u32::from);
            mended.extend(&module[copied..range.start]);
            mended.push(((text_start + text.len()) as u32) << 16 | opcode);
            mended.extend(operands[1..].iter().chain(&text));
            copied = range.end;
        }
    }
    mended.extend(&module[copied..]);
    mended
}

/// It widens each byte with its sign, which fills the rest of the word with a byte that UTF-8 never has.
fn is_garbled(text: &[u32]) -> bool {
    text.iter().any(|word| word.to_le_bytes().contains(&0xff))
}

fn packed(text: &str, widen: fn(u8) -> u32) -> Vec<u32> {
    let bytes: Vec<u8> = text.bytes().chain([0]).collect();
    bytes
        .chunks(4)
        .map(|four| (0..).zip(four).fold(0, |word, (place, &byte)| word | widen(byte) << (8 * place)))
        .collect()
}

/// The files after the colon of a Makefile rule.
pub(super) fn prerequisites(rule: &str) -> Vec<String> {
    let mut files = vec![String::new()];
    let mut letters = rule.split_once(": ").map_or("", |rule| rule.1).chars().peekable();
    while let Some(letter) = letters.next() {
        let escaped = match letter {
            '\\' => letters.next_if(|next| " :#[]\\".contains(*next)),
            '$' => letters.next_if_eq(&'$'),
            _ => None,
        };
        match files.last_mut() {
            Some(file) if escaped.is_some() || !letter.is_whitespace() => file.push(escaped.unwrap_or(letter)),
            _ => files.push(String::new()),
        }
    }
    files.retain(|file| !file.is_empty() && file != "\\");
    files
}
