//! Taking layouts off the types of memory that may have none, as naga's output needs.

use shadecheck_instrument::link::with_layouts_only_in_buffers;

use crate::support::{STORE, Shader, assemble_as_it_is, lines_with, validate};

/// Copies an array of `length` from a buffer, through a private variable, and back.
fn copying(length: u32) -> Vec<u32> {
    let globals = format!(
        "%length = OpConstant %uint {length}
        %row = OpTypeArray %uint %length
        %holder = OpTypeStruct %row
        %to_holder = OpTypePointer StorageBuffer %holder
        %to_row = OpTypePointer StorageBuffer %row
        %to_private_row = OpTypePointer Private %row
        %stored = OpVariable %to_holder StorageBuffer
        %private = OpVariable %to_private_row Private"
    );
    let shader = Shader {
        decorations: "OpDecorate %row ArrayStride 8
            OpDecorate %holder Block
            OpMemberDecorate %holder 0 Offset 0
            OpDecorate %stored DescriptorSet 0
            OpDecorate %stored Binding 1",
        globals: &globals,
        body: "%in_buffer = OpAccessChain %to_row %stored %uint_0
            %loaded = OpLoad %row %in_buffer
            OpStore %private %loaded
            %again = OpLoad %row %private
            OpStore %in_buffer %again",
        ..STORE
    };
    assemble_as_it_is(&shader.text(), shader.minor)
}

/// The word at `position` in the one line that has `part`.
fn word_of(words: &[u32], part: &str, position: usize) -> String {
    let [line] = &lines_with(words, part)[..] else { panic!("{part} is not there just once") };
    line.split(' ').nth(position).unwrap().to_owned()
}

#[test]
fn a_type_that_a_buffer_shares_keeps_its_layout_only_there() {
    let mended = with_layouts_only_in_buffers(&copying(3));
    assert_eq!(validate(&mended), Ok(()));
    assert_ne!(word_of(&mended, "ArrayStride 8", 1), word_of(&mended, "OpTypePointer Private", 4));
    assert_eq!(with_layouts_only_in_buffers(&mended), mended);
}

#[test]
fn a_module_with_nothing_to_mend_or_too_much_to_copy_stays_as_it_is() {
    for words in [STORE.words(), copying(70_000)] {
        assert_eq!(with_layouts_only_in_buffers(&words), words);
    }
}
