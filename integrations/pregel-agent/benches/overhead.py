"""Prints the CPU time per turn of pregel-agent and of LangGraph's prebuilt agent, each with a scripted model.

run:  One input and no saver. The model calls a blocking tool N times, once per reply. A turn is a reply and its call.
chat: A thread in memory that has had N turns. A turn is an input, a call, its result and an answer. The next five
      are timed.

Each figure is a median. LangGraph's is that of its faster `version`, through its blocking `invoke`.
"""

import json
import statistics
import subprocess
import time
import uuid
import warnings
from pathlib import Path
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent

Version = Literal["v1", "v2"]
VERSIONS: list[Version] = ["v1", "v2"]
QUESTION, ANSWER = "Add 1 and 2.", "The sum is 3."


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def call() -> AIMessage:
    return AIMessage("", tool_calls=[{"id": uuid.uuid4().hex, "name": "add", "args": {"a": 1, "b": 2}}])


class Scripted(BaseChatModel):
    """Calls `add` until the conversation, with its reply, has a multiple of `length` messages."""

    length: int

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_args: object, **_kwargs: object) -> "Scripted":
        return self

    def _generate(self, messages: list[BaseMessage], *_args: object, **_kwargs: object) -> ChatResult:
        # The system prompt counts in place of the reply.
        reply = call() if len(messages) % self.length else AIMessage(ANSWER)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Agent:
    def __init__(self, length: int, version: Version, saver: InMemorySaver | None = None) -> None:
        self.graph: Any = create_react_agent(
            Scripted(length=length), [add], prompt="Be brief.", checkpointer=saver, version=version
        )

    def ask(self, length: int, earlier: list[BaseMessage]) -> float:
        """Times one input, and checks that the conversation then has this many messages."""
        config = {"recursion_limit": 10_000, "configurable": {"thread_id": "t"}}
        started = time.process_time()
        messages = self.graph.invoke({"messages": [*earlier, HumanMessage(QUESTION)]}, config)["messages"]
        assert (len(messages), messages[-2].content) == (length, "3")
        return time.process_time() - started


def run(turns: int, version: Version) -> list[float]:
    agent = Agent(2 * turns + 2, version)
    return [agent.ask(2 * turns + 2, []) / turns for _ in range(max(1, 200 // turns))]


def chat(turns: int, version: Version) -> list[float]:
    # Each of LangGraph's checkpoints holds the whole list, so it is all one whether the turns were played or given.
    earlier: list[BaseMessage] = []
    for reply in (call() for _ in range(turns - 1)):
        result = ToolMessage("3", name="add", tool_call_id=reply.tool_calls[0]["id"])
        earlier += [HumanMessage(QUESTION), reply, result, AIMessage(ANSWER)]
    samples: list[float] = []
    for _ in range(max(1, 50 // turns)):
        agent = Agent(4, version, InMemorySaver())
        agent.ask(4 * turns, earlier)
        samples += [agent.ask(4 * (turns + turn), []) for turn in range(1, 6)]
    return samples


def main() -> None:
    warnings.filterwarnings("ignore", "create_react_agent has been moved")
    bench = ["cargo", "bench", "--quiet", "--no-default-features", "--bench", "overhead"]
    lines = subprocess.check_output(bench, cwd=Path(__file__).parent).splitlines()
    print("| workload | turns | pregel-agent | LangGraph | ratio |\n|---|---:|---:|---:|---:|")
    for ours in map(json.loads, lines):
        name, turns, seconds = ours["workload"], ours["turns"], ours["seconds"]
        theirs = min(statistics.median({"run": run, "chat": chat}[name](turns, version)) for version in VERSIONS)
        print(f"| {name} | {turns:,} | {seconds * 1e6:,.0f} µs | {theirs * 1e6:,.0f} µs | {theirs / seconds:.0f} |")


if __name__ == "__main__":
    main()
