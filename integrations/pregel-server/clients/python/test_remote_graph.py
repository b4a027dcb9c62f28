"""LangGraph's `RemoteGraph` against the server."""

from typing import Any, TypedDict

import httpx
import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command
from langgraph_sdk.client import SyncLangGraphClient

from conftest import Server
from test_sdk import ENDLESS, Breaking

THREAD: RunnableConfig = {"configurable": {"thread_id": "t"}}


def remote(server: Server, name: str) -> Any:
    return RemoteGraph(name, sync_client=server.client)


def test_it_invokes_streams_and_draws(server: Server) -> None:
    doubler = remote(server, "doubler")
    assert doubler.invoke({"a": "foo"})["b"] == "foofoo"
    assert list(doubler.stream({"a": "x"}, {"tags": ["test"], "recursion_limit": 5})) == [{"double": {"b": "xx"}}]
    assert "review -.-> pay" in remote(server, "approval").get_graph().draw_mermaid()
    with pytest.raises(RemoteException, match="nothing to count"):
        remote(server, "counter").invoke({"to": 0})


def test_it_pauses_resumes_and_forks(server: Server) -> None:
    approval = remote(server, "approval")
    assert approval.invoke({"order": "A7", "amount": 120}, THREAD)["__interrupt__"][0]["value"] == "Refund $120 for A7?"
    paused = approval.get_state(THREAD)
    assert paused.next == ("review",)
    assert approval.invoke(Command(resume={paused.interrupts[0].id: False}), THREAD)["approved"] is False

    history = list(approval.get_state_history(THREAD))
    assert [state.next for state in history] == [(), ("decline",), ("review",), ("__start__",)]
    fork = approval.update_state(history[2].config, {"amount": 20})
    assert approval.get_state(fork).parent_config == history[2].config
    assert approval.invoke(None, fork)["outcome"] == "Refunded $20 for A7."


def test_it_sees_inside_subgraphs(server: Server) -> None:
    returns = remote(server, "returns")
    parts = returns.stream({"order": "B2", "items": 3}, THREAD, stream_mode="values", subgraphs=True)
    assert {namespace[0].split(":")[0] for namespace, _ in parts if namespace} == {"refund"}
    assert returns.get_state(THREAD, subgraphs=True).tasks[0].state.next == ("review",)
    assert returns.get_state(returns.get_state(THREAD).tasks[0].state).values["amount"] == 120
    assert returns.invoke(Command(resume=True), THREAD)["outcome"] == "Refunded $120 for B2."


def test_it_learns_of_a_cancellation(server: Server) -> None:
    parts = remote(server, "counter").stream(ENDLESS, THREAD, stream_mode="values")
    assert next(parts)["to"] == 1
    server.client.runs.cancel("t", server.client.runs.list("t")[0]["run_id"])
    with pytest.raises(RemoteException, match="Cancelled"):
        list(parts)


def test_it_reconnects(server: Server) -> None:
    transport = Breaking()
    client = SyncLangGraphClient(httpx.Client(base_url=server.url, transport=transport, timeout=120))
    counts = RemoteGraph("counter", sync_client=client).stream({"to": 8}, THREAD, stream_mode="custom")
    assert list(counts) == list(range(1, 9))
    assert transport.breaks >= 1


def test_it_is_a_node_of_a_python_graph(server: Server) -> None:
    class Input(TypedDict):
        a: str

    class State(Input):
        b: str

    parent: Any = StateGraph(State)
    parent.add_node("doubler", remote(server, "doubler"), input_schema=Input).add_edge(START, "doubler")
    assert parent.compile().invoke({"a": "ab"}) == {"a": "ab", "b": "abab"}
