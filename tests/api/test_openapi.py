"""Sends each described operation generated requests, valid and not, and checks the replies.

`BOTQ_EXAMPLES` sets how many for each. The broker has no mail server, and is sent nothing that
could name another machine.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

BOUNDED = settings(
    max_examples=int(os.environ.get("BOTQ_EXAMPLES", "20")),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
# Fields that could send the broker to another machine, and actions that would, or would end it.
OUTWARD_FIELD = re.compile(r"(^|_)(url|uri|host|server|broker|endpoint|address|webhook)s?($|_)")
OUTWARD_ACTIONS = ("webhook", "email", "restart_broker")
# Random text is seldom one of these, and a request that is refused at once tests little.
FITTING = {
    "wait": "1ms",
    "queue": "jobs",
    "queues": ["jobs"],
    "name": "sample",
    "id": 1,
    "batch": 1,
    "import": 1,
    "part": 0,
}


def members(value: Any) -> Iterator[tuple[str, Any]]:
    """Those of every object in a JSON value."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from members(inner)


def is_outward(value: Any) -> bool:
    return any(
        OUTWARD_FIELD.search(name) or inner in OUTWARD_ACTIONS for name, inner in members(value)
    )


def replaced(value: Any, fields: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {name: fields.get(name, replaced(inner, fields)) for name, inner in value.items()}
    return [replaced(inner, fields) for inner in value] if isinstance(value, list) else value


def prepared(schema: Any) -> Any:
    """With spans and times generated as such, since the description gives them as plain text."""
    if isinstance(schema, list):
        return [prepared(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    if "30s" in schema.get("examples", []):
        return schema | {"pattern": "^[0-9]{1,9}(ms|s|m|h|d)$"}
    return {name: prepared(inner) for name, inner in schema.items()}


def furnish(broker) -> dict[str, Any]:
    """Makes something for the operations to find, and returns the fields that name it."""
    broker.call("PUT", "/v1/queues/jobs", {})
    broker.call("PUT", "/v1/views/sample", {"filter": {"state": "failed"}})
    table = "id,total\n" + "".join(f"{row},2455.00\n" for row in range(8))
    broker.send("POST", "/v1/queues/jobs/import", table.encode())
    items = broker.call("POST", "/v1/queues/jobs/lock", {"max": 4})["items"]
    verbs = [
        ("fail", {"kind": "business"}),
        ("complete", {"result": 1}),
        ("defer", {"until": "1h"}),
    ]
    for item, (verb, body) in zip(items, verbs, strict=False):
        broker.call("POST", f"/v1/locks/{item['token']}/{verb}", body)
    return FITTING | {"token": items[3]["token"]}


def exercise(operation, broker) -> list[int]:
    """Sends each request as it is, and again aimed at what exists. Returns the statuses."""
    fitting, statuses = furnish(broker), []

    def send(case, fields: dict[str, Any]) -> None:
        parts = {part: getattr(case, part) for part in ["path_parameters", "query", "body"]}
        case = operation.Case(
            headers=case.headers, media_type=case.media_type, **replaced(parts, fields)
        )
        headers = {"Authorization": f"Bearer {broker.admin_token}"}
        response = case.call(broker.http_url, session, headers, timeout=60)
        statuses.append(response.status_code)
        case.validate_response(response, CHECKS)

    @BOUNDED
    @given(
        operation.as_strategy(GenerationMode.POSITIVE)
        | operation.as_strategy(GenerationMode.NEGATIVE)
    )
    def attempt(case) -> None:
        if not is_outward([case.query, case.body]):
            send(case, {"wait": FITTING["wait"]})
            send(case, fitting)

    with requests.Session() as session:
        session.trust_env = False
        attempt()
    return statuses


def test_no_request_causes_a_server_error_or_an_undescribed_reply(start_broker, subtests):
    description = json.loads(start_broker().send("GET", "/openapi.json"))
    schema = schemathesis.openapi.from_dict(prepared(description))
    schema.validate()
    operations = [result.ok() for result in schema.get_all_operations()]
    answered = 0
    for operation in operations:
        # Its own, so that an operation that revokes the token or stops all work spoils no other.
        broker = start_broker()
        with subtests.test(operation.label):
            statuses = exercise(operation, broker)
            assert statuses
            assert broker.process.poll() is None, broker.log()
            answered += 200 in statuses
        broker.kill()
    print(f"{answered} of {len(operations)} operations gave an answer that was no refusal")
    assert answered > len(operations) / 2


def test_what_could_reach_another_machine_is_held_back():
    assert is_outward({"actions": [{"action": "add_item"}, {"url": "x"}]})
    assert is_outward({"actions": [{"action": "email"}]})
    assert is_outward({"source": {"bootstrap_servers": ["x"]}})
    assert not is_outward({"actions": [{"action": "add_item", "queue": "jobs"}], "hours": 1})
