//! The commands as a user runs them. Those in `with_servers` need `tests/sandbox/run cargo test --test cli`.

mod check;
mod from_keda;
mod habits;
mod simulate;
mod with_servers;

use anyhow::Result;
use serde_json::Value;
use tokio::process::Command;

const CGSCALER: &str = env!("CARGO_BIN_EXE_cgscaler");

const SCALER: &str = "\
apiVersion: cgscaler.io/v1alpha1
kind: ConsumerGroupScaler
metadata:
  name: billing
spec:
  scaleTargetRef:
    name: billing-worker
  kafka:
    bootstrapServers: [kafka:9092]
  consumerGroup: billing
";

/// How a program ended.
#[derive(Debug, PartialEq)]
struct Ran {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Ran {
    #[track_caller]
    fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn failed(self) -> Self {
        assert_eq!(self.code, Some(1), "{}{}", self.out, self.err);
        self
    }

    /// On either stream, however its columns are padded.
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        let all = format!("{}{}", self.out, self.err);
        let words = all.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        assert!(words.contains(text), "{text:?} is not in:\n{all}");
        self
    }

    fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.out)?)
    }
}

async fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Result<Ran> {
    let stdin = tempfile::NamedTempFile::new()?;
    std::fs::write(&stdin, input)?;
    let output = command.stdin(stdin.reopen()?).kill_on_drop(true).output().await?;
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Ran { code: output.status.code(), out, err })
}

/// `arguments` are split at spaces.
async fn cgscaler(arguments: &str, input: impl AsRef<[u8]>) -> Result<Ran> {
    run(Command::new(CGSCALER).args(arguments.split(' ')), input).await
}
