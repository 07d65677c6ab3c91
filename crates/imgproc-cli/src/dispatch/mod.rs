//! Spreads numbered jobs over several devices, and returns their results in order.

mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use anyhow::{Error, Result};
use burn::tensor::Device;
use burn_imgproc::extension::has_kernels;

use self::queue::JobQueue;
use crate::console::print_message;
use crate::device::DeviceSelector;
use crate::error::catch_panic;
use crate::remote::Server;

enum Event<T> {
    Finished(usize, T),
    /// The server of a worker is lost. The other workers repeat its jobs.
    Lost(Error),
    Failed(Error),
}

/// The jobs of one device.
pub struct Worker<T> {
    pub device: Device,
    pub is_local: bool,
    /// Whether the device is the only local GPU. A CUDA recording makes the waits and allocations of
    /// other devices' threads fail.
    pub can_record: bool,
    id: usize,
    queue: Arc<JobQueue>,
    events: Sender<Event<T>>,
}

impl<T: Send> Worker<T> {
    /// Runs jobs until all are done. `prepare` runs on another thread, one job ahead of `finish`.
    pub fn run_jobs<P: Send>(
        &self,
        prepare: impl Fn(usize) -> P + Send,
        mut finish: impl FnMut(usize, P) -> Result<T>,
    ) -> Result<()> {
        let (queue, id) = (&*self.queue, self.id);
        std::thread::scope(|scope| {
            let (sender, prepared) = sync_channel(0);
            scope.spawn(move || {
                let mut jobs = std::iter::from_fn(|| queue.take_job(id));
                jobs.try_for_each(|index| sender.send((index, prepare(index))).ok())
            });
            let result = catch_panic(|| {
                prepared.into_iter().try_for_each(|(index, input)| {
                    let output = finish(index, input)?;
                    if queue.complete_job(id, index) {
                        // The receiver is gone only after another failure.
                        let _ = self.events.send(Event::Finished(index, output));
                    }
                    Ok(())
                })
            });
            // The other thread may be waiting for a job.
            queue.remove_worker(id);
            result
        })
    }
}

/// Calls `work` on a thread for each device, and `consume` with the result of each job, in order.
pub fn dispatch_jobs<T: Send + 'static>(
    selectors: &[DeviceSelector],
    job_count: usize,
    work: impl Fn(Worker<T>) -> Result<()> + Send + Sync + 'static,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let open = |selector: &DeviceSelector| match selector {
        DeviceSelector::Remote(url) => {
            Server::connect(url).map(|server| (server.device().clone(), Some(server)))
        }
        local => local.open().map(|device| (device, None)),
    };
    let devices = selectors.iter().map(open).collect::<Result<Vec<_>>>()?;
    let (queue, work, (sender, events)) =
        (Arc::new(JobQueue::new(job_count)), Arc::new(work), channel());
    let is_local_gpu =
        |device: &Device, server: &Option<Server>| server.is_none() && has_kernels(device);
    let local_gpu_count =
        devices.iter().filter(|(device, server)| is_local_gpu(device, server)).count();
    let mut local_threads = Vec::new();
    for (id, (device, server)) in devices.into_iter().enumerate() {
        let (queue, work, sender) = (queue.clone(), work.clone(), sender.clone());
        let is_local = server.is_none();
        let can_record = local_gpu_count == 1 && is_local_gpu(&device, &server);
        let worker = Worker {
            device,
            is_local,
            can_record,
            id,
            queue: queue.clone(),
            events: sender.clone(),
        };
        let thread = std::thread::spawn(move || {
            let result = match server {
                Some(server) => server.supervise(move || work(worker)),
                None => Ok(catch_panic(|| work(worker))),
            };
            queue.remove_worker(id);
            let event = result.map_or_else(
                |error| Some(Event::Lost(error)),
                |result| result.err().map(Event::Failed),
            );
            event.map(|event| sender.send(event).is_ok())
        });
        // A thread whose server is unresponsive stays blocked, so it cannot be joined.
        local_threads.extend(is_local.then_some(thread));
    }
    let result = consume_in_order(&events, job_count, selectors.len(), consume);
    // A GPU's driver may crash if the process ends while a thread uses it.
    (0..selectors.len()).for_each(|id| queue.remove_worker(id));
    local_threads.into_iter().for_each(|thread| drop(thread.join()));
    result
}

fn consume_in_order<T>(
    events: &Receiver<Event<T>>,
    job_count: usize,
    mut worker_count: usize,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let (mut finished, mut next_index) = (BTreeMap::new(), 0);
    while next_index < job_count {
        match events.recv()? {
            Event::Finished(index, output) => _ = finished.insert(index, output),
            Event::Lost(error) if worker_count > 1 => {
                worker_count -= 1;
                print_message(format_args!("warning: {error:#}; the other devices continue"));
            }
            Event::Lost(error) | Event::Failed(error) => return Err(error),
        }
        while let Some(output) = finished.remove(&next_index) {
            consume(output)?;
            next_index += 1;
        }
    }
    Ok(())
}
