//! A scan as one HTML page that loads nothing and runs no script.

use super::findings::{Finding, Leftover, Scan};
use super::text::{HEADINGS, REPLAY_HEADINGS};
use crate::cli::output::escaped;
use crate::cli::plot;
use crate::scaling::rate;

/// The column of both tables that names the workload.
const LINKED_COLUMN: usize = 1;

/// A longer list starts folded.
const MOST_UNFOLDED: usize = 20;

pub fn html(scan: &Scan) -> String {
    let numbered = || scan.workloads.iter().enumerate();
    let mut body = format!(
        "<h1>Idle Kafka consumers</h1>\n<p class=\"quiet\">cgscaler scan of {}, {}</p>\n<p class=\"headline\">{}</p>\n",
        escaped(&scan.place),
        scan.time.0,
        escaped(&scan.headline())
    );
    if !scan.workloads.is_empty() {
        body += &table(&HEADINGS, numbered().map(|(number, finding)| (number, finding.cells())));
        body += "<p class=\"quiet\">An idle pod runs consumers that hold no partition. The cap is the most pods that the \
                 group can keep busy. Lag is in messages, and the delay is how long the oldest has waited.</p>\n";
    }
    let replays = scan.replay_sentences();
    if !replays.is_empty() {
        body += "<h2>The same traffic under a scaler</h2>\n";
        body += &table(
            &REPLAY_HEADINGS,
            numbered().filter_map(|(number, it)| Some((number, it.replay_cells()?))),
        );
        body.extend(replays.iter().map(|sentence| format!("<p>{}</p>\n", escaped(sentence))));
    }
    body.extend(numbered().map(|(number, finding)| section(scan, number, finding)));
    for (title, lines) in [
        ("Ambiguous groups", scan.ambiguous.iter().map(Leftover::sentence).collect()),
        ("Groups without a workload", scan.unmatched_sentences(usize::MAX)),
        ("What could not be read", scan.warnings.clone()),
    ] {
        if !lines.is_empty() {
            let open = if lines.len() <= MOST_UNFOLDED { " open" } else { "" };
            body += &format!("<details{open}><summary>{title}</summary>\n{}</details>\n", list(&lines));
        }
    }
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Idle Kafka consumers</title>\n<style>\n{}</style>\n{body}</html>\n",
        include_str!("page.css")
    )
}

/// Each row comes with the number of its workload's section.
fn table<const N: usize>(headings: &[&str; N], rows: impl Iterator<Item = (usize, [String; N])>) -> String {
    let head: String =
        headings.iter().map(|heading| format!("<th>{}</th>", heading.replace('-', " "))).collect();
    let row = |(number, cells): (usize, [String; N])| {
        let cells = cells.iter().enumerate().map(|(column, cell)| match column {
            LINKED_COLUMN => format!("<td><a href=\"#workload-{number}\">{}</a></td>", escaped(cell)),
            _ => format!("<td>{}</td>", escaped(cell)),
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    format!(
        "<div class=\"scroll\"><table>\n<tr>{head}</tr>\n{}</table></div>\n",
        rows.map(row).collect::<String>()
    )
}

fn list(lines: &[String]) -> String {
    format!(
        "<ul>\n{}</ul>\n",
        lines.iter().map(|line| format!("<li>{}</li>\n", escaped(line))).collect::<String>()
    )
}

fn section(scan: &Scan, number: usize, finding: &Finding) -> String {
    let parts = match finding.idle {
        Some(idle) => vec![("working", finding.pods - idle, "not idle"), ("idle", idle, "idle")],
        None => vec![("unknown", finding.pods, "rebalancing")],
    };
    let bar = parts.iter().filter(|(_, pods, _)| *pods > 0).map(|(class, pods, label)| {
        format!("<span class=\"{class}\" style=\"flex-grow: {pods}\">{pods} {label}</span>")
    });
    let picture = finding.replay.as_ref().map(|replay| {
        let title =
            format!("Replay of group {}, with pods of {}", finding.groups[0], rate(replay.pod_capacity));
        plot::svg(&title, std::time::Duration::from_secs(scan.late_after_seconds), &replay.runs)
    });
    format!(
        "<section id=\"workload-{number}\">\n<h3>{}</h3>\n<div class=\"pods\">{}</div>\n{}{}</section>\n",
        escaped(&finding.workload.to_string()),
        bar.collect::<String>(),
        list(&finding.sentences()),
        picture.unwrap_or_default()
    )
}
