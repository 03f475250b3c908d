//! The thread that waits for the disk. One sync serves everything written before it began.

use std::fs::File;
use std::io;
use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, bounded};
use duemq::units::Position;

pub struct Syncer {
    requests: Sender<(Arc<File>, Position)>,
    results: Receiver<io::Result<Position>>,
    busy: bool,
}

impl Syncer {
    /// `wake` is called whenever a sync has ended.
    pub fn start(wake: impl Fn() + Send + 'static) -> io::Result<Syncer> {
        let (requests, queued) = bounded::<(Arc<File>, Position)>(1);
        let (finish, results) = bounded(1);
        std::thread::Builder::new().name("syncer".into()).spawn(move || {
            for (file, written) in queued {
                if finish.send(file.sync_data().map(|()| written)).is_ok() {
                    wake();
                }
            }
        })?;
        Ok(Syncer { requests, results, busy: false })
    }

    pub fn is_busy(&self) -> bool {
        self.busy
    }

    pub fn begin(&mut self, file: &Arc<File>, written: Position) {
        self.busy = true;
        self.requests.send((file.clone(), written)).expect("the syncer outlives its handle");
    }

    /// How far a sync that has ended went.
    pub fn finished(&mut self) -> io::Result<Option<Position>> {
        let result = self.results.try_recv().ok();
        self.busy &= result.is_none();
        result.transpose()
    }

    /// Linux reports a failed write-back to one sync only, so no other may run beside this thread's.
    pub fn wait(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.busy) {
            self.results.recv().expect("the syncer outlives its handle")?;
        }
        Ok(())
    }
}
