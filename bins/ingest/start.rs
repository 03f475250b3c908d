//! From a configuration to a leader that is ready. Nothing in the store changes until every check has passed.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use duemq_host::config::{Config, ConfigSource, DirtyBudget, Resolved};
use duemq_host::process::{Location, Runtime, Watchdog};
use duemq_host::storage::{FileSystem, StoreLock, file_system};
use duemq_host::sys::inherit;
use duemq_host::{clock, tls};
use duemq_model::identity::BrokerIdentity;
use duemq_model::link::Role;
use duemq_model::segment::StoreSecret;
use duemq_node::replication::{Leadership, ReplicaSetup};
use duemq_node::{Leader, LeaderSetup, Recovery};
use duemq_remoting::adapter::Encoder;
use duemq_store::Store;
use mio::{Interest, Poll, Waker};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustls::ServerConfig;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;
use twox_hash::XxHash3_64;

use crate::access::AccessControl;
use crate::core_settings::fixed_settings;
use crate::driver::Driver;
use crate::environment::{HostEnvironment, RuntimeNews};
use crate::event_loop::{EventLoop, IngestProcess};
use crate::event_source::EventSource;
use crate::gateway;
use crate::inquiries::Inquiries;
use crate::ipc::{IpcListener, Peers};
use crate::net::{Connections, ConnectionsSetup, IoThreads};
use crate::registrar::Registrar;
use crate::reloaded::{Reloaded, WatchedFiles};
use crate::replication::{ElectorHandle, Standby, replica_setup};
use crate::requests::RequestHandler;
use crate::settings::{self, BrokerConf};
use crate::tasks::TaskThreads;

/// An ingest that has passed its checks and holds its store and ports, and does not know its role yet.
struct Candidate {
    process: IngestProcess,
    source: ConfigSource,
    config: Config,
    identity: BrokerIdentity,
    listeners: Vec<TcpListener>,
    access: Option<AccessControl>,
    certificate: Option<Reloaded<Arc<ServerConfig>>>,
    waker: Arc<Waker>,
    ipc: IpcListener,
    replica: ReplicaSetup,
}

/// Follows for as long as another replica leads. `None` if a signal has stopped ingest meanwhile.
pub fn start(location: &Location) -> Result<Option<EventLoop>> {
    let mut candidate = Candidate::prepare(location)?;
    let standby = Standby {
        config: &candidate.config,
        setup: &candidate.replica,
        runtime: &candidate.process.runtime,
        watchdog: &candidate.process.watchdog,
        poll: &mut candidate.process.poll,
        waker: &candidate.waker,
        signals: &mut candidate.process.signals,
        ipc: &mut candidate.ipc,
        listeners: &candidate.listeners,
    };
    match standby.await_leadership()? {
        Some((leadership, elector)) => candidate.lead(leadership, elector).map(Some),
        None => Ok(None),
    }
}

impl Candidate {
    fn prepare(location: &Location) -> Result<Candidate> {
        let poll = Poll::new()?;
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        poll.registry().register(&mut signals, EventSource::Signal.token(), Interest::READABLE)?;

        let (mut source, config) = settings::read_at_start(location)?;
        let has_crashed = settings::has_crashed(&Runtime::of_store(&config.store));
        // After a crash, a broken ACL file or certificate is replaced by its last good contents.
        let address = if has_crashed { config.check_place()? } else { config.check()? };
        source.resolved = Some(Resolved { address, store_root: config.store.root().into() });
        let config = source.parse()?;
        let identity = config.network.identity(&config.cluster_name, &config.broker_name)?;
        // A broker that is running already should be named as the cause, and not its ports.
        drop(StoreLock::take(&config.store)?);
        let inherited = inherit::listeners().context("cannot take over the listening sockets")?;
        let listeners = config.network.listen(inherited)?;

        config.store.create_directories(&FileSystem)?;
        let lock = StoreLock::take(&config.store)?;
        let runtime = Runtime::of_store(&config.store);
        runtime.create()?;
        let watchdog = Watchdog::start(&runtime, Role::Ingest)?;
        let acl_file = config.security.acl_file.clone();
        let access = acl_file.map(|file| AccessControl::open(file, &runtime, has_crashed)).transpose()?;
        let certificate = watch_certificate(&config, &runtime, has_crashed)?;
        runtime.publish_settings(&source)?;
        runtime.forget_budget(Role::Ingest)?;
        for warning in &config.warnings {
            log::warn!("{warning}");
        }
        raise_file_limit()?;

        let waker = Arc::new(Waker::new(poll.registry(), EventSource::Waker.token())?);
        let ipc = IpcListener::open(&runtime, poll.registry())?;
        runtime.publish_standing(None)?;
        let replica = replica_setup(&config, address, boot_id()?, watchdog.metrics.clone());
        let process = IngestProcess { poll, signals, runtime, watchdog, _lock: lock };
        Ok(Candidate {
            process,
            source,
            config,
            identity,
            listeners,
            access,
            certificate,
            waker,
            ipc,
            replica,
        })
    }

    /// Recovers the log, or creates it, and starts a new segment.
    fn recover(&self, leadership: Leadership, broker_conf: &BrokerConf) -> Result<Leader> {
        let IngestProcess { runtime, watchdog, .. } = &self.process;
        let layout = &self.config.store;
        let store = match layout.inspect(&file_system())? {
            Some(store) => store,
            None => Store {
                layout: layout.clone(),
                secret: StoreSecret(getrandom::u64()?),
                storage: file_system(),
            },
        };
        let has_name_servers = !Registrar::servers(&self.config).is_empty();
        let setup = LeaderSetup {
            store,
            settings: fixed_settings(&self.config, self.identity.clone(), has_name_servers),
            min_free_bytes: self.config.min_free_bytes,
            dirty_budget: DirtyBudget::in_force(runtime, Role::Ingest, |config| config.ingest_dirty)?,
            leadership,
            mender: self.replica.mender.clone(),
            metrics: watchdog.metrics.clone(),
            boot_id: self.replica.boot_id,
            is_clock_synchronised: clock::is_synchronised(clock::wall_time()),
            seed: getrandom::u64()?,
        };
        let mut recovery = Recovery::run(setup, &|| watchdog.beat())?;
        let live_settings = broker_conf.resume(recovery.stored_settings())?;
        Ok(recovery.lead(clock::now(), live_settings)?)
    }

    fn lead(self, leadership: Leadership, elector: Option<ElectorHandle>) -> Result<EventLoop> {
        let identity = self.identity.clone();
        let known_as = describe_addresses(&identity);
        let broker_conf = BrokerConf::new(self.source.clone());
        let leader = self.recover(leadership, &broker_conf)?;
        let Candidate { process, config, .. } = self;
        let state = leader.core().state();
        let pending = state.pending();

        let environment = HostEnvironment {
            peers: Peers::new(self.ipc, config.replication.ships),
            tasks: TaskThreads::start(self.waker.clone())?,
            registrar: Registrar::start(&config, &identity, &state.epoch_history),
            inquiries: Inquiries::new(self.source.path, &process.runtime, self.waker.clone())?,
            elector,
            runtime_news: RuntimeNews::default(),
        };
        let encoder = Encoder::new(identity).deferring_receipts(config.io_threads > 0);
        let setup = ConnectionsSetup {
            listeners: self.listeners,
            gateway_listener: gateway::listen(&process.runtime)?,
            tls: self.certificate,
            limits: config.security.clone(),
            external_port: config.network.external.as_ref().map(|external| external.port),
            io_threads: IoThreads::start(config.io_threads, &encoder, &self.waker)?,
            encoder,
            broker_conf,
            metrics: process.watchdog.metrics.clone(),
        };
        let driver = Driver::new(leader, Connections::new(setup, process.poll.registry())?, environment);
        let event_loop = EventLoop::new(process, driver, RequestHandler::new(&config, self.access))?;

        let ports = describe_ports(&config);
        let store = config.store.root().display();
        log::info!("{ports}, known to clients as {known_as}; store {store}, {pending} messages pending");
        event_loop.watchdog().report(true, &ports);
        Ok(event_loop)
    }
}

/// `None` if the broker has no certificate.
fn watch_certificate(
    config: &Config,
    runtime: &Runtime,
    has_crashed: bool,
) -> Result<Option<Reloaded<Arc<ServerConfig>>>> {
    let settings = config.security.tls.clone();
    let files = settings.server_files();
    if files.is_empty() {
        return Ok(None);
    }
    let parse = move |contents: &[Vec<u8>]| tls::server(&settings, contents);
    WatchedFiles::new(Runtime::CERTIFICATE, files, runtime, parse).watch(has_crashed).map(Some)
}

/// Each connection takes a file, and the usual soft limit is only 1,024.
fn raise_file_limit() -> nix::Result<()> {
    let (_, hard_limit) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard_limit, hard_limit)
}

/// A number that changes with each boot, and so tells whether two readings of the
/// monotonic clock can be compared.
fn boot_id() -> io::Result<u64> {
    std::fs::read("/proc/sys/kernel/random/boot_id").map(|id| XxHash3_64::oneshot(&id))
}

fn describe_ports(config: &Config) -> String {
    let addresses = config.network.listen_addresses();
    let mut text = format!("broker on {} and {}", addresses[0], addresses[1]);
    let address = |port| SocketAddr::new(config.network.bind, port);
    if let Some(port) = config.network.name_port {
        text += &format!(", name service on {}", address(port));
    }
    if let Some(external) = &config.network.external {
        text += &format!(", external clients of {} on {}", external.address, address(external.port));
    }
    text
}

fn describe_addresses(BrokerIdentity { route_address, address, .. }: &BrokerIdentity) -> String {
    match *route_address == address.to_string() {
        true => route_address.clone(),
        false => format!("{route_address}, and in ids as {address}"),
    }
}
