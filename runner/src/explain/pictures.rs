//! Pictures of the texture that holds the explained value.

use super::explanation::Picture;
use super::history::History;
use super::target::Chosen;
use crate::base::Failure;
use crate::data::{heat_map, to_png, to_rgba};

/// One for each side, and with two a heat map of their difference. A buffer has none.
pub(super) fn pictures(histories: &[History], Chosen { value, step }: Chosen) -> Result<Vec<Picture>, Failure> {
    let planned = histories[0].side(1).planned;
    let Some(region) = planned.parts.region(value.part) else { return Ok(Vec::new()) };
    let form = region.form;
    let contents =
        histories.iter().map(|it| planned.contents(&it.states[step], value.part)).collect::<Result<Vec<_>, _>>()?;
    let pixels = |bytes: &[u8]| bytes.chunks(form.size()).map(|texel| to_rgba(form, texel)).collect::<Vec<_>>();
    let all = match &contents[..] {
        [bad, good] => {
            let differs = |at| form.scalar.read(bad, at) != form.scalar.read(good, at);
            vec![
                ("the bad side", pixels(bad)),
                ("the good side", pixels(good)),
                ("their difference", heat_map(form, [good, bad], differs)),
            ]
        }
        _ => contents.iter().map(|only| ("the result", pixels(only))).collect(),
    };
    let encoded = all
        .into_iter()
        .map(|(caption, pixels)| to_png(pixels.into_iter(), region.size[0]).map(|png| Picture { caption, png }));
    Ok(encoded.flatten().collect())
}
