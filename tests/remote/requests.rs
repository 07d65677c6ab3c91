//! Requests that a correct client would not send.

use burn::backend::fusion::custom::{CustomOpIr, ScalarIr, TensorIr};
use burn::backend::{DispatchDevice, Remote};
use burn::prelude::*;
use burn::remote::CustomOpClient;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::remote::Connection;
use burn_imgproc_workspace::devices;
use imgproc_plan::ops::resize::{ResizePlan, Samples};

use crate::support::{create_server, start_server};

/// Sends a resize of a 4 × 4 image with these options, and reads its output of `shape`.
fn send_resize(
    connection: &Connection,
    bytes: &[u8],
    shape: [usize; 2],
) -> Result<TensorData, String> {
    let DispatchDevice::Remote(device) = connection.device().as_dispatch() else { unreachable!() };
    let input =
        Tensor::<2>::ones([4, 4], connection.device()).try_into_primitive::<Remote>().unwrap();
    let to_word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let scalars = bytes.chunks(8).map(|chunk| ScalarIr::UInt(to_word(chunk))).collect();
    let client = CustomOpClient::new(device);
    let output = TensorIr::uninit(client.create_empty_handle(), shape.into(), DType::F32);
    let ir = CustomOpIr::with_scalars("imgproc::resize", &[input.into_ir()], &[output], scalars);
    let output = Tensor::<2>::from_primitive::<Remote>(client.register(ir).remove(0));
    connection.read(output).map_err(|error| error.to_string())
}

fn encode_plan(source: [usize; 2], output: [usize; 2]) -> Vec<u8> {
    let plan: ResizePlan = Resize::to(output).options.plan(source, Samples::Float).unwrap();
    postcard::to_vec(&(1u32, plan)).unwrap()
}

#[test]
fn bad_request_fails_only_its_client() {
    for (name, device) in devices() {
        let url = start_server(create_server(device), None);
        let good_client = Connection::open(&url, None).unwrap();
        let (valid, huge) = (encode_plan([4, 4], [8, 8]), [1 << 24; 2]);
        let requests = [
            ("plan for a larger input", encode_plan([4000, 4000], [8, 8]), [8, 8]),
            ("output beyond the limits", encode_plan([4, 4], huge), huge),
            ("output of another shape", valid.clone(), [9, 9]),
            ("truncated options", valid[..8].to_vec(), [8, 8]),
            ("missing input", [&[3], &valid[1..]].concat(), [8, 8]),
        ];
        for (request, bytes, shape) in requests {
            // Each token gets its own session.
            let bad_client = Connection::open(&url, Some(request)).unwrap();
            let message = send_resize(&bad_client, &bytes, shape).expect_err(request);
            assert!(message.contains(&url) && message.contains("session failed"), "{message}");
            let expected = Ok(TensorData::full([8, 8], 1f32));
            assert_eq!(
                send_resize(&good_client, &valid, [8, 8]),
                expected,
                "{name} after {request}"
            );
        }
    }
}
