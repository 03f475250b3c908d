use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use duemq_model::units::MIB;

use super::*;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Config> {
    ConfigSource::of_file(Some("/srv/mq/broker.conf".into()), bytes.as_ref().into()).parse()
}

const CLEAN: &str =
    "brokerName=shop\nstorePathRootDir=/data/订单\nflushDiskType=ASYNC_FLUSH\nmessageDelayLevel=1s 2m\n";

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 9] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', " \t\n\n  ").into(),
        CLEAN.replace('=', " = ").into(),
        CLEAN.replace("1s 2m", "1s \\\n    2m").into(),
        CLEAN.trim_end().into(),
        CLEAN.repeat(2).into(),
        [b"# \xc5\xe4\xd6\xc3 in GBK\n", CLEAN.as_bytes()].concat(),
        utf16,
    ];
    let clean = parse(CLEAN).unwrap();
    assert_eq!((clean.flush, clean.store.root()), (Flush::Async, Path::new("/data/订单")));
    for variant in variants {
        assert_eq!(parse(&variant).unwrap(), clean, "{:?}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn a_fault_is_named_with_its_file_and_line() {
    for (text, cause) in [
        ("\nlistenPort=abc", "/srv/mq/broker.conf: line 2: listenPort is \"abc\": write a number"),
        ("flushDiskType=SYNC", "write SYNC_FLUSH or ASYNC_FLUSH"),
        ("storePathRootDir=/data # the store", "a comment needs a line of its own"),
        ("storePathRootDir=~/store", "not expanded"),
        ("storePathRootDir=\"/data\"", "without quotes"),
        ("listenport=1000", "listenport is spelled listenPort"),
        ("listenPort＝1000", "is not a key"),
        ("listenPort=1000\nlistenPort=2000", "line 1 and line 2 give listenPort different values"),
        ("mappedFileSizeCommitLog=1M\nmapedFileSizeCommitLog=2M", "different values"),
        ("listenPort=9878", "namesrvListenPort 9876 is taken"),
        ("brokerName=", "give a value"),
        ("brokerId=1", "a standby needs replicaOf"),
        ("authenticationEnabled=true", "write aclEnable"),
        ("aclFile=a.yml", "without aclEnable"),
        ("useTLS=true", "useTLS needs"),
        ("tls.server.mode=enforcing", "needs tls.server.certPath"),
        ("tls.server.keyPath=k", "set both"),
        ("brokerRole=SLAVE", "needs replicaOf or etcdEndpoints"),
        ("minInSyncReplicas=2", "needs brokerRole=SYNC_MASTER"),
        ("replicaOf=leader", "host and listenPort"),
        ("replicaOf=a:1\netcdEndpoints=b:2", "not both"),
        ("replicaOf=a:1\naclEnable=true", "set replicationSecret"),
        ("etcdEndpoints=https://b:2", "with etcdTrustCertPath"),
        ("etcdEndpoints=b:2\netcdUser=u", "set both"),
        ("enableDLegerCommitLog=true", "other settings for replicas"),
        ("inSyncReplicas=2", "other settings for replicas"),
        ("authorizationEnabled=true", "write aclEnable=true"),
        (
            "#\nmessageDelayLevel=1s 10",
            "line 2: messageDelayLevel is \"1s 10\": level 2 is \"10\": write a whole number and s",
        ),
        ("brokerIP1=10.0.0", "write an IP address"),
        ("brokerIP1=10.0.0.5x", "write an IP address"),
        ("brokerIP1=mq.example:10911", "its port in advertisedPort"),
        ("externalListenPort=19876", "set both"),
        ("externalListenPort=9876\nexternalAddress=a:1", "one of the broker's other ports"),
        ("externalListenPort=19876\nexternalAddress=a", "write the host and the port"),
        ("externalListenPort=19876\nexternalAddress=a:1\nreplicaOf=b:2", "cannot go with replicaOf"),
        ("gatewayAddress=127.0.0.1:5557", "other ports"),
        ("consoleAddress=5557", "an IP address and a port"),
        ("consoleToken=secret", "line 1: consoleToken: write 16 to"),
        ("deleteWhen=24", "from 0 to 23"),
        ("ingest.dirtyBytes=1M\ningest.dirtyRatio=5", "not both"),
    ] {
        let error = format!("{:#}", parse(text).unwrap_err());
        assert!(error.contains(cause), "{text:?} gave {error}");
    }
}

#[test]
fn the_older_spelling_of_the_segment_size_works() {
    assert_eq!(parse("mapedFileSizeCommitLog=1048576").unwrap().segment_size, MIB);
}

#[test]
fn each_key_without_effect_is_named_with_the_reason() {
    for (text, note) in [
        (
            "sendMessageThreadPoolNums=4\nosPageCacheBusyTimeOutMills=1",
            "of RocketMQ have no effect here: sendMessageThreadPoolNums, osPage",
        ),
        ("\nscheduleAsyncEnable=true", "line 2: scheduleAsyncEnable has no effect, here or in RocketMQ"),
        ("maxDelayLevel=20", "the last in messageDelayLevel"),
        ("vm.dirty_ratio=10", "a sysctl for the whole host"),
        ("messageDelayLevels=1s", "did you mean messageDelayLevel?"),
        ("flush_disk_type=SYNC_FLUSH", "did you mean flushDiskType?"),
        ("brokerIP2=10.0.0.1", "of RocketMQ have no effect here: brokerIP2"),
        ("sendMesageThreadPoolNums=4", "RocketMQ's sendMessageThreadPoolNums would have no effect"),
        ("colour=blue", "not a key of duemq or of RocketMQ"),
        ("brokerRole=ASYNC_MASTER", "has the only copy"),
    ] {
        let warnings = parse(text).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(note), "{text:?} gave {warnings:?}");
    }
}

#[test]
fn the_settings_in_effect_read_back_as_the_same() {
    let config = parse(format!(
        "{CLEAN}brokerIP1=127.0.0.2\ningest.dirtyRatio=2.5\ndeleteWhen=4;16\nconsoleAddress=off"
    ))
    .unwrap();
    let lines = config.in_effect().into_iter().filter(|(_, value)| !value.starts_with('('));
    assert_eq!(
        parse(lines.map(|(key, value)| format!("{key}={value}\n")).collect::<String>()).unwrap(),
        config
    );
}

#[test]
fn relative_paths_start_at_the_file() {
    assert_eq!(parse("storePathRootDir=./store/").unwrap().store.log(), Path::new("/srv/mq/store/commitlog"));
}

#[test]
fn only_a_network_setting_opens_the_broker_to_a_network() {
    for (text, bind) in [
        ("", Ipv4Addr::LOCALHOST),
        ("namesrvAddr=localhost:9876;127.0.0.1:9877", Ipv4Addr::LOCALHOST),
        ("brokerIP1=127.0.0.1", Ipv4Addr::LOCALHOST),
        ("brokerIP1=192.0.2.7", Ipv4Addr::UNSPECIFIED),
        ("brokerIP1=mq1.example", Ipv4Addr::UNSPECIFIED),
        ("brokerIP1=localhost\nnamesrvAddr=", Ipv4Addr::LOCALHOST),
        ("namesrvAddr=names.example:9876", Ipv4Addr::UNSPECIFIED),
        ("brokerIP1=192.0.2.7\nbindAddress=192.0.2.8", Ipv4Addr::new(192, 0, 2, 8)),
    ] {
        assert_eq!(parse(text).unwrap().network.bind, bind, "{text:?}");
    }
}

/// The configuration from the file `CLEAN`, these variables and these arguments of `--set`.
fn parse_overridden(variables: &[(&str, &str)], arguments: &[&str]) -> Result<Config> {
    let mut source = ConfigSource::of_file(Some("/srv/mq/broker.conf".into()), CLEAN.into());
    source.overrides =
        Overrides::from_variables(variables.iter().map(|&(name, value)| (name.into(), value.into())))?;
    source.overrides.add_arguments(&Vec::from_iter(arguments.iter().map(|text| text.to_string())))?;
    source.parse()
}

#[test]
fn every_key_has_a_variable_of_its_own_and_can_be_given_by_either_way() {
    let letters = BTreeSet::from_iter(keys::all().map(foreign::letters_of));
    assert_eq!(letters.len(), keys::all().count());
    for key in keys::SETTINGS.iter().filter(|&&key| key != "etcdPassword") {
        let variable = keys::variable_of(key);
        let by_variable = parse_overridden(&[(&variable, "bad\u{1}value")], &[]).unwrap_err();
        assert!(format!("{by_variable:#}").starts_with(&format!("{variable}: {key}")), "{by_variable:#}");
        let by_argument = parse_overridden(&[], &[&format!("{key}=bad\u{1}value")]).unwrap_err();
        assert!(format!("{by_argument:#}").starts_with(&format!("--set: {key}")), "{by_argument:#}");
    }
}

#[test]
fn variables_that_are_not_meant_as_settings_change_nothing() {
    let variables = [
        ("DUEMQ_LOG", "debug"),
        ("DUEMQ_SECRET_KEY", "0123456789"),
        ("DUEMQ_BROKER_NAME", " "),
        ("DUEMQ_PORT", "tcp://10.0.0.7:9876"),
        ("DUEMQ_PORT_9876_TCP", "tcp://10.0.0.7:9876"),
        ("DUEMQ_PORT_9876_TCP_PORT", "9876"),
        ("DUEMQ_SERVICE_HOST", "10.0.0.7"),
        ("DUEMQ_CONSOLE_SERVICE_PORT_HTTP", "5557"),
        ("DUEMQ_LISTEN_PORT", "tcp://10.0.0.7:10911"),
        ("DUEMQ_BROKER_NAME", "/shop/duemq_broker"),
        ("DUEMQ_ENV_DUEMQ_LISTEN_PORT", "20911"),
    ];
    assert_eq!(parse_overridden(&variables, &[]).unwrap(), parse(CLEAN).unwrap());
}

#[test]
fn a_mistyped_variable_or_argument_is_named_with_what_was_meant() {
    for (name, note) in [
        ("DUEMQ_LISTEN_PROT", "did you mean DUEMQ_LISTEN_PORT?"),
        ("DUEMQ_PORT", "DUEMQ_PORT is not a setting"),
        ("DUEMQ_MAX_DELAY_LEVEL", "the last in messageDelayLevel"),
        ("DUEMQ_BROKER_IP2", "RocketMQ's brokerIP2 has none here"),
    ] {
        let warnings = parse_overridden(&[(name, "20911")], &[]).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(note), "{name} gave {warnings:?}");
    }
    for (variables, arguments, cause) in [
        (&[("DUEMQ_BROKER_IP_1", "a")][..], &[][..], "is spelled DUEMQ_BROKER_IP1"),
        (&[("DUEMQ_aclEnable", "true")], &[], "is spelled DUEMQ_ACL_ENABLE"),
        (
            &[("DUEMQ_LISTEN_PORT", "9878")],
            &[],
            "broker.conf, DUEMQ_LISTEN_PORT: namesrvListenPort 9876 is taken",
        ),
        (&[], &["listen-port=1"], "did you mean listenPort?"),
        (&[], &["DUEMQ_LISTEN_PORT=1"], "did you mean listenPort?"),
        (&[], &["colour=blue"], "colour is not a key"),
        (&[], &["listenPort 1"], "write key=value"),
        (&[], &["storePathRootDir="], "give a value"),
        (&[], &["storePathRootDir=~/store"], "not expanded"),
        (&[], &["enableLmq=true"], "no light message queues"),
    ] {
        let error = format!("{:#}", parse_overridden(variables, arguments).unwrap_err());
        assert!(error.contains(cause), "{variables:?} {arguments:?} gave {error}");
    }
}

#[test]
fn among_brokers_a_name_that_is_loopback_here_does_not_put_loopback_in_ids() {
    // Only `localhost` in lower case stands for an address. This one is looked up, as a host's own name is.
    for (text, in_ids) in [
        ("brokerIP1=LOCALHOST", "127.0.0.1:10911"),
        ("brokerIP1=LOCALHOST\nbrokerRole=SYNC_MASTER", "192.0.2.7:10911"),
        ("brokerIP1=LOCALHOST\nnamesrvAddr=192.0.2.8:9876", "192.0.2.7:10911"),
        ("brokerIP1=127.0.0.1\nbrokerRole=SYNC_MASTER", "127.0.0.1:10911"),
    ] {
        let network = parse(format!("bindAddress=192.0.2.7\n{text}")).unwrap().network;
        assert_eq!(network.advertised().unwrap().to_string(), in_ids, "{text:?}");
    }
}
