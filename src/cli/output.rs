//! What every command's output has in common.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::api::{Schedule, remedy, yaml};
use crate::scaling::{Goal, Reason, Span, count};

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value = "text")]
    pub format: Format,
}

impl Output {
    /// Prints `data`, or for people the result of `text`.
    pub fn show(self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        print(&match self.format {
            Format::Text => text(),
            Format::Json => serde_json::to_string_pretty(data)? + "\n",
            Format::Yaml => yaml::to_string(data)?,
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output")]
pub struct Unwritable(#[source] pub io::Error);

/// Unlike `print!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Unwritable)?)
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// It is drawn on standard error, and only on a terminal.
pub fn progress_bar(message: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("the template is fixed");
    ProgressBar::new(1000)
        .with_style(style)
        .with_message(message.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// One line on standard error.
pub fn tell(line: &str) {
    // With standard error gone there is nobody to tell.
    _ = writeln!(io::stderr(), "{}", plain(line));
}

/// Text from a file, a broker or a cluster, made unable to start a line or steer a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Columns as kubectl lays them out, each line after `indent`.
pub fn table<Row: IntoIterator<Item: AsRef<str>>>(
    indent: &str,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING);
    for row in rows {
        table.add_row(row.into_iter().map(|cell| plain(cell.as_ref()).into_owned()));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().map(|line| format!("{indent}{}\n", line.trim_end())).collect()
}

/// A table under its headings.
pub fn headed<Row: IntoIterator<Item = String>>(
    headings: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let headings: Vec<String> = headings.iter().map(|&heading| heading.into()).collect();
    table("", std::iter::once(headings).chain(rows.into_iter().map(Vec::from_iter)))
}

/// Labelled paragraphs.
#[derive(Default)]
pub struct Sheet(Vec<[String; 2]>);

impl Sheet {
    pub fn add(&mut self, label: &str, lines: impl IntoIterator<Item = String>) {
        let labels = std::iter::once(format!("{label}:")).chain(std::iter::repeat(String::new()));
        self.0.extend(labels.zip(lines).map(Into::into));
    }

    /// One line of the parts that are known.
    pub fn list(&mut self, label: &str, parts: impl IntoIterator<Item = Option<String>>) {
        let line = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        self.add(label, Some(line).filter(|line| !line.is_empty()));
    }

    pub fn text(self) -> String {
        table("", self.0)
    }
}

/// Text for SVG or HTML, in an element or a quoted attribute.
pub fn escaped(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A number, or `-` for one that is unknown.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub fn seconds(seconds: f64) -> String {
    Span(Duration::try_from_secs_f64(seconds).unwrap_or_default()).to_string()
}

/// A length of time that may be days: `30m`, `6d2h`.
pub fn length(secs: u64) -> String {
    let hours = (secs + 1800) / 3600;
    match (hours / 24, hours % 24) {
        (0..2, _) => seconds(secs as f64),
        (days, 0) => format!("{days}d"),
        (days, hours) => format!("{days}d{hours}h"),
    }
}

pub fn goal(goal: Goal) -> String {
    match goal {
        Goal::MaxDelay(delay) => format!("a message waits at most {}", Span(delay)),
        Goal::LagPerReplica(lag) => format!("one pod for each {} of lag", count(lag, "message")),
        Goal::OnePerPartition => "one consumer for each partition".into(),
    }
}

pub fn schedule(schedule: &Schedule) -> String {
    let Schedule { start, end, time_zone, min_replicas } = schedule;
    format!("at least {} from \"{start}\" to \"{end}\" ({time_zone})", count(*min_replicas, "pod"))
}

/// The reason and its sentence, then what to do about it, if anything.
pub fn advised(reason: &str, message: &str) -> Vec<String> {
    let advice = advice(reason).map(|advice| format!("What to do: {advice}"));
    std::iter::once(format!("{reason}: {message}")).chain(advice).collect()
}

pub fn advice(reason: &str) -> Option<&'static str> {
    Reason::ALL.iter().find(|known| known.as_str() == reason).copied().and_then(remedy)
}
