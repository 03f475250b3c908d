//! `duemq cluster` and `duemq promote`: who leads, and changing that.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use duemq_host::config::Config;
use duemq_host::process::Runtime;
use duemq_host::replication::open_registry;
use duemq_host::stream::resolve;
use duemq_model::link::Role;
use duemq_model::replication::Registry;
use duemq_model::replication::{FORCE_TIMEOUT, GroupView, ReplicaGroup, ReplicaStatus};
use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use crate::context::Options;

const PATIENCE: Duration = Duration::from_secs(30);
const LOOK: Duration = Duration::from_millis(50);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each replica's role, epoch and lag. It fails if a group has no leader at work
    Status,
    /// Let another replica lead this broker's group, with no send failing
    Handover {
        /// Its address [default: any that is in sync]
        #[arg(long, value_name = "HOST:PORT")]
        to: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Promote {
    /// Also while the leader answers, or in a group with etcd. What this replica lacks is lost
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
pub struct Replica {
    pub broker: String,
    pub address: String,
    /// `leader`, `follower` or `absent`.
    pub role: &'static str,
    pub epoch: u32,
    pub in_sync: bool,
    /// Unknown for one that is absent.
    pub lag_bytes: Option<u64>,
    pub trouble: Option<String>,
}

pub fn run(options: &Options, command: &Command) -> Result<()> {
    let config = options.config()?;
    match command {
        Command::Status => status(options, &config),
        Command::Handover { to } => {
            hand_over(options, &config, to.as_deref().map(resolve).transpose()?.map(|(_, address)| address))
        }
    }
}

/// `None` unless ingest runs, and may have replicas.
pub fn standing(runtime: &Runtime) -> Option<ReplicaStatus> {
    runtime.standing().filter(|_| runtime.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive()))
}

fn own_standing(config: &Config) -> Result<ReplicaStatus> {
    ensure!(
        config.replication.ships,
        "this broker has no replicas: broker.conf has none of brokerRole, replicaOf and etcdEndpoints"
    );
    standing(&Runtime::of_store(&config.store))
        .context("the broker is not running, or this user may not see it")
}

/// As this broker sees its group.
pub fn replicas(config: &Config, standing: &ReplicaStatus) -> Vec<Replica> {
    let replica = |address, role, in_sync, lag_bytes, trouble| Replica {
        broker: config.broker_name.clone(),
        address,
        role,
        epoch: standing.epoch,
        in_sync,
        lag_bytes,
        trouble,
    };
    let own = config.network.advertised().unwrap_or(config.network.local()).to_string();
    let own = replica(
        own,
        if standing.is_leader { "leader" } else { "follower" },
        standing.is_in_sync,
        Some(standing.lag_bytes),
        standing.trouble.clone(),
    );
    let leader =
        standing.leader.clone().filter(|_| !standing.is_leader).map(|leader| match standing.trouble {
            None => replica(leader, "leader", true, Some(0), None),
            Some(_) => replica(leader, "absent", false, None, None),
        });
    let followers = standing.followers.iter().map(|follower| {
        let role = if follower.is_connected { "follower" } else { "absent" };
        replica(
            follower.address.to_string(),
            role,
            follower.is_in_sync,
            follower.is_connected.then_some(follower.lag_bytes),
            None,
        )
    });
    leader.into_iter().chain([own]).chain(followers).collect()
}

fn replicas_in_etcd(name: &str, seen: &GroupView) -> Vec<Replica> {
    let group = seen.group.as_ref().map(|(group, _)| group);
    let (broker, epoch) = (|| name.to_string(), group.map_or(0, |group| group.epoch));
    let present = seen.present.values().map(|presence| Replica {
        broker: broker(),
        address: presence.member.address.to_string(),
        role: if presence.leads == Some(epoch) { "leader" } else { "follower" },
        epoch,
        in_sync: group.is_some_and(|group| group.in_sync.contains(&presence.member)),
        lag_bytes: Some(presence.lag_bytes),
        trouble: presence.trouble.clone(),
    });
    let absent =
        group.iter().flat_map(|group| &group.in_sync).filter(|member| seen.presence(member).is_none());
    let absent = absent.map(|member| Replica {
        broker: broker(),
        address: member.address.to_string(),
        role: "absent",
        epoch,
        in_sync: true,
        lag_bytes: None,
        trouble: None,
    });
    present.chain(absent).collect()
}

/// It tries each server.
fn read_etcd(config: &Config) -> Result<Option<Registry>> {
    let Some(etcd) = &config.replication.etcd else { return Ok(None) };
    let mut registry = open_registry(etcd, &config.cluster_name)?;
    (1..etcd.endpoints.len()).fold(registry.refresh(), |read, _| read.or_else(|_| registry.refresh()))?;
    Ok(Some(registry))
}

fn status(options: &Options, config: &Config) -> Result<()> {
    let registry = read_etcd(config);
    let replicas = match &registry {
        Ok(Some(registry)) => {
            registry.groups().iter().flat_map(|(name, seen)| replicas_in_etcd(name, seen)).collect()
        }
        Ok(None) => replicas(config, &own_standing(config)?),
        Err(_) => own_standing(config).map(|standing| replicas(config, &standing)).unwrap_or_default(),
    };
    options.print_table(
        &replicas,
        &["BROKER", "REPLICA", "ROLE", "EPOCH", "IN SYNC", "LAG", "TROUBLE"],
        &[0, 1, 2, 4, 6],
        |replica| {
            let lag = replica.lag_bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string());
            let in_sync = if replica.in_sync { "yes" } else { "no" }.into();
            vec![
                replica.broker.clone(),
                replica.address.clone(),
                replica.role.into(),
                replica.epoch.to_string(),
                in_sync,
                lag,
                replica.trouble.clone().unwrap_or_default(),
            ]
        },
    )?;
    registry.context("this is only what this broker knows")?;
    ensure!(!replicas.is_empty(), "etcd knows no broker of the cluster {}", config.cluster_name);
    let is_led = |name: &str| {
        replicas
            .iter()
            .any(|replica| replica.broker == name && replica.role == "leader" && replica.trouble.is_none())
    };
    replicas
        .iter()
        .find(|replica| !is_led(&replica.broker))
        .map_or(Ok(()), |replica| bail!("{} has no leader at work", replica.broker))
}

fn hand_over(options: &Options, config: &Config, to: Option<SocketAddr>) -> Result<()> {
    let mut registry = read_etcd(config)?.context(
        "a handover needs etcdEndpoints; without, stop the leader and run `duemq promote` on the standby",
    )?;
    let (name, seen) = (&config.broker_name, registry.view(&config.broker_name));
    let (old, revision) = seen
        .group
        .clone()
        .filter(|_| seen.live_leader().is_some())
        .context("the group has no leader to hand it over")?;
    ensure!(to != Some(old.leader.address), "{} leads already", old.leader.address);
    let mut fit = old.in_sync.iter().filter(|member| {
        **member != old.leader && seen.presence(member).is_some() && to.is_none_or(|to| to == member.address)
    });
    let successor = *fit.next().with_context(|| {
        to.map_or("no other replica is in sync".into(), |to| format!("{to} is not a replica that is in sync"))
    })?;
    registry
        .swap(name, revision, &ReplicaGroup { successor: Some(successor), ..old.clone() })?
        .context("the group has just changed: try again")?;
    let started = Instant::now();
    let new = loop {
        std::thread::sleep(LOOK);
        let (read, seen) = (registry.refresh(), registry.view(name));
        match seen.group.clone() {
            Some((group, _))
                if group.epoch > old.epoch
                    && seen
                        .presence(&group.leader)
                        .is_some_and(|leader| leader.leads == Some(group.epoch)) =>
            {
                break group;
            }
            Some((group, revision)) if started.elapsed() >= PATIENCE => {
                read?;
                registry.swap(name, revision, &ReplicaGroup { successor: None, ..group })?;
                bail!(
                    "no new leader is at work after {} s, and the request is withdrawn",
                    PATIENCE.as_secs()
                );
            }
            Some(_) => {}
            None => bail!("etcd has lost the group"),
        }
    };
    let leader = new.leader.address;
    options.print(&json!({ "broker": name, "leader": leader, "epoch": new.epoch }), |_| {
        format!("{leader} leads {name} now, in epoch {}.", new.epoch)
    })?;
    ensure!(new.leader == successor, "that is not {}, which was asked", successor.address);
    Ok(())
}

pub fn promote(options: &Options, Promote { force }: &Promote) -> Result<()> {
    let config = options.config()?;
    let (before, runtime) = (own_standing(&config)?, Runtime::of_store(&config.store));
    ensure!(!before.is_leader, "this broker leads already");
    ensure!(
        before.is_whole,
        "this broker has never caught up with its leader, so its store makes no sense by itself"
    );
    ensure!(
        *force || config.replication.etcd.is_none(),
        "etcd elects this group's leader, and `duemq cluster handover` changes it; add --force if every replica in sync is lost for good"
    );
    ensure!(*force || before.trouble.is_some(), "the leader is at work: stop it first, or add --force");
    File::create(runtime.promotion()).context("cannot write to the runtime directory")?;
    let started = Instant::now();
    let epoch = loop {
        match standing(&runtime) {
            Some(standing) if standing.is_leader => break standing.epoch,
            Some(ReplicaStatus { etcd_trouble: Some(cause), .. })
                if started.elapsed() >= 2 * FORCE_TIMEOUT && !runtime.promotion().exists() =>
            {
                bail!("the broker is not promoted, and the order has lapsed: {cause}")
            }
            _ if started.elapsed() < PATIENCE => std::thread::sleep(LOOK),
            _ if fs::remove_file(runtime.promotion()).is_ok() => {
                bail!("the broker does not answer, and is not promoted")
            }
            _ => bail!("the broker has taken the order, and does not lead yet: see its log"),
        }
    };
    options.print(&json!({ "broker": config.broker_name, "epoch": epoch }), |_| {
        let next = if config.replication.replica_of.is_some() {
            " Remove replicaOf from its broker.conf, and give the old leader one before it starts again."
        } else {
            ""
        };
        format!("This broker leads now, in epoch {epoch}.{next}")
    })
}
