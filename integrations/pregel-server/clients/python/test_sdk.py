"""The Python `langgraph-sdk` against the server."""

import asyncio
from collections.abc import Iterator
from typing import Any

import httpx
import pytest
from langgraph_sdk import get_client
from langgraph_sdk.client import SyncLangGraphClient as Client
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from conftest import Server

REFUND: dict[str, Any] = {"order": "A7", "amount": 120}
ENDLESS = {"to": 1, "pause_ms": 3_600_000}


def values(client: Client, thread: str) -> Any:
    return client.threads.get_state(thread)["values"]


def test_assistants_have_graphs_and_schemas(client: Client) -> None:
    names = {assistant["assistant_id"] for assistant in client.assistants.search()}
    assert names >= {"agent", "approval", "doubler", "weather"}
    schema = client.assistants.get_schemas("doubler")["input_schema"]
    assert schema and schema["required"] == ["a"]
    assert "refund:review" in [node["id"] for node in client.assistants.get_graph("returns", xray=True)["nodes"]]
    assert list(client.assistants.get_subgraphs("returns")) == ["refund"]


def test_runs_wait_stream_and_go_on_in_the_background(client: Client, thread: str) -> None:
    assert client.runs.wait(None, "doubler", input={"a": "foo"}) == {"b": "foofoo"}
    parts = list(client.runs.stream(thread, "doubler", input={"a": "x"}, stream_mode=["values", "updates"]))
    assert [part.event for part in parts] == ["metadata", "updates", "values", "end"]
    run = client.runs.create(thread, "doubler", input={"a": "y"})
    assert client.runs.join(thread, run["run_id"]) == {"b": "yy"}
    assert [run["status"] for run in client.runs.list(thread)] == ["success", "success"]


def test_the_async_client_streams_v2_parts(server: Server) -> None:
    async def stream() -> list[Any]:
        async with get_client(url=server.url, api_key=None) as client:
            question = {"question": "Will it rain?"}
            parts = client.runs.stream(None, "weather", input=question, stream_mode="updates", version="v2")
            return [list(part["data"]) async for part in parts if part["type"] == "updates"]

    assert asyncio.run(stream()) == [["classify"], ["fetch_weather"], ["respond"]]


def test_a_question_is_answered_and_history_forks(client: Client, thread: str) -> None:
    paused: Any = client.runs.wait(thread, "approval", input=REFUND)
    assert paused["__interrupt__"][0]["value"] == "Refund $120 for A7?"
    assert [found["thread_id"] for found in client.threads.search(status="interrupted")] == [thread]
    assert client.runs.wait(thread, "approval", command={"resume": True}) == {"outcome": "Refunded $120 for A7."}

    history = client.threads.get_history(thread)
    assert [state["next"] for state in history] == [[], ["pay"], ["review"], ["__start__"]]
    assert client.threads.get_history(thread, before=history[1]["checkpoint"]) == history[2:]
    fork = client.threads.update_state(thread, {"amount": 20}, checkpoint=history[2]["checkpoint"])
    assert client.runs.wait(thread, "approval", checkpoint=fork["checkpoint"]) == {"outcome": "Refunded $20 for A7."}
    assert client.threads.get_state(thread, history[0]["checkpoint"])["values"] == history[0]["values"]


def test_subgraph_events_name_their_namespace(client: Client, thread: str) -> None:
    order: dict[str, Any] = {"order": "B2", "items": 1}
    parts = client.runs.stream(thread, "returns", input=order, stream_mode="updates", stream_subgraphs=True)
    updates = [(part.event.split(":")[0], *part.data) for part in parts if part.event.startswith("updates")]
    inside = [("updates|refund", "review"), ("updates|refund", "pay")]
    assert updates == [("updates", "look_up"), *inside, ("updates", "refund"), ("updates", "reply")]


def test_an_agents_tokens_arrive_in_both_message_modes(client: Client, thread: str) -> None:
    asked: Any = {"messages": [{"role": "user", "content": "How is it in Oslo?"}]}
    parts: list[Any] = list(
        client.runs.stream(thread, "agent", input=asked, stream_mode=["messages-tuple", "messages"])
    )
    answer = values(client, thread)["messages"][-1]
    tokens = [
        part.data[0]["content"] for part in parts if part.event == "messages" and part.data[0]["id"] == answer["id"]
    ]
    assert len(tokens) > 3 and "".join(tokens) == answer["content"]
    assert [part for part in parts if part.event == "messages/partial"][-1].data[0]["content"] == answer["content"]


def test_a_run_is_cancelled_and_a_busy_thread_rejects(client: Client, thread: str) -> None:
    run = client.runs.create(thread, "counter", input=ENDLESS)["run_id"]
    with pytest.raises(ConflictError):
        client.runs.create(thread, "counter", input={"to": 1}, multitask_strategy="reject")
    client.runs.cancel(thread, run, wait=True)
    assert client.runs.get(thread, run)["status"] == "interrupted"
    assert client.runs.wait(thread, "counter", input={"to": 2}) == {"count": 2}


class Breaking(httpx.HTTPTransport):
    """Breaks each response in the middle of an event, after 700 bytes."""

    breaks = 0

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        response = super().handle_request(request)

        def body() -> Iterator[bytes]:
            left = 700
            for chunk in response.iter_raw():
                yield chunk[:left]
                left -= len(chunk)
                if left <= 0:
                    self.breaks += 1
                    response.close()
                    raise httpx.ReadError("the test broke the connection")

        return httpx.Response(response.status_code, headers=response.headers, content=body())


def test_a_broken_stream_reconnects_without_a_gap(server: Server, thread: str) -> None:
    transport = Breaking()
    client = Client(httpx.Client(base_url=server.url, transport=transport, timeout=120))
    parts = client.runs.stream(thread, "counter", input={"to": 30, "pause_ms": 5}, stream_mode="custom")
    counts: list[Any] = [part.data for part in parts if part.event == "custom"]
    assert counts == list(range(1, 31))
    assert transport.breaks >= 2


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_accepted_runs_survive_a_restart(server: Server, thread: str, stop: str) -> None:
    runs = server.client.runs
    first = runs.create(thread, "counter", input={"to": 40, "pause_ms": 50}, stream_mode="custom")["run_id"]
    second = runs.create(thread, "counter", input={"to": 2})["run_id"]
    counts: Iterator[Any] = (part.data for part in runs.join_stream(thread, first) if part.event == "custom")
    assert 3 in counts
    getattr(server.process, stop)()
    assert server.process.wait() == (0 if stop == "terminate" else -9)

    server.start()
    assert server.client.runs.join(thread, first) == {"count": 40}
    assert server.client.runs.join(thread, second) == {"count": 2}
    steps = server.client.threads.get_history(thread, limit=100, metadata={"run_id": first, "source": "loop"})
    states: list[Any] = [step["values"] for step in reversed(steps)]
    assert [state["count"] for state in states] == list(range(41))


def test_errors_have_their_types_and_name_their_cause(client: Client, thread: str) -> None:
    with pytest.raises(UnprocessableEntityError, match="unknown field `z`"):
        client.runs.create(thread, "doubler", input={"a": "x", "z": 1})
    with pytest.raises(NotFoundError):
        client.threads.get("nobody")
    with pytest.raises(Exception, match="NodeFailed: .*nothing to count"):
        client.runs.wait(thread, "counter", input={"to": 0})


def test_the_store(client: Client) -> None:
    client.store.put_item(["users", "ada"], "tea", {"cups": 3}, ttl=5)
    assert client.store.get_item(["users", "ada"], "tea")["value"] == {"cups": 3}
    assert [item["key"] for item in client.store.search_items(["users"], filter={"cups": 3})["items"]] == ["tea"]
    assert client.store.list_namespaces()["namespaces"] == [["users", "ada"]]
    client.store.delete_item(["users", "ada"], "tea")
    assert client.store.search_items([])["items"] == []
