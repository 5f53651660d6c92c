//! `cgscaler check`: the API server's verdict, with no cluster.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::input::{self, Files};
use super::output::{Output, plain};
use crate::api::yaml::Manifest;
use crate::api::{Fault, Validator};
use crate::scaling::count;

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 if a scaler or a connection has a fault, or if there is neither. Other kinds are skipped.

Examples:
  cgscaler check -f scaler.yaml
  cgscaler check -R -f manifests/
  helm template ./chart | cgscaler check -f -")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    output: Output,
}

/// A fault, and where it is.
#[derive(Serialize)]
pub struct Finding {
    file: String,
    line: usize,
    document: usize,
    name: String,
    #[serde(flatten)]
    fault: Fault,
}

impl Finding {
    pub fn new(file: &str, manifest: &Manifest, fault: Fault) -> Self {
        let (line, document) = (manifest.line(&fault.field), manifest.document);
        Self { file: file.to_owned(), line, document, name: manifest.name().to_owned(), fault }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, document, fault, .. } = self;
        let name = if self.name.is_empty() { String::new() } else { format!(" ({})", self.name) };
        f.write_str(&plain(&format!("{file}:{line}: document {document}{name}: {fault}")))
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    /// Scalers.
    valid: u64,
    valid_connections: u64,
    invalid: u64,
    /// Objects of other kinds.
    skipped: u64,
    faults: Vec<Finding>,
    /// Files that could not be read.
    errors: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let validator = Validator::default();
    let mut verdict = Verdict::default();
    for path in args.files.list()? {
        let manifests = input::manifests(&path).unwrap_or_else(|error| {
            verdict.errors.push(format!("{error:#}"));
            Vec::new()
        });
        let (ours, others): (Vec<_>, Vec<_>) = manifests.into_iter().partition(Validator::concerns);
        verdict.skipped += others.len() as u64;
        for manifest in ours {
            let faults = validator.faults(&manifest.object);
            match (faults.is_empty(), validator.is_connection(&manifest.object)) {
                (true, false) => verdict.valid += 1,
                (true, true) => verdict.valid_connections += 1,
                (false, _) => verdict.invalid += 1,
            }
            let mut findings: Vec<_> =
                faults.into_iter().map(|fault| Finding::new(&input::name(&path), &manifest, fault)).collect();
            findings.sort_by_key(|finding| finding.line);
            verdict.faults.extend(findings);
        }
    }
    let passed = verdict.faults.is_empty() && verdict.errors.is_empty();
    ensure!(
        verdict.valid + verdict.valid_connections > 0 || !passed,
        "found no ConsumerGroupScaler among {}",
        count(verdict.skipped, "object")
    );
    args.output.show(&verdict, || verdict.text())?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Verdict {
    fn text(&self) -> String {
        let errors = self.errors.iter().map(|error| format!("{}\n", plain(error)));
        let mut text: String =
            errors.chain(self.faults.iter().map(|finding| format!("{finding}\n"))).collect();
        text += &count(self.valid, "scaler");
        if self.valid_connections > 0 {
            text += &format!(" and {}", count(self.valid_connections, "connection"));
        }
        text += " valid";
        if self.invalid > 0 {
            text += &format!(", {} invalid", self.invalid);
        }
        if !self.errors.is_empty() {
            text += &format!(", {} unreadable", count(self.errors.len() as u64, "file"));
        }
        if self.skipped > 0 {
            text += &format!("; skipped {}", count(self.skipped, "other object"));
        }
        text + "\n"
    }
}
