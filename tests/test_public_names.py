"""Every public name has an example, which runs in an empty folder with only `td` and `np`."""

import collections
import doctest
import inspect

import numpy as np
import pytest

import tdrsim as td

PUBLIC = {
    name: getattr(package, name)
    for package in (td, td.tasks, td.report)
    for name in package.__all__
    if not inspect.ismodule(getattr(package, name))
}
EXAMPLES = {
    name: doctest.DocTestParser().get_examples(public.__doc__ or "")
    for name, public in PUBLIC.items()
}
LONG = ("acquire", "calibrate", "calibrate_from", "reproduce", "run_demo", "tune")
COSTLY = (*LONG, "compare")


def calls(examples, functions):
    return any(f"td.{name}(" in example.source for example in examples for name in functions)


def groups():
    """Examples that are the same up to their costly call share one run of that much."""
    found = collections.defaultdict(list)
    for name, examples in EXAMPLES.items():
        shared = next((at + 1 for at, one in enumerate(examples) if calls([one], COSTLY)), 0)
        found[shared, "".join(one.source for one in examples[:shared]) or name].append(name)
    return [
        pytest.param(
            names,
            shared,
            id="-".join(names),
            marks=[pytest.mark.long] * calls(EXAMPLES[names[0]], LONG),
        )
        for (shared, _), names in found.items()
    ]


def run(name, examples, variables):
    """The variables that the examples leave."""
    test, report = doctest.DocTest(examples, variables, name, None, 0, None), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
    return test.globs


def test_every_public_name_has_an_example_that_shows_a_result_and_is_not_skipped():
    lacking = [
        name
        for name, examples in EXAMPLES.items()
        if not any(one.want for one in examples) or any(one.options for one in examples)
    ]
    assert lacking == []


@pytest.mark.parametrize(("names", "shared"), groups())
def test_example(names, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = run(names[0], EXAMPLES[names[0]][:shared], {"td": td, "np": np})
    for name in names:
        run(name, EXAMPLES[name][shared:], variables)
