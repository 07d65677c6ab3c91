//! Times the ops through the public tensor API. `docs/performance.md` describes the method.

mod backend;
mod families;
mod harness;
mod onnx;

use burn_imgproc_workspace::devices;

fn main() {
    let requested = std::env::var("BENCH_DEVICE").ok();
    let (name, device) = devices()
        .iter()
        .rfind(|(name, _)| requested.as_ref().is_none_or(|requested| requested == name))
        .expect("BENCH_DEVICE names an available device: cpu, wgpu or cuda");
    eprintln!("timing on {name}");

    let mut suite = harness::Suite::default();
    families::register(&mut suite);
    onnx::register(&mut suite);
    backend::register(&mut suite);
    if let Ok(filter) = std::env::var("BENCH_SWEEP") {
        harness::sweep::report(&suite.sweep_ops, name, device, &filter);
    } else if let Ok(filter) = std::env::var("BENCH_PROCESSORS") {
        families::processors::report(device, *name == "cpu", &filter);
    } else if std::env::var_os("BENCH_LATENCY").is_some() {
        harness::latency::report(suite.latency_cases, device);
    } else if *name == "cpu" {
        harness::timing::run_criterion(
            suite.cpu_workloads,
            device,
            harness::timing::CPU_BATCH_SIZE,
        );
    } else {
        harness::timing::run_criterion(
            suite.gpu_workloads,
            device,
            harness::timing::GPU_BATCH_SIZE,
        );
    }
}
