//! The instrumenter's time on large modules.

use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::{Check, Options, instrument};

use crate::measure::{Bench, fastest, show};

const HEAD: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
shared uint tile[64];
";

/// About 100 instructions, with something for most checks.
fn piece(number: usize) -> String {
    format!(
        "{{ uint i = gl_LocalInvocationIndex, kept[4], sum;
if (data[i] > {number}) sum = data[i + 1] / data[i + 2];
for (uint k = 0; k < data[{number}]; k++) {{ kept[k % 4] = data[k + i] << k; sum += kept[i % 4] * 3 + 1; }}
data[i] = sum + {}; }}\n",
        if number.is_multiple_of(2) { "i" } else { "atomicAdd(tile[i], 1)" }
    )
}

fn instruction_count(words: &[u32]) -> usize {
    std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize).filter(|&next| next < words.len()))
        .count()
}

pub fn large_modules(bench: &Bench) {
    for (shape, is_split) in [("one function", false), ("many functions", true)] {
        for pieces in [325, 1300] {
            let own = |number| if is_split { format!("void f{number}() {}", piece(number)) } else { String::new() };
            let used = |number| if is_split { format!("f{number}();\n") } else { piece(number) };
            let (functions, body): (String, String) = (0..pieces).map(|number| (own(number), used(number))).unzip();
            let words =
                words_from_bytes(&bench.compile(&format!("{HEAD}{functions}void main() {{\n{body}}}"))).unwrap();
            let (seconds, count) =
                (fastest(|| instrument(&words, &Options::new(Check::defaults())).unwrap()), instruction_count(&words));
            show(
                &format!("{count} instructions, {shape}"),
                format!("{seconds:.3} s, {:.2} us each", 1e6 * seconds / count as f64),
            );
        }
    }
}
