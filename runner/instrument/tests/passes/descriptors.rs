//! Which descriptor indices get a site, and what a vote on one adds to the module.

use shadecheck_instrument::{Check, Flags, Instrumented, Options, Slot, instrument};

use crate::support::{FETCH, STORE, Shader, checked_with, lines_with};

const SUBGROUP_CAPABILITIES: [&str; 2] = ["GroupNonUniform", "GroupNonUniformVote"];

fn only(check: Check) -> Options {
    Options::new([check].into())
}

fn fetch_at(index: &str) -> Vec<u32> {
    Shader { body: &FETCH.body.replace("%at", index), ..FETCH }.words()
}

fn kinds(output: &Instrumented) -> Vec<Check> {
    output.table.sites.iter().map(|site| site.kind).collect()
}

#[test]
fn a_vote_raises_the_version_to_1_3_and_declares_the_subgroup_capabilities() {
    for (minor, interface, version) in [(0, "", "1.3"), (3, "", "1.3"), (5, "%images", "1.5")] {
        let output = checked_with(&Shader { minor, interface, ..FETCH }.words(), &only(Check::NonUniformIndex));
        assert_eq!(kinds(&output), [Check::NonUniformIndex]);
        assert_eq!(output.table.flags.spirv_version, version);
        assert_eq!(output.table.flags.capabilities[1..], SUBGROUP_CAPABILITIES);
        assert_eq!(output.table.flags, Flags::of(&output.words).unwrap());
    }
}

#[test]
fn a_subgroup_capability_that_is_there_is_not_declared_again() {
    let words = Shader { minor: 3, capabilities: "OpCapability GroupNonUniform", ..FETCH }.words();
    assert_eq!(
        checked_with(&words, &only(Check::NonUniformIndex)).table.flags.capabilities[1..],
        SUBGROUP_CAPABILITIES
    );
}

#[test]
fn a_module_with_no_vote_keeps_its_version_and_gains_no_subgroup_capability() {
    let marking = |id: &str| {
        let capabilities = "OpCapability ShaderNonUniform\nOpExtension \"SPV_EXT_descriptor_indexing\"";
        let decorations = format!("{}\nOpDecorate {id} NonUniform", FETCH.decorations);
        Shader { capabilities, decorations: &decorations, ..FETCH }.words()
    };
    let every_check = Options::new(Check::defaults());
    let modules = [
        ("a marked index", marking("%at"), &every_check),
        ("a marked chain", marking("%chain"), &every_check),
        ("a marked load", marking("%loaded"), &every_check),
        ("a constant index", fetch_at("%uint_1"), &every_check),
        ("no array of descriptors", Shader { minor: 0, ..STORE }.words(), &every_check),
        ("another check", FETCH.words(), &only(Check::DescriptorOutOfBounds)),
    ];
    for (what, words, options) in modules {
        let output = checked_with(&words, options);
        assert!(!kinds(&output).contains(&Check::NonUniformIndex), "{what}");
        assert_eq!(output.table.flags.spirv_version, "1.0", "{what}");
        assert_eq!(lines_with(&output.words, "GroupNonUniform"), [""; 0], "{what}");
    }
}

#[test]
fn a_constant_descriptor_index_in_range_gets_no_site() {
    let options = Options::new([Check::DescriptorOutOfBounds, Check::NonUniformIndex].into());
    for words in ["%uint_0", "%uint_1"].map(fetch_at) {
        let output = instrument(&words, &options).unwrap();
        assert_eq!((output.words, output.table.sites, output.table.unchecked), (words, vec![], vec![]));
    }
}

#[test]
fn a_constant_descriptor_index_is_held_to_the_number_bound() {
    let mut options = only(Check::DescriptorOutOfBounds);
    options.descriptor_counts.insert(Slot { set: 0, binding: 1 }, 1);
    assert_eq!(kinds(&checked_with(&fetch_at("%uint_1"), &options)), [Check::DescriptorOutOfBounds]);
    assert_eq!(instrument(&fetch_at("%uint_0"), &options).unwrap().table.sites, []);
}

#[test]
fn a_specialization_constant_is_no_constant_index() {
    let shader = Shader {
        decorations: &format!("{}\nOpDecorate %special SpecId 0", FETCH.decorations),
        globals: &format!("{}\n%special = OpSpecConstant %uint 0", FETCH.globals),
        body: &FETCH.body.replace("%at", "%special"),
        ..FETCH
    };
    let options = Options::new([Check::DescriptorOutOfBounds, Check::NonUniformIndex].into());
    assert_eq!(kinds(&checked_with(&shader.words(), &options)), [Check::DescriptorOutOfBounds]);
}
