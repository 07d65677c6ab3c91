//! Inputs, timing and reports, for all op families.

pub mod inputs;
pub mod kernels;
pub mod latency;
pub mod masks;
pub mod sweep;
pub mod timing;

pub use self::timing::Workload;

/// What the families register. Nothing is allocated on a device until it is selected.
#[derive(Default)]
pub struct Suite {
    pub gpu_workloads: Vec<Workload>,
    pub cpu_workloads: Vec<Workload>,
    pub sweep_ops: Vec<sweep::SweepOp>,
    pub latency_cases: Vec<latency::LatencyCase>,
}
