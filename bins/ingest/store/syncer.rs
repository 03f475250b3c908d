//! The thread that waits for the disk. One sync serves everything written before it began.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, bounded};
use duemq::units::{Position, micros_since_boot};

pub struct Syncer {
    requests: Sender<(Arc<File>, Position)>,
    results: Receiver<io::Result<(Position, Duration)>>,
    busy_since: Option<i64>,
}

impl Syncer {
    /// `wake` is called whenever a sync has ended.
    pub fn start(wake: impl Fn() + Send + 'static) -> io::Result<Syncer> {
        let (requests, queued) = bounded::<(Arc<File>, Position)>(1);
        let (finish, results) = bounded(1);
        std::thread::Builder::new().name("syncer".into()).spawn(move || {
            for (file, written) in queued {
                let started = Instant::now();
                if finish.send(file.sync_data().map(|()| (written, started.elapsed()))).is_ok() {
                    wake();
                }
            }
        })?;
        Ok(Syncer { requests, results, busy_since: None })
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    /// In microseconds since boot.
    pub fn busy_since(&self) -> Option<i64> {
        self.busy_since
    }

    pub fn begin(&mut self, file: &Arc<File>, written: Position) {
        self.busy_since = Some(micros_since_boot());
        self.requests.send((file.clone(), written)).expect("the syncer outlives its handle");
    }

    /// How far a sync that has ended went, and how long it took.
    pub fn finished(&mut self) -> io::Result<Option<(Position, Duration)>> {
        let result = self.results.try_recv().ok();
        self.busy_since.take_if(|_| result.is_some());
        result.transpose()
    }

    /// Linux reports a failed write-back to one sync only, so no other may run beside this thread's.
    pub fn wait(&mut self) -> io::Result<()> {
        if self.busy_since.take().is_some() {
            self.results.recv().expect("the syncer outlives its handle")?;
        }
        Ok(())
    }
}
