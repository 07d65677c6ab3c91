"""usage: python -m benches.baselines [ID-PREFIX ...]

Prints a JSON line of microseconds per call for each workload. Needs an NVIDIA GPU, the CUDA
toolkit, and the packages torch, torchvision, cupy-cuda13x and cvcuda-cu13.
"""

import json
import sys

import cvcuda
import torch

from . import detect, masks, morph, reduce, resize, volume, warp
from .timing import Comparison, measure_bandwidth, measure_microseconds


def time_baselines(comparison: Comparison, bandwidth: float) -> dict[str, float]:
    times = {"bound": comparison.moved_bytes / bandwidth}
    for baseline, call in comparison.baselines.items():
        try:
            times[baseline] = measure_microseconds(call)
        except RuntimeError as error:
            print(f"{baseline} failed: {str(error).splitlines()[0]}", file=sys.stderr)
    cvcuda.clear_cache()
    return {name: round(time, 1) for name, time in times.items()}


bandwidth = measure_bandwidth()
print(f"{torch.cuda.get_device_name()}: copies {bandwidth / 1e6:.2f} TB/s", file=sys.stderr)
families = (resize, morph, reduce, detect, masks, warp, volume)
for name, prepare in (workload for family in families for workload in family.list_workloads()):
    if name.startswith(tuple(sys.argv[1:]) or ""):
        print(json.dumps({"id": name} | time_baselines(prepare(), bandwidth)), flush=True)
