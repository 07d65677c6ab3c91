//! The cost of a call on a remote device, whose server is on loopback.

use burn::prelude::*;
use burn::server::RemoteServer;
use burn_imgproc::prelude::*;
use burn_imgproc::remote::{Connection, Listener, register_ops};

use crate::comparison::{Comparison, FRAME_SIZE, create_classifier_preprocess};

/// A device that a thread of this process serves with `device`.
pub fn connect(device: &Device) -> Device {
    let address = ([127, 0, 0, 1], 0).into();
    let listener = Listener::bind(address, None).expect("loopback has a free port");
    let server =
        register_ops(RemoteServer::new([device.clone()]), device).expect("the device is supported");
    let url = listener.url();
    std::thread::spawn(|| listener.serve(server));
    Connection::open(&url, None).expect("the server runs").device().clone()
}

pub fn time_calls(comparison: &mut Comparison) {
    let (device, preprocess) = (comparison.device, create_classifier_preprocess());
    let image = Tensor::<4>::ones([1, 3, 224, 224], device);
    let resize = || image.clone().resize([112, 112]);
    comparison.time("resize", resize);
    comparison.time("100-resizes", || std::iter::repeat_with(resize).take(100).collect::<Vec<_>>());
    let pixels = vec![128; FRAME_SIZE[0] * FRAME_SIZE[1] * 3];
    comparison.time_unsynchronized("frame-to-mean", || {
        let frames = Frames::upload([(&pixels, FRAME_SIZE)], device).expect("the frame is valid");
        preprocess.forward(frames).images.image_mean().into_data().iter::<f32>().count()
    });
}
