//! Finds the dates and prices in a text, and changes them.

use jiff::{SignedDuration, civil::Date};
use lastword_gate::number::parse_decimal;
use rust_decimal::Decimal;

/// How a date begins, with its length: in a timestamp, and in a level's id. A shift of whole days leaves the rest.
const DATE_FORMATS: [(&str, usize); 2] = [("%Y-%m-%d", 10), ("%Y%m%dT", 9)];

pub struct Translation<'a> {
    /// Whole days.
    pub shift: SignedDuration,
    /// What a bare number becomes. `None` if it is no price.
    pub price: &'a dyn Fn(Decimal) -> Option<Decimal>,
}

impl Translation<'_> {
    pub fn of(&self, text: &str) -> String {
        let mut translated = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(start) = rest.find(char::is_alphanumeric) {
            translated.push_str(&rest[..start]);
            rest = &rest[start..];
            let (date, length) = self.date_at_start(rest).unwrap_or_default();
            let word = first_word(&rest[length..]);
            let price = if date.is_empty() { self.price_in(word) } else { None };
            translated.push_str(&date);
            translated.push_str(price.as_deref().unwrap_or(word));
            rest = &rest[length + word.len()..];
        }
        translated + rest
    }

    /// The date moved, and how much of the text it took.
    fn date_at_start(&self, text: &str) -> Option<(String, usize)> {
        DATE_FORMATS.into_iter().find_map(|(format, length)| {
            let date = Date::strptime(format, text.get(..length)?).ok()?;
            Some((date.checked_add(self.shift).ok()?.strftime(format).to_string(), length))
        })
    }

    fn price_in(&self, word: &str) -> Option<String> {
        let number = parse_decimal(&word.replace(',', "")).ok()?;
        Some((self.price)(number)?.to_string())
    }
}

/// `15m`, `0.2%`, `14:30` and `1,893.47` are one word each. The punctuation after a word is not part of it.
fn first_word(text: &str) -> &str {
    let end = text.find(|letter: char| !letter.is_alphanumeric() && !".,:%".contains(letter)).unwrap_or(text.len());
    text[..end].trim_end_matches(['.', ',', ':'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_dates_and_bare_numbers_and_nothing_else() {
        let translation = Translation { shift: SignedDuration::from_hours(7 * 24), price: &|n| Some(n + n) };
        for (text, expected) in [
            (
                "0.2% beyond fvg-15m-low-20241228T0930-top at 1893.47",
                "0.2% beyond fvg-15m-low-20250104T0930-top at 3786.94",
            ),
            ("From $1,000.5 to 10-20, at 14:30 on 2024-02-26.", "From $2001.0 to 20-40, at 14:30 on 2024-03-04."),
            ("2024-02-26T14:30:00Z → é 2R… 2024-02-2é", "2024-03-04T14:30:00Z → é 2R… 4048-4-2é"),
        ] {
            assert_eq!(translation.of(text), expected);
        }
    }
}
