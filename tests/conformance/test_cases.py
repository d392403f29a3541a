"""nbtoolkit does what the recording says, and the recording says what the real host does."""

import pytest

import nbtoolkit
from conformance.cases import TOPICS
from conformance.outcomes import steady
from conformance.record import recorded

every_case = pytest.mark.parametrize(
    ("topic", "name"), [(topic, name) for topic, cases in TOPICS.items() for name in cases]
)


@every_case
def test_nbtoolkit_matches_the_recording(topic, name, model_server):
    nbtoolkit.data.clear()
    assert steady(TOPICS[topic][name].on_nbtoolkit(model_server)) == recorded(topic)[name]


@pytest.mark.host
@every_case
def test_the_recording_is_current(topic, name, host):
    assert steady(TOPICS[topic][name].on_host(host)) == recorded(topic)[name]


@pytest.mark.parametrize("topic", TOPICS)
def test_every_recorded_case_is_still_run(topic):
    assert recorded(topic)
    assert recorded(topic).keys() == TOPICS[topic].keys()
