//! Tables for the terminal.

use comfy_table::{CellAlignment, Table, presets};

/// A column's heading, and how its cells are aligned.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    /// For words.
    Left(&'a str),
    /// For numbers.
    Right(&'a str),
}

/// Lays out `rows` under the headings of `columns`, with no borders.
pub fn format_table(columns: &[Column], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let headings = columns.iter().map(|(Column::Left(heading) | Column::Right(heading))| heading);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for (laid_out, column) in table.column_iter_mut().zip(columns) {
        laid_out.set_padding((0, 1));
        laid_out.set_cell_alignment(match column {
            Column::Left(_) => CellAlignment::Left,
            Column::Right(_) => CellAlignment::Right,
        });
    }
    table.trim_fmt()
}

/// The cell of a value that may be missing.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The cell of a flag.
pub fn yes_or_no(flag: bool) -> String {
    if flag { "yes" } else { "no" }.into()
}
