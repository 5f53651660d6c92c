//! Reads a realm's KDCs from the text of a `krb5.conf`.

/// Each as `host` or `host:port`.
pub fn kdcs(config: &str, realm: &str) -> Vec<String> {
    let relations = config.lines().map(|line| {
        line.split_once('=').map_or((line.trim(), ""), |(key, value)| (key.trim(), value.trim()))
    });
    let block = relations.skip_while(|&relation| relation != (realm, "{")).take_while(|&(key, _)| key != "}");
    block
        .filter(|&(key, _)| key == "kdc")
        .flat_map(|(_, hosts)| hosts.split_whitespace())
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_realms_own_kdcs_count() {
        let config = "[realms]\r\n A.COM = {\r\n  kdc = a:88\r\n }\r\n B.COM={\r\n  # kdc = old\r\n  kdc=b1\r\n  \
                      admin_server = x\r\n  kdc = b2:88\r\n }\r\n C.COM = {\r\n  kdc = c\r\n }";
        assert_eq!(super::kdcs(config, "B.COM"), ["b1", "b2:88"]);
        assert_eq!(super::kdcs(config, "D.COM"), [""; 0]);
    }
}
