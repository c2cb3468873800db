"""Holds the events to OpenLineage's own client, whose classes are generated from its schema."""

from openlineage.client.event_v2 import InputDataset, Job, Run, RunEvent, RunState
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
from openlineage.client.serde import Serde

from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.receivers import HttpReceiver


def written_by_the_client(event):
    """Its classes refuse a field that is missing or unknown, and fill in their schemas' URLs."""

    def dataset(namespace, name, inputFacets):
        sent = inputFacets["dataQualityAssertions"]
        assertions = [quality.Assertion(**assertion) for assertion in sent["assertions"]]
        facet = quality.DataQualityAssertionsDatasetFacet(assertions, producer=sent["_producer"])
        return InputDataset(namespace, name, inputFacets={"dataQualityAssertions": facet})

    return RunEvent(
        eventType=RunState(event["eventType"]),
        eventTime=event["eventTime"],
        producer=event["producer"],
        run=Run(**event["run"]),
        job=Job(**event["job"]),
        inputs=[dataset(**sent) for sent in event.get("inputs", ())],
    )


def without_blanks(value):
    if isinstance(value, list):
        return list(map(without_blanks, value))
    if isinstance(value, dict):
        return {k: without_blanks(v) for k, v in value.items() if v not in (None, [], {})}
    return value


def test_the_client_would_write_the_same_events(project, source, target):
    create_orders(source, {MARCH_1: 3, MARCH_2: 5})
    create_orders(target, {MARCH_1: 3, MARCH_2: 4})
    with HttpReceiver() as catalogue:
        project.configure(source, target, ORDERS, openlineage=catalogue.url)
        project.run(start=MARCH_1, end=MARCH_2)
    start, end = (request.json for request in catalogue.requests)
    assert len(end["inputs"]) == 1
    for event in (start, end):
        assert without_blanks(Serde.to_dict(written_by_the_client(event))) == without_blanks(event)
