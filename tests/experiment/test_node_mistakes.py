import pytest

import tdrsim as td
from tests.studies.dynamics.nodes import ikeda


def test_a_wrong_entry_of_a_list_is_not_blamed_on_there_being_a_list():
    with pytest.raises(td.InputError, match=r"\[-1, 1\]: It should be greater than"):
        td.load_experiment(ikeda(delay=None, delay_ratio=[-1, 1], delay_weights=[0.5, 0.5]))


def test_a_response_time_without_its_unit_is_not_hidden_by_a_highpass():
    slow = ikeda(response_time=10, filter="bessel", filter_order=4, highpass_time="30 us")
    with pytest.warns(td.TdrsimWarning, match="response time of .* s is far longer"):
        _ = td.load_experiment(slow).reservoir
