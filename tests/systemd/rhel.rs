//! The units for RHEL 8, whose systemd is version 239 with some later features.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::host::{Host, SOURCE, binaries, stdout};

/// The directives of ours that RHEL 8.3 knows. Add one only if `systemd --dump-configuration-items` lists it
/// there. A newer one that the units can do without belongs in the list in `systemd/install`.
const KNOWN: &str = "After Before CapabilityBoundingSet Conflicts DefaultDependencies Description Documentation
    Environment ExecCondition ExecReload ExecStart ExecStartPost ExecStopPost FreeBind IPAddressDeny
    InaccessiblePaths ListenStream LockPersonality MemoryDenyWriteExecute NoNewPrivileges PartOf PrivateDevices
    PrivateNetwork PrivateTmp ProtectControlGroups ProtectHome ProtectKernelModules ProtectKernelTunables
    ProtectSystem ReadWritePaths RequiresMountsFor Restart RestartSec RestrictAddressFamilies RestrictNamespaces
    RestrictRealtime RestrictSUIDSGID RuntimeDirectory RuntimeDirectoryMode RuntimeDirectoryPreserve Slice
    StartLimitIntervalSec StateDirectory StateDirectoryMode SystemCallArchitectures SystemCallErrorNumber
    SystemCallFilter TimeoutStartSec TriggerLimitIntervalSec Type UMask User WantedBy Wants WatchdogSec";

#[test]
fn the_units_for_systemd_239_work_without_the_newer_directives() {
    let host = Host::with_broker("messageDelayLevel=1s");
    host.run("systemctl stop 'duemq*'; SYSTEMD_VERSION=239 /run/source/systemd/install /run/binaries");
    // These settings make every kind of drop-in.
    host.edit_config(
        "messageDelayLevel=1s\nwatchdogSeconds=4\nlistenPort=20911\nstorePathRootDir=/srv/store",
    );
    host.run("install -d -o duemq -g duemq -m 700 /srv/store; systemctl start duemq.target");
    host.wait_until_well();

    let units = host.run("cat /usr/local/lib/systemd/system/duemq* /run/systemd/system/duemq*/*.conf");
    let lines = units.lines().filter(|line| !line.starts_with('#'));
    let used: BTreeSet<_> = lines.filter_map(|line| Some(line.split_once('=')?.0)).collect();
    assert_eq!(used, KNOWN.split_whitespace().collect());

    // Without WatchdogSignal=, the signal is SIGABRT.
    host.replace("scheduler@1", "STOP");
    host.assert_delivers(1);
}

#[test]
fn the_installer_leaves_out_only_what_a_version_lacks() {
    let root = tempfile::tempdir().unwrap();
    let mut install = Command::new(format!("{SOURCE}/systemd/install"));
    install.arg(binaries()).env("DESTDIR", root.path());
    stdout(install.env("SYSTEMD_VERSION", "247").output().unwrap());
    let unit =
        fs::read_to_string(root.path().join("usr/local/lib/systemd/system/duemq-ingest.service")).unwrap();
    let left_out: Vec<_> = unit.lines().filter(|line| line.starts_with("# Needs")).collect();
    assert_eq!(left_out, ["# Needs systemd 248: PrivateIPC=yes"]);
    assert!(!install.env("SYSTEMD_VERSION", "el8").output().unwrap().status.success());
}
