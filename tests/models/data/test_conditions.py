import pytest

from models.base.errors import InputError
from models.data.conditions import conditions_of

NAMES = {
    "healthy": [
        "Normal",
        "OK",
        "good_2",
        "baseline",
        "no_fault",
        "NoFault",
        "fault-free",
        "GOOD ball bearing",
    ],
    "inner": ["IR2", "inner_007", "InnerRace", "bpfi"],
    "outer": ["OR5", "outer race", "OuterRaceFault", "outer_normal_load"],
    "ball": ["ball_021", "roller", "B007"],
    "cage": ["cage_large", "Retainer"],
    "fault": [
        "abnormal",
        "not_ok",
        "unhealthy",
        "inner+outer",
        "motor",
        "dirty",
        "unbalance",
        "fault_no_load",
    ],
}


@pytest.mark.parametrize(("condition", "name"), [(key, name) for key in NAMES for name in NAMES[key]])
def test_a_name_suggests_its_condition(condition, name):
    assert conditions_of(["healthy", name], {})[1] == condition


def test_without_a_healthy_class_meaningless_names_raise_no_alerts():
    assert conditions_of(["A", "B", "cage"], {}) == ("unrated", "unrated", "cage")
    assert conditions_of(["A", "B", "cage"], {"B": "healthy"}) == ("fault", "healthy", "cage")


@pytest.mark.parametrize(("stated", "cause"), [({"C": "healthy"}, "no class 'C'"), ({"A": "fine"}, "A=fine")])
def test_a_wrong_statement_is_refused(stated, cause):
    with pytest.raises(InputError, match=cause):
        conditions_of(["A", "B"], stated)
