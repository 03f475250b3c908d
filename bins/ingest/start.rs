//! From a configuration to a broker that is ready. Nothing in the store changes until every check has passed.

use std::sync::Arc;

use anyhow::{Context, Result};
use duemq_host::config::{Config, ConfigSource, DirtyBudget, Flush};
use duemq_host::process::{Location, Runtime, Watchdog};
use duemq_host::storage::{FileSystem, StoreLock, file_system};
use duemq_host::sys::inherit;
use duemq_host::tls;
use duemq_model::identity::BrokerIdentity;
use duemq_model::link::Role;
use duemq_model::metrics::Counter;
use duemq_model::names::TRACE_TOPIC;
use duemq_model::record::Record;
use duemq_model::segment::StoreSecret;
use duemq_model::state::TopicConfig;
use duemq_store::{Recovered, Space, Store, recover};

use mio::{Poll, Waker};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::access::Acl;
use crate::broker::Broker;
use crate::clock::{Clock, Reading, boot_id};
use crate::event_loop::{EventLoop, watch_signals};
use crate::net::Clients;
use crate::peers::{Delivery, Hub, Indexing};
use crate::rates::Rates;
use crate::registrar::Registrar;
use crate::replication::{Replicas, Standby};
use crate::requests::{Inquiries, schema, settings};
use crate::resends::Resends;
use crate::store::retention::Retention;
use crate::store::{Ledger, Syncer};
use crate::{reloaded, source};

/// `None` if it was stopped as a follower.
pub fn start(location: &Location) -> Result<Option<EventLoop>> {
    let mut poll = Poll::new()?;
    let mut signals = watch_signals(poll.registry())?;
    let (source, config) = read_settings(location)?;
    let has_crashed = has_crashed(&Runtime::of_store(&config.store));
    let address = if has_crashed { config.check_place()? } else { config.check()? };
    drop(StoreLock::take(&config.store)?);
    let listeners =
        config.network.listen(inherit::listeners().context("cannot take over the listening sockets")?)?;

    config.store.create_directories(&FileSystem)?;
    let lock = StoreLock::take(&config.store)?;
    let runtime = Runtime::of_store(&config.store);
    runtime.create()?;
    let pulse = Watchdog::start(&runtime, Role::Ingest)?;
    let security = config.security.clone();
    let acl = security.acl_file.map(|file| Acl::open(file, &runtime, has_crashed)).transpose()?;
    let certificate = Some(security.tls.server_files()).filter(|files| !files.is_empty()).map(|files| {
        reloaded::watch(("certificate", files), &runtime, has_crashed, move |files| {
            tls::server(&security.tls, files)
        })
    });
    let certificate = certificate.transpose()?;
    runtime.publish_settings(&source)?;
    runtime.forget_budget(Role::Ingest)?;
    config.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

    let waker = Arc::new(Waker::new(poll.registry(), source::Source::Synced.token())?);
    let mut hub = Hub::open(&runtime, poll.registry())?;
    runtime.publish_standing(None)?;
    let standby = Standby {
        config: &config,
        address,
        runtime: &runtime,
        watchdog: &pulse,
        poll: &mut poll,
        waker: &waker,
        signals: &mut signals,
        ipc: &mut hub,
        listeners: &listeners,
    };
    let Some((leadership, elector)) = standby.await_leadership()? else { return Ok(None) };

    let store = match config.store.inspect(&file_system())? {
        Some(store) => store,
        None => Store {
            layout: config.store.clone(),
            secret: StoreSecret(getrandom::u64()?),
            storage: file_system(),
        },
    };
    let mut recovered = recover(&store, &|| pulse.beat())?;
    leadership.begin_term(&store, &mut recovered, address, getrandom::u64()?)?;
    let Recovered { mut state, next_base, latest, damage, .. } = recovered;
    pulse.metrics.add(Counter::Damaged, damage.len() as u64);
    let lead = leadership.clock_lead();
    let clock = match state.epoch_history.epoch() {
        0 => Clock::resume(state.clock, latest, boot_id()?, config.max_clock_step, Reading::take()),
        _ => Clock::take_over(state.clock, latest, boot_id()?, config.max_clock_step, Reading::take(), lead),
    };
    let config = settings::at_start(&source, &mut state)?;
    // These changes reach the log in the new segment's snapshot.
    state.apply(&Record::Clock(clock.mark()));
    if let Some(change) = schema::change_at_start(state.level_history.last(), &config.levels, clock.now()) {
        if state.level_history.last().is_some_and(|stored| stored.table != change.table) {
            log::info!("broker.conf adds levels, and the table is now \"{}\"", change.table);
        }
        state.apply(&Record::Levels(change));
    }
    let syncers_waker = waker.clone();
    let syncer = Syncer::start(move || syncers_waker.wake().expect("the main loop outlives every sync"))?;
    let space = Space::open(&store, config.min_free_bytes)
        .with_context(|| format!("cannot write in {}", config.store.log().display()))?;
    let mut ledger =
        Ledger::open(&store, state, next_base, clock.now().max(latest), space, config.segment_size, syncer)?;
    ledger.dirty_budget = DirtyBudget::in_force(&runtime, Role::Ingest, |config| config.ingest_dirty)?;

    // Under ASYNC_FLUSH no send may wait for the disk.
    ledger.syncs_in_lulls = config.flush == Flush::Sync;
    ledger.tallies = Some(pulse.metrics.clone());

    let epoch = ledger.state().epoch_history.epoch();
    let replicas =
        leadership.into_followers_setup(&store, address, &ledger.state().epoch_history)?.map(|setup| {
            let followers = duemq_core::replication::Followers::new(setup, duemq_host::clock::monotonic());
            Replicas::new(followers, elector, store.clone())
        });
    let awaits_followers = replicas.as_ref().is_some_and(|it| it.followers.are_awaited());
    if awaits_followers {
        log::info!("leading in epoch {epoch}");
        ledger.await_followers();
    }
    let identity =
        BrokerIdentity { cluster: config.cluster_name.clone(), name: config.broker_name.clone(), address };
    let mut broker = Broker {
        rates: Rates::new(&ledger.state().topics),
        producers: Default::default(),
        rebalances: Default::default(),
        locks: Default::default(),
        checks: Default::default(),
        relays: Default::default(),
        emptying: None,
        source,
        registrar: Registrar::start(&config, &identity, &ledger.state().epoch_history),
        replicas,
        inquiries: Inquiries::new(&runtime)?,
        waker,
        identity,
        clients: Clients::new(listeners, poll.registry(), &config.security, certificate)?,
        acl,
        denials: Default::default(),
        audit: Default::default(),
        indexing: Indexing::new(ledger.state(), ledger.log.end()),
        delivery: Delivery::new(),
        resends: match lead {
            // What it copied as a follower, another leader has answered.
            Some(_) => Resends::none(&ledger.log),
            None => Resends::after_start(&ledger.log, &pulse.metrics),
        },
        send_backs: Default::default(),
        retention: Retention::new(config.retention.clone()),
        lanes: Default::default(),
        waiting: Default::default(),
        long_requests: Default::default(),
        lookups: Default::default(),
        needs_tick: false,
        groups: Default::default(),
        unlogged_offsets: Default::default(),
        progress: Default::default(),
        refused: Default::default(),
        complaints: Default::default(),
        config,
        clock,
        last_ran: latest,
        ledger,
        pulse,
    };
    let topics = &broker.ledger.state().topics;
    if broker.config.creates_trace_topic && topics.named(TRACE_TOPIC).is_none() {
        broker.store_topic(TopicConfig::new(topics.next_id(), TRACE_TOPIC, 1))?;
    }
    EventLoop::new(poll, signals, hub, runtime, broker, lock).map(Some)
}

fn has_crashed(runtime: &Runtime) -> bool {
    runtime.watch(Role::Ingest).is_some_and(|counters| counters.get(Counter::Pid) != 0)
}

/// An edit that was made while the broker ran must neither keep it down nor move it after a crash.
fn read_settings(location: &Location) -> Result<(ConfigSource, Config)> {
    let parse = |source: ConfigSource| source.parse().map(|config| (source, config));
    let edited = ConfigSource::read(location.config.as_deref()).and_then(parse);
    let Some(runtime) = Runtime::from_env() else { return edited };
    let Some(Ok(running)) = runtime.settings().map(parse) else { return edited };
    let crashed = has_crashed(&runtime);
    match edited {
        Ok((_, new)) if crashed && (&new.store, &new.network) != (&running.1.store, &running.1.network) => {
            log::warn!(
                "a new store or address takes a restart on purpose; going on with the settings of the last start"
            );
        }
        Ok(edited) => return Ok(edited),
        Err(error) => log::error!("{error:#}; going on with the settings of the last start"),
    }
    Ok(running)
}
