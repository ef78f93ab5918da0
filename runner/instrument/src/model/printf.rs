//! The text of a debug printf, from its format and the words of its arguments.

use serde::{Deserialize, Serialize};

/// No conversion is padded or given digits beyond this.
const MAX_WIDTH: usize = 512;

/// What one debug printf prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Format {
    /// As in C, and `%v3f` for a vector.
    pub text: String,
    /// The values, in the order of their words in a message.
    pub arguments: Vec<Argument>,
}

/// One value of a debug printf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// 1 for a scalar.
    pub components: u32,
    /// Whether they are floats.
    pub is_float: bool,
    /// Whether they have a sign.
    pub is_signed: bool,
    /// Whether each takes two words, low first. Narrower ones are widened to one.
    pub is_wide: bool,
}

impl Argument {
    fn words(self) -> usize {
        self.components as usize * (1 + usize::from(self.is_wide))
    }
}

/// Such as `%-08.3f`.
struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

impl Format {
    pub(crate) fn words(&self) -> usize {
        self.arguments.iter().map(|argument| argument.words()).sum()
    }

    /// A conversion that is unknown, or has no argument left, stays as it is written.
    pub(crate) fn render(&self, mut words: &[u32]) -> String {
        let mut text = String::new();
        let mut rest = &*self.text;
        let mut arguments = self.arguments.iter();
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            let parsed =
                Conversion::parse(after).and_then(|(conversion, tail)| Some((conversion, tail, *arguments.next()?)));
            let Some((conversion, tail, argument)) = parsed else {
                text.push('%');
                rest = after.strip_prefix('%').unwrap_or(after);
                continue;
            };
            let own;
            (own, words) = words.split_at(argument.words().min(words.len()));
            rest = tail;
            let bits = own
                .chunks(1 + usize::from(argument.is_wide))
                .map(|halves| halves.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)));
            text.push_str(&bits.map(|bits| conversion.apply(argument, bits)).collect::<Vec<_>>().join(", "));
        }
        text + rest
    }
}

impl<'a> Conversion<'a> {
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let take = |text: &'a str, letters: &str| {
            text.split_at(text.find(|letter| !letters.contains(letter)).unwrap_or(text.len()))
        };
        let number = |digits: &str| digits.parse().unwrap_or(0).min(MAX_WIDTH);
        let (flags, rest) = take(text, "-+ #0");
        let (width, rest) = take(rest, "0123456789");
        let (precision, rest) = rest
            .strip_prefix('.')
            .map_or((None, rest), |rest| (Some(number(take(rest, "0123456789").0)), take(rest, "0123456789").1));
        let (_, rest) = take(rest, "v234lh");
        let letter = rest.chars().next().filter(|&letter| "diuoxXfFeEgGaA".contains(letter))?;
        let rest = if letter == 'u' {
            rest[1..].strip_prefix('l').filter(|after| !after.starts_with(char::is_alphabetic))
        } else {
            None
        }
        .unwrap_or(&rest[1..]);
        Some((Self { flags, width: number(width), precision, letter }, rest))
    }

    fn apply(&self, argument: Argument, bits: u64) -> String {
        let signed = if argument.is_wide { bits.cast_signed() } else { (bits as u32).cast_signed().into() };
        let float = match argument {
            Argument { is_float: true, is_wide: true, .. } => f64::from_bits(bits),
            Argument { is_float: true, .. } => f32::from_bits(bits as u32).into(),
            Argument { is_signed: true, .. } => signed as f64,
            _ => bits as f64,
        };
        let least = self.precision.unwrap_or(1);
        let (is_negative, digits) = match self.letter.to_ascii_lowercase() {
            'd' | 'i' => (signed < 0, format!("{:0least$}", signed.unsigned_abs())),
            'u' => (false, format!("{bits:0least$}")),
            'o' => (false, format!("{bits:0least$o}")),
            'x' => (false, format!("{bits:0least$x}")),
            letter => {
                (float.is_sign_negative() && !float.is_nan(), decimal(float.abs(), letter, self.precision.unwrap_or(6)))
            }
        };
        let prefix = match self.letter.to_ascii_lowercase() {
            'x' if self.flags.contains('#') && bits != 0 => "0x",
            'o' if self.flags.contains('#') && !digits.starts_with('0') => "0",
            'u' | 'o' | 'x' => "",
            _ if is_negative => "-",
            _ => ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or(""),
        };
        let [prefix, digits] = [prefix, &digits]
            .map(|text| if self.letter.is_uppercase() { text.to_uppercase() } else { text.to_owned() });
        let padding = self.width.saturating_sub(prefix.len() + digits.len());
        let may_lead_with_zeros =
            if "diuoxX".contains(self.letter) { self.precision.is_none() } else { float.is_finite() };
        match (self.flags.contains('-'), self.flags.contains('0') && may_lead_with_zeros) {
            (true, _) => format!("{prefix}{digits}{:padding$}", ""),
            (_, true) => format!("{prefix}{:0<padding$}{digits}", ""),
            _ => format!("{:padding$}{prefix}{digits}", ""),
        }
    }
}

fn decimal(value: f64, letter: char, precision: usize) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "nan" } else { "inf" }.to_owned();
    }
    let significant = if letter == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{value:.significant$e}");
    let (mantissa, exponent) =
        scientific.split_once('e').map_or(("", 0), |(mantissa, exponent)| (mantissa, exponent.parse().unwrap_or(0)));
    let trimmed = |digits: &str| {
        if letter == 'g' && digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
            .to_owned()
    };
    match letter {
        'f' => format!("{value:.precision$}"),
        'g' if (-4..=significant as i32).contains(&exponent) => {
            trimmed(&format!("{value:.*}", (significant as i32 - exponent) as usize))
        }
        _ => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(text: &str, is_float: bool, words: &[u32]) -> String {
        let argument = Argument { components: words.len() as u32, is_float, is_signed: true, is_wide: false };
        Format { text: text.to_owned(), arguments: vec![argument] }.render(words)
    }

    #[test]
    fn numbers_read_as_in_c() {
        assert_eq!(print("[%-4d]", false, &[-7_i32 as u32]), "[-7  ]");
        assert_eq!(print("%05d%%", false, &[-7_i32 as u32]), "-0007%");
        assert_eq!(print("%#X", false, &[255]), "0XFF");
        assert_eq!(print("%#08x", false, &[255]), "0x0000ff");
        assert_eq!(print("%#06.3o", false, &[8]), "   010");
        assert_eq!(print("%05f", true, &[f32::INFINITY.to_bits()]), "  inf");
        assert_eq!(print("%+u", false, &[1]), "1");
        assert_eq!(print("%.2v2f", true, &[1.5f32.to_bits(), (-0.25f32).to_bits()]), "1.50, -0.25");
        assert_eq!(print("%e", true, &[1500f32.to_bits()]), "1.500000e+03");
        assert_eq!(print("%v3g", true, &[100f32, 0.00001, 1234567.0].map(f32::to_bits)), "100, 1e-05, 1.23457e+06");
    }

    #[test]
    fn what_cannot_be_converted_stays_as_it_is() {
        assert_eq!(print("%s %u %u 100%", false, &[1]), "%s 1 %u 100%");
    }
}
