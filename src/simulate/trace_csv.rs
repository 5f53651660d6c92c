//! Reads a trace from CSV, as scripts, spreadsheets and Grafana write it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use jiff::{Timestamp, civil, tz::Offset};

use super::Trace;

const MAX_BYTES: u64 = 64 << 20;
const MAX_DAYS: f64 = 400.0;
const SHORTEST_STEP: f64 = 0.1;
const MAX_RATE: f64 = 1e10;
/// A title, a header and the like may take this many rows.
const MAX_PREAMBLE: usize = 20;
/// Times from here up are milliseconds since 1970: as seconds they would be past the year 5000.
const EPOCH_MILLIS: f64 = 1e11;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TraceError(String);

struct Row {
    line: u64,
    cells: csv::StringRecord,
}

impl Trace {
    /// Reads a CSV file, and names the trace after it. Errors name the file.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let trace = File::open(path).map_err(error).and_then(|file| Self::from_csv(&name, file));
        trace.map_err(|cause| error(format!("{}: {cause}", path.display())))
    }

    /// Reads rows of a time (seconds or a timestamp) and the messages a second from then on.
    /// A row with no rate is a gap, through which the rate before it holds.
    pub fn from_csv(name: &str, source: impl Read) -> Result<Self, TraceError> {
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(error)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(error(format!("a trace can be at most {} MiB", MAX_BYTES >> 20)));
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut samples = samples(&text)?;
        samples.sort_by(|a, b| a.secs.total_cmp(&b.secs));
        if let Some(pair) = samples.windows(2).find(|pair| pair[0].secs == pair[1].secs) {
            let (first, second) = (pair[0].line, pair[1].line);
            return Err(error(format!(
                "lines {first} and {second} have the same time; give one row for each"
            )));
        }
        let mut lengths: Vec<f64> = samples.windows(2).map(|pair| pair[1].secs - pair[0].secs).collect();
        // The last row lasts as long as the one before it.
        lengths.push(*lengths.last().ok_or_else(|| error("a trace needs at least two rows with a rate"))?);
        let length: f64 = lengths.iter().sum();
        if length < SHORTEST_STEP * lengths.len() as f64 {
            return Err(error(
                "the rows are under 0.1s apart; times are seconds or dates, not a spreadsheet's days",
            ));
        }
        if !(1.0..=MAX_DAYS * 86_400.0).contains(&length) {
            return Err(error(format!("a trace must last from 1 second to {MAX_DAYS} days")));
        }
        Ok(Self::of(name, lengths.into_iter().zip(samples.iter().map(|sample| sample.rate))))
    }
}

fn error(cause: impl ToString) -> TraceError {
    TraceError(cause.to_string())
}

struct Sample {
    line: u64,
    secs: f64,
    rate: f64,
}

fn samples(text: &str) -> Result<Vec<Sample>, TraceError> {
    let is_data = |row: &Row| row.cells.len() > 1 && row.cells.iter().any(|cell| seconds(cell).is_some());
    // Commas come last, since beside the others they are decimal commas.
    let found = b"\t;|,".iter().find_map(|&delimiter| {
        Some((delimiter, rows(text, delimiter).take(MAX_PREAMBLE).position(|row| is_data(&row))?))
    });
    let (delimiter, preamble) =
        found.ok_or_else(|| error("found no rows of a time and a rate, such as `0,120.5`"))?;
    let mut rows = rows(text, delimiter).peekable();
    let header = rows.by_ref().take(preamble).last();
    let (time, rate) = columns(header.as_ref(), rows.peek())?;
    let width = header.iter().chain(rows.peek()).map(|row| row.cells.len()).max().unwrap_or(0);

    let mut samples = Vec::new();
    let mut marks = Marks::default();
    for Row { line, cells } in rows {
        let (time, rate) = (cells.get(time).unwrap_or(""), cells.get(rate).unwrap_or(""));
        let refuse = |cell: &str, rule: &str| error(format!("line {line}: {:?} {rule}", shortened(cell)));
        if let Some(extra) = cells.iter().skip(width).find(|cell| !cell.is_empty()) {
            return Err(refuse(extra, "is one cell too many"));
        }
        let secs = seconds(time)
            .ok_or_else(|| refuse(time, "is not a time; write seconds, or a date as 2026-01-31 12:00:00"))?;
        if ["", "null", "undefined", "nan"].iter().any(|gap| rate.eq_ignore_ascii_case(gap)) {
            continue;
        }
        marks.note(line, rate);
        let rule = "is not a rate; write messages a second as a plain number from 0 to 10 billion, with no \
                    unit (in Grafana, turn off \"Formatted data\")";
        let rate =
            number(rate).filter(|rate| (0.0..=MAX_RATE).contains(rate)).ok_or_else(|| refuse(rate, rule))?;
        samples.push(Sample { line, secs, rate });
    }
    marks.check().map(|()| samples)
}

/// `1,200` and `1.200` mean what the file's other numbers show them to mean.
#[derive(Default)]
struct Marks {
    decimal_commas: bool,
    /// The first number that could be read two ways, with a comma and with a point.
    unsure: [Option<(u64, String)>; 2],
}

impl Marks {
    fn note(&mut self, line: u64, cell: &str) {
        let Some((whole, part)) = cell.rsplit_once([',', '.']) else { return };
        let comma = cell[whole.len()..].starts_with(',');
        if part.len() == 3 && whole.len() <= 3 && whole != "0" {
            self.unsure[usize::from(!comma)].get_or_insert_with(|| (line, cell.to_owned()));
        } else {
            self.decimal_commas |= comma;
        }
    }

    fn check(&self) -> Result<(), TraceError> {
        self.unsure[usize::from(self.decimal_commas)].as_ref().map_or(Ok(()), |(line, cell)| {
            Err(error(format!("line {line}: {cell:?} can be read two ways; write it as 1200 or as 1.2")))
        })
    }
}

/// The rows that are neither empty nor comments.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#'));
    // Flexible rows of text that is in memory cannot fail to be read.
    let records = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    records.filter(|cells| cells.iter().any(|cell| !cell.is_empty())).map(|cells| {
        // A record's position is where the one before it ended, ahead of any blank lines and comments.
        let (line, byte) = cells.position().map_or((0, 0), |at| (at.line(), at.byte() as usize));
        let skipped = |line: &&str| line.trim().is_empty() || line.starts_with('#');
        Row { line: line + text.get(byte..).unwrap_or("").lines().take_while(skipped).count() as u64, cells }
    })
}

/// Which columns hold the time and the rate: those so named, or else the only two.
fn columns(header: Option<&Row>, first: Option<&Row>) -> Result<(usize, usize), TraceError> {
    let named = |names: &[&str]| {
        header?.cells.iter().position(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name)))
    };
    let mut used: Vec<usize> = (header.into_iter().chain(first))
        .flat_map(|row| row.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()))
        .map(|(column, _)| column)
        .collect();
    used.sort_unstable();
    used.dedup();
    let rate = named(&["rate"]);
    used.retain(|&column| Some(column) != rate);
    let time = named(&["seconds", "time", "timestamp", "date"]).or(used.first().copied()).unwrap_or(0);
    used.retain(|&column| column != time);
    if used.len() > 1 {
        let is_text = |cell: &str| cell.starts_with(char::is_alphabetic);
        used.retain(|&column| !first.and_then(|row| row.cells.get(column)).is_some_and(is_text));
    }
    match (rate, used.as_slice()) {
        (Some(rate), _) | (None, &[rate]) => Ok((time, rate)),
        (None, []) => Err(error("no column holds a rate")),
        (None, several) => Err(error(format!(
            "{} columns could be the rate; name one `rate`, or export their sum as one series",
            several.len()
        ))),
    }
}

fn number(cell: &str) -> Option<f64> {
    let mut digits: String = cell.split_whitespace().collect();
    // Of a comma and a point together, the first groups thousands.
    if let Some((comma, point)) = digits.find(',').zip(digits.find('.')) {
        digits = digits.replace(if comma < point { ',' } else { '.' }, "");
    }
    digits.replacen(',', ".", 1).parse().ok().filter(|number: &f64| number.is_finite())
}

fn seconds(cell: &str) -> Option<f64> {
    if let Some(number) = number(cell) {
        return Some(if number >= EPOCH_MILLIS { number / 1000.0 } else { number });
    }
    let cell = cell.replace('/', "-");
    let local = || Offset::UTC.to_timestamp(cell.parse::<civil::DateTime>().ok()?).ok();
    Some(cell.parse::<Timestamp>().ok().or_else(local)?.as_duration().as_secs_f64())
}

fn shortened(cell: &str) -> String {
    cell.chars().take(40).collect()
}
