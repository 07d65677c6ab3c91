//! Uploads through a frame pool, and ResNet-50 with replay.

use std::cell::RefCell;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Instant;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Format;
use burn_imgproc::prelude::*;
use burn_imgproc::stream::{FramePool, Replay};
use burn_imgproc_models::{Depth, ResNet};

use crate::comparison::{Comparison, FRAME_SIZE, create_classifier_preprocess};
use crate::convolutions::{list_resnet50_layers, prepare_convolutions};
use rayon::prelude::*;

/// One slot is filled, one uploads and one is computed.
pub const SLOT_COUNT: usize = 3;

/// The slots keep their contents, so no time is spent on what a decoder would write.
fn upload(pool: &FramePool, frame_count: usize) -> Frames {
    pool.acquire(Format::Rgb, vec![FRAME_SIZE; frame_count]).expect("the frames are valid").upload()
}

/// Times the upload alone, and then with the smallest launch that reads it.
pub fn time_uploads(comparison: &mut Comparison, pool: &FramePool, suffix: &str) {
    // With one free slot, `acquire` waits for the previous upload, and for nothing else.
    let _held = [(); SLOT_COUNT - 1].map(|()| pool.acquire(Format::Rgb, [[1, 1]]));
    let sample = Preprocess::new(Resize::to([1, 1]).nearest());
    let source = vec![128; FRAME_SIZE[0] * FRAME_SIZE[1] * 3];
    for count in [1, 32] {
        // A mapped buffer may be in the GPU's memory. Then it is the writes that cross the bus.
        comparison.time_unsynchronized(&format!("fill-and-upload-{count}{suffix}"), || {
            let mut slot =
                pool.acquire(Format::Rgb, vec![FRAME_SIZE; count]).expect("the frames are valid");
            slot.frames_mut().into_par_iter().for_each(|frame| frame.copy_from_slice(&source));
            drop(slot.upload());
        });
        comparison
            .time_unsynchronized(&format!("upload-{count}{suffix}"), || drop(upload(pool, count)));
        comparison.time(&format!("upload-and-launch-{count}{suffix}"), || {
            sample.forward(upload(pool, count))
        });
    }
}

fn read_labels(labels: Tensor<2, Int>) -> Vec<i64> {
    labels.into_data().iter().collect()
}

/// Calls `consume` with the batches that another thread uploads meanwhile.
fn run_during_uploads<T>(
    pool: &FramePool,
    frame_count: usize,
    consume: impl FnOnce(Receiver<Frames>) -> T,
) -> T {
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(0);
        scope.spawn(move || while sender.send(upload(pool, frame_count)).is_ok() {});
        consume(batches)
    })
}

/// `Frames::upload`, which copies the frames first.
pub fn time_copying_uploads(comparison: &mut Comparison, suffix: &str) {
    let (device, pixels) = (comparison.device, vec![128; FRAME_SIZE[0] * FRAME_SIZE[1] * 3]);
    for count in [1, 32] {
        let frames = || std::iter::repeat_n((&pixels, FRAME_SIZE), count);
        comparison
            .time(&format!("frames-upload-{count}{suffix}"), || Frames::upload(frames(), device));
    }
}

pub fn create_pool(device: &Device) -> FramePool {
    FramePool::new(SLOT_COUNT, device).expect("the slot count is valid")
}

pub fn time_replays(comparison: &mut Comparison, frame_count: usize) {
    let (device, preprocess) = (comparison.device, create_classifier_preprocess());
    let network = ResNet::new(Depth::ResNet50, 1000, device).folded(DType::F16);
    let (pool, classify) = (create_pool(device), |images| network.forward(images).argmax(1));
    let images = preprocess.forward(upload(&pool, frame_count)).images;

    let graph = RefCell::new(burn::tensor::capture(device, || classify(images.clone())));
    assert!(graph.borrow().is_hardware(), "the network is recorded");
    // SAFETY: the network and `images` outlive the graph, and only this thread uses its tensors.
    let replay_network = || unsafe { graph.borrow_mut().replay().clone() };
    comparison.time_unsynchronized("replay-network", || read_labels(replay_network()));
    comparison.time_batches("replay-network-stream", |batch_count| {
        let start = Instant::now();
        (1..batch_count).for_each(|_| drop(replay_network()));
        read_labels(replay_network());
        start.elapsed()
    });
    // An upload that nothing reads shows how much its traffic alone delays the network.
    comparison.time_unsynchronized("replay-network-during-upload", || {
        drop(upload(&pool, frame_count));
        read_labels(replay_network())
    });
    drop(graph);

    let convolve = prepare_convolutions(&list_resnet50_layers(), frame_count, [224, 224], device);
    let graph = RefCell::new(burn::tensor::capture(device, convolve));
    // SAFETY: the closure owns its tensors, and only this thread uses them.
    comparison.time("replay-convolutions", || unsafe { graph.borrow_mut().replay().len() });
    drop(graph);

    let replay =
        RefCell::new(Replay::new(|frames: Frames| classify(preprocess.forward(frames).images)));
    let compute_labels = |frames| replay.borrow_mut().run(frames);
    comparison.time_unsynchronized("replay-upload", || {
        read_labels(compute_labels(upload(&pool, frame_count)))
    });
    comparison.time_batches("replay-stream", |batch_count| {
        run_during_uploads(&pool, frame_count, |batches| {
            // The first batch has no computation that could hide its upload.
            read_labels(compute_labels(batches.recv().expect("the uploads continue")));
            let start = Instant::now();
            for frames in batches.iter().take(batch_count as usize) {
                read_labels(compute_labels(frames));
            }
            start.elapsed()
        })
    });
    assert_eq!(replay.borrow().fallback_reason(), None);
}
