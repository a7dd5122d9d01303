//! Numbers as spreadsheets write them: a decimal point or comma, thousands separators and currency signs.

use lastword_gate::{number::parse_decimal, wrapper::clipped};
use rust_decimal::Decimal;

use crate::{FileError, table::Table};

const ROWS_TO_SETTLE_NUMBERS: usize = 200;
/// How a spreadsheet, a data frame or a broker says that there is no value.
const NO_VALUE: [&str; 10] = ["", "-", "--", "nan", "n/a", "#n/a", "na", "null", "none", "<empty>"];
const CURRENCY_SIGNS: [char; 3] = ['$', '€', '£'];
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// One file uses one mark throughout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that `columns` show, in the first `rows` that are coming.
    pub fn in_rows(table: &mut Table, columns: &[usize], rows: usize) -> Result<DecimalMark, FileError> {
        let rows = table.peek(rows)?;
        let mark = Self::of(rows.iter().flat_map(|row| columns.iter().map(|column| (row.line, row.cell(*column)))));
        mark.map_err(|(line, cause)| table.error(line, cause))
    }

    /// For a table with a number in every row.
    pub fn in_table(table: &mut Table, columns: &[usize]) -> Result<DecimalMark, FileError> {
        Self::in_rows(table, columns, ROWS_TO_SETTLE_NUMBERS)
    }

    /// The mark that `cells` show. The error is a cell that reads both ways, when no other cell settles it.
    fn of<'a, T>(cells: impl Iterator<Item = (T, &'a str)>) -> Result<DecimalMark, (T, String)> {
        let mut doubtful = None;
        for (place, cell) in cells {
            match Self::shown_by(bare(cell)) {
                Some(mark) => return Ok(mark),
                None if cell.contains(',') && doubtful.is_none() => doubtful = Some((place, cell)),
                None => {}
            }
        }
        doubtful.map_or(Ok(DecimalMark::Point), |(place, cell)| {
            let cell = clipped(cell, 40);
            Err((
                place,
                format!("the comma in `{cell}` could mark decimals or thousands; save the file with decimal points"),
            ))
        })
    }

    fn shown_by(number: &str) -> Option<DecimalMark> {
        let (whole, rest) = number.trim_start_matches('-').rsplit_once(['.', ','])?;
        let is_comma = number[..number.len() - rest.len()].ends_with(',');
        let this = if is_comma { Self::Comma } else { Self::Point };
        let other = if is_comma { Self::Point } else { Self::Comma };
        let could_be_thousands = rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        if whole.contains(this.char()) { Some(other) } else { (!could_be_thousands).then_some(this) }
    }

    fn char(self) -> char {
        if self == DecimalMark::Point { '.' } else { ',' }
    }

    pub fn parse(self, cell: &str) -> Result<Decimal, String> {
        simple(cell, self.char()).map_or_else(|| self.parse_any(cell), Ok)
    }

    fn parse_any(self, cell: &str) -> Result<Decimal, String> {
        let plain = if self == DecimalMark::Point { parse_decimal(cell).ok() } else { None };
        // Web pages set a minus as U+2212.
        let parsed = plain.or_else(|| parse_decimal(&self.ungrouped(&bare(cell).replace('−', "-"))?).ok());
        parsed.map(|number| number.normalize()).ok_or_else(|| match cell {
            "" => "it is empty".into(),
            _ => format!("`{}` is not a number with `{}` as its decimal mark", clipped(cell, 40), self.char()),
        })
    }

    /// Separators count only between groups of three digits.
    fn ungrouped(self, number: &str) -> Option<String> {
        let (whole, fraction) =
            number.split_once(self.char()).map_or((number, None), |(whole, rest)| (whole, Some(rest)));
        let mut groups = whole.split(|c| c == '.' || c == ',' || SPACERS.contains(&c));
        let mut plain = groups.next()?.to_owned();
        let can_lead = (1..=3).contains(&plain.trim_start_matches('-').len()) && !plain.starts_with('0');
        for group in groups {
            plain.push_str((can_lead && group.len() == 3).then_some(group)?);
        }
        Some(fraction.map_or(plain.clone(), |fraction| format!("{plain}.{fraction}")))
    }
}

/// Digits with at most one mark, which is nearly every cell, in one pass.
fn simple(cell: &str, mark: char) -> Option<Decimal> {
    if cell.len() > 18 || !cell.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let mut digits = 0_i64;
    let mut scale = 0;
    let mut past_mark = false;
    for byte in cell.bytes() {
        match byte {
            b'0'..=b'9' => (digits, scale) = (digits * 10 + i64::from(byte - b'0'), scale + u32::from(past_mark)),
            _ if char::from(byte) == mark && !past_mark => past_mark = true,
            _ => return None,
        }
    }
    while scale > 0 && digits % 10 == 0 {
        digits /= 10;
        scale -= 1;
    }
    Some(Decimal::new(digits, scale))
}

pub(super) fn is_no_value(cell: &str) -> bool {
    NO_VALUE.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

pub(super) fn has_digit(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

fn bare(cell: &str) -> &str {
    cell.trim_matches(|c: char| CURRENCY_SIGNS.contains(&c) || c.is_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> Result<String, String> {
        let mark = DecimalMark::of(cells.iter().map(|cell| ((), *cell))).map_err(|(_, cause)| cause)?;
        mark.parse(cells[0]).map(|number| number.to_string())
    }

    #[test]
    fn the_rest_of_the_file_settles_what_a_separator_means() {
        for (cells, expected) in [
            (&["1,234", "1,5"][..], "1.234"),
            (&["1,234", "1.5"], "1234"),
            (&["1.234", "0,125"], "1234"),
            (&["1.234"], "1.234"),
            (&["1,234,567"], "1234567"),
            (&["$1,234.50"], "1234.5"),
            (&["1 234,50 €"], "1234.5"),
            (&["1,036E-05"], "0.00001036"),
        ] {
            assert_eq!(read(cells).as_deref(), Ok(expected), "{cells:?}");
        }
    }

    #[test]
    fn what_cannot_be_settled_is_an_error() {
        assert!(read(&["1,234", "2,345"]).unwrap_err().contains("decimals or thousands"));
        assert!(DecimalMark::Point.parse("12,5").is_err());
        assert!(DecimalMark::Comma.parse("12.5").is_err());
        assert!(DecimalMark::Comma.parse("0.125").is_err());
    }
}
