//! Whether the broker has replicas, and how they agree on a leader.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use duemq_model::access::Secret;

use super::file::{Settings, choice, number};
use super::security::TlsFiles;
use super::{Network, Security, servers};

#[derive(Clone, Debug, PartialEq)]
pub struct EtcdSettings {
    /// Each with its scheme.
    pub endpoints: Vec<String>,
    pub account: Option<(String, Secret)>,
    pub tls: TlsFiles,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replication {
    /// Whether followers may connect while it leads.
    pub ships: bool,
    /// The leader of a standby, as a host and its `listenPort`.
    pub replica_of: Option<String>,
    pub etcd: Option<EtcdSettings>,
    /// How many copies a commit needs, with the leader's.
    pub least: usize,
    pub secret: Option<Secret>,
    /// How long a follower may be silent.
    pub patience: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    AsyncMaster,
    SyncMaster,
    Slave,
}

impl Replication {
    pub(super) fn take(
        settings: &mut Settings,
        network: &Network,
        security: &Security,
        file: Option<&Path>,
    ) -> Result<Replication> {
        let role = settings.take(
            "brokerRole",
            choice(&[
                ("ASYNC_MASTER", Role::AsyncMaster),
                ("SYNC_MASTER", Role::SyncMaster),
                ("SLAVE", Role::Slave),
            ]),
        )?;
        let replica_of = settings.take("replicaOf", |text| match &servers(text).unwrap_or_default()[..] {
            [leader] => Ok(leader.clone()),
            _ => anyhow::bail!("write the leader's host and listenPort, such as 10.0.0.5:10911"),
        })?;
        let etcd = EtcdSettings::take(settings, file)?;
        let may_follow = replica_of.is_some() || etcd.is_some();
        ensure!(
            replica_of.is_none() || etcd.is_none(),
            "set replicaOf or etcdEndpoints, not both: in a group, etcd says who leads"
        );
        ensure!(role != Some(Role::Slave) || may_follow, "brokerRole=SLAVE needs replicaOf or etcdEndpoints");
        settings.take("brokerId", |text| {
            ensure!(
                number(0..=u64::MAX)(text)? == 0 || may_follow,
                "a master's id is 0; a standby needs replicaOf"
            );
            Ok(())
        })?;
        let waits = role == Some(Role::SyncMaster) && etcd.is_none();
        let least =
            settings.take("minInSyncReplicas", number(1..=3))?.unwrap_or(1).max(if waits { 2 } else { 1 });
        ensure!(
            least == 1 || waits || etcd.is_some(),
            "minInSyncReplicas needs brokerRole=SYNC_MASTER or etcdEndpoints"
        );
        let secret = settings.take_secret("replicationSecret", |text| {
            ensure!(
                (16..=256).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()),
                "write 16 to 256 letters and digits, as `openssl rand -hex 16` gives"
            );
            Ok(text.into())
        })?;
        let would_bypass_acl = security.acl_file.is_some() && secret.is_none();
        ensure!(
            !would_bypass_acl || !(may_follow || waits),
            "with aclEnable, set replicationSecret: a follower reads every topic"
        );
        let ships = (role.is_some() || may_follow) && !would_bypass_acl;
        ensure!(
            !ships || network.port.checked_add(1).is_some_and(|port| Some(port) != network.name_port),
            "followers connect to listenPort + 1, which is not free"
        );
        if role == Some(Role::AsyncMaster) && !may_follow {
            settings.warnings.push(match ships {
                true => "brokerRole is ASYNC_MASTER: this host has the only copy until a standby follows it, at listenPort + 1".into(),
                false => "brokerRole is ASYNC_MASTER: this host has the only copy, as no standby can follow without replicationSecret".into(),
            });
        }
        let patience = Duration::from_millis(
            settings.take("haMaxTimeSlaveNotCatchup", number(1000..=600_000))?.unwrap_or(1500),
        );
        Ok(Replication { ships, replica_of, etcd, least, secret: secret.map(Secret::new), patience })
    }

    /// The file asks for more than that a standby may follow.
    pub fn is_required(&self) -> bool {
        self.replica_of.is_some() || self.etcd.is_some() || self.least > 1
    }

    pub(super) fn in_effect(&self) -> Vec<(&'static str, String)> {
        let etcd = self.etcd.as_ref();
        let file = |pick: fn(&TlsFiles) -> Option<&Path>| {
            etcd.and_then(|etcd| pick(&etcd.tls)).map(|path| path.display().to_string())
        };
        let account = etcd.and_then(|etcd| etcd.account.as_ref());
        let role = if self.least > 1 || etcd.is_some() { "SYNC_MASTER" } else { "ASYNC_MASTER" };
        let values = [
            ("brokerRole", self.ships.then(|| role.into())),
            ("etcdCertPath", file(|tls| tls.certificate.as_deref())),
            ("etcdEndpoints", etcd.map(|etcd| etcd.endpoints.join(";"))),
            ("etcdKeyPath", file(|tls| tls.key.as_deref())),
            ("etcdPassword", account.map(|_| "(set)".into())),
            ("etcdTrustCertPath", file(|tls| tls.trusted.as_deref())),
            ("etcdUser", account.map(|(user, _)| user.clone())),
            ("haMaxTimeSlaveNotCatchup", Some(self.patience.as_millis().to_string())),
            ("minInSyncReplicas", Some(self.least.to_string())),
            ("replicaOf", self.replica_of.clone()),
            ("replicationSecret", self.secret.as_ref().map(|_| "(set)".into())),
        ];
        values.into_iter().map(|(key, value)| (key, value.unwrap_or("(none)".into()))).collect()
    }
}

impl EtcdSettings {
    fn take(settings: &mut Settings, file: Option<&Path>) -> Result<Option<EtcdSettings>> {
        let tls = TlsFiles::take(settings, file, ["etcdCertPath", "etcdKeyPath", "etcdTrustCertPath"])?;
        let scheme = if tls.trusted.is_some() { "https" } else { "http" };
        let endpoints = settings.take("etcdEndpoints", |text| {
            let endpoint = |text: &str| {
                let (given, server) = text.trim_end_matches('/').split_once("://").unwrap_or((scheme, text));
                ensure!(given == scheme, "write https:// with etcdTrustCertPath, and http:// without");
                ensure!(!server.contains('@'), "give the account in etcdUser and etcdPassword");
                Ok(format!("{scheme}://{}", servers(server)?[0]))
            };
            let endpoints = text
                .split([';', ','])
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(endpoint)
                .collect::<Result<Vec<_>>>()?;
            Some(endpoints)
                .filter(|all| (1..=9).contains(&all.len()))
                .context("write 1 to 9 servers, with ; between them")
        })?;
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
