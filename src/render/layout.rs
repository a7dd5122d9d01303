//! Headings, wrapped paragraphs and tables. Whatever goes into the last two is made printable first.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets::NOTHING};
use lastword_views::words::printable;

const WIDTH: usize = 110;

pub fn heading(out: &mut impl Write, title: &str) -> io::Result<()> {
    writeln!(out, "\n{title}\n{}", "-".repeat(title.chars().count()))
}

/// A paragraph whose first line starts with `prefix`, and whose other lines are indented to match.
pub fn wrapped(out: &mut impl Write, prefix: &str, text: &str) -> io::Result<()> {
    let hanging = " ".repeat(prefix.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(prefix).subsequent_indent(&hanging);
    writeln!(out, "{}", textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)))
}

/// A table. A header that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    out: &mut impl Write,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    wide_table(out, &header, rows.into_iter().map(Vec::from))
}

/// The same, with columns that are known only at run time.
pub fn wide_table(
    out: &mut impl Write,
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header.iter().map(|name| name.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if name.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    writeln!(out, "{}", table.trim_fmt())
}
