//! `cgscaler from-keda`: ScaledObjects to scalers, with an account of every parameter.

mod connection;
mod convert;
mod floor;
mod krb5;
mod ledger;
mod leftovers;
mod limits;
mod objects;
mod trigger;
mod watch;

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;

use self::convert::Converted;
use self::ledger::Fate;
use self::objects::Objects;
use self::watch::Options;
use super::input::{self, Files};
use super::output::{self, Format, Output, plain, tell};
use crate::api::Validator;
use crate::api::yaml::{self, Manifest};
use crate::scaling::count;

#[derive(clap::Args)]
#[command(after_help = "\
Give it the ScaledObjects with what they refer to: TriggerAuthentications, and the Secrets, ConfigMaps and
workloads that hold settings such as `sasl` or `bootstrapServersFromEnv`. Credentials stay in their Secrets.
Comments above each scaler say what became of each parameter; those that need you also go to standard error.
Cron triggers become schedules. Other triggers set the scaler's floor, from an HPA or a ScaledObject beside it.
Exits with 1 if a ScaledObject with a Kafka trigger could not be converted.

Examples:
  cgscaler from-keda -f scaledobject.yaml > scaler.yaml
  kubectl get scaledobjects,triggerauthentications,secrets,deployments -o yaml | cgscaler from-keda -f -")]
pub struct Args {
    #[command(flatten)]
    files: Files,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut manifests = Vec::new();
    for path in args.files.list()? {
        manifests.extend(input::manifests(&path)?);
    }
    let (objects, validator) = (Objects::new(&manifests), Validator::default());
    let (mut converted, mut failed) = (Vec::new(), 0u64);
    let mut written = HashSet::new();
    for manifest in manifests.iter().filter(|manifest| is_scaled(manifest)) {
        let title = objects::title(manifest);
        match convert::convert(manifest, &objects, &args.options, &validator) {
            Ok(None) => tell(&format!("{title}: skipped: it has no kafka or apache-kafka trigger")),
            Ok(Some(mut one)) => {
                // Scalers can share a connection.
                one.companions.retain(|companion| written.insert(companion.to_string()));
                // JSON has no comments, so there the whole account goes to standard error.
                let told = |fate| {
                    args.output.format == Format::Json || matches!(fate, Fate::Unsupported | Fate::ToDo)
                };
                for entry in one.entries.iter().filter(|entry| told(entry.fate)) {
                    tell(&format!("{title}: {}: {}: {}", entry.fate.word(), entry.parameter, entry.detail));
                }
                converted.push((title, one));
            }
            Err(error) => {
                failed += 1;
                tell(&format!("error: {title}: {error:#}"));
            }
        }
    }
    ensure!(
        !converted.is_empty() || failed > 0,
        "found no ScaledObject with a kafka or apache-kafka trigger among {}",
        count(manifests.len() as u64, "object")
    );
    if args.output.format == Format::Json {
        let objects = |one: &Converted| [vec![json!(one.scaler)], one.companions.clone()].concat();
        let items: Vec<_> = converted.iter().flat_map(|(_, one)| objects(one)).collect();
        args.output.show(&json!({"apiVersion": "v1", "kind": "List", "items": items}), String::new)?;
    } else {
        converted.iter().try_for_each(|(title, one)| output::print(&document(title, one)?))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// By its fields too, so that a misspelt kind is an error rather than passed over.
fn is_scaled(manifest: &Manifest) -> bool {
    matches!(manifest.kind(), "ScaledObject" | "ScaledJob")
        || (manifest.group() == "keda.sh" && manifest.object["spec"].get("triggers").is_some())
}

fn document(title: &str, converted: &Converted) -> Result<String> {
    let rows = converted.entries.iter().map(|entry| [entry.fate.word(), &entry.parameter, &entry.detail]);
    let account = output::table("#   ", rows);
    let mut text = format!("---\n# From {}:\n{account}{}", plain(title), yaml::to_string(&converted.scaler)?);
    for companion in &converted.companions {
        text += &format!("---\n{}", yaml::to_string(companion)?);
    }
    Ok(text)
}
