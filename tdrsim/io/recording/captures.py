"""The raw samples that a recording keeps, so that it can be cut again."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import h5py

from tdrsim.core.rows import blocks
from tdrsim.io.recording.hdf5 import read_attributes, read_tree, write_tree
from tdrsim.signals.channel import Channel, Trace

_SAMPLES_AT_ONCE = 1 << 23


def write_capture(
    file: h5py.File,
    source: str,
    channels: Sequence[Channel],
    playings: Sequence[Mapping[str, Any]],
    drive: Mapping[str, Any],
) -> None:
    """``playings`` describes each playing that was used: its rows, repeat, alignment and health.

    ``channels`` are the detectors, in the order of their states, and then any copy of the drive.
    """
    detectors = len(by_detector(playings[0]))
    nodes = file["states"].shape[1] // detectors
    captures = file.require_group("captures")
    group = captures.create_group(str(len(captures)))
    for index, channel in enumerate(channels):
        name = re.sub(r"[^\w .()-]", "_", channel.name).strip(". ") or "channel"
        role = "response" if index < detectors else "drive"
        while name in group or name in ("playings", "drive"):
            name += f"_{role}"
        dataset = group.create_dataset(name, (len(channel),), channel.codes.dtype)
        for block in blocks(0, len(channel), _SAMPLES_AT_ONCE, "Storing the trace"):
            dataset[block] = channel.codes[block]
        scaling = {"gain": channel.gain, "offset": channel.offset, "unit": channel.unit}
        timing = {"interval": channel.dt, "start": channel.start}
        if role == "response":
            dataset.attrs["columns"] = index * nodes, (index + 1) * nodes
        write_tree(
            dataset, {"axes": "sample", "name": channel.name, "role": role, **scaling, **timing}
        )
    numbered = {str(number): playing for number, playing in enumerate(playings)}
    write_tree(group, {"source": source, "drive": drive or None, "playings": numbered})


def by_detector(playing: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Each detector's clock, pickup and health. The first one's are the playing's own."""
    return [playing, *_in_order(playing.get("detectors", {}))]


def read_playings(file: h5py.File) -> list[dict[str, Any]]:
    return [
        {"capture": number, "source": read_attributes(group)["source"], **read_tree(playing)}
        for number, group in enumerate(_in_order(file.get("captures", {})))
        for playing in _in_order(group["playings"])
    ]


def read_capture(file: h5py.File, number: int, samples: slice = slice(None)) -> Trace:
    """The detectors come first among its channels, in the order of their states."""
    group, channels = file["captures"][str(number)], []
    for dataset in _channels(group).values():
        found = read_attributes(dataset)
        scaling = {name: found[name] for name in ("gain", "offset", "unit", "start")}
        channels.append(Channel(found["name"], dataset[samples], found.get("interval"), **scaling))
    return Trace(read_attributes(group)["source"], "tdrsim recording", tuple(channels))


def read_columns(file: h5py.File) -> dict[str, list[int]]:
    """The first of each detector's columns of states, and the one after its last."""
    channels = _channels(file["captures/0"]) if "captures/0" in file else {}
    found = {name: read_attributes(dataset) for name, dataset in channels.items()}
    return {
        name: own.get("columns", [0, file["states"].shape[1]])
        for name, own in found.items()
        if own["role"] == "response"
    }


def _channels(group: h5py.Group) -> dict[str, h5py.Dataset]:
    def place(name: str) -> tuple[bool, int]:
        stored = group[name].attrs
        return stored["role"] != "response", stored.get("columns", [0])[0]

    names = [name for name, item in group.items() if isinstance(item, h5py.Dataset)]
    return {name: group[name] for name in sorted(names, key=place)}


def _in_order(group: Mapping[str, Any]) -> list[Any]:
    return [group[name] for name in sorted(filter(str.isdecimal, group), key=int)]
