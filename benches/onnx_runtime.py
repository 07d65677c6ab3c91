#!/usr/bin/env python3
"""Time ONNX Runtime's CPU on the `onnx` workload: microseconds per call, in the median of five."""

import statistics
import timeit
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

model = onnx.load(Path(__file__).parents[1] / "models/graphs/resnet_preprocess.onnx")
# ONNX Runtime 1.32 cannot load a CenterCropPad within a SequenceMap, so this maps the body itself.
body = model.functions[0].node[0].attribute[0].g
model = onnx.helper.make_model(body, opset_imports=model.opset_import, ir_version=8)
session = onnxruntime.InferenceSession(model.SerializeToString())
frames = np.random.default_rng(0).integers(256, size=(32, 1080, 1920, 3), dtype=np.uint8)


def run_batch() -> object:
    return np.stack([session.run(None, {"frame": frame})[0] for frame in frames])


seconds = statistics.median(timeit.repeat(run_batch, number=1, repeat=5))
print(f"onnx/resnet/graph-from-host {seconds * 1e6:.0f}")
