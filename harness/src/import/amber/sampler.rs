//! `SAMPLER`.

use super::tokens::{Tokens, spelt};
use crate::import::Imported;
use crate::import::draft::{list, table};

/// The table of a sampler.
pub(super) fn parse(tokens: &mut Tokens) -> Imported<String> {
    let (mut keys, mut address, mut lod) = (Vec::new(), ["repeat"; 3], [0.0_f32, 1.0]);
    let (mut compares, mut comparison, mut border) = (false, "never", None);
    while let Some(word) = tokens.option() {
        match word {
            "MAG_FILTER" => keys.push(("mag_filter", spelt(tokens.word()?))),
            "MIN_FILTER" => keys.push(("min_filter", spelt(tokens.word()?))),
            "ADDRESS_MODE_U" => address[0] = tokens.word()?,
            "ADDRESS_MODE_V" => address[1] = tokens.word()?,
            "ADDRESS_MODE_W" => address[2] = tokens.word()?,
            "BORDER_COLOR" => border = Some(tokens.word()?),
            "MIN_LOD" => lod[0] = tokens.parse()?,
            "MAX_LOD" => lod[1] = tokens.parse()?,
            "COMPARE" => compares = tokens.switch()?,
            "COMPARE_OP" => comparison = tokens.word()?,
            "NORMALIZED_COORDS" => {}
            _ => return tokens.unknown(word),
        }
    }
    if let Some(mode) = address.iter().find(|mode| mode.starts_with("mirror") && mode.contains("clamp")) {
        return tokens.unknown(mode);
    }
    match border.filter(|_| address.contains(&"clamp_to_border")) {
        Some(colour) if !colour.starts_with("float_") => return tokens.unknown(colour),
        colour => keys.extend(colour.map(|it| ("border", spelt(it)))),
    }
    keys.extend([("address", list(address.map(spelt))), ("lod", list(lod.map(|it| format!("{it:?}"))))]);
    keys.extend(compares.then(|| ("compare", spelt(comparison))));
    Ok(table(keys))
}
