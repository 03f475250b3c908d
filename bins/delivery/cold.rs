//! Threads for the jobs that wait for the disk, so that those jobs hold up no other.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::Scope;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use duemq_model::link::{Job, JobId, Outcome};
use duemq_model::metrics::Metrics;
use duemq_store::index::ReadMode;
use duemq_store::log::Log;

use crate::caches::Caches;
use crate::jobs::Reader;

const THREADS: usize = 4;
/// Few enough for one message, and for the pages to be still in memory when ingest copies them.
const FINISHED_AT_ONCE: usize = 4;

type ColdJob = (JobId, Job, Arc<Log>);

pub struct ColdReads {
    jobs: Sender<ColdJob>,
    queued: Receiver<ColdJob>,
    outcomes: Receiver<(JobId, Outcome)>,
    /// Has a byte for each outcome.
    bell: UnixStream,
    unfinished: usize,
}

impl ColdReads {
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        counters: &'scope Metrics,
        caches: &'scope Caches,
    ) -> io::Result<ColdReads> {
        let (jobs, queued) = unbounded::<ColdJob>();
        let (finish, outcomes) = bounded(FINISHED_AT_ONCE);
        let (bell, ring) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        for _ in 0..THREADS {
            let (queued, finish, mut ring) = (queued.clone(), finish.clone(), ring.try_clone()?);
            scope.spawn(move || {
                for (id, job, log) in queued {
                    let outcome = Reader::new(&log, ReadMode::Wait, counters, caches).run(&job);
                    let outcome = outcome.expect("it may wait");
                    if finish.send((id, outcome)).is_err() || ring.write_all(&[1]).is_err() {
                        return;
                    }
                }
            });
        }
        Ok(ColdReads { jobs, queued, outcomes, bell, unfinished: 0 })
    }

    pub fn submit(&mut self, id: JobId, job: Job, log: Arc<Log>) {
        self.unfinished += 1;
        self.jobs.send((id, job, log)).expect("this end keeps the queue open");
    }

    /// Readable while `finished` has something.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub fn finished(&mut self) -> Option<Vec<(JobId, Outcome)>> {
        if self.unfinished == 0 {
            return None;
        }
        let count = self.bell.read(&mut [0; FINISHED_AT_ONCE]).ok()?;
        self.unfinished -= count;
        Some(self.outcomes.iter().take(count).collect())
    }
}

/// The next ingest hands out its own jobs.
impl Drop for ColdReads {
    fn drop(&mut self) {
        self.queued.try_iter().for_each(drop);
    }
}
