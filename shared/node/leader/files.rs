//! Carries out on the store's files what the core asks for.

use std::collections::VecDeque;

use duemq_core::{Input, LogOperation, Output, Outputs, StoreRequest};
use duemq_model::disk::DiskReport;
use duemq_model::record::Seal;
use duemq_model::units::{Monotonic, Position};
use duemq_store::sorted::RunFile;
use duemq_store::{Log, Mender, SegmentSize, SegmentWriter, Space, Store};

use super::progress::ProgressFile;
use super::tasks::{BackgroundTask, Job, Outcome};
use super::{Environment, NodeError};
use crate::MaintenanceTask;
use crate::replication::save_membership;

/// The writing side of a leader's store.
pub struct LogFiles {
    store: Store,
    space: Space,
    mender: Mender,
    progress: ProgressFile,
    /// `None` until the core has started its first segment.
    writer: Option<SegmentWriter>,
    /// A background task syncs the log, and its outcome has not come back.
    is_syncing: bool,
    /// The results of operations, which the core hears of when its step has ended.
    news: VecDeque<Input<'static>>,
    /// The first failure of this step. Nothing that the core asks for afterwards is done.
    failure: Option<NodeError>,
}

impl LogFiles {
    pub fn open(
        store: Store,
        min_free_bytes: Option<u64>,
        mender: Mender,
        progress: ProgressFile,
    ) -> Result<LogFiles, NodeError> {
        let space = Space::open(&store, min_free_bytes)
            .map_err(|cause| NodeError::Unwritable { directory: store.layout.log().to_owned(), cause })?;
        Ok(LogFiles {
            store,
            space,
            mender,
            progress,
            writer: None,
            is_syncing: false,
            news: VecDeque::new(),
            failure: None,
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn next_news(&mut self) -> Option<Input<'static>> {
        self.news.pop_front()
    }

    /// The failure of the last step, if it had one.
    pub fn check(&mut self) -> Result<(), NodeError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn note_sync_ended(&mut self) {
        self.is_syncing = false;
    }

    /// Runs an operation, unless an earlier one has failed.
    fn attempt(&mut self, operation: impl FnOnce(&mut LogFiles) -> Result<(), NodeError>) {
        if self.failure.is_none() {
            self.failure = operation(self).err();
        }
    }

    fn writer(&mut self) -> &mut SegmentWriter {
        self.writer.as_mut().expect("the core starts a segment before anything else")
    }

    fn write(&mut self, position: Position, parts: &[&[u8]]) -> Result<(), NodeError> {
        let writer = self.writer.as_mut().expect("the core starts a segment before anything else");
        Ok(writer.write(&mut self.space, position, parts)?)
    }

    fn start_segment(&mut self, operation: LogOperation) -> Result<(), NodeError> {
        let LogOperation::StartSegment { header, preferred_size, min_size, opening } = operation else {
            panic!("{operation:?} does not start a segment");
        };
        let size = SegmentSize { preferred: preferred_size, min: min_size };
        let writer = SegmentWriter::create(&self.store, &mut self.space, header, size, opening)?;
        self.news.push_back(Input::SegmentStarted { allocated_end: writer.allocated_end() });
        self.writer = Some(writer);
        Ok(())
    }

    fn sync_inline(&mut self, end: Position, environment: &mut dyn Environment) -> Result<(), NodeError> {
        assert!(!self.is_syncing, "two syncs of the log would run at once");
        let start = environment.stopwatch();
        self.writer().sync()?;
        let took = environment.stopwatch() - start;
        self.news.push_back(Input::Synced { end, took });
        Ok(())
    }

    fn sync_in_background(&mut self, end: Position, environment: &mut dyn Environment) {
        assert!(!self.is_syncing, "two syncs of the log would run at once");
        self.is_syncing = true;
        let file = self.writer().file();
        environment.spawn(BackgroundTask(Job::Sync { file, end }));
    }

    /// The seal's own sync covers all that an earlier one did, so the core is not told of that one.
    fn seal(&mut self, seal: Seal, environment: &mut dyn Environment) -> Result<(), NodeError> {
        if std::mem::take(&mut self.is_syncing)
            && let Outcome::SyncFailed(error) = environment.wait_for_sync().0
        {
            return Err(error.into());
        }
        self.news.retain(|input| !matches!(input, Input::Synced { .. }));
        Ok(self.writer().seal(seal)?)
    }
}

/// The outputs of a step of a running core.
pub struct StepOutputs<'a> {
    pub files: &'a mut LogFiles,
    /// The committed log, of which tasks take a copy.
    pub log: &'a Log,
    pub environment: &'a mut dyn Environment,
}

impl Outputs for StepOutputs<'_> {
    fn write_log(&mut self, operation: LogOperation<'_>) {
        let environment = &mut *self.environment;
        self.files.attempt(|files| match operation {
            LogOperation::Write { position, parts } => files.write(position, parts),
            LogOperation::FillAhead { bytes } => Ok(files.writer().fill_ahead(bytes)?),
            LogOperation::Sync { written, is_inline: true } => files.sync_inline(written, environment),
            LogOperation::Sync { written, is_inline: false } => {
                files.sync_in_background(written, environment);
                Ok(())
            }
            LogOperation::Seal(seal) => files.seal(seal, environment),
            LogOperation::StartSegment { .. } => files.start_segment(operation),
        });
    }

    fn ask_store(&mut self, request: StoreRequest) {
        let StepOutputs { files, log, environment } = self;
        let mut spawn = |job| environment.spawn(BackgroundTask(job));
        files.attempt(|files| {
            match request {
                StoreRequest::ReviewDisk { pending } => {
                    let log_bytes = log.bytes_between(Position::default(), log.end());
                    let log_start = log.segments().first().map(|first| first.name.base).unwrap_or_default();
                    let report = DiskReport { log_bytes, log_start, ..files.space.review(pending) };
                    files.news.push_back(Input::DiskReviewed(report));
                }
                StoreRequest::NoteSnapshot(position) => {
                    spawn(Job::NoteSnapshot { store: files.store.clone(), position });
                }
                StoreRequest::NoteProgress { committed, time, since_boot, is_last: true } => {
                    files.progress.note(committed, time, since_boot);
                }
                StoreRequest::NoteProgress { committed, time, since_boot, is_last: false } => {
                    spawn(Job::NoteProgress { file: files.progress.clone(), committed, time, since_boot });
                }
                StoreRequest::DiscardRun(run) => {
                    if let Err(error) = run.discard(&files.store) {
                        log::error!("{run}, and cannot be removed: {error}");
                    }
                }
                StoreRequest::FindRetentionPoint { keep, compacted_up_to, now } => {
                    spawn(Job::FindRetentionPoint { log: log.clone(), keep, compacted_up_to, now });
                }
                StoreRequest::Compact { point, format, dirty_budget } => {
                    spawn(Job::Compact {
                        log: log.clone(),
                        mender: files.mender.clone(),
                        point,
                        format,
                        dirty_budget,
                    });
                }
                StoreRequest::MeasureCuts { cuts, expired } => {
                    spawn(Job::MeasureCuts { log: log.clone(), cuts, expired })
                }
                StoreRequest::Reclaim { round, dirty_budget } => {
                    spawn(Job::Reclaim {
                        log: log.clone(),
                        mender: files.mender.clone(),
                        round,
                        dirty_budget,
                    });
                }
                StoreRequest::Recount => {
                    spawn(Job::Recount { log: log.clone(), mender: files.mender.clone() })
                }
                StoreRequest::FindDueSpans { tickets, indexed, only } => {
                    spawn(Job::FindDueSpans { log: log.clone(), tickets, indexed, only });
                }
                StoreRequest::Maintain { task, committed } => {
                    let mender = files.mender.clone();
                    spawn(Job::Maintain(MaintenanceTask {
                        task,
                        mender,
                        store: files.store.clone(),
                        committed,
                    }));
                }
                StoreRequest::FindLostTimers { open } => {
                    spawn(Job::FindLostTimers { log: log.clone(), mender: files.mender.clone(), open });
                }
                StoreRequest::LoadKeyFilter { sorted, min_capacity } => {
                    spawn(Job::LoadKeyFilter { log: log.clone(), sorted, min_capacity });
                }
                StoreRequest::ProtectNow { committed } => {
                    files.mender.protect(&files.store, committed);
                }
                StoreRequest::SaveMembership(membership) => save_membership(&files.store, &membership)?,
            }
            Ok(())
        });
    }

    fn emit(&mut self, output: Output) {
        // The core takes its operations for done, so after a failure it may call committed what is not.
        if self.files.failure.is_none() {
            self.environment.emit(output);
        }
    }

    fn stopwatch(&mut self) -> Monotonic {
        self.environment.stopwatch()
    }
}

/// The outputs of a core that is starting. It has no peers, tasks or readable log yet.
pub struct StartOutputs<'a>(pub &'a mut LogFiles);

impl Outputs for StartOutputs<'_> {
    fn write_log(&mut self, operation: LogOperation<'_>) {
        self.0.attempt(|files| files.start_segment(operation));
    }

    fn ask_store(&mut self, request: StoreRequest) {
        let StoreRequest::ReviewDisk { pending } = request else {
            panic!("a core that starts has asked for {request:?}");
        };
        self.0.attempt(|files| {
            files.space.try_review(pending).map_err(NodeError::Reserve)?;
            files.news.push_back(Input::DiskReviewed(files.space.report().clone()));
            Ok(())
        });
    }

    fn emit(&mut self, output: Output) {
        panic!("a core that starts has nobody to tell {output:?}");
    }

    fn stopwatch(&mut self) -> Monotonic {
        panic!("a core that starts has no job to pause");
    }
}
