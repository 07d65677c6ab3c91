//! The jobs that no worker has finished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub struct JobQueue {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    waiting: BTreeSet<usize>,
    /// The worker of each job that has started.
    running: BTreeMap<usize, usize>,
    removed_workers: BTreeSet<usize>,
}

impl JobQueue {
    pub fn new(job_count: usize) -> Self {
        let state = State {
            waiting: (0..job_count).collect(),
            running: BTreeMap::new(),
            removed_workers: BTreeSet::new(),
        };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first waiting job. If there is none, this waits while a running job can still return.
    pub fn take_job(&self, worker: usize) -> Option<usize> {
        let must_wait = |state: &mut State| {
            state.waiting.is_empty()
                && !state.running.is_empty()
                && !state.removed_workers.contains(&worker)
        };
        let mut state =
            self.changed.wait_while(self.lock(), must_wait).unwrap_or_else(PoisonError::into_inner);
        if state.removed_workers.contains(&worker) {
            return None;
        }
        let job = state.waiting.pop_first()?;
        state.running.insert(job, worker);
        Some(job)
    }

    /// Returns false if `job` was taken from `worker` in the meantime.
    pub fn complete_job(&self, worker: usize, job: usize) -> bool {
        let mut state = self.lock();
        self.changed.notify_all();
        state.running.get(&job) == Some(&worker) && state.running.remove(&job).is_some()
    }

    /// Returns the jobs of `worker` to the queue, and gives it no more.
    pub fn remove_worker(&self, worker: usize) {
        let State { waiting, running, removed_workers } = &mut *self.lock();
        waiting.extend(running.extract_if(.., |_, owner| *owner == worker).map(|(job, _)| job));
        removed_workers.insert(worker);
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_of_removed_worker_go_to_waiting_worker_and_complete_once() {
        let queue = JobQueue::new(2);
        assert_eq!([queue.take_job(0), queue.take_job(1)], [Some(0), Some(1)]);
        assert!(queue.complete_job(1, 1));
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| queue.take_job(1));
            queue.remove_worker(0);
            assert_eq!(waiting.join().unwrap(), Some(0));
        });
        assert_eq!([queue.complete_job(0, 0), queue.complete_job(1, 0)], [false, true]);
        assert_eq!([queue.take_job(0), queue.take_job(1)], [None, None]);
    }
}
