//! Many frames from several threads through one pool.

use burn::prelude::*;
use burn_imgproc::Format;
use burn_imgproc::prelude::*;
use burn_imgproc::stream::{FramePool, Replay};
use burn_imgproc_workspace::is_software_adapter;

use crate::support::kernels::gpu_devices;

const THREAD_COUNT: u32 = 4;

/// Each thread records while the others stream. The color of a frame is its number.
fn stream_frames(
    pool: &FramePool,
    size: [usize; 2],
    frame_count: u32,
    report: &(dyn Fn(u32) + Sync),
) {
    let stream = |thread: u32| {
        let preprocess = Preprocess::new([8, 8]).scale(1.0);
        let mut replay =
            Replay::new(|frames: Frames| preprocess.forward(frames).images.image_mean());
        for number in (thread..frame_count).step_by(THREAD_COUNT as usize) {
            let (mut slot, [color @ .., _]) =
                (pool.acquire(Format::Rgb, [size]).unwrap(), number.to_le_bytes());
            slot.frames_mut()[0].as_chunks_mut().0.fill(color);
            let means = replay.run(slot.upload()).into_data();
            let actual: Vec<_> = means.iter::<f32>().map(|mean| mean.round() as u8).collect();
            assert_eq!(actual, color, "frame {number}");
            report(number);
        }
        assert_eq!(replay.fallback_reason(), None);
    };
    std::thread::scope(|scope| {
        for thread in 0..THREAD_COUNT {
            scope.spawn(move || stream(thread));
        }
    });
}

#[test]
fn frames_from_four_threads_each_get_their_own_answer() {
    for (_, device) in gpu_devices() {
        stream_frames(&FramePool::new(3, device).unwrap(), [16, 16], 200, &|_| {});
    }
}

/// The resident memory of this process, and the memory of the device's pools.
fn measure_memory(device: &Device) -> [u64; 2] {
    let status = std::fs::read_to_string("/proc/self/statm").unwrap();
    let page_count: u64 = status.split(' ').nth(1).unwrap().parse().unwrap();
    let client = burn_imgproc::extension::cube::get_client(device).unwrap();
    let report = client.memory_report(burn_cubecl::cubecl::MemoryScope::Device);
    [page_count * 4096, report.usage().bytes_reserved]
}

#[test]
#[ignore = "needs Linux and a hardware GPU, and takes a minute; run it alone"]
fn memory_stays_flat_over_100_000_frames() {
    for (name, device) in gpu_devices().filter(|(_, device)| !is_software_adapter(device)) {
        let samples = std::sync::Mutex::new(Vec::new());
        let sample_memory = |number| {
            if [20_000, 96_000].contains(&number) {
                samples.lock().unwrap().push(measure_memory(device));
            }
        };
        stream_frames(&FramePool::new(6, device).unwrap(), [120, 160], 100_000, &sample_memory);
        let [early, late] = samples.into_inner().unwrap()[..] else {
            panic!("there are two samples")
        };
        println!("{name}: host and device bytes went from {early:?} to {late:?}");
        // The frames between the samples total 4.4 GB.
        assert!((0..2).all(|kind| late[kind] <= early[kind] + (8 << 20)), "{name}");
    }
}
