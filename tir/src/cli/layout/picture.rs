//! A grid of labelled cells, as text or as SVG. All its text is the command's own or the table's,
//! and has no character that XML reserves.

use std::fmt::Write;

/// In SVG: the width of a character, the height of a row, and the space around everything.
const CHARACTER: usize = 8;
const ROW: usize = 20;
const MARGIN: usize = 10;

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// Cells with the same number have the same colour.
    pub colour: u32,
}

pub struct Picture {
    title: String,
    notes: Vec<String>,
    rows: Vec<Vec<Cell>>,
    /// What the number over a column adds to that of the one before.
    pub column_step: u32,
}

impl Picture {
    pub fn new(title: String, notes: Vec<String>, [rows, columns]: [u32; 2]) -> Self {
        let rows = vec![vec![Cell::default(); columns as usize]; rows as usize];
        Self { title, notes, rows, column_step: 1 }
    }

    pub fn set(&mut self, [row, column]: [u32; 2], cell: Cell) {
        self.rows[row as usize][column as usize] = cell;
    }

    fn headings(&self) -> impl Iterator<Item = &String> {
        [&self.title].into_iter().chain(&self.notes)
    }

    fn column_numbers(&self) -> impl Iterator<Item = u32> {
        (0..self.rows[0].len() as u32).map(|column| column * self.column_step)
    }

    /// The characters that a cell needs, with a space beside it.
    fn cell_width(&self) -> usize {
        1 + self.rows.iter().flatten().map(|cell| cell.text.len()).fold(3, usize::max)
    }
}

pub fn text(pictures: &[Picture]) -> String {
    let mut text = String::new();
    for picture in pictures {
        let width = picture.cell_width();
        text += if text.is_empty() { "" } else { "\n" };
        picture.headings().for_each(|heading| _ = writeln!(text, "{heading}"));
        text += "\n     ";
        picture.column_numbers().for_each(|number| _ = write!(text, "{number:width$}"));
        for (number, row) in picture.rows.iter().enumerate() {
            _ = write!(text, "\n{number:3} |");
            row.iter().for_each(|cell| _ = write!(text, "{:>width$}", cell.text));
        }
        text += "\n";
    }
    text
}

/// A light colour, far from that of the next number.
fn fill(colour: u32) -> &'static str {
    ["#ffc9c9", "#b2f2bb", "#d0bfff", "#ffec99", "#a5d8ff", "#ffd8a8", "#96f2d7", "#eebefa"]
        [colour as usize % 8]
}

pub fn svg(pictures: &[Picture]) -> String {
    let mut body = String::new();
    let mut top = MARGIN;
    let mut right = 0;
    let baseline = |top: usize| top + ROW * 7 / 10;
    let label = |x: usize, top: usize, text: &dyn std::fmt::Display| {
        format!("<text x=\"{x}\" y=\"{}\" text-anchor=\"middle\">{text}</text>\n", baseline(top))
    };
    for picture in pictures {
        for heading in picture.headings() {
            _ = writeln!(body, "<text x=\"{MARGIN}\" y=\"{}\">{heading}</text>", baseline(top));
            right = right.max(MARGIN + heading.len() * CHARACTER);
            top += ROW;
        }
        let width = picture.cell_width() * CHARACTER;
        let left = |column: usize| MARGIN + 4 * CHARACTER + column * width;
        for (column, number) in picture.column_numbers().enumerate() {
            body += &label(left(column) + width / 2, top, &number);
        }
        for (number, row) in picture.rows.iter().enumerate() {
            top += ROW;
            body += &label(MARGIN + 2 * CHARACTER, top, &number);
            for (column, cell) in row.iter().enumerate() {
                let x = left(column);
                let place = format!("x=\"{x}\" y=\"{top}\" width=\"{width}\" height=\"{ROW}\"");
                _ = writeln!(
                    body,
                    "<rect {place} fill=\"{}\" stroke=\"#fff\"/>",
                    fill(cell.colour)
                );
                body += &label(x + width / 2, top, &cell.text);
            }
            right = right.max(left(row.len()));
        }
        top += 2 * ROW;
    }
    let size = format!("width=\"{}\" height=\"{top}\"", right + MARGIN);
    let font = "font-family=\"monospace\" font-size=\"12\"";
    let background = format!("<rect {size} fill=\"#fff\"/>");
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} {font}>\n{background}\n{body}</svg>\n"
    )
}
