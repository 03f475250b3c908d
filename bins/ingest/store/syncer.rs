//! The thread that waits for the disk. One sync serves everything written before it began.

use std::io;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, bounded};
use duemq_host::clock::monotonic;
use duemq_model::units::Position;
use duemq_store::{SegmentFile, WriteError};

/// While syncs take longer than this, the main thread waits for none.
const QUICK: Duration = Duration::from_millis(1);

/// How far a sync went, and how long it took.
type Synced = Result<(Position, Duration), WriteError>;

pub struct Syncer {
    requests: Sender<(SegmentFile, Position)>,
    finish: Sender<Synced>,
    results: Receiver<Synced>,
    busy_since: Option<i64>,
    /// A moving average.
    usual_time: Duration,
}

impl Syncer {
    /// `wake` is called whenever the thread has ended a sync.
    pub fn start(wake: impl Fn() + Send + 'static) -> io::Result<Syncer> {
        let (requests, queued) = bounded::<(SegmentFile, Position)>(1);
        let (finish, results) = bounded(1);
        let threads_finish = finish.clone();
        std::thread::Builder::new().name("syncer".into()).spawn(move || {
            for (file, written) in queued {
                if threads_finish.send(sync(&file, written)).is_ok() {
                    wake();
                }
            }
        })?;
        Ok(Syncer { requests, finish, results, busy_since: None, usual_time: QUICK })
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    pub fn is_idle_and_quick(&self) -> bool {
        !self.is_busy() && self.usual_time < QUICK
    }

    /// In microseconds since boot.
    pub fn busy_since(&self) -> Option<i64> {
        self.busy_since
    }

    pub fn begin(&mut self, file: &SegmentFile, written: Position) {
        self.busy_since = Some(monotonic().0);
        self.requests.send((file.clone(), written)).expect("the syncer outlives its handle");
    }

    /// On the calling thread. `finished` then has the result.
    pub fn sync_here(&mut self, file: &SegmentFile, written: Position) {
        self.busy_since = Some(monotonic().0);
        self.finish.send(sync(file, written)).expect("this end keeps the queue open");
    }

    pub fn finished(&mut self) -> Result<Option<(Position, Duration)>, WriteError> {
        let result = self.results.try_recv().ok().transpose()?;
        if let Some((_, took)) = result {
            (self.busy_since, self.usual_time) = (None, (7 * self.usual_time + took) / 8);
        }
        Ok(result)
    }

    /// Linux reports a failed write-back to one sync only, so no other may run beside this thread's.
    pub fn wait(&mut self) -> Result<(), WriteError> {
        if self.busy_since.take().is_some() {
            self.results.recv().expect("the syncer outlives its handle")?;
        }
        Ok(())
    }
}

fn sync(file: &SegmentFile, written: Position) -> Synced {
    let started = Instant::now();
    file.sync().map(|()| (written, started.elapsed()))
}
