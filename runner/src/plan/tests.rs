//! Planning needs no device, and for WGSL no program either.

use super::*;
use crate::base::Source;
use crate::shader::Toolbox;
use crate::suite::{Options, Settings};

const SHADER: &str = "
struct Item { position: vec3f, id: u32 }
@group(0) @binding(0) var<storage> items: array<Item>;
@group(1) @binding(2) var<storage, read_write> ids: array<u32>;
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) { ids[i] = items[i].id; }";

fn planned<T>(rest: &str, look: impl FnOnce(Plan) -> T) -> Result<T, String> {
    let source =
        Rc::new(Source { path: "case.toml".into(), text: format!("shader.main.wgsl = '''{SHADER}'''\n{rest}") });
    let case = Case::parse(&source, None, None).unwrap();
    let settings = Settings::default();
    let options = Options::default();
    let tools = Toolbox::new(&settings, &options);
    Plan::new(&case, &mut Library::new(&case, &source, &tools)).map(look).map_err(|stop| stop.to_string())
}

const VALID: &str = "
buffer.items.data = [{ position = [0, 0, 1], id = 7 }]
buffer.ids.len = 2
step = [{ dispatch = [1], expect.'ids[1]'.equals = 7 }]";

#[test]
fn data_is_laid_out_as_the_shader_has_it_and_the_rest_is_poison() {
    let words =
        |plan: Plan| plan.resources.buffers.iter().map(|buffer| bytemuck::pod_collect_to_vec(&buffer.bytes)).collect();
    assert_eq!(planned(VALID, words), Ok(vec![vec![0, 0, 1f32.to_bits(), 7], vec![0xdead_beef; 2]]));
}

#[test]
fn variables_are_bound_by_name_and_targets_are_found() {
    planned(VALID, |plan| {
        let step = &plan.steps[0];
        let slots: Vec<_> =
            step.bindings().map(|binding| (&*binding.label, binding.slot.set, binding.slot.binding)).collect();
        assert_eq!(slots, [("items", 0, 0), ("ids", 1, 2)]);
        assert_eq!(step.expectations[0].view.storage, Storage::Buffer { buffer: BufferId(1), offset: 4 });
    })
    .unwrap();
}

#[test]
fn what_does_not_fit_the_shader_is_refused() {
    let rows = [
        ("buffer.ids.len = 2", "", "uses `ids`"),
        ("ids.len = 2", "ids = {}", "give its `len`"),
        ("id = 7", "idd = 7", "did you mean `id`"),
        ("ids[1]", "ids[2]", "has 2 elements"),
        ("[1], ", "[1], push.x = 1, ", "uses no push constants"),
        ("[1], ", "[1], constants.N = 1, ", "unknown constant `N`"),
    ];
    for (from, to, message) in rows {
        let refusal = planned(&VALID.replace(from, to), |_| ()).unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}
