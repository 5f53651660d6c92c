//! `cgscaler explain`: why this many pods. It reads only the scaler, so it needs no way to the brokers.

mod text;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::ResourceExt;
use kube::api::{ApiResource, ListParams};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::{ClusterFlags, ReadError};
use super::output::{Output, advice, tell};
use super::runtime::block_on;
use crate::api::{ConsumerGroupScaler, Spec, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 if a scaler cannot be read. The others are still shown.

Examples:
  cgscaler explain billing -n shop
  cgscaler explain -A -o json")]
pub struct Args {
    /// The scaler [default: all in the namespace]
    name: Option<String>,

    /// Only the scalers that match this label selector
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<String>,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Explanation<'a> {
    namespace: String,
    name: String,
    spec: &'a Spec,
    status: Option<&'a Status>,
    /// What to do about each reason that the status gives.
    advice: BTreeMap<&'a str, &'static str>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let objects = block_on(fetch(&args))?;
    let parse = |object: &Value| {
        let [namespace, name] =
            ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default());
        let complain = |error: &serde_json::Error| {
            tell(&format!(
                "error: cannot read scaler {namespace}/{name}: {error}. It may be for another version of cgscaler; \
                 `kubectl get cgs {name} -n {namespace} -o yaml` shows it"
            ));
        };
        ConsumerGroupScaler::deserialize(object).inspect_err(complain).ok()
    };
    let scalers: Vec<_> = objects.iter().filter_map(parse).collect();
    let explanations: Vec<_> = scalers.iter().map(Explanation::new).collect();
    let text = || scalers.iter().map(text::text).collect::<Vec<_>>().join("\n");
    match explanations.as_slice() {
        [one] if args.name.is_some() && !args.cluster.all_namespaces => args.output.show(one, text)?,
        all => args.output.show(&BTreeMap::from([("items", all)]), text)?,
    }
    Ok(if scalers.len() == objects.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Not yet parsed, so that one which does not parse hides no other.
async fn fetch(args: &Args) -> Result<Vec<Value>> {
    let cluster = args.cluster.connect().await?;
    let (kind, place) = (ApiResource::erase::<ConsumerGroupScaler>(&()), cluster.place());
    // kubectl prints names as `kind/name`.
    let name = args.name.as_deref().and_then(|name| name.rsplit('/').next());
    let mut objects = Vec::new();
    let outcome = match (name, cluster.namespace(), &args.selector) {
        (Some(name), Some(namespace), None) => match cluster.get(&kind, namespace, name).await {
            Err(ReadError::NotFound(_)) => Ok(()),
            answer => answer.map(|object| objects.push(object)),
        },
        _ => {
            let field_selector = name.map(|name| format!("metadata.name={name}"));
            let params =
                ListParams { label_selector: args.selector.clone(), field_selector, ..ListParams::default() };
            cluster.list(&kind, params, |object| objects.push(object)).await
        }
    };
    match (outcome, name) {
        (Err(ReadError::NotFound(_)), _) => {
            bail!("this cluster has no ConsumerGroupScaler resource: install the chart")
        }
        (Err(error), _) => bail!(error),
        (Ok(()), Some(name)) if objects.is_empty() => {
            bail!("found no scaler {name} in {place}; `cgscaler explain -A` shows all")
        }
        (Ok(()), None) if objects.is_empty() => tell(&format!("No scalers found in {place}.")),
        (Ok(()), _) => {}
    }
    Ok(objects)
}

impl<'a> Explanation<'a> {
    fn new(scaler: &'a ConsumerGroupScaler) -> Self {
        let status = scaler.status.as_ref();
        let reasons = status.into_iter().flat_map(|status| {
            let conditions = status.conditions.iter().map(|condition| &condition.reason);
            conditions.chain(status.diagnoses.iter().map(|found| &found.reason)).chain(&status.reason)
        });
        Self {
            namespace: scaler.namespace().unwrap_or_default(),
            name: scaler.name_any(),
            spec: &scaler.spec,
            status,
            advice: reasons.filter_map(|reason| Some((reason.as_str(), advice(reason)?))).collect(),
        }
    }
}
