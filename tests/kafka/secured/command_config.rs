//! `cgscaler describe --command-config`, with the files that Kafka's own tools take.

use anyhow::Result;
use tokio::process::Command;

use super::endpoint::serve;
use super::tokens::{CLIENT_SECRET, issue};
use super::{Secured, shell};

/// Everything that it prints. Paths in `properties` are relative to the broker's files.
async fn describe(secured: &Secured, listener: &str, properties: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, properties)?;
    let output = Command::new(env!("CARGO_BIN_EXE_cgscaler"))
        .args(["describe", "--bootstrap-server", &secured.addresses[listener], "--group", &secured.group])
        .arg("--command-config")
        .arg(file.path())
        .current_dir(secured.broker.files())
        .envs([("KRB5_CONFIG", "krb5.conf"), ("KRB5CCNAME", "FILE:tickets")])
        .output()
        .await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(!printed.contains("s3cret"), "{printed}");
    Ok(printed)
}

async fn shows_the_lag(secured: &Secured, listener: &str, properties: &str) -> Result<()> {
    let printed = describe(secured, listener, properties).await?;
    assert!(printed.contains("Total lag:  7\n"), "{properties}\n{printed}");
    Ok(())
}

#[tokio::test]
async fn describe_takes_pkcs12_and_pem_stores() -> Result<()> {
    let secured = Secured::get().await;
    let stores = "keytool -importcert -noprompt -file ca.crt -keystore trust.jks -storepass trust-s3cret &&
        openssl pkcs12 -export -in chained.crt -inkey chained.key -out user.p12 -passout pass:store-s3cret &&
        openssl pkcs12 -export -legacy -in chained.crt -inkey chained.key -out old.p12 -passout pass:store-s3cret &&
        cat reader-encrypted.key reader.crt >user.pem";
    shell(secured.broker.files(), stores).await?;

    let pkcs12 = "security.protocol=SSL
        ssl.truststore.location=trust.jks\nssl.truststore.password=trust-s3cret
        ssl.keystore.location=user.p12\nssl.keystore.password=store-s3cret\nssl.key.password=store-s3cret";
    let files = "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location=ca.crt
        ssl.keystore.type=PEM\nssl.keystore.location=user.pem\nssl.key.password=key-s3cret";
    let [ca, chain, key] = ["ca.crt", "chained.crt", "chained.key"]
        .map(|name| secured.file(name).trim().replace('\n', " \\\n  "));
    let inline = format!(
        "security.protocol=SSL\nssl.truststore.certificates={ca}
        ssl.keystore.certificate.chain={chain}\nssl.keystore.key={key}"
    );
    for properties in [pkcs12, &pkcs12.replace("user.p12", "old.p12"), files, &inline] {
        shows_the_lag(secured, "MUTUAL", properties).await?;
    }
    let printed = describe(secured, "MUTUAL", &pkcs12.replace("store-s3cret", "wrong-s3cret")).await?;
    assert!(printed.contains("ssl.keystore.password does not open user.p12"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn describe_logs_in_with_a_keytab_or_with_the_tickets_from_kinit() -> Result<()> {
    let secured = Secured::get().await;
    let with = |options: &str| {
        format!(
            "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=ca.crt
            sasl.kerberos.service.name=kafka
            sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required {options};"
        )
    };
    let keytab = r#"useKeyTab=true keyTab="both.keytab" principal="reader@TEST.INVALID""#;
    shows_the_lag(secured, "KERBEROS", &with(keytab)).await?;
    let printed = describe(secured, "KERBEROS", &with("useTicketCache=true")).await?;
    assert!(printed.contains("no Kerberos ticket"), "{printed}");

    shell(secured.broker.files(), "KRB5_CONFIG=krb5.conf kinit -c FILE:tickets -kt both.keytab reader")
        .await?;
    shows_the_lag(secured, "KERBEROS", &with("useTicketCache=true")).await
}

#[tokio::test]
async fn describe_takes_jks_stores() -> Result<()> {
    let secured = Secured::get().await;
    let stores = "openssl pkcs12 -export -in chained.crt -inkey chained.key -name user -out from.p12 \\
          -passout pass:from-s3cret &&
        for password in store-s3cret schl€ssel-s3cret; do
          keytool -importcert -noprompt -file ca.crt -alias root -storetype JKS -keystore ${password%%-*}.jks \\
            -storepass store-s3cret &&
          keytool -importkeystore -srckeystore from.p12 -srcstorepass from-s3cret -srcalias user \\
            -destkeystore ${password%%-*}.jks -deststoretype JKS -deststorepass store-s3cret -destkeypass $password
        done && mv schl*.jks own.jks";
    shell(secured.broker.files(), stores).await?;

    let one_password = "security.protocol=SSL\nssl.truststore.location=own.jks
        ssl.keystore.location=store.jks\nssl.keystore.password=store-s3cret";
    let no_key_password = one_password.replace("store.jks", "own.jks");
    let all = no_key_password.clone()
        + "\nssl.key.password=schl\\u20acssel-s3cret\nssl.truststore.password=store-s3cret";
    for properties in [one_password, &all] {
        shows_the_lag(secured, "MUTUAL", properties).await?;
    }
    for (properties, cause) in [
        (no_key_password, "ssl.key.password does not open the key in own.jks"),
        (all.replace("=store-s3cret", "=wrong-s3cret"), "ssl.truststore.password does not open own.jks"),
    ] {
        let printed = describe(secured, "MUTUAL", &properties).await?;
        assert!(printed.contains(cause), "{printed}");
    }
    Ok(())
}

#[tokio::test]
async fn describe_logs_in_with_a_jaas_line() -> Result<()> {
    let secured = Secured::get().await;
    let file = |mechanism: &str, options: &str| {
        format!(
            "security.protocol=SASL_SSL\nssl.truststore.location=ca.crt\nsasl.mechanism={mechanism}
            sasl.jaas.config=org.apache.kafka.common.security.LoginModule required \\\n  {options};\n"
        )
    };
    let scram = file("SCRAM-SHA-512", r#"username="reader" password="scram-s3cret""#);
    let options = format!(
        r#"clientId="scaler" clientSecret="{CLIENT_SECRET}" scope="kafka describe" ssl.truststore.location="ca.crt""#
    );
    let endpoint = format!("sasl.oauthbearer.token.endpoint.url={}", serve(Some(secured), issue)?);
    let plain = file("PLAIN", "username='reader' password='plain-s3cret'");
    for properties in [&scram, &plain, &(file("OAUTHBEARER", &options) + &endpoint)] {
        shows_the_lag(secured, "SASL", properties).await?;
    }
    let printed = describe(secured, "SASL", &scram.replace("scram-s3cret", "wrong-s3cret")).await?;
    assert!(printed.starts_with("error: ") && printed.contains("SCRAM-SHA-512"), "{printed}");
    Ok(())
}
