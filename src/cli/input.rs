//! Reads the files that a command is given.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::api::yaml::{self, Manifest, ParseError};

const MAX_MIB: u64 = 64;

/// A file's bytes, or standard input's for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let attempt = || {
        let reader: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(std::io::stdin()),
            false => Box::new(File::open(path)?),
        };
        let mut bytes = Vec::new();
        reader.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_MIB << 20, "it is larger than {MAX_MIB} MiB");
        Ok(bytes)
    };
    attempt().with_context(|| format!("cannot read {}", name(path)))
}

/// What to call a file in a message.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "stdin".into() } else { path.display().to_string() }
}

pub fn manifests(path: &Path) -> Result<Vec<Manifest>> {
    let bytes = read(path)?;
    yaml::manifests(&bytes).map_err(|error| {
        if let ParseError::TooLarge(_) = error {
            return anyhow!("{} is too large to read: {error}", name(path));
        }
        let hints = [
            (b"{{", " (if it is a template, render it first)"),
            (b"\n\t", " (indent with spaces, not tabs)"),
        ];
        let hint = hints.iter().find(|(sign, _)| bytes.windows(2).any(|pair| pair == *sign));
        let hint = hint.map_or("", |(_, hint)| hint);
        anyhow!("{} is not valid YAML{hint}: {error}", name(path))
    })
}

#[derive(clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a directory of them, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    paths: Vec<PathBuf>,

    /// Read directories within directories
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Files {
    pub fn list(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            match path.is_dir() {
                true => self.walk(path, &mut files).with_context(|| format!("cannot list {}", name(path)))?,
                false => files.push(path.clone()),
            }
        }
        Ok(files)
    }

    fn walk(&self, directory: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
        let mut entries = directory.read_dir()?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            if !entry.file_type()?.is_dir() {
                let manifest =
                    path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
                files.extend(manifest.then_some(path));
            } else if self.recursive {
                self.walk(&path, files)?;
            }
        }
        Ok(())
    }
}
