use super::is_blank;

/// Larger values are mistakes, and their squares would swamp every sum.
const LARGEST: f64 = 1e15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The decimal mark of the first field that can be read in only one way.
    pub fn shown_by<'a>(mut fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        fields.find_map(|field| match (Self::Point.read(field), Self::Comma.read(field)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        })
    }

    fn read(self, text: &str) -> Option<f64> {
        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (text, scale) = text.strip_suffix('%').map_or((text, 1.0), |rest| (rest.trim(), 100.0));
        let (sign, text) = text.strip_prefix(['-', '−']).map_or((1.0, text), |rest| (-1.0, rest));
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups = Vec::from_iter(whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'']));
        let in_thousands = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let plain = match (&groups[..], fraction) {
            ([_, _, ..], _) if !in_thousands => return None,
            (_, "") => groups.concat(),
            _ => format!("{}.{fraction}", groups.concat()),
        };
        // Adding zero turns −0 into 0, so that the two sort as one.
        Some(sign * plain.parse::<f64>().ok().filter(|_| !plain.starts_with('-'))? / scale + 0.0)
    }
}

/// `decimal` is the mark that the rest of the file uses, if it shows one.
pub fn read(text: &str, decimal: Option<Decimal>) -> Result<Option<f64>, &'static str> {
    let is_any = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_blank(text) || is_any(&["none"]) {
        return Ok(None);
    } else if is_any(&["true", "yes"]) {
        return Ok(Some(1.0));
    } else if is_any(&["false", "no"]) {
        return Ok(Some(0.0));
    }
    let value = match (decimal, Decimal::Point.read(text), Decimal::Comma.read(text)) {
        (_, None, None) => return Err("which is not a number"),
        (None, Some(point), Some(comma)) if text.contains(',') && point != comma => {
            return Err("where the comma could mark decimals or thousands; use a decimal point");
        }
        (Some(Decimal::Comma), _, None) => return Err("but the file's decimal mark is a comma"),
        (Some(Decimal::Comma), _, Some(value)) | (_, Some(value), _) => value,
        (_, None, _) => return Err("but the file's decimal mark is a point"),
    };
    if value.abs() <= LARGEST { Ok(Some(value)) } else { Err("which is beyond ±1e15") }
}
