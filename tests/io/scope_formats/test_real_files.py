import json

import pytest
from numpy.testing import assert_allclose

from tdrsim import InputError
from tdrsim.io.scope_formats.read import read_trace

REFUSED = "rigol/wfm_b.wfm"
PEAK_DETECT = "rohde_schwarz/csv_b.csv"


def test_every_real_export_gives_the_expected_channels(shared, subtests):
    folder = shared / "scope-files"
    for case in json.loads((folder / "expected.json").read_text(encoding="utf-8")):
        if case["file"] != REFUSED:
            with subtests.test(case["file"]):
                check(read_trace(folder / case["file"]), case)


def check(trace, case):
    assert trace.segments == case.get("segments", 1)
    assert trace.peak_detect == (case["file"] == PEAK_DETECT)
    for channel, expected in zip(trace.channels, case["channels"], strict=True):
        assert expected["name"] in (None, channel.name, channel.name + channel.unit)
        assert (channel.unit or "not stated") == expected["unit"]
        assert len(channel) == expected["samples"]
        assert channel.dt == pytest.approx(expected["dt"], rel=case["dt_rtol"], abs=0)
        values = channel.values
        assert_allclose(
            [*values[:3], values.mean(), values.min(), values.max()],
            [*expected["first"], expected["mean"], expected["min"], expected["max"]],
            atol=case["atol"],
        )


def test_a_ds1000z_waveform_is_refused_for_its_csv(shared):
    with pytest.raises(InputError, match="DS1000Z.*CSV"):
        read_trace(shared / "scope-files" / REFUSED)


def test_half_of_a_real_binary_file_is_refused(shared, tmp_path):
    for source in (shared / "scope-files").glob("*/*"):
        if source.suffix not in (".csv", ".txt", ".lvm"):
            path = tmp_path / source.name
            path.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
            with pytest.raises(InputError, match=source.name):
                read_trace(path)


def test_exports_of_further_makers_give_their_right_values(shared, subtests):
    folder = shared / "faults" / "files"
    for name, case in json.loads((folder / "right.json").read_text(encoding="utf-8")).items():
        if "channels" in case:
            with subtests.test(name):
                channels = read_trace(folder / name).channels
                for one, right in zip(channels, case["channels"], strict=True):
                    labels = (right["name"], right["unit"], right["samples"])
                    assert (one.name, one.unit, len(one)) == labels
                    assert_allclose(
                        [one.dt, one.values.max(), *one.values[:3]],
                        [right["dt"], right["max"], *right["first"]],
                    )
