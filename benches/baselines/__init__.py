"""Other libraries on the workloads of the Rust benchmarks. docs/performance.md has the method."""
