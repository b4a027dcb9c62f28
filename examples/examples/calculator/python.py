"""The agent of LangGraph's quickstart, with its loop wired by hand. `main.rs` is the same program in Rust."""

import operator
from typing import Annotated

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@tool
def multiply(a: int, b: int) -> int:
    """Multiplies two numbers."""
    return a * b


class State(MessagesState):
    calls: Annotated[int, operator.add]


script = FakeMessagesListChatModel(
    responses=[
        AIMessage("", tool_calls=[{"id": "1", "name": "add", "args": {"a": 3, "b": 4}}]),
        AIMessage("", tool_calls=[{"id": "2", "name": "multiply", "args": {"a": 7, "b": 6}}]),
        AIMessage("It is 42."),
    ]
)


def model(state: State) -> State:
    return {"messages": [script.invoke([SystemMessage("Do arithmetic."), *state["messages"]])], "calls": 1}


builder = StateGraph(State)
builder.add_node(model)
builder.add_node("tools", ToolNode([add, multiply]))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")

output = builder.compile().invoke(State(messages=[HumanMessage("What is (3 + 4) * 6?")], calls=0))
for message in output["messages"]:
    message.pretty_print()
print(output["calls"], "model calls")
