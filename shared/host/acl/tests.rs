use super::*;

const FILE: &str = "\
globalWhiteRemoteAddresses:
- 10.10.103.*
accounts:
- accessKey: shop-service
  secretKey: 00123456
  whiteRemoteAddress:
  admin: false
  defaultTopicPerm: SUB
  topicPerms:
  - orders=PUB|SUB
  - wages=DENY
  groupPerms:
  # A comment.
  - closers=SUB
";

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = parse_acl(FILE.as_bytes()).unwrap();
    let shop = &clean.accounts["shop-service"];
    assert_eq!(shop.secret, Secret::new("00123456"));
    let topics = ["orders", "wages", "news", "%RETRY%closers", "%DLQ%others", "SCHEDULE_TOPIC_XXXX"];
    assert_eq!(
        topics.map(|topic| shop.may_use_topic(topic, Perm::SUB)),
        [true, false, true, true, false, false]
    );
    assert_eq!(
        topics.map(|topic| shop.may_use_topic(topic, Perm::PUB)),
        [true, false, false, true, false, false]
    );
    let utf16 = format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spaced = FILE.replace("=PUB|SUB", " = SUB | PUB ").replace("00123456", "'00123456'");
    let versioned = format!("---\n{FILE}dataVersion:\n- counter: 3\n");
    let texts = [
        FILE.replace('\n', "\r\n"),
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "  \n"),
        spaced,
        versioned,
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(parse_acl(&bytes).unwrap(), clean);
    }
}

#[test]
fn one_value_and_a_list_stand_for_each_other() {
    let parse = |from: &str, to: &str| {
        assert!(FILE.contains(from));
        parse_acl(FILE.replace(from, to).as_bytes()).unwrap()
    };
    for addresses in [
        "\n  - 10.0.0.1\n  - 10.0.1.*",
        "\n    - 10.0.0.1\n    -\n    - '10.0.1.{2,3}'",
        " [10.0.0.1, 10.0.1.1-9]",
        " 10.0.0.1, 10.0.1.*",
    ] {
        let rules = parse("whiteRemoteAddress:", &format!("whiteRemoteAddress:{addresses}"));
        let admits = |ip: &str| rules.accounts["shop-service"].addresses.contains(ip.parse().unwrap());
        assert_eq!(["10.0.0.1", "10.0.1.2", "10.0.0.2"].map(admits), [true, true, false], "{addresses}");
    }
    for (from, to) in [
        ("whiteRemoteAddress:", "whiteRemoteAddress: []"),
        ("\n- 10.10.103.*", " 10.10.103.*"),
        ("\n  - orders=PUB|SUB\n  - wages=DENY", " orders=PUB|SUB, wages=DENY"),
        ("- wages=DENY", "- wages=DENY\n  -"),
        ("\n  # A comment.\n  - closers=SUB", " closers=SUB"),
        ("defaultTopicPerm: SUB", "defaultTopicPerm: [SUB]"),
    ] {
        assert_eq!(parse(from, to), parse_acl(FILE.as_bytes()).unwrap(), "{to}");
    }
}

#[test]
fn a_fault_is_named_and_the_secret_is_not() {
    for (right, wrong, cause) in [
        ("topicPerms", "topicPerm", "should be topicPerms"),
        ("secretKey: 00123456", "secretKey: *00123456", "line 5"),
        ("secretKey: 00123456", "secretKey:00123456", "line "),
        ("secretKey: 00123456", "00123456: secretKey", "none of accessKey"),
        ("admin: false", "admin: 00123456", "line 7"),
        ("00123456", "123456", "secretKey, of 7"),
        ("=DENY", "=deny", "in capitals"),
        ("wages=DENY", "wages", "name=PUB"),
        ("wages", "orders", "two different"),
        ("wages", "wage*", "a topic's name"),
        ("wages", "'%RETRY%g=DENY' #", "groupPerms"),
        ("10.10.103.*", "10.10.103.0/24", "not an address"),
        ("whiteRemoteAddress:", "whiteRemoteAddress: [10.0.0.1, host]", "not an address"),
        ("whiteRemoteAddress:", "whiteRemoteAddress:\n  - ip: 10.0.0.1", "line "),
        ("shop-service", "local:root", "broker's own"),
        ("  admin", "\tadmin", "line "),
        (FILE, "accounts:", "no accounts"),
    ] {
        let error = format!("{:#}", parse_acl(FILE.replace(right, wrong).as_bytes()).unwrap_err());
        assert!(error.contains(cause) && !error.contains("123456"), "{wrong}: {error}");
    }
}

#[test]
fn patterns_fit_the_addresses_that_they_name() {
    for (pattern, inside, outside) in [
        ("10.0.0.1", "::ffff:10.0.0.1", "10.0.0.10"),
        ("10.1.*.*", "10.1.200.3", "10.10.0.1"),
        ("10.0.0.1-50", "10.0.0.50", "10.0.0.51"),
        ("10.0.1-2.*", "10.0.2.9", "10.0.3.1"),
        ("10.0.0.{1, 20}", "10.0.0.20", "10.0.0.2"),
        ("10.0.0.1, fd00::5", "fd00:0::5", "fd00::50"),
        ("fd00::1-ff", "fd00::a0", "fd00::1:1"),
        ("fd00:1:*:*:*:*:*:*", "fd00:1:2::3", "10.0.0.1"),
    ] {
        let mut addresses = Addresses::default();
        addresses.add(pattern).unwrap();
        assert_eq!(
            [inside, outside].map(|text| addresses.contains(text.parse().unwrap())),
            [true, false],
            "{pattern}"
        );
    }
    for wrong in ["10.0.0", "10.0.0.256", "10.0.0.9-1", "host", "10.0.0.1,", "1::2::3"] {
        assert!(Addresses::default().add(wrong).is_err(), "{wrong}");
    }
}
