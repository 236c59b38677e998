import pytest

from benchmarks.fuzz import decoders, fuzz

DECODERS = decoders()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DECODERS)
def test_damaged_messages_are_taken_or_refused_with_a_reason(name):
    outcomes = fuzz(*DECODERS[name], inputs=3000, seed=1)
    assert 0 < outcomes["taken"] < outcomes.total()
