from monitor.core.verdict import Machine, verdict_of
from monitor.domain.opinions import Examination, Finding, Level

EVIDENCE = Finding("evidence", Level.WARNING, "a line", "inner", 0.4)
CLASSIFIER = Finding("classifier", Level.ALARM, "a label", "outer")


def examined(*findings, condition="running"):
    return Examination(condition, "why", findings, {})


def test_the_worst_sets_the_state_and_evidence_names_the_element():
    verdict = verdict_of(examined(EVIDENCE), CLASSIFIER)
    assert (verdict.state, verdict.element, verdict.witness) == ("alarm", "inner", "classifier")
    assert verdict.reason == "Classifier: a label; Defect evidence: a line"


def test_history_names_no_element():
    verdict = verdict_of(examined(Finding("history", Level.ALARM, "louder")), None)
    assert (verdict.state, verdict.element) == ("alarm", None)


def test_no_witness_is_not_healthy():
    assert verdict_of(examined(), None).state == "unknown"


def test_a_stop_keeps_the_level():
    verdict = verdict_of(examined(EVIDENCE, condition="stopped"), None)
    assert (verdict.state, verdict.level) == ("stopped", Level.WARNING)


def test_the_strongest_sensor_is_the_likeliest_source():
    machine = Machine()
    machine.likeliest_source("de", "", (Finding("evidence", Level.ALARM, "", "inner", 2.0),))
    machine.likeliest_source("other", "", (Finding("evidence", Level.ALARM, "", "outer", 9.0),))
    assert machine.likeliest_source("nde", "", (EVIDENCE,)) == ("de", 2)
    machine.likeliest_source("de", "", ())
    assert machine.likeliest_source("nde", "", (EVIDENCE,)) == ("nde", 1)
