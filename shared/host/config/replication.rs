//! Whether the broker has replicas, and how they agree on a leader.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use duemq_model::access::Secret;

use super::effective::{HIDDEN, NONE, show_path};
use super::file::Settings;
use super::security::TlsFiles;
use super::values::{choice, millis, number, secret};
use super::{Network, Security, servers};

/// How to reach etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct EtcdSettings {
    /// The servers' URLs.
    pub endpoints: Vec<String>,
    /// A user and a password.
    pub account: Option<(String, Secret)>,
    pub tls: TlsFiles,
}

/// The settings for replicas.
#[derive(Clone, Debug, PartialEq)]
pub struct Replication {
    /// Whether followers may connect while this broker leads.
    pub ships: bool,
    /// The leader of a standby, as a host and its `listenPort`.
    pub replica_of: Option<String>,
    pub etcd: Option<EtcdSettings>,
    /// How many copies a commit needs, with the leader's.
    pub min_in_sync: usize,
    /// Whether one copy is enough until the group has had a second member.
    /// It is, unless the file gives a number.
    pub may_start_alone: bool,
    /// What replicas prove to each other that they know.
    pub secret: Option<Secret>,
    /// How long a follower may be silent.
    pub silence_timeout: Duration,
}

/// RocketMQ's `brokerRole`.
#[derive(Clone, Copy, PartialEq)]
enum BrokerRole {
    AsyncMaster,
    SyncMaster,
    Slave,
}

const ROLES: [(&str, BrokerRole); 3] = [
    ("ASYNC_MASTER", BrokerRole::AsyncMaster),
    ("SYNC_MASTER", BrokerRole::SyncMaster),
    ("SLAVE", BrokerRole::Slave),
];

impl Replication {
    pub(super) fn take(
        settings: &mut Settings,
        network: &Network,
        security: &Security,
        file: Option<&Path>,
    ) -> Result<Replication> {
        let role = settings.take("brokerRole", choice(&ROLES))?;
        let replica_of = settings.take("replicaOf", parse_leader)?;
        let etcd = EtcdSettings::take(settings, file)?;
        ensure!(
            replica_of.is_none() || etcd.is_none(),
            "set replicaOf or etcdEndpoints, not both: in a group, etcd says who leads"
        );
        let may_follow = replica_of.is_some() || etcd.is_some();
        ensure!(
            role != Some(BrokerRole::Slave) || may_follow,
            "brokerRole=SLAVE needs replicaOf or etcdEndpoints"
        );
        check_broker_id(settings, may_follow)?;
        ensure!(
            network.external.is_none() || !may_follow,
            "externalListenPort cannot go with replicaOf or etcdEndpoints: a follower's clients get the leader's address"
        );

        let waits_for_standby = role == Some(BrokerRole::SyncMaster) && etcd.is_none();
        let given_min = settings.take("minInSyncReplicas", number(1..=3))?;
        let min_in_sync = choose_min_in_sync(given_min, waits_for_standby, etcd.is_some())?;
        let may_start_alone = etcd.is_some() && given_min.is_none();

        let secret = settings.take_secret("replicationSecret", secret(|byte| byte.is_ascii_graphic()))?;
        let would_bypass_acl = security.acl_file.is_some() && secret.is_none();
        ensure!(
            !would_bypass_acl || !(may_follow || waits_for_standby),
            "with aclEnable, set replicationSecret: a follower reads every topic"
        );
        let ships = (role.is_some() || may_follow) && !would_bypass_acl;
        let is_port_free = network
            .port
            .checked_add(1)
            .is_some_and(|port| network.listen_addresses().iter().all(|own| own.port() != port));
        ensure!(!ships || is_port_free, "followers connect to listenPort + 1, which is not free");
        if role == Some(BrokerRole::AsyncMaster) && !may_follow {
            settings.warnings.push(only_copy_warning(ships));
        }

        let silence_timeout = settings.take("haMaxTimeSlaveNotCatchup", millis(1000..=600_000))?;
        Ok(Replication {
            ships,
            replica_of,
            etcd,
            min_in_sync,
            may_start_alone,
            secret: secret.map(Secret::new),
            silence_timeout: silence_timeout.unwrap_or(Duration::from_millis(1500)),
        })
    }

    /// Whether the file asks for replication, rather than only allowing a standby to follow.
    pub fn is_required(&self) -> bool {
        self.replica_of.is_some() || self.etcd.is_some() || self.min_in_sync > 1
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let etcd = self.etcd.as_ref();
        let tls = etcd.map(|etcd| &etcd.tls);
        let user = etcd.and_then(|etcd| etcd.account.as_ref()).map(|(user, _)| user.clone());
        let hidden_if = |is_set: bool| if is_set { HIDDEN } else { NONE }.to_string();
        let role = match self.ships {
            true if self.min_in_sync > 1 || etcd.is_some() => "SYNC_MASTER",
            true => "ASYNC_MASTER",
            false => NONE,
        };
        vec![
            ("brokerRole", role.into()),
            ("etcdCertPath", show_path(tls.and_then(|tls| tls.certificate.as_deref()))),
            ("etcdEndpoints", etcd.map_or(NONE.into(), |etcd| etcd.endpoints.join(";"))),
            ("etcdKeyPath", show_path(tls.and_then(|tls| tls.key.as_deref()))),
            ("etcdPassword", hidden_if(user.is_some())),
            ("etcdTrustCertPath", show_path(tls.and_then(|tls| tls.trusted.as_deref()))),
            ("etcdUser", user.unwrap_or(NONE.into())),
            ("haMaxTimeSlaveNotCatchup", self.silence_timeout.as_millis().to_string()),
            ("minInSyncReplicas", self.min_in_sync.to_string()),
            ("replicaOf", self.replica_of.clone().unwrap_or(NONE.into())),
            ("replicationSecret", hidden_if(self.secret.is_some())),
        ]
    }
}

fn parse_leader(text: &str) -> Result<String> {
    match &servers(text).unwrap_or_default()[..] {
        [leader] => Ok(leader.clone()),
        _ => bail!("write the leader's host and listenPort, such as 10.0.0.5:10911"),
    }
}

/// The id has no effect, but one that marks a RocketMQ slave must not quietly start a second master.
fn check_broker_id(settings: &mut Settings, may_follow: bool) -> Result<()> {
    settings.take("brokerId", |text| {
        let id = number(0..=u64::MAX)(text)?;
        ensure!(id == 0 || may_follow, "a master's id is 0; a standby needs replicaOf");
        Ok(())
    })?;
    Ok(())
}

fn choose_min_in_sync(given: Option<usize>, waits_for_standby: bool, has_etcd: bool) -> Result<usize> {
    let count = given.unwrap_or(if has_etcd { 2 } else { 1 });
    if waits_for_standby {
        return Ok(count.max(2));
    }
    ensure!(count == 1 || has_etcd, "minInSyncReplicas needs brokerRole=SYNC_MASTER or etcdEndpoints");
    Ok(count)
}

fn only_copy_warning(accepts_followers: bool) -> String {
    let rest = if accepts_followers {
        " until a standby follows it, at listenPort + 1"
    } else {
        ", as no standby can follow without replicationSecret"
    };
    format!("brokerRole is ASYNC_MASTER: this host has the only copy{rest}")
}

impl EtcdSettings {
    fn take(settings: &mut Settings, file: Option<&Path>) -> Result<Option<EtcdSettings>> {
        let tls = TlsFiles::take(settings, file, ["etcdCertPath", "etcdKeyPath", "etcdTrustCertPath"])?;
        let scheme = if tls.trusted.is_some() { "https" } else { "http" };
        let endpoints = settings.take("etcdEndpoints", |text| parse_endpoints(text, scheme))?;
        let user = settings.take("etcdUser", |text| Ok(text.to_string()))?;
        let password = settings.take_secret("etcdPassword", |text| Ok(text.into()))?;
        ensure!(user.is_some() == password.is_some(), "set both etcdUser and etcdPassword");
        ensure!(tls.certificate.is_none() || tls.trusted.is_some(), "etcdCertPath needs etcdTrustCertPath");
        ensure!(
            endpoints.is_some() || (user.is_none() && tls.trusted.is_none()),
            "the settings for etcd need etcdEndpoints"
        );
        Ok(endpoints.map(|endpoints| EtcdSettings {
            endpoints,
            account: user.zip(password.map(Secret::new)),
            tls,
        }))
    }
}

fn parse_endpoints(text: &str, scheme: &str) -> Result<Vec<String>> {
    let mut endpoints = Vec::new();
    for text in text.split([';', ',']).map(str::trim).filter(|text| !text.is_empty()) {
        let (given, server) = text.trim_end_matches('/').split_once("://").unwrap_or((scheme, text));
        ensure!(given == scheme, "write https:// with etcdTrustCertPath, and http:// without");
        ensure!(!server.contains('@'), "give the account in etcdUser and etcdPassword");
        endpoints.push(format!("{scheme}://{}", servers(server)?[0]));
    }
    ensure!((1..=9).contains(&endpoints.len()), "write 1 to 9 servers, with ; between them");
    Ok(endpoints)
}
