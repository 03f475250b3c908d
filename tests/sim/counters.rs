//! What runs have gone through. A counter that stays at zero marks a path that nothing has tested.

use std::collections::BTreeMap;

use duemq_model::state::HoldCause;

/// Declares [`Counter`] from a list of variants, each with the words that the report shows.
macro_rules! counters {
    ($($variant:ident: $words:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Counter {
            $(#[doc = $words] $variant,)*
        }

        impl Counter {
            pub const ALL: &[Counter] = &[$(Counter::$variant,)*];

            pub fn description(self) -> &'static str {
                match self {
                    $(Counter::$variant => $words,)*
                }
            }
        }
    };
}

counters! {
    Crashes: "crashes: kills, power cuts and exits after a failed write or sync",
    IngestCrashes: "crashes that ended an ingest",
    PowerCuts: "power cuts",
    GracefulStops: "graceful stops",
    Failovers: "failovers: terms that another host began than the last",
    Releases: "releases that a consumer saw",

    CrashInStep: "crashes inside a turn of ingest",
    CrashInRecovery: "crashes inside recovery",
    CrashInCompaction: "crashes inside a compaction",
    CrashInWorker: "crashes inside a worker's step or task",
    ExitForDiskError: "exits after a disk error",
    TornTail: "torn tails cut off the log",
    SegmentOverflow: "steps that overflowed their segment",
    RollInSearch: "rolls inside a cancel's search",
    Compaction: "compactions",
    CompactionInSearch: "compactions that ended inside a cancel's search",
    Reclaim: "leaders that freed room in segments that had not expired",
    Recount: "recounts that made the accounts exact again",
    IndexRepair: "repairs of an index",
    DamagedRun: "damaged sorted runs",
    RunMerge: "merges of sorted runs",
    ColdRead: "reads that had to wait for the disk",

    SearchOnDisk: "searches for a key on the disk",
    FollowedMove: "searches that followed a moved message on the disk",
    CancelDone: "cancels that found a message",
    CancelTooLate: "cancels that were too late",
    CancelBusy: "cancels that were refused as busy",
    Reschedule: "reschedules that found a message",
    AbsorbedResend: "resends that were absorbed",
    RefusedDiskFull: "sends that a full disk refused",
    RefusedOverShare: "sends of a topic that was over its share of the disk",
    RefusedOverQuota: "sends that a quota refused",
    TopicTookTurn: "offers in which a topic went ahead of the lane's order",
    HeldByBrake: "releases out of a brake's lane",
    TransactionCheck: "checks of a transaction",
    UnsettledTransaction: "transactions that were given up",
    KeyedCommit: "commits that cancelled, replaced or moved",
    RepeatedSend: "sends that repeated a send-once key",
    TooLateWithRetries: "cancels that were too late, and told of retries",
    DeadLetterReplayed: "dead letters that were replayed",
    LeaseSettled: "leases that were acknowledged, extended or given up",
    LeaseEnded: "messages that were leased again",
    StaleHandle: "handles that were refused as stale",
    LeaseDeadLetter: "leases that ended as dead letters",
    MoveToPulling: "commits of a consumer that pulled what its group leases",
    TopicEmptied: "deleted topics that were emptied",
    ExpiredUnread: "expiries of unread messages",
    ClockAccepted: "clocks that were held back until an operator accepted them",

    MendedByParity: "pages that were mended from parity",
    MendedByReplica: "stretches that were mended from another replica",
    LossBeyondRepair: "losses of records that nothing could mend",
    StoreRefused: "stores of which too little was left to start from",
    HoldForDamage: "leaders that held for damage",
    HoldForLostTail: "leaders that held for a lost end of the log",
    HoldForRestore: "leaders that held for a restore",
    HoldForPromotion: "leaders that held for a promotion",
    HoldForClock: "leaders that held for the clock",
    HoldForExport: "leaders that held for an export",
    HoldEnded: "holds that an operator ended",
    ReleaseAfterHold: "releases out of the hold's lane",
    ClockVouchedFor: "clocks that were held back until the kernel vouched for them",
    Postponement: "leaders that postponed delays after a jump of their time",

    ElectionInCatchUp: "failovers while a follower lacked a part of the committed log",
    LeaderDeposed: "leaders that learnt that another leads",
    Handover: "handovers",
    Promotion: "promotions of a standby",
    FollowerLeftSet: "replicas that left the in-sync set",
    FollowerJoinedSet: "replicas that joined the in-sync set",
    TailCut: "followers that cut off what their leader lacks",
    CopyFromNothing: "copies that began on an empty disk",
    OldReplica: "replicas whose disk was put back",
    CopyDiscarded: "copies that were too old, and began again",
    DamagedReplicaMadeWay: "elected replicas that made way because of damage",
    MendAwaitedReplica: "mends that waited for a replica",
    CompactedSegmentShipped: "compacted segments that were shipped",
    FollowerCompaction: "compactions on a follower",
    CrashInFetcher: "crashes inside a follower's write",
    LostEtcdAnswer: "swaps in etcd whose answer was lost",
    LateEtcdWrite: "swaps in etcd that took effect after their timeout",
}

impl Counter {
    /// The paths that only the product's log tells of, each with a part of its warning.
    pub const LOG_PATTERNS: [(Counter, &str); 8] = [
        (Counter::MendAwaitedReplica, "wait for a replica"),
        (Counter::MendedByParity, "from parity"),
        (Counter::MendedByReplica, "from another replica"),
        (Counter::ClockVouchedFor, "the kernel says"),
        (Counter::TornTail, "cut an unfinished write"),
        (Counter::TopicEmptied, "of the deleted topic"),
        (Counter::UnsettledTransaction, "no producer settled"),
        (Counter::ExpiredUnread, "expired before"),
    ];

    pub fn of_hold(cause: HoldCause) -> Counter {
        match cause {
            HoldCause::Damage => Counter::HoldForDamage,
            HoldCause::LostTail => Counter::HoldForLostTail,
            HoldCause::Restore => Counter::HoldForRestore,
            HoldCause::Promotion => Counter::HoldForPromotion,
            HoldCause::Clock => Counter::HoldForClock,
            HoldCause::Export => Counter::HoldForExport,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(BTreeMap<Counter, u64>);

impl Counters {
    pub fn get(&self, counter: Counter) -> u64 {
        self.0.get(&counter).copied().unwrap_or(0)
    }

    pub fn count(&mut self, counter: Counter) {
        self.add(counter, 1);
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        *self.0.entry(counter).or_default() += amount;
    }

    pub fn add_all(&mut self, other: &Counters) {
        for (&counter, &amount) in &other.0 {
            self.add(counter, amount);
        }
    }

    /// The counters that are still zero.
    pub fn unreached(&self) -> Vec<Counter> {
        Counter::ALL.iter().copied().filter(|&counter| self.get(counter) == 0).collect()
    }
}
