//! Timing batches of calls.

use std::any::Any;
use std::fs::File;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use burn::tensor::DType;
use burn::tensor::Device;
use criterion::{Criterion, SamplingMode};

/// The number of calls between synchronizations, each of which costs 100 to 250 µs on a GPU.
pub const GPU_BATCH_SIZE: u32 = 100;

/// The CPU needs no synchronization, so its batches only average over noise.
pub const CPU_BATCH_SIZE: u32 = 10;

/// Slow calls run in smaller batches of this duration, of which a synchronization is under 0.5%.
pub const MAX_BATCH_DURATION: Duration = Duration::from_millis(100);

/// Whether all outputs of a batch are held until its end. A flush waits for two other threads,
/// which can take longer than a reduction.
static FLUSHES_ONCE: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("BENCH_FLUSH_ONCE").is_some());

/// One call of an op. Its output is held until the device is flushed, because fusion may skip the
/// computation of a tensor that was dropped.
pub type Call = Box<dyn FnMut() -> Box<dyn Any>>;

/// A benchmark whose input is created only if it is selected.
pub struct Workload {
    id: String,
    prepare: Box<dyn Fn(&Device) -> Call>,
    required_dtype: Option<DType>,
}

impl Workload {
    /// Times `op` on the output of `create_input`.
    pub fn new<I: Clone + 'static, O: 'static>(
        id: impl Into<String>,
        create_input: impl Fn(&Device) -> I + 'static,
        op: impl Fn(I) -> O + Clone + 'static,
    ) -> Self {
        let prepare = move |device: &Device| -> Call {
            let (input, op) = (create_input(device), op.clone());
            Box::new(move || Box::new(op(input.clone())))
        };
        Self { id: id.into(), prepare: Box::new(prepare), required_dtype: None }
    }

    /// Omits the workload on a device that lacks `dtype`.
    pub fn require_dtype(self, dtype: DType) -> Self {
        Self { required_dtype: Some(dtype), ..self }
    }
}

/// Holds a file lock, so that other copies of this program compile kernels but do not time them.
pub fn time_batch(call: &mut Call, device: &Device, call_count: u32) -> Duration {
    let lock = std::env::current_exe().and_then(File::open).expect("the executable is readable");
    lock.lock().expect("the file system supports locks");
    let start = Instant::now();
    run_batch(call, device, call_count);
    start.elapsed()
}

pub fn run_batch(call: &mut Call, device: &Device, call_count: u32) {
    let mut outputs = Vec::new();
    for _ in 0..call_count {
        outputs.push(call());
        if !*FLUSHES_ONCE {
            device.flush().expect("the flush succeeds");
            outputs.clear();
        }
    }
    device.sync().expect("the synchronization succeeds");
}

/// Times the workloads that the command line selects.
pub fn run_criterion(workloads: Vec<Workload>, device: &Device, max_batch_size: u32) {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_millis(200))
        .configure_from_args();
    for Workload { id, prepare, required_dtype } in workloads {
        if required_dtype.is_some_and(|dtype| !device.supports_dtype(dtype)) {
            continue;
        }
        let (group_name, name) = id.split_once('/').expect("an id starts with its group");
        let mut group = criterion.benchmark_group(group_name);
        let mut prepared = None;
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            let (call, batch_size) = prepared.get_or_insert_with(|| {
                let mut call = prepare(device);
                run_batch(&mut call, device, 3);
                let call_count =
                    MAX_BATCH_DURATION.div_duration_f64(time_batch(&mut call, device, 1));
                (call, max_batch_size.min(1 + call_count as u32))
            });
            // A sample is always one batch, whatever `call_count` criterion requests.
            bencher.iter_custom(|call_count| {
                let scale = call_count as f64 / f64::from(*batch_size);
                time_batch(call, device, *batch_size).mul_f64(scale)
            });
        });
    }
}
