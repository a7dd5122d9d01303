//! Works out which columns of a table hold a candle, and how their values are spelled.

use lastword_gate::units::{Price, Qty};
use lastword_market::Candle;
use rust_decimal::Decimal;

use super::{
    CandleOptions, ColumnChoice, FileError, TimeOptions,
    columns::{
        Header, OneMarket, TimeColumns, date_order,
        fields::{Field, candle},
        likeliest,
    },
    numbers::{DecimalMark, has_digit, is_no_value},
    table::{MAX_TITLE_ROWS, Place, Row, Table},
    times::{is_clock, is_dated, lacks_clock},
};

const PRICES: [Field; 4] = [candle::OPEN, candle::HIGH, candle::LOW, candle::CLOSE];
/// Some websites write a volume as `1.25M`.
const MAGNITUDES: [(char, u32); 3] = [('K', 1_000), ('M', 1_000_000), ('B', 1_000_000_000)];
const BILLIONTH: Decimal = Decimal::from_parts(1, 0, 0, false, 9);

pub(super) struct Layout {
    time: TimeColumns,
    prices: [usize; 4],
    volume: Option<usize>,
    cells_needed: usize,
    width: usize,
    is_named: bool,
    is_in_billionths: bool,
    mark: DecimalMark,
    times: TimeOptions,
    choices: Vec<ColumnChoice>,
}

/// What the top of a table says of its columns.
struct Columns {
    /// The header, or the first candle if there is none.
    header: Header,
    is_named: bool,
    rows_before_data: usize,
    /// Each is likeliest first.
    times: Vec<usize>,
    clocks: Vec<usize>,
    prices: [usize; 4],
    volume: Option<usize>,
}

impl Layout {
    /// Leaves `table` at its first candle.
    pub fn detect(table: &mut Table, options: &CandleOptions) -> Result<(Layout, OneMarket), FileError> {
        let is_json = table.place() == Place::Item;
        let found = Columns::find(table.peek(MAX_TITLE_ROWS)?, is_json, &options.columns);
        let columns = found.map_err(|(line, cause)| table.error(line, cause))?;
        let Columns { header, is_named, prices, volume, .. } = &columns;
        table.skip(columns.rows_before_data);

        let time = TimeColumns::among(table, &columns.times, &columns.clocks)?;
        let time = time.ok_or_else(|| table.error(header.row.line, header.lacks(candle::TIME)))?;
        let numeric = Vec::from_iter(prices.iter().copied().chain(*volume));
        let mut times = options.times.clone();
        if times.date_order.is_none() {
            times.date_order = date_order(table, &[time.date])?;
        }
        let layout = Layout {
            time,
            prices: *prices,
            volume: *volume,
            cells_needed: numeric.iter().copied().chain(time.columns()).fold(0, usize::max) + 1,
            width: header.names.len(),
            is_named: *is_named,
            is_in_billionths: is_databentos_raw_form(header, prices, table.peek(MAX_TITLE_ROWS)?),
            mark: DecimalMark::in_table(table, &numeric)?,
            times,
            choices: options.columns.clone(),
        };
        Ok((layout, if *is_named { OneMarket::named_in(header) } else { OneMarket::default() }))
    }

    pub fn candle(&self, row: &Row) -> Result<Candle, String> {
        row.check_fits(self.cells_needed, self.width)?;
        let open_time = self.times.time(&self.time.text(row))?;
        if open_time.as_second() % 60 != 0 || open_time.subsec_nanosecond() != 0 {
            return Err(format!("{open_time} is not on a whole minute; give each candle's open time, not its close"));
        }
        let price = |index: usize| {
            self.price(row.cell(self.prices[index])).map_err(|cause| format!("{}: {cause}", PRICES[index].key))
        };
        let volume = self.volume.map_or(Ok(None), |column| self.volume(row.cell(column)));
        let prices = [price(0)?, price(1)?, price(2)?, price(3)?];
        let volume = volume.map_err(|cause| format!("volume: {cause}"))?;
        Candle::new(open_time, prices, volume).map_err(|error| match self.is_named {
            true => error.to_string(),
            false => format!(
                "{error}. With no header, the columns are taken as time, open, high, low, close and volume; \
                 if they are in another order, number them, as in --column close=3"
            ),
        })
    }

    fn price(&self, cell: &str) -> Result<Price, String> {
        let number = self.mark.parse(cell)?;
        let number = if self.is_in_billionths { (number * BILLIONTH).normalize() } else { number };
        Price::new(number).map_err(|error| error.to_string())
    }

    fn volume(&self, cell: &str) -> Result<Option<Qty>, String> {
        let shortened = |(letter, times): (char, u32)| {
            Some(self.mark.parse(cell.strip_suffix(letter)?).ok()?.checked_mul(times.into())?.normalize())
        };
        let number = match self.mark.parse(cell) {
            Ok(number) => number,
            Err(_) if is_no_value(cell) => return Ok(None),
            Err(cause) => MAGNITUDES.into_iter().find_map(shortened).ok_or(cause)?,
        };
        Qty::new(number).map(Some).map_err(|error| error.to_string())
    }

    /// Whether `row` is a header with the prices in the same places.
    pub fn is_header(&self, row: &Row) -> bool {
        let header = Header::new(row, candle::ALL, &self.choices);
        header.count(&PRICES) >= 2 && PRICES.map(|price| header.find(price)) == self.prices.map(Some)
    }
}

impl Columns {
    /// The error has the line that it is about.
    fn find(rows: &[Row], is_json: bool, choices: &[ColumnChoice]) -> Result<Columns, (u32, String)> {
        let header_at = |index: usize| Header::new(&rows[index], candle::ALL, choices);
        let named_at =
            |index: usize| Columns::named(header_at(index), rows, index).map_err(|cause| (rows[index].line, cause));
        // JSON has no titles. Its names, if it has any, are item 0.
        match rows.first() {
            Some(first) if is_json && first.line == 0 => return named_at(0),
            Some(first) if is_json && first.cells().any(has_digit) => {
                return Columns::unnamed(header_at(0), rows, 0).map_err(|cause| (first.line, cause));
            }
            _ => {}
        }
        let is_time_numbered = choices.iter().any(|choice| choice.is_for(candle::TIME) && choice.place().is_some());
        for (index, row) in rows.iter().enumerate() {
            if header_at(index).count(&PRICES) >= 2 {
                return named_at(index);
            }
            let is_data = is_candle(row) || (index == 0 && is_time_numbered && row.cells().any(is_dated));
            if !is_data {
                continue;
            }
            // A first candle with a bad value must not pass for a title, and nor must a header with unknown names.
            let is_wide = |row: &Row| row.filled_cells().count() >= 3;
            let start = rows[..index].iter().position(|row| is_wide(row) && is_dated(row.cell(0))).unwrap_or(index);
            if start > 0 && rows[start - 1].filled_cells().count() >= 5 {
                return named_at(start - 1);
            }
            return Columns::unnamed(header_at(start), rows, start).map_err(|cause| (rows[start].line, cause));
        }
        named_at(likeliest(rows).ok_or((1, "the file is empty".to_owned()))?)
    }

    /// `header` is `rows[index]`.
    fn named(mut header: Header, rows: &[Row], index: usize) -> Result<Columns, String> {
        header.check_choices()?;
        let [open, high, low, close] = PRICES.map(|price| header.require(price));
        let prices = [open?, high?, low?, close?];
        let is_repeated = |column: &usize| header.names[column + 1..].contains(&header.names[*column]);
        if prices.iter().all(|column| is_repeated(column) && !header.is_taken(*column)) {
            return Err("it has several sets of prices; number one market's columns, as in --column close=2".into());
        }

        // A data frame can spread its header over three rows, with the time column named in the last.
        let is_more_header =
            |row: &&Row| !has_digit(row.cell(0)) && !prices.iter().any(|column| is_number(row.cell(*column)));
        let last_header_row = index + rows[index + 1..].iter().take(2).take_while(is_more_header).count();
        let first_name = rows[last_header_row].names().into_iter().next().unwrap_or_default();
        if !first_name.is_empty() && candle::TIME.names.contains(&first_name.as_str()) {
            header.names[0] = first_name;
        }
        let first = rows.get(last_header_row + 1).cloned().unwrap_or_default();
        let starts_with = |column: &usize, word| header.names[*column].starts_with(word) && !header.is_taken(*column);
        let volume = header.find(candle::VOLUME).or_else(|| header.all().find(|column| starts_with(column, "volume")));
        Ok(Columns {
            is_named: true,
            rows_before_data: last_header_row + 1,
            times: time_candidates(&header, &first),
            clocks: header.candidates(candle::CLOCK, header.all()),
            prices,
            volume,
            header,
        })
    }

    /// With no header, the order is the usual one. `first` is `rows[index]`.
    fn unnamed(first: Header, rows: &[Row], index: usize) -> Result<Columns, String> {
        let has_clock = is_clock(first.row.cell(1)) || has_compact_clock(&rows[index..]);
        let open = if has_clock { 2 } else { 1 };
        let number = |field: Field| first.numbered(field);
        let mut prices = [0, 1, 2, 3].map(|offset| open + offset);
        for (column, field) in prices.iter_mut().zip(PRICES) {
            *column = number(field)?.unwrap_or(*column);
        }
        let time = number(candle::TIME)?.unwrap_or(0);
        let clock = number(candle::CLOCK)?.or(has_clock.then_some(1));
        let volume = number(candle::VOLUME)?.or(Some(open + 4).filter(|column| *column < first.row.len()));
        let mut used = Vec::from_iter(prices.into_iter().chain(clock).chain(volume).chain([time]));
        used.sort_unstable();
        if let Some(pair) = used.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("column {} would hold two fields; number each that is out of place", pair[0] + 1));
        }
        Ok(Columns {
            header: first,
            is_named: false,
            rows_before_data: index,
            times: vec![time],
            clocks: Vec::from_iter(clock),
            prices,
            volume,
        })
    }
}

fn time_candidates(header: &Header, first: &Row) -> Vec<usize> {
    let mut times = header.candidates(candle::TIME, header.all());
    if header.is_chosen(candle::TIME) {
        return times;
    }
    // `date` beside a fuller `time` column holds only the day.
    if times.iter().any(|column| header.names[*column] == "time" && is_dated(first.cell(*column))) {
        times.retain(|column| header.names[*column] != "date");
    }
    // Such as `Time (UTC)`. A candle's closing time would shift it by its own length.
    let is_alike = |name: &str| {
        (name.starts_with("time") || name.starts_with("date")) && !name.contains("clos") && !name.contains("end")
    };
    times.extend(header.all().filter(|column| is_alike(&header.names[*column]) && !header.is_taken(*column)));
    // An index may only count the rows.
    times.sort_by_key(|column| !is_dated(first.cell(*column)));
    times
}

/// Whether the second column has times of day such as `143000`, which it shows by changing within one date.
fn has_compact_clock(rows: &[Row]) -> bool {
    let is_within_a_day = |pair: &[Row]| pair[0].cell(0) == pair[1].cell(0) && pair[0].cell(1) != pair[1].cell(1);
    rows.first().is_some_and(|row| row.len() >= 6 && is_dated(row.cell(0)) && lacks_clock(row.cell(0)))
        && rows.windows(2).any(is_within_a_day)
}

/// Databento's prices are whole billionths, unless decimals were asked for.
fn is_databentos_raw_form(header: &Header, prices: &[usize], rows: &[Row]) -> bool {
    let is_raw = |cell: &str| cell.len() >= 7 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_databentos = header.names.iter().any(|name| name.ends_with("tsevent"));
    is_databentos && rows.iter().all(|row| prices.iter().all(|column| is_raw(row.cell(*column))))
}

fn is_candle(row: &Row) -> bool {
    has_digit(row.cell(0)) && (1..5).all(|column| is_number(row.cell(column)) || is_clock(row.cell(column)))
}

fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| mark.parse(cell).is_ok())
}
