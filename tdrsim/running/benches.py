"""A bench file, or the mock bench in its place."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tdrsim.bench.file import BenchFile, BenchLike, load_bench
from tdrsim.experiment.experiment import load_device
from tdrsim.models.device import Device

MOCK = "mock"


@contextlib.contextmanager
def opened_bench(
    bench: BenchLike, device: Device | Path | None = None, seed: int = 0
) -> Iterator[BenchFile]:
    """For "mock", the mock bench listens around ``device`` until the block ends."""
    if bench != MOCK:
        yield load_bench(bench)
        return
    from tdrsim.mock.bench import MockBench

    with MockBench(
        device if isinstance(device, Device) else load_device(device), seed=seed
    ) as mock:
        yield replace(load_bench(mock.bench_settings()), source="the mock bench")
