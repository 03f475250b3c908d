//! Every order in which three replicas can write, copy, crash and be elected, checked with the real rules.
//!
//! The model has no leases and no clocks: anybody may stand at any moment, and a leader that was
//! replaced goes on until it reads etcd. A ballot is a promise to stand still, so an election is one step.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_macros,
    reason = "a test that takes its size from outside"
)]

use stateright::{Checker, Model, Property};

use super::{Alignment, Ballot, CopySummary, Election, FollowerLog, GroupView, LogEnd, Presence};
use super::{Proposal, Quorum, Replica, ReplicaGroup, Term};
use crate::units::Position;

const NODES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Node {
    /// Each record is its writer's epoch.
    log: Vec<u32>,
    terms: Vec<Term>,
    /// The latest epoch that it has led or followed in. After a restart, etcd gives it one that is no older.
    fence: u32,
    /// False from when its store is put back until it has had all of a leader's log.
    is_current: bool,
    lead: Option<Lead>,
}

/// What a node knows while it believes that it leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Lead {
    quorum: Quorum,
    synced: usize,
    floor: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    nodes: [Node; NODES],
    group: ReplicaGroup,
    revision: i64,
    /// A write to etcd that is on its way, even if its sender has died.
    swap: Option<ReplicaGroup>,
    /// All that any leader has shown to clients.
    committed: Vec<u32>,
    swaps: i64,
    writes: u8,
    has_forked: bool,
    has_cut: bool,
    has_had_mishap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Claim(usize),
    /// The candidate, and a bit for each node that casts a ballot.
    Elect(usize, u8),
    Write(usize),
    Commit(usize),
    /// The follower, the leader, and whether the connection lasts beyond the alignment.
    Follow(usize, usize, bool),
    Suspect(usize, usize),
    Admit(usize, usize),
    Swap,
    ReadEtcd(usize),
    PowerCut(usize),
    /// The node's store is put back to when its log had this length.
    PutBack(usize, usize),
    /// etcd is restored to when this epoch had all three in sync.
    RestoreEtcd(u32),
}

/// What an operator does once, at any moment before the last election.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    StoreIsPutBack,
    EtcdIsRestored,
}

/// A rule that is broken on purpose, to show that the properties notice.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    ElectsAnybody,
    CommitsWithoutWaiting,
    ForgetsItsProposal,
    FollowsOldEpochs,
}

/// How far the search goes.
struct Bounds {
    min_in_sync: usize,
    epochs: u32,
    /// Changes of the in-sync set.
    swaps: i64,
    writes: u8,
    /// Without ballots, any member of the in-sync set may claim the group, as one of release 0.1.0 does.
    has_ballots: bool,
    mishap: Option<Mishap>,
    fault: Option<Fault>,
}

fn replica(node: usize) -> Replica {
    Replica { address: ([127, 0, 0, 1], node as u16).into(), id: node as u32 }
}

fn position(len: usize) -> Position {
    Position(len as u64)
}

impl World {
    fn record(&mut self, group: ReplicaGroup) {
        self.group = group;
        self.revision += 1;
        self.swap = None;
    }

    /// The ballot that says the least: the node knows of no commit, and of no change of the in-sync set.
    fn presence(&self, node: usize, min_in_sync: usize) -> Presence {
        let Node { log, terms, fence, is_current, .. } = &self.nodes[node];
        let end = LogEnd { epoch: terms.last().map_or(0, |term| term.epoch), position: position(log.len()) };
        let copy = CopySummary {
            store: 0,
            end,
            committed: Position(0),
            is_current: *is_current,
            is_damaged: false,
            has_failed_replay: false,
        };
        let ballot = Ballot {
            revision: self.revision,
            max_epoch: *fence,
            copy: Some(copy),
            peers: (0..NODES).map(replica).collect(),
            has_led: false,
            yields: false,
            needs_second: min_in_sync > 1,
        };
        Presence { ballot: Some(ballot), ..Presence::of(replica(node)) }
    }

    fn elect(&mut self, candidate: usize, voter_bits: u8, min_in_sync: usize) -> Option<ReplicaGroup> {
        let voters: Vec<_> = (0..NODES).filter(|node| voter_bits >> node & 1 == 1).collect();
        if !voters.contains(&candidate) || voters.iter().any(|&node| self.nodes[node].lead.is_some()) {
            return None;
        }
        let present = voters.iter().map(|&node| (replica(node).address, self.presence(node, min_in_sync)));
        let group = Some((self.group.clone(), self.revision));
        let view = GroupView { group, present: present.collect(), ..GroupView::default() };
        let own = self.presence(candidate, min_in_sync);
        let record = Election::new(&view, &own).claim(own.member).ok()?;
        // A voter follows again only when it has seen the next record.
        for node in voters {
            self.nodes[node].fence = record.epoch;
        }
        Some(record)
    }

    fn put_back(&mut self, node: usize, len: usize) {
        let Node { log, terms, is_current, lead, .. } = &mut self.nodes[node];
        log.truncate(len);
        terms.retain(|term| term.previous_end < position(len));
        *is_current = false;
        *lead = None;
    }

    fn begin_term(&mut self, node: usize, min_in_sync: usize) {
        let Node { log, terms, fence, lead, .. } = &mut self.nodes[node];
        let epoch = self.group.epoch;
        *fence = epoch;
        terms.push(Term { epoch, id: 0, previous_end: position(log.len()), is_forced: false });
        log.push(epoch);
        *lead = Some(Lead {
            quorum: Quorum::new(&self.group, self.revision, min_in_sync),
            synced: log.len(),
            floor: log.len(),
        });
    }

    fn commit(&mut self, leader: usize, waits: bool) -> Option<()> {
        let Node { log, lead, .. } = &mut self.nodes[leader];
        let lead = lead.as_mut()?;
        lead.synced = log.len();
        let end = if waits { log.len().min(lead.quorum.reach().0 as usize) } else { log.len() };
        if end >= lead.floor {
            lead.floor = end;
            let shown = &log[..end];
            self.has_forked |= !shown.starts_with(&self.committed) && !self.committed.starts_with(shown);
            self.committed.extend(shown.iter().skip(self.committed.len()));
        }
        Some(())
    }

    fn follow(&mut self, follower: usize, leader: usize, copies: bool, is_fenced: bool) -> Option<()> {
        let [own, leader] = self.nodes.get_disjoint_mut([follower, leader]).ok()?;
        if own.lead.is_some() || (is_fenced && own.fence > leader.fence) {
            return None;
        }
        let lead = leader.lead.as_mut()?;
        own.fence = own.fence.max(leader.fence);
        let own_log = FollowerLog { terms: &own.terms, end: position(own.log.len()), synced: Position(0) };
        let Alignment::Keep { end, .. } = own_log.align(&leader.terms, position(leader.log.len())) else {
            return None;
        };
        self.has_cut |= end < own_log.end;
        own.log.truncate(end.0 as usize);
        if copies && let Some(&next) = leader.log.get(own.log.len()) {
            own.log.push(next);
        }
        own.terms =
            leader.terms.iter().filter(|term| term.previous_end < position(own.log.len())).copied().collect();
        self.has_forked |= !leader.log.starts_with(&own.log);
        own.is_current |= own.log.len() == leader.log.len();
        lead.quorum.note_copied(replica(follower), position(own.log.len()));
        Some(())
    }

    fn propose(&mut self, leader: usize, is_live: impl Fn(&Replica) -> bool, forgets: bool) -> Option<()> {
        let Lead { quorum, floor, .. } = self.nodes[leader].lead.as_mut()?;
        let mut remembered = quorum.clone();
        let Proposal { revision, in_sync } = remembered.propose(position(*floor), is_live)?;
        if !forgets {
            *quorum = remembered;
        }
        quorum.joining.clear();
        if revision == self.revision {
            self.swap = Some(ReplicaGroup { in_sync, ..self.group.clone() });
        }
        Some(())
    }
}

impl Model for Bounds {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let group = ReplicaGroup {
            in_sync: (0..NODES).map(replica).collect(),
            ..ReplicaGroup::imposed(replica(0), 0)
        };
        let mut world = World {
            nodes: Default::default(),
            group,
            revision: 1,
            swap: None,
            committed: Vec::new(),
            swaps: 0,
            writes: 0,
            has_forked: false,
            has_cut: false,
            has_had_mishap: false,
        };
        world.nodes[0].is_current = true;
        world.begin_term(0, self.min_in_sync);
        let follower = Node { lead: None, ..world.nodes[0].clone() };
        world.nodes[1..].fill(follower);
        vec![world]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        steps.extend(world.swap.as_ref().map(|_| Step::Swap));
        let mishap = self.mishap.filter(|_| !world.has_had_mishap && world.group.epoch < self.epochs);
        if mishap == Some(Mishap::EtcdIsRestored) {
            steps.extend((1..=world.group.epoch).map(Step::RestoreEtcd));
        }
        let leads = |node: usize| world.nodes[node].lead.is_some();
        for node in 0..NODES {
            if mishap == Some(Mishap::StoreIsPutBack) {
                steps.extend((1..world.nodes[node].log.len()).map(|len| Step::PutBack(node, len)));
            }
            let others = (0..NODES).filter(|&other| other != node);
            if leads(node) {
                steps.extend(
                    [Step::Write, Step::Commit, Step::ReadEtcd, Step::PowerCut].map(|step| step(node)),
                );
                steps.extend(others.flat_map(|other| [Step::Suspect(node, other), Step::Admit(node, other)]));
                continue;
            }
            for leader in others.filter(|&other| leads(other)) {
                steps.extend([true, false].map(|copies| Step::Follow(node, leader, copies)));
            }
            if world.group.epoch >= self.epochs {
                continue;
            }
            if self.has_ballots {
                steps.extend((1..1 << NODES).map(|voter_bits| Step::Elect(node, voter_bits)));
            } else {
                steps.push(Step::Claim(node));
            }
        }
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let mut world = before.clone();
        let has = |fault| self.fault == Some(fault);
        match step {
            Step::Claim(node) => {
                if has(Fault::ElectsAnybody) {
                    world.group.in_sync.insert(replica(node));
                }
                let epoch = world.group.epoch.max(world.nodes[node].fence) + 1;
                world.record(ReplicaGroup { epoch, ..world.group.handed_to(replica(node))? });
                world.begin_term(node, self.min_in_sync);
            }
            Step::Elect(node, voter_bits) => {
                let record = world.elect(node, voter_bits, self.min_in_sync)?;
                world.record(Some(record).filter(|record| record.epoch <= self.epochs)?);
                world.begin_term(node, self.min_in_sync);
            }
            Step::PutBack(node, len) => {
                world.has_had_mishap = true;
                world.put_back(node, len);
            }
            Step::RestoreEtcd(epoch) => {
                world.has_had_mishap = true;
                let in_sync = (0..NODES).map(replica).collect();
                world.record(ReplicaGroup { epoch, in_sync, ..world.group.clone() });
            }
            Step::Write(node) if world.writes < self.writes => {
                let Node { log, terms, lead, .. } = &mut world.nodes[node];
                log.push(lead.as_ref().and(terms.last())?.epoch);
                world.writes += 1;
            }
            Step::Commit(node) => world.commit(node, !has(Fault::CommitsWithoutWaiting))?,
            Step::Follow(follower, leader, copies) => {
                world.follow(follower, leader, copies, !has(Fault::FollowsOldEpochs))?
            }
            Step::Suspect(leader, silent) => {
                world.propose(leader, |other| *other != replica(silent), has(Fault::ForgetsItsProposal))?
            }
            Step::Admit(leader, joiner) => {
                world.nodes[leader].lead.as_mut()?.quorum.joining.insert(replica(joiner));
                world.propose(leader, |_| true, has(Fault::ForgetsItsProposal))?;
            }
            Step::Swap if world.swaps < self.swaps => {
                world.swaps += 1;
                world.record(world.swap.clone()?)
            }
            Step::ReadEtcd(node) => {
                let Node { terms, lead, .. } = &mut world.nodes[node];
                lead.take_if(|_| terms.last().is_some_and(|term| term.epoch != world.group.epoch));
                if let Some(lead) = lead {
                    lead.quorum.learn(&world.group, world.revision);
                }
            }
            Step::PowerCut(node) => {
                let Node { log, lead, .. } = &mut world.nodes[node];
                log.truncate(lead.take()?.synced);
            }
            _ => return None,
        }
        Some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("one history", |_, world: &World| !world.has_forked),
            Property::always("the in-sync set has all that is committed", |_, world: &World| {
                let has_all =
                    |replica: &Replica| world.nodes[replica.id as usize].log.starts_with(&world.committed);
                world.has_had_mishap || world.group.in_sync.iter().all(has_all)
            }),
            Property::always("the latest leader has all that is committed", |_, world: &World| {
                let latest = world.nodes.iter().map(|node| node.fence).max();
                let mut leaders =
                    world.nodes.iter().filter(|node| node.lead.is_some() && Some(node.fence) == latest);
                leaders.all(|leader| leader.log.starts_with(&world.committed))
            }),
            Property::sometimes(
                "a tail is cut, and the last epoch commits",
                |model: &Bounds, world: &World| {
                    world.has_cut && world.committed.last() == Some(&model.epochs)
                },
            ),
        ]
    }
}

/// `DUEMQ_ROUNDS` allows more writes, and more changes of the set.
fn bounds(min_in_sync: usize, fault: Option<Fault>) -> Bounds {
    let more = std::env::var("DUEMQ_ROUNDS").map_or(0, |text| text.parse::<u8>().unwrap().saturating_sub(1));
    Bounds {
        min_in_sync,
        epochs: 3,
        swaps: 1 + i64::from(more),
        writes: 1 + more / 2,
        has_ballots: false,
        mishap: None,
        fault,
    }
}

#[test]
fn nothing_committed_is_ever_lost_or_replaced() {
    for min_in_sync in [1, 2] {
        let checked = bounds(min_in_sync, None).checker().spawn_dfs().join();
        checked.assert_properties();
        println!("minInSyncReplicas={min_in_sync}: {} states", checked.unique_state_count());
    }
}

#[test]
fn an_old_copy_never_leads_whether_a_store_or_etcd_is_put_back() {
    for mishap in [Mishap::StoreIsPutBack, Mishap::EtcdIsRestored] {
        let checker = |has_ballots| {
            let usual = bounds(2, None);
            // Ballots and a mishap multiply the states, so the third epoch takes `DUEMQ_ROUNDS=2`.
            let epochs = usual.epochs.min(1 + usual.swaps as u32);
            Bounds { epochs, swaps: 1, has_ballots, mishap: Some(mishap), ..usual }.checker()
        };
        let checked = checker(true).spawn_dfs().join();
        checked.assert_properties();
        println!("{mishap:?}: {} states", checked.unique_state_count());

        let trusting = checker(false).finish_when(stateright::HasDiscoveries::AnyFailures);
        let found = trusting.spawn_bfs().join().discoveries();
        assert!(found.contains_key("the latest leader has all that is committed"), "{mishap:?} does no harm");
    }
}

#[test]
fn the_model_notices_a_broken_rule() {
    for fault in [
        Fault::ElectsAnybody,
        Fault::CommitsWithoutWaiting,
        Fault::ForgetsItsProposal,
        Fault::FollowsOldEpochs,
    ] {
        let checker = Bounds { swaps: 2, ..bounds(1, Some(fault)) }
            .checker()
            .finish_when(stateright::HasDiscoveries::AnyFailures);
        let found = checker.spawn_bfs().join().discoveries();
        assert!(found.keys().any(|name| !name.starts_with("a tail")));
    }
}
