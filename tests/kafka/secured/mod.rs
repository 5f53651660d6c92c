//! One real broker with TLS, SASL and its authorizer on. Its users may describe the topics and groups
//! whose names start with `open`, and nothing else. Every secret of these tests holds `s3cret`.

mod acls;
mod command_config;
mod endpoint;
mod kerberos;
mod logins;
mod operator;
mod tokens;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cgscaler::kafka::{Connection, Login, Sasl, Tls};
use cgscaler::scaling::{Commit, Reason};
use harness::kafka::{Broker, Kafka, free_port, scratch, tool, unique};
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::watched::{Watched, discovered, each};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/secured");
const LISTENERS: [&str; 8] =
    ["PLAINTEXT", "CONTROLLER", "TLS", "MUTUAL", "SASL", "CLEAR", "RECORDING", "KERBEROS"];

async fn shell(folder: &Path, script: &str) -> Result<()> {
    let mut command = Command::new("sh");
    // Java decodes its arguments by the locale, and one password is not ASCII.
    let ran = command.args(["-c", script]).env("LC_ALL", "C.UTF-8").current_dir(folder).output().await?;
    ensure!(ran.status.success(), "{ran:?}");
    Ok(())
}

struct Secured {
    broker: Broker,
    addresses: BTreeMap<&'static str, String>,
    kdc: String,
    /// A superuser's.
    kafka: Kafka,
    /// It has committed 3 of its topic's 10 records.
    group: String,
}

impl Secured {
    async fn get() -> &'static Self {
        static SECURED: OnceCell<Result<Secured>> = OnceCell::const_new();
        SECURED.get_or_init(Self::start).await.as_ref().expect("the secured broker starts")
    }

    async fn start() -> Result<Self> {
        let files = scratch()?;
        let compile = format!(
            "{HERE}/make-certificates && javac -cp \"$KAFKA_CLASSPATH\" -proc:none -d . {HERE}/*.java"
        );
        shell(files.path(), &compile).await?;
        let kdc_port = free_port()?;
        shell(files.path(), &format!("{HERE}/start-kdc {kdc_port}")).await?;
        let kdc = format!("127.0.0.1:{kdc_port}");

        let address = |name| Ok((name, format!("127.0.0.1:{}", free_port()?)));
        let addresses = LISTENERS.into_iter().map(address).collect::<Result<BTreeMap<_, _>>>()?;
        let listeners: Vec<_> =
            addresses.iter().map(|(name, address)| format!("{name}://{address}")).collect();
        let properties = include_str!("broker.properties").replace("FILES", &files.path().to_string_lossy());
        let (listeners, controller) = (listeners.join(","), &addresses["CONTROLLER"]);
        let properties =
            format!("{properties}listeners={listeners}\ncontroller.quorum.voters=1@{controller}\n");
        let users = [("256", "reader"), ("512", "reader"), ("512", "rotated")];
        let users = users
            .map(|(bits, name)| format!("--add-scram=SCRAM-SHA-{bits}=[name={name},password=scram-s3cret]"));
        let broker = Broker::spawn(files, &properties, users.into())?;
        broker.until_started().await?;

        let secured = Self {
            broker,
            kdc,
            kafka: Kafka::at(&addresses["PLAINTEXT"])?,
            addresses,
            group: unique("open"),
        };
        let users = "--allow-principal User:reader --allow-principal User:rotated";
        secured
            .acl(&format!("--add {users} --resource-pattern-type prefixed --topic open --group open"))
            .await?;
        let topic = secured.kafka.topic("open", 1).await?;
        secured.kafka.produce(&topic, 0, 10).await?;
        secured.kafka.set_commits(&secured.group, &topic, &[3]).await?;
        Ok(secured)
    }

    async fn acl(&self, change: &str) -> Result<()> {
        self.tool("org.apache.kafka.tools.AclCommand", &format!("--force --operation Describe {change}"))
            .await
    }

    async fn tool(&self, class: &str, arguments: &str) -> Result<()> {
        let server = ["--bootstrap-server", self.kafka.bootstrap()];
        tool(class, &server.into_iter().chain(arguments.split(' ')).collect::<Vec<_>>()).await.map(drop)
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.broker.files().join(name)).unwrap_or_default()
    }

    /// Over TLS, trusting the broker's CA.
    fn connection(&self, listener: &str, sasl: Option<Sasl>) -> Connection {
        let tls = Some(Tls { ca: Some(self.file("ca.crt")), with_public_roots: false, identity: None });
        Connection { tls, sasl, ..Connection::plaintext(&self.addresses[listener]) }
    }

    fn watch(&self, connection: Connection) -> Watched {
        Watched::through(&crate::watched::pool(), connection, &self.group, discovered(&[]))
    }

    async fn reads(&self, connection: Connection) -> Result<()> {
        let seen = self.watch(connection).whole().await?;
        assert_eq!(each(&seen, |p| (p.log_start, p.commit, p.log_end)), [(Some(0), Commit::At(3), Some(10))]);
        assert!(seen.membership.is_some());
        Ok(())
    }

    /// The message has `cause` and no secret, and the next reading has the same words.
    async fn refuses(&self, connection: Connection, reason: Reason, cause: &str) -> Result<()> {
        assert!(!format!("{connection:?}").contains("s3cret"));
        let watched = self.watch(connection);
        let named = |problem: &cgscaler::scaling::Problem| {
            problem.reason == reason && problem.message.contains(cause)
        };
        let problem = watched.find(|reading| reading.err().filter(named)).await?;
        assert!(!problem.message.contains("s3cret"), "{problem:?}");
        assert_eq!(watched.next().await?, Err(problem));
        Ok(())
    }
}

fn login(username: &str, password: &str) -> Login {
    Login { username: username.into(), password: password.into() }
}
