//! Where the leader's outputs go: to other processes, to threads, and to the runtime directory.

use anyhow::Result;
use duemq_core::Output;
use duemq_host::clock;
use duemq_host::process::Runtime;
use duemq_model::lane::Lane;
use duemq_model::replication::ReplicaStatus;
use duemq_model::units::Monotonic;
use duemq_node::{BackgroundTask, Environment, TaskOutcome};

use crate::inquiries::Inquiries;
use crate::ipc::Peers;
use crate::registrar::Registrar;
use crate::replication::ElectorHandle;
use crate::tasks::TaskThreads;

/// Everything real that a leader uses, apart from its clients and its store.
pub struct HostEnvironment {
    pub peers: Peers,
    pub tasks: TaskThreads,
    pub registrar: Registrar,
    pub inquiries: Inquiries,
    /// `None` unless the broker is in a group on etcd.
    pub elector: Option<ElectorHandle>,
    pub runtime_news: RuntimeNews,
}

/// What supervisors and tools read in the runtime directory, and has changed since it was last written there.
#[derive(Default)]
pub struct RuntimeNews {
    lanes: Option<Vec<Lane>>,
    replica_status: Option<ReplicaStatus>,
    /// How many lanes have a scheduler.
    pub lane_count: usize,
}

impl RuntimeNews {
    pub fn publish(&mut self, runtime: &Runtime) -> Result<()> {
        if let Some(lanes) = self.lanes.take() {
            self.lane_count = lanes.len();
            runtime.publish_lanes(&lanes)?;
        }
        if let Some(status) = self.replica_status.take() {
            runtime.publish_standing(Some(&status))?;
        }
        Ok(())
    }
}

impl Environment for HostEnvironment {
    fn emit(&mut self, output: Output) {
        match output {
            Output::ToDispatcher(assignment) => self.peers.send_to_dispatcher(assignment),
            Output::ToScheduler(lane, message) => self.peers.send_to_scheduler(lane, message),
            Output::ToDelivery(work) => self.peers.send_to_delivery(work),
            Output::ToShipper(shipment) => self.peers.send_to_shipper(shipment),
            Output::ToElector(message) => {
                self.elector.as_ref().expect("only a group's leader has news for etcd").send(message);
            }
            Output::LanesInUse(lanes) => self.runtime_news.lanes = Some(lanes),
            Output::ReplicaStatus(status) => self.runtime_news.replica_status = Some(status),
            Output::Routes(routes) => self.registrar.publish(routes),
            Output::LookUpRoute(topic) => self.registrar.look_up(topic),
            Output::Inquiry { caller, question } => self.inquiries.start(caller, question),
        }
    }

    fn spawn(&mut self, task: BackgroundTask) {
        self.tasks.spawn(task);
    }

    fn wait_for_sync(&mut self) -> TaskOutcome {
        self.tasks.wait_for_sync()
    }

    fn stopwatch(&mut self) -> Monotonic {
        clock::monotonic()
    }
}
