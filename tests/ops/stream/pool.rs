//! The slots of a frame pool.

use std::time::Duration;

use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::stream::FramePool;
use burn_imgproc::{Format, FrameShape};

use super::support::{FORMATS, SIZE, compute_expected, convert_frames, create_bytes};
use crate::support::devices;

/// A pool of two slots of each kind.
fn create_pools() -> Vec<(&'static str, Device, FramePool)> {
    let create =
        |(name, device): &(_, Device)| (*name, device.clone(), FramePool::new(2, device).unwrap());
    let pools = devices().iter().map(create);
    #[cfg(feature = "wgpu")]
    let pools = pools.chain(super::support::create_shared_wgpu_device().map(|(device, setup)| {
        ("mapped", device.clone(), FramePool::with_wgpu_setup(2, &device, &setup).unwrap())
    }));
    pools.collect()
}

#[test]
fn reused_slots_give_same_images_as_upload_in_each_format() {
    for (name, device, pool) in create_pools() {
        // The slots grow and shrink, and no output is read before the last upload.
        let cases = [1, 0, 2, 0, 1, 2].map(|index| FORMATS[index]).into_iter().zip(0..);
        let run_case = |((format, plane_lens), seed): ((Format, &[usize]), u64)| {
            let bytes = create_bytes(2 * plane_lens.iter().sum::<usize>(), seed);
            let (mut slot, mut remaining) = (pool.acquire(format, [SIZE; 2]).unwrap(), &bytes[..]);
            for index in 0..2 {
                let planes = slot.planes_mut(index);
                assert!(planes.iter().map(|plane| plane.len()).eq(plane_lens.iter().copied()));
                for plane in planes {
                    plane.copy_from_slice(remaining.split_off(..plane.len()).unwrap());
                }
            }
            (convert_frames(slot.upload()), format, bytes)
        };
        for (images, format, bytes) in cases.map(run_case).collect::<Vec<_>>() {
            assert_eq!(
                images.into_data(),
                compute_expected(format, &bytes, &device),
                "{name} {format:?}"
            );
        }
    }
}

#[test]
fn full_pool_blocks_until_slot_or_frames_are_dropped() {
    for (name, _, pool) in create_pools() {
        let try_acquire = || pool.acquire_timeout(Format::Rgb, [SIZE], Duration::ZERO).unwrap();
        let (unused, frames) = (try_acquire().unwrap(), try_acquire().unwrap().upload());
        assert!(try_acquire().is_none(), "{name}");
        drop(unused);
        let _held = try_acquire().expect("a dropped slot is free");
        let clone = frames.clone();
        drop(frames);
        assert!(try_acquire().is_none(), "{name}: a clone of the frames holds their slot");
        std::thread::scope(|scope| {
            let producer = scope.spawn(|| pool.acquire(Format::Rgb, [SIZE]).is_ok());
            drop(clone);
            assert!(producer.join().unwrap(), "{name}");
        });
    }
}

#[test]
fn invalid_arguments_are_rejected_without_losing_slot() {
    let device = &devices()[0].1;
    for count in [0, 65] {
        assert_eq!(FramePool::new(count, device).err().unwrap().argument(), "`slot_count`");
    }
    let pool = FramePool::new(1, device).unwrap();
    for shapes in [vec![], vec![[0, 4]], vec![[40_000, 40_000]]] {
        assert!(pool.acquire(Format::Rgb, shapes).is_err());
    }
    assert!(pool.acquire_timeout(Format::Rgb, [SIZE], Duration::ZERO).unwrap().is_some());
}

/// The frames cross the boundaries of three transfers, and omit their last padding.
#[test]
fn upload_of_several_chunks_equals_pool() {
    let shape = FrameShape::from([599, 601]).pitch(1807);
    let frames = [1, 2, 3].map(|seed| (create_bytes(599 * 1807 - 4, seed), shape));
    let preprocess = Preprocess::new(Resize::to([599, 601]).nearest()).scale(1.0);
    let compute_sums = |frames| {
        let images = preprocess.forward(frames).images;
        images.reduce_to_column(Reduction::Sum).into_data()
    };
    for (name, device) in devices() {
        let pool = FramePool::new(1, device).unwrap();
        let mut slot = pool.acquire(Format::Rgb, [shape; 3]).unwrap();
        for (destination, (pixels, _)) in slot.frames_mut().into_iter().zip(&frames) {
            destination[..pixels.len()].copy_from_slice(pixels);
        }
        let uploaded = Frames::upload_as(Format::Rgb, frames.clone(), device).unwrap();
        assert!(compute_sums(uploaded) == compute_sums(slot.upload()), "{name}");
    }
}
