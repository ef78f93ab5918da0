//! `SAMPLER`.

use shadecheck_runner::format::{OneOrMany, Sampler};

use super::tokens::Tokens;
use crate::import::Imported;

pub(super) fn parse(tokens: &mut Tokens) -> Imported<Sampler> {
    let mut sampler = Sampler::default();
    let mut address = ["repeat"; 3];
    let mut lod = [0.0, 1.0];
    let mut compares = false;
    let mut comparison = "never";
    let mut border = None;
    while let Some(word) = tokens.option() {
        match word {
            "MAG_FILTER" => sampler.mag_filter = Some(tokens.state()?),
            "MIN_FILTER" => sampler.min_filter = Some(tokens.state()?),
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
    sampler.address = Some(OneOrMany(address.iter().map(|mode| tokens.as_state(mode)).collect::<Imported<_>>()?));
    sampler.border =
        border.filter(|_| address.contains(&"clamp_to_border")).map(|colour| tokens.as_state(colour)).transpose()?;
    sampler.lod = Some(lod);
    sampler.compare = compares.then(|| tokens.as_state(comparison)).transpose()?;
    Ok(sampler)
}
