//! Graphs that need more memory than the process may allocate.
#![cfg(all(target_os = "linux", feature = "flex"))]

use std::process::Command;

use burn::prelude::*;

use super::fixtures::{list_cases, load_graph, load_with_external_data};

const MEMORY_LIMIT_KIB: usize = 6_000_000;
const SUBPROCESS_VARIABLE: &str = "IMGPROC_TEST_HAS_MEMORY_LIMIT";

/// Runs the test `test_name` again in a subprocess with a memory limit, where it calls `run_test`.
fn run_with_memory_limit(test_name: &str, run_test: impl FnOnce(&Device)) {
    if std::env::var_os(SUBPROCESS_VARIABLE).is_some() {
        return run_test(&Device::flex());
    }
    let output = Command::new("sh")
        .args(["-c", &format!(r#"ulimit -v {MEMORY_LIMIT_KIB} && exec "$0" "$@""#)])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", &format!("onnx::memory::{test_name}")])
        .env(SUBPROCESS_VARIABLE, "1")
        // The stack and the allocator arena of each thread count against the limit.
        .env("RAYON_NUM_THREADS", "1")
        .output()
        .unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

#[test]
fn oversized_result_is_an_error() {
    run_with_memory_limit("oversized_result_is_an_error", |device| {
        let cases: Vec<_> = list_cases("memory.oversized.").collect();
        assert_eq!(cases.len(), 15);
        for case in cases {
            let frame = TensorData::zeros::<u8, _>([40, 50, 3]);
            let result = load_graph(case).unwrap().try_forward([frame.into()], device);
            let message = result.expect_err(case).to_string();
            assert!(message.contains("allocate"), "{case}: {message}");
        }
    });
}

#[test]
fn constant_in_nested_functions_is_shared() {
    run_with_memory_limit("constant_in_nested_functions_is_shared", |device| {
        // Each of the 2^14 inlined copies adds the length of the 1 MiB constant to the input.
        let graph = load_with_external_data("memory.nested_constant", &vec![0; 1 << 20]).unwrap();
        let output = graph.forward([TensorData::from([5i64]).into()], device).remove(0);
        assert_eq!(output.into_data().unwrap(), TensorData::from([5 + (1i64 << (14 + 18))]));
    });
}

#[test]
fn large_attribute_in_nested_functions_is_rejected() {
    let message = load_graph("memory.nested_attribute").unwrap_err().to_string();
    assert!(message.contains("names and attributes exceed 256 MiB"), "{message}");
}
