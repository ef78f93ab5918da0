//! A picture of how far two textures are apart.

use super::{TexelForm, to_rgba};

/// From an error of one 8-bit step to one of the whole range, evenly by its logarithm.
const RAMP: [[f64; 3]; 4] = [[0.0, 40.0, 160.0], [0.0, 200.0, 200.0], [255.0, 230.0, 0.0], [255.0, 0.0, 0.0]];
const STEPS_LOG2: f64 = 8.0;
const NO_NUMBER: [u8; 4] = [255, 0, 255, 255];

/// Texels that agree are dark grey. `differs` is asked about the channel at each offset.
pub(crate) fn heat_map(
    form: TexelForm,
    [reference, actual]: [&[u8]; 2],
    differs: impl Fn(usize) -> bool,
) -> Vec<[u8; 4]> {
    let magnitudes = reference.chunks(form.size()).flat_map(|texel| form.values(texel)).map(f64::abs);
    let largest = magnitudes.filter(|value| value.is_finite()).fold(0.0, f64::max);
    let unnormalized_range = largest.max(if form.scalar.is_float() { 1.0 } else { 255.0 });
    let color = |start: usize| {
        let channels = (0..form.channels).map(|channel| (channel, start + channel * form.scalar.size()));
        let share = |(channel, at): (usize, usize)| {
            let distance = form.scalar.distance(form.scalar.read(reference, at), form.scalar.read(actual, at));
            if distance.is_finite() {
                distance / form.unit(channel).unwrap_or(unnormalized_range)
            } else {
                f64::INFINITY
            }
        };
        match channels.filter(|&(_, at)| differs(at)).map(share).reduce(f64::max) {
            Some(f64::INFINITY) => NO_NUMBER,
            Some(share) => ramp(share),
            None => {
                let [r, g, b, _] = to_rgba(form, &actual[start..][..form.size()]);
                let grey = r / 12 + g / 12 + b / 12;
                [grey, grey, grey, 255]
            }
        }
    };
    (0..actual.len()).step_by(form.size()).map(color).collect()
}

/// `share` is of the whole range.
fn ramp(share: f64) -> [u8; 4] {
    let position = (1.0 + share.log2() / STEPS_LOG2).clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let lower = (position as usize).min(RAMP.len() - 2);
    let mix = |channel: usize| {
        let [from, to] = [lower, lower + 1].map(|stop| RAMP[stop][channel]);
        (from + (to - from) * (position - lower as f64)).round() as u8
    };
    [mix(0), mix(1), mix(2), 255]
}
