//! An op allocates at most one f32 image besides its output. This is a separate test program,
//! because it counts every allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use imgproc_cpu::ops::{integral, morph, reduce, resize};
use imgproc_cpu::{DataType, TensorView};
use imgproc_plan::Pixel;
use imgproc_plan::ops::integral::{IntegralPlan, Sums};
use imgproc_plan::ops::morph::{Element, MorphOptions, Operation};
use imgproc_plan::ops::reduce::{ReducePlan, Scope, Statistic};
use imgproc_plan::ops::resize::{Filter, ResizeOptions, Samples, Target};

struct CountingAllocator;

static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: it forwards every call to the system allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let previous_bytes = ALLOCATED_BYTES.fetch_add(layout.size(), Relaxed);
        PEAK_BYTES.fetch_max(previous_bytes + layout.size(), Relaxed);
        // SAFETY: the preconditions are those that the caller guarantees.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the preconditions are those that the caller guarantees.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The peak memory of `op`, minus what remains allocated in its output and in caches.
fn measure_scratch_bytes<R>(op: impl FnOnce() -> R) -> usize {
    PEAK_BYTES.store(0, Relaxed);
    let _output = op();
    PEAK_BYTES.load(Relaxed) - ALLOCATED_BYTES.load(Relaxed)
}

#[test]
fn scratch_is_at_most_one_image() {
    const PIXEL_COUNT: usize = 4 << 20;
    // Each thread also has buffers of a fixed size.
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
    let max_bytes = PIXEL_COUNT * size_of::<f32>() + (4 << 20);

    let values = vec![1f32; PIXEL_COUNT];
    for size in [[1, PIXEL_COUNT], [2048, 2048]] {
        let image = TensorView {
            bytes: bytemuck::cast_slice(&values),
            dtype: DataType::F32,
            offset: 0,
            shape: &size,
            strides: &[size[1] as isize, 1],
        };
        let assert_bounded = |op_name: &str, bytes| {
            assert!(bytes <= max_bytes, "{op_name} of {size:?} used {bytes} bytes of scratch");
        };

        for filter in [Filter::Nearest, Filter::Bicubic] {
            let target = Target::Scale([1.0, 2.0]);
            let options = ResizeOptions { target, filter, ..Default::default() };
            let plan = options.plan(size, Samples::Float).unwrap();
            assert_bounded("resize", measure_scratch_bytes(|| resize::resize(image, &plan)));
        }
        for operation in [Operation::Open, Operation::Gradient, Operation::TopHat] {
            let options = MorphOptions::new(Element::disc(2));
            let plan = options.plan(operation, size, Pixel::F32).unwrap();
            assert_bounded("morph", measure_scratch_bytes(|| morph::morph(image, &plan)));
        }
        for scope in [Scope::Image, Scope::Column, Scope::Row] {
            let statistics = Statistic::ALL.into_iter().collect();
            let plan = ReducePlan::new(statistics, scope, size, Pixel::F32).unwrap();
            assert_bounded(
                "reduce",
                measure_scratch_bytes(|| reduce::compute_statistics(image, None, &plan)),
            );
        }
        let plan = IntegralPlan { source: size, padded: true, sums: Sums::F64 };
        assert_bounded("integral", measure_scratch_bytes(|| integral::integral(image, &plan)));
    }
}
