//! Every order in which three replicas can write, copy, crash and be elected, checked with the real rules.
//!
//! It has no leases and no clocks: anybody may stand at any moment, and a replaced leader goes on until it reads etcd.

use stateright::{Checker, Model, Property};

use super::{Alignment, FollowerLog, Proposal, Quorum, Replica, ReplicaGroup, Term};
use crate::units::Position;

const NODES: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Node {
    /// Each record is its writer's epoch.
    log: Vec<u32>,
    terms: Vec<Term>,
    /// The latest epoch that it has led or followed in. After a restart, etcd gives it one that is no older.
    fence: u32,
    lead: Option<Lead>,
}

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
    writes: u8,
    has_forked: bool,
    has_cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Claim(usize),
    Write(usize),
    Commit(usize),
    /// The follower, the leader, and whether the connection lasts beyond the alignment.
    Follow(usize, usize, bool),
    Suspect(usize, usize),
    Admit(usize, usize),
    Swap,
    ReadEtcd(usize),
    PowerCut(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    ElectsAnybody,
    CommitsWithoutWaiting,
    ForgetsItsProposal,
    FollowsOldEpochs,
}

struct Replicas {
    least: usize,
    epochs: u32,
    /// Changes of the set.
    swaps: i64,
    writes: u8,
    fault: Option<Fault>,
}

fn member(node: usize) -> Replica {
    Replica { address: ([127, 0, 0, 1], 0).into(), id: node as u32 }
}

fn position(len: usize) -> Position {
    Position(len as u64)
}

impl World {
    fn record(&mut self, group: ReplicaGroup) {
        (self.group, self.revision, self.swap) = (group, self.revision + 1, None);
    }

    fn begin_term(&mut self, node: usize, least: usize) {
        let (Node { log, terms, fence, lead }, epoch) = (&mut self.nodes[node], self.group.epoch);
        *fence = epoch;
        terms.push(Term { epoch, id: 0, previous_end: position(log.len()), is_forced: false });
        log.push(epoch);
        *lead = Some(Lead {
            quorum: Quorum::new(&self.group, self.revision, least),
            synced: log.len(),
            floor: log.len(),
        });
    }

    fn follow(&mut self, follower: usize, leader: usize, copies: bool, is_fenced: bool) -> Option<()> {
        let [own, leader] = self.nodes.get_disjoint_mut([follower, leader]).ok()?;
        let lead = leader
            .lead
            .as_mut()
            .filter(|_| own.lead.is_none() && (!is_fenced || own.fence <= leader.fence))?;
        own.fence = own.fence.max(leader.fence);
        let holding = FollowerLog { terms: &own.terms, end: position(own.log.len()), synced: Position(0) };
        let Alignment::Keep { end, .. } = holding.align(&leader.terms, position(leader.log.len())) else {
            return None;
        };
        self.has_cut |= end < holding.end;
        own.log.truncate(end.0 as usize);
        own.log.extend(leader.log.get(own.log.len()).filter(|_| copies));
        own.terms =
            leader.terms.iter().filter(|term| term.previous_end < position(own.log.len())).copied().collect();
        self.has_forked |= !leader.log.starts_with(&own.log);
        lead.quorum.note_copied(member(follower), position(own.log.len()));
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

impl Model for Replicas {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let group =
            ReplicaGroup { in_sync: (0..NODES).map(member).collect(), ..ReplicaGroup::imposed(member(0), 0) };
        let mut world = World {
            nodes: Default::default(),
            group,
            revision: 1,
            swap: None,
            committed: Vec::new(),
            writes: 0,
            has_forked: false,
            has_cut: false,
        };
        world.begin_term(0, self.least);
        (world.nodes[1], world.nodes[2]) =
            [(); 2].map(|()| Node { lead: None, ..world.nodes[0].clone() }).into();
        vec![world]
    }

    fn actions(&self, _: &World, steps: &mut Vec<Step>) {
        steps.push(Step::Swap);
        for node in 0..NODES {
            steps.extend(
                [Step::Claim, Step::Write, Step::Commit, Step::ReadEtcd, Step::PowerCut]
                    .map(|step| step(node)),
            );
            for other in (0..NODES).filter(|&other| other != node) {
                steps.extend([
                    Step::Follow(node, other, true),
                    Step::Follow(node, other, false),
                    Step::Suspect(node, other),
                    Step::Admit(node, other),
                ]);
            }
        }
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let (mut world, has) = (before.clone(), |fault| self.fault == Some(fault));
        match step {
            Step::Claim(node) if world.nodes[node].lead.is_none() && world.group.epoch < self.epochs => {
                world.group.in_sync.extend(has(Fault::ElectsAnybody).then(|| member(node)));
                world.record(world.group.claimed_by(member(node))?);
                world.begin_term(node, self.least);
            }
            Step::Write(node) if world.writes < self.writes => {
                let Node { log, terms, lead, .. } = &mut world.nodes[node];
                log.push(lead.as_ref().and(terms.last())?.epoch);
                world.writes += 1;
            }
            Step::Commit(node) => {
                let Node { log, lead, .. } = &mut world.nodes[node];
                let lead = lead.as_mut()?;
                lead.synced = log.len();
                let end = if has(Fault::CommitsWithoutWaiting) {
                    log.len()
                } else {
                    log.len().min(lead.quorum.reach().0 as usize)
                };
                if end >= lead.floor {
                    lead.floor = end;
                    world.has_forked |= !log[..end].starts_with(&world.committed)
                        && !world.committed.starts_with(&log[..end]);
                    world.committed.extend(log[..end].iter().skip(world.committed.len()));
                }
            }
            Step::Follow(follower, leader, copies) => {
                world.follow(follower, leader, copies, !has(Fault::FollowsOldEpochs))?
            }
            Step::Suspect(leader, silent) => {
                world.propose(leader, |other| *other != member(silent), has(Fault::ForgetsItsProposal))?
            }
            Step::Admit(leader, joiner) => {
                world.nodes[leader].lead.as_mut()?.quorum.joining.insert(member(joiner));
                world.propose(leader, |_| true, has(Fault::ForgetsItsProposal))?;
            }
            Step::Swap if world.revision - i64::from(world.group.epoch) < self.swaps => {
                world.record(world.swap.clone()?)
            }
            Step::ReadEtcd(node) => {
                let Node { terms, lead, .. } = &mut world.nodes[node];
                lead.take_if(|_| terms.last().is_some_and(|term| term.epoch != world.group.epoch));
                lead.iter_mut().for_each(|lead| lead.quorum.learn(&world.group, world.revision));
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
            Property::always("whoever can be elected has all that is committed", |_, world: &World| {
                world
                    .group
                    .in_sync
                    .iter()
                    .all(|member| world.nodes[member.id as usize].log.starts_with(&world.committed))
            }),
            Property::sometimes(
                "a tail is cut, and the last epoch commits",
                |model: &Replicas, world: &World| {
                    world.has_cut && world.committed.last() == Some(&model.epochs)
                },
            ),
        ]
    }
}

/// `DUEMQ_ROUNDS` allows more writes, and more changes of the set.
fn replicas(least: usize, fault: Option<Fault>) -> Replicas {
    let more = std::env::var("DUEMQ_ROUNDS").map_or(0, |text| text.parse::<u8>().unwrap().saturating_sub(1));
    Replicas { least, epochs: 3, swaps: 1 + i64::from(more), writes: 1 + more / 2, fault }
}

#[test]
fn nothing_committed_is_ever_lost_or_replaced() {
    for least in [1, 2] {
        let checked = replicas(least, None).checker().spawn_dfs().join();
        checked.assert_properties();
        println!("minInSyncReplicas={least}: {} states", checked.unique_state_count());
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
        let checker = Replicas { swaps: 2, ..replicas(1, Some(fault)) }
            .checker()
            .finish_when(stateright::HasDiscoveries::AnyFailures);
        let found = checker.spawn_bfs().join().discoveries();
        assert!(found.keys().any(|name| !name.starts_with("a tail")));
    }
}
