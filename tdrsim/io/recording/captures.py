"""The raw samples that a recording keeps, so that it can be cut again."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import h5py

from tdrsim.core.rows import blocks
from tdrsim.io.recording.hdf5 import read_attributes, write_tree
from tdrsim.signals.channel import Channel, Trace

_SAMPLES_AT_ONCE = 1 << 23


def write_capture(
    file: h5py.File,
    source: str,
    channels: Sequence[Channel],
    playings: Sequence[Mapping[str, Any]],
    drive: Mapping[str, Any],
) -> None:
    """``playings`` describes each playing that was used: its rows, repeat, alignment and health."""
    captures = file.require_group("captures")
    group = captures.create_group(str(len(captures)))
    for index, channel in enumerate(channels):
        name = re.sub(r"[^\w .()-]", "_", channel.name).strip(". ") or "channel"
        name += "_drive" * (name in group or name in ("playings", "drive"))
        dataset = group.create_dataset(name, (len(channel),), channel.codes.dtype)
        for block in blocks(0, len(channel), _SAMPLES_AT_ONCE, "Storing the trace"):
            dataset[block] = channel.codes[block]
        scaling = {"gain": channel.gain, "offset": channel.offset, "unit": channel.unit}
        timing = {"interval": channel.dt, "start": channel.start}
        role = "drive" if index else "response"
        write_tree(
            dataset, {"axes": "sample", "name": channel.name, "role": role, **scaling, **timing}
        )
    numbered = {str(number): playing for number, playing in enumerate(playings)}
    write_tree(group, {"source": source, "drive": drive or None, "playings": numbered})


def read_playings(file: h5py.File) -> list[dict[str, Any]]:
    return [
        {"capture": number, "source": read_attributes(group)["source"], **read_attributes(playing)}
        for number, group in enumerate(_in_order(file.get("captures", {})))
        for playing in _in_order(group["playings"])
    ]


def read_capture(file: h5py.File, number: int, samples: slice = slice(None)) -> Trace:
    """The response comes first among its channels."""
    group, channels = file["captures"][str(number)], []
    datasets = [item for item in group.values() if isinstance(item, h5py.Dataset)]
    for dataset in sorted(datasets, key=lambda item: item.attrs["role"] != "response"):
        found = read_attributes(dataset)
        scaling = {name: found[name] for name in ("gain", "offset", "unit", "start")}
        channels.append(Channel(found["name"], dataset[samples], found.get("interval"), **scaling))
    return Trace(read_attributes(group)["source"], "tdrsim recording", tuple(channels))


def _in_order(group: Mapping[str, Any]) -> list[Any]:
    return [group[name] for name in sorted(filter(str.isdecimal, group), key=int)]
