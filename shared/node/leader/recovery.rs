//! From a store as the last ingest left it to a leader with a new segment.

use std::collections::BTreeMap;

use duemq_core::{ClockStart, Core, CoreSetup, LiveSettings, REWIND_PERIOD, Settings, UnansweredSends};
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::record::ALIGNMENT;
use duemq_model::segment::SegmentHeader;
use duemq_model::state::Setting;
use duemq_model::units::{Now, Position};
use duemq_store::{Log, Mender, Recovered, Store};
use fastrand::Rng;

use super::files::{LogFiles, StartOutputs};
use super::past::{Past, counted_end};
use super::progress::ProgressFile;
use super::{Leader, NodeError, ends_at_loss};
use crate::replication::Leadership;

/// What a leader starts from.
pub struct LeaderSetup {
    /// It may have no files yet.
    pub store: Store,
    pub settings: Settings,
    /// The configured floor of free disk space, if there is one.
    pub min_free_bytes: Option<u64>,
    /// How many bytes may be written and not synced.
    pub dirty_budget: u64,
    pub leadership: Leadership,
    /// The one that the follower had, if this ingest has been one.
    pub mender: Mender,
    /// After a crash of ingest alone, they still hold what the last ingest counted.
    pub metrics: Metrics,
    /// Names this boot of this host.
    pub boot_id: u64,
    /// Whether the kernel says that a time service keeps the wall clock right.
    pub is_clock_synchronised: bool,
    /// Seeds every choice that is made by chance.
    pub seed: u64,
}

/// A log that has been replayed, and that nobody writes yet.
pub struct Recovery {
    setup: LeaderSetup,
    recovered: Recovered,
    past: Past,
    unanswered_sends: UnansweredSends,
    random: Rng,
}

impl Recovery {
    /// Brings the log to a clean end and replays it. `beat` is called often, to show that this is not stuck.
    pub fn run(setup: LeaderSetup, beat: &dyn Fn()) -> Result<Recovery, NodeError> {
        let LeaderSetup { store, settings, leadership, mender, metrics, .. } = &setup;
        let mut random = Rng::with_seed(setup.seed);
        mender.mend_before_recovery(store, beat)?;
        let counted = counted_end(store, metrics, leadership.has_replicas());
        let mut recovered = duemq_store::recover_knowing(store, counted, beat)?;
        if mender.mend_older_damage(store, &recovered, beat)? {
            recovered = duemq_store::recover_knowing(store, counted, beat)?;
        }
        let past = Past::read(store, &recovered, leadership, metrics);
        let awaited = mender.noted_damage(store).awaited;
        leadership.begin_term(store, &mut recovered, &awaited, settings.identity.address, random.u64(..))?;
        recovered.state.id_addresses.begin(settings.identity.id_addresses(), recovered.end);
        let unanswered_sends = match leadership.clock_lead() {
            // What this broker copied as a follower, another leader has answered.
            Some(_) => UnansweredSends::default(),
            None => find_unanswered_sends(store, metrics)?,
        };
        Ok(Recovery { setup, recovered, past, unanswered_sends, random })
    }

    /// The settings that were changed while the broker ran.
    /// The shell removes those that an edit has overtaken.
    pub fn stored_settings(&mut self) -> &mut BTreeMap<String, Setting> {
        &mut self.recovered.state.settings
    }

    /// Starts a new segment, and returns when that is on the disk.
    pub fn lead(mut self, now: Now, live: LiveSettings) -> Result<Leader, NodeError> {
        let LeaderSetup { store, settings, leadership, mender, metrics, boot_id, .. } = self.setup;
        let address = settings.identity.address;
        let clock = ClockStart {
            boot: boot_id,
            reached: self.past.time_reached(&self.recovered, boot_id, now),
            lead: leadership.clock_lead(),
            is_synchronised: self.setup.is_clock_synchronised,
        };
        let gaps = self.past.hold_what_is_in_doubt(&store, &mut self.recovered, &leadership, now)?;
        metrics.add(Counter::Damaged, gaps.has_lost_tail.into());
        if leadership.clock_lead().is_some() {
            // Another replica has led since.
            ends_at_loss::remove(&store);
        }
        let unwritable = |cause| NodeError::Unwritable { directory: store.layout.root().to_owned(), cause };
        let ends_at_loss = match gaps.may_reuse_offsets {
            true => Some(ends_at_loss::write(&store, &self.recovered.state).map_err(unwritable)?),
            false => ends_at_loss::read(&store),
        };
        let rewinds_end = ends_at_loss.is_some().then(|| now.monotonic + REWIND_PERIOD);

        let header = SegmentHeader { base: self.recovered.next_base, ..store.identity(store.format()?) };
        let progress = ProgressFile::new(store.clone(), boot_id, self.past.proven_end(), rewinds_end);
        let mut files = LogFiles::open(store, self.setup.min_free_bytes, mender.clone(), progress.clone())?;
        let setup = CoreSetup {
            settings,
            live,
            dirty_budget: self.setup.dirty_budget,
            metrics: metrics.clone(),
            seed: self.random.u64(..),
            last_ran: self.recovered.latest,
            log_bytes: self.recovered.log_bytes,
            state: self.recovered.state,
            header,
            unanswered_sends: self.unanswered_sends,
            ends_at_loss,
            clock,
        };
        let mut core = Core::start(setup, now, &mut StartOutputs(&mut files));
        files.check()?;
        self.past.note_restore(files.store(), header.base).map_err(|cause| NodeError::Unwritable {
            directory: files.store().layout.root().to_owned(),
            cause,
        })?;
        // The new segment holds what a lost end of the log has left in doubt, so its proof may go.
        mender.forget_from(files.store(), self.recovered.end).map_err(|cause| NodeError::Unwritable {
            directory: files.store().layout.log().to_owned(),
            cause,
        })?;

        let log = Log::open(files.store(), core.readable_end()).map_err(NodeError::Map)?;
        let history = &core.state().epoch_history;
        if let Some(followers) = leadership.into_followers_setup(files.store(), address, history)? {
            core.lead_followers(followers, now.monotonic);
        }
        progress.note(core.committed(), core.time(), now.monotonic);
        Ok(Leader { core, log, files, metrics })
    }
}

/// The sends that the last ingest stored and is known not to have answered.
fn find_unanswered_sends(store: &Store, metrics: &Metrics) -> Result<UnansweredSends, NodeError> {
    let Some(answered) = UnansweredSends::answered_up_to(metrics) else {
        return Ok(UnansweredSends::default());
    };
    let log = Log::open(store, Position(u64::MAX)).map_err(NodeError::Map)?;
    let Some(segment) = log.segment_at(answered).filter(|segment| !segment.name.compacted) else {
        return Ok(UnansweredSends::default());
    };
    let base = segment.name.base;
    let offset = (answered - base).saturating_sub(UnansweredSends::LOOK_BACK_BYTES);
    let records = log.scan(base + offset / ALIGNMENT * ALIGNMENT).records();
    Ok(UnansweredSends::find(records, answered))
}
