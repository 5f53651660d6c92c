use std::process::Stdio;

use anyhow::Result;
use tokio::process::Command;

use crate::{CGSCALER, SCALER, cgscaler, run};

#[tokio::test]
async fn a_closed_pipe_ends_it_quietly() -> Result<()> {
    for arguments in [&["crd"][..], &["completion", "zsh"], &["simulate", "--duration", "1m"]] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let child = Command::new(CGSCALER).args(arguments).stdout(writer).stderr(Stdio::piped()).spawn()?;
        let output = child.wait_with_output().await?;
        assert_eq!((output.status.code(), String::from_utf8(output.stderr)?), (Some(0), String::new()));
    }
    Ok(())
}

#[tokio::test]
async fn bash_completes_a_commands_flags() -> Result<()> {
    let script = cgscaler("completion bash", "").await?.ok().out;
    let tab = "COMP_WORDS=(cgscaler describe --all-); COMP_CWORD=2; _cgscaler cgscaler --all- describe; echo $COMPREPLY";
    assert_eq!(run(&mut Command::new("bash"), script + tab).await?.ok().out, "--all-groups\n");
    Ok(())
}

#[tokio::test]
async fn text_from_a_file_cannot_steer_the_terminal() -> Result<()> {
    let ran =
        cgscaler("check -f -", SCALER.replace("name: billing\n", "name: \"a\\e[2J\\nb\"\n")).await?.failed();
    ran.says(r"(a\u{1b}[2J\nb)");
    Ok(())
}

#[tokio::test]
async fn the_resources_page_is_current() -> Result<()> {
    let page = cgscaler("crd --reference", "").await?.ok().out;
    assert!(page == include_str!("../../docs/resource.md"), "docs/resource.md is stale: run `make crds`");
    Ok(())
}
