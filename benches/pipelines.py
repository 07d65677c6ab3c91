"""Prints PyTorch's milliseconds for the pipelines of benches/pipelines.

Needs an NVIDIA GPU, torch and torchvision.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import torchvision
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

FRAME = (1080, 1920)
# On the device, because a CUDA graph cannot record their upload.
MEAN, STD = (
    torch.tensor(values, dtype=torch.float16, device="cuda").view(3, 1, 1)
    for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
)

Step = Callable[[torch.Tensor], torch.Tensor]


def move_to_device(network: torch.nn.Module) -> Step:
    step: Step = network.eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    return step


def preprocess_frames(
    frames: torch.Tensor, size: tuple[int, int], crop: tuple[int, int]
) -> torch.Tensor:
    images = frames.cuda(non_blocking=True).permute(0, 3, 1, 2).half()
    small = functional.interpolate(images, size, mode="bilinear", antialias=True)
    return (transforms.center_crop(small, crop) / 255 - MEAN) / STD


def build_classifier() -> Step:
    network = move_to_device(torchvision.models.resnet50())
    return lambda frames: network(preprocess_frames(frames, (256, 455), (224, 224))).argmax(1).cpu()


def build_segmenter() -> Step:
    def create_conv(inputs: int, outputs: int, side: int = 3) -> Step:
        return move_to_device(torch.nn.Conv2d(inputs, outputs, side, padding="same"))

    encoder = [create_conv(3, 16), create_conv(16, 32), create_conv(32, 64)]
    decoder, head = [create_conv(96, 32), create_conv(48, 16)], create_conv(16, 3, 1)
    resize = partial(functional.interpolate, mode="bilinear")

    def compute_masks(frames: torch.Tensor) -> torch.Tensor:
        features = encoder[0](preprocess_frames(frames, (288, 512), (288, 512))).relu()
        skips = []
        for layer in encoder[1:]:
            skips.append(features)
            features = layer(resize(features, scale_factor=0.5)).relu()
        for layer in decoder:
            features = layer(torch.cat([resize(features, scale_factor=2), skips.pop()], 1)).relu()
        labels = resize(head(features), FRAME).argmax(1, keepdim=True).half()
        eroded = -functional.max_pool2d(-labels, 3, 1, 1)
        return functional.max_pool2d(eroded, 3, 1, 1).byte()

    return compute_masks


def measure_milliseconds(step: Step, frames: torch.Tensor) -> float:
    def time_step() -> float:
        start = time.perf_counter()
        step(frames)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return 1e3 * statistics.median([time_step() for _ in range(25)][5:])


def measure_graph_milliseconds(batch: int) -> dict[str, float]:
    """ResNet-50 in a CUDA graph, from pinned frames to labels on the host."""
    network = move_to_device(torchvision.models.resnet50())
    host = torch.randint(256, (batch, *FRAME, 3), dtype=torch.uint8).pin_memory()
    frames, staged = host.cuda(), host.cuda()
    images = preprocess_frames(frames, (256, 455), (224, 224))

    def record(compute_images: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
        for _ in range(3):
            network(compute_images())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            labels = network(compute_images()).argmax(1)

        def replay() -> torch.Tensor:
            graph.replay()
            return labels

        return replay

    replay_network = record(lambda: images)
    replay_pipeline = record(lambda: preprocess_frames(frames, (256, 455), (224, 224)))
    upload_stream = torch.cuda.Stream()

    def run_after_upload(host: torch.Tensor) -> torch.Tensor:
        frames.copy_(host, non_blocking=True)
        return replay_pipeline().cpu()

    def run_during_next_upload(host: torch.Tensor) -> torch.Tensor:
        frames.copy_(staged)
        upload_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(upload_stream):
            staged.copy_(host, non_blocking=True)
        return replay_pipeline().cpu()

    steps: dict[str, Step] = {
        "pinned-copy": lambda host: frames.copy_(host, non_blocking=True),
        "replay-network": lambda _: replay_network().cpu(),
        "replay-upload": run_after_upload,
        "replay-stream": run_during_next_upload,
    }
    return {variant: measure_milliseconds(step, host) for variant, step in steps.items()}


torch.backends.cudnn.benchmark = True
with torch.inference_mode():
    for name, pipeline in [("resnet50", build_classifier()), ("unet", build_segmenter())]:
        for batch in [1, 32]:
            host = torch.randint(256, (batch, *FRAME, 3), dtype=torch.uint8)
            variants = {"resident": host.cuda(), "upload": host, "upload-pinned": host.pin_memory()}
            for variant, frames in variants.items():
                print(f"{name}-{batch}/{variant} {measure_milliseconds(pipeline, frames):.2f}")
    for batch in [1, 32]:
        for variant, milliseconds in measure_graph_milliseconds(batch).items():
            print(f"resnet50-{batch}/{variant} {milliseconds:.3f}")
