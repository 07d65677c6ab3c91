//! Recording and replay of pipelines.

use std::cell::Cell;

use burn::module::Param;
use burn::prelude::*;
use burn_imgproc::Format;
use burn_imgproc::extension::{has_kernels, is_wgpu};
use burn_imgproc::prelude::*;
use burn_imgproc::stream::{FramePool, Replay, ReplayOptions, copy_to_thread};
use burn_imgproc_workspace::is_software_adapter;

use super::support::{SIZE, convert_frames, create_bytes};
use crate::support::devices;
use crate::support::kernels::gpu_devices;
use crate::support::op_calls::{OP_CALLS, create_inputs, download_all};

#[test]
fn every_op_replays_on_second_thread_as_it_runs_directly() {
    for (name, device) in gpu_devices() {
        // Mesa needs a minute to compile the kernels of the other calls.
        let call_count = if is_software_adapter(device) { 2 } else { OP_CALLS.len() };
        let check_calls = || {
            for (op, call) in &OP_CALLS[..call_count] {
                let mut replay = Replay::new(call);
                let outputs = [1, 2, 3].map(|seed| (seed, replay.run(create_inputs(seed, device))));
                assert_eq!(replay.fallback_reason(), None, "{op} on {name}");
                for (seed, outputs) in outputs {
                    let expected = download_all(call(create_inputs(seed, device)));
                    assert!(download_all(outputs) == expected, "{op} on {name}, seed {seed}");
                }
            }
        };
        std::thread::scope(|scope| scope.spawn(check_calls).join().unwrap());
    }
}

#[test]
fn results_stay_unchanged_and_pipeline_runs_only_while_recording() {
    for (name, device) in devices() {
        let (pool, call_count) = (FramePool::new(1, device).unwrap(), Cell::new(0));
        let mut replay = Replay::new(|frames| {
            call_count.update(|count| count + 1);
            convert_frames(frames)
        });
        // Both formats have the same length, so only the layout of the frames tells them apart.
        let formats = [Format::Rgb, Format::Bgr].into_iter().cycle().take(12).zip(0..);
        let run_batch = |(format, seed)| {
            let (mut slot, bytes) =
                (pool.acquire(format, [SIZE]).unwrap(), create_bytes(105, seed));
            slot.frames_mut()[0].copy_from_slice(&bytes);
            (replay.run(slot.upload()), Frames::upload_as(format, [(bytes, SIZE)], device).unwrap())
        };
        for (images, frames) in formats.map(run_batch).collect::<Vec<_>>() {
            assert_eq!(images.into_data(), convert_frames(frames).into_data(), "{name}");
        }
        let expected = if has_kernels(device) {
            (8, None)
        } else {
            (12, Some("the device is not a local GPU"))
        };
        assert_eq!((call_count.get(), replay.fallback_reason()), expected, "{name}");
    }
}

#[test]
fn pipeline_that_reads_falls_back_with_reason_and_leaves_device_usable() {
    for (name, device) in gpu_devices() {
        let mut replay = Replay::new(|x: Tensor<1>| x.clone() * x.into_scalar::<f32>());
        for value in [2.0f32, 3.0] {
            let square = replay.run(Tensor::from_floats([value], device));
            assert_eq!(square.into_scalar::<f32>(), value * value, "{name}");
            assert!(replay.fallback_reason().unwrap().contains("reads a tensor"), "{name}");
        }
        let mut replay = Replay::new(|x: Tensor<1>| x * 2.0);
        assert_eq!(replay.run(Tensor::from_floats([4.0], device)).into_scalar::<f32>(), 8.0);
        assert_eq!(replay.fallback_reason(), None, "{name}");
    }
}

#[test]
fn full_cache_evicts_only_for_frequent_shape() {
    for (name, device) in gpu_devices() {
        let options = ReplayOptions { capacity: 1, direct_run_count: 1 };
        let mut replay = Replay::with_options(options, |x: Tensor<1>| x * 2.0);
        let mut is_replayed = |len: usize| {
            let output = replay.run(Tensor::full([len], len as f32, device));
            assert_eq!(output.into_data(), TensorData::full([len], 2.0 * len as f32), "{name}");
            replay.fallback_reason().is_none()
        };
        assert_eq!([4, 4, 8, 4].map(&mut is_replayed), [false, true, false, true], "{name}");
        assert_eq!((0..20).position(|_| is_replayed(8)), Some(15), "{name}");
        assert!(!is_replayed(4), "{name}");
    }
}

#[test]
fn weights_of_another_thread_give_right_results_and_replay_after_copy() {
    for (name, device) in gpu_devices() {
        let shared = Param::from_tensor(Tensor::<1>::from_floats([2.0, 3.0], device));
        let check_weights = || {
            for (weights, must_replay) in
                [(shared.clone(), is_wgpu(device)), (copy_to_thread(&shared), true)]
            {
                let mut replay = Replay::new(|x: Tensor<1>| x * weights.val());
                for value in [1.0f32, 5.0] {
                    let output = replay.run(Tensor::full([2], value, device)).into_data();
                    assert_eq!(output, TensorData::from([2.0 * value, 3.0 * value]), "{name}");
                }
                let reason = replay.fallback_reason();
                assert!(!must_replay || reason.is_none(), "{name}: {reason:?}");
            }
        };
        std::thread::scope(|scope| scope.spawn(check_weights).join().unwrap());
    }
}

#[test]
fn nested_replay_is_recorded_as_part_of_outer_one() {
    for (name, device) in gpu_devices() {
        let inner = std::cell::RefCell::new(Replay::new(|x: Tensor<1>| x * 2.0));
        let mut outer = Replay::new(|x: Tensor<1>| inner.borrow_mut().run(x) * 2.0);
        for value in [1.0f32, 5.0] {
            let output = outer.run(Tensor::from_floats([value], device));
            assert_eq!(
                (output.into_scalar::<f32>(), outer.fallback_reason()),
                (4.0 * value, None),
                "{name}"
            );
        }
    }
}

#[test]
fn inputs_that_differ_only_in_host_values_have_separate_recordings() {
    for (name, device) in gpu_devices() {
        let mut replay = Replay::new(|batch: burn_imgproc::Batch| batch);
        for size in [[4, 8], [8, 4], [4, 8]] {
            let frames = Frames::upload([([0; 96], size)], device).unwrap();
            let output = replay.run(Preprocess::new([2, 2]).forward(frames));
            assert_eq!(replay.fallback_reason(), None, "{name}");
            assert_eq!(output.placements[0].frame_size, size, "{name}");
        }

        let mut replay = Replay::new(|pair: [Option<Tensor<1>>; 2]| pair);
        for index in [0, 1] {
            let input = [0, 1].map(|i| (i == index).then(|| Tensor::ones([2], device)));
            assert!(replay.run(input)[index].is_some(), "{name}");
        }
    }
}
