"""Records what LangGraph streams for the graph in desk.rs. Run it with langgraph==1.3.6 to remake langgraph.json."""

import json
import operator
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

MODES = ["values", "updates", "custom", "tasks", "checkpoints", "debug", "messages", "tools"]
ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32}")


class Model(BaseChatModel):
    """Streams the same words every time."""

    message: str
    words: list[str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return generate_from_stream(self._stream())

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        for place, word in enumerate(self.words, 1):
            position: Literal["last"] | None = "last" if place == len(self.words) else None
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=self.message, chunk_position=position))


class Topic(TypedDict):
    topic: str


class Verdict(TypedDict):
    verdict: str


class Review(Topic, Verdict):
    pass


class Desk(Review):
    log: Annotated[list[str], operator.add]


@tool
def count(word: str) -> int:
    """Counts letters."""
    if not word:
        raise ValueError("no word")
    return len(word)


def draft(state: Topic) -> dict[str, Any]:
    get_stream_writer()({"progress": 1})
    Model(message="m1", words=["About ", state["topic"]]).invoke("")
    count.invoke({"type": "tool_call", "name": "count", "id": "c1", "args": {"word": state["topic"]}})
    with suppress(ValueError):
        count.invoke({"type": "tool_call", "name": "count", "id": "c2", "args": {"word": ""}})
    return {"log": ["drafted"]}


def check(state: Topic) -> Verdict:
    get_stream_writer()("checking")
    Model(message="m2", words=["Fine"]).invoke("")
    return {"verdict": f"{state['topic']} is fine"}


def approve(state: Verdict) -> dict[str, Any]:
    return {"log": [interrupt(state["verdict"])]}


def desk() -> Any:
    review = StateGraph(Review, input_schema=Topic, output_schema=Verdict).add_node(check).add_edge(START, "check")
    graph = StateGraph(Desk, input_schema=Topic).add_node(draft).add_node(approve)
    graph.add_node("review", review.compile(), input_schema=Topic)
    graph.add_edge(START, "draft").add_edge("draft", "review").add_edge("review", "approve")
    return graph.compile(checkpointer=InMemorySaver()).with_config(
        {"configurable": {"thread_id": "t"}, "metadata": {"user": "ann"}}
    )


def plain(value: Any) -> Any:
    if getattr(value, "type", None) == "tool":
        return int(value.content)
    return value.model_dump() if hasattr(value, "model_dump") else {"id": value.id, "value": value.value}


def both_calls(stream: Any, **options: Any) -> list[Any]:
    """A run that pauses and its resume, with every id as `#` and no times."""
    config = {"configurable": {"thread_id": "t"}}
    calls = [list(stream(start, config, **options)) for start in [{"topic": "tea"}, Command(resume="approved")]]
    text = ID.sub("#", json.dumps(calls, default=plain))
    return list(json.loads(text, object_hook=lambda entries: {k: v for k, v in entries.items() if k != "timestamp"}))


def main() -> None:
    warnings.simplefilter("ignore")
    desk_once = desk()
    recorded = {
        "v2": both_calls(desk().stream, stream_mode=MODES, subgraphs=True, version="v2"),
        "v1 one": both_calls(desk().stream, stream_mode="values"),
        "v1 several": both_calls(desk().stream, stream_mode=["updates", "custom"]),
        "v1 subgraphs": both_calls(desk().stream, stream_mode="updates", subgraphs=True),
        "v1 both": both_calls(desk().stream, stream_mode=["updates", "custom"], subgraphs=True),
        "v1 invoke": both_calls(lambda *call: [desk_once.invoke(*call, output_keys=["verdict", "log"])]),
        "v3": both_calls(desk().stream_events, version="v3"),
    }
    lines = [
        json.dumps({"stream": name, "call": call, "part": part})
        for name, calls in recorded.items()
        for call, parts in enumerate(calls)
        for part in parts
    ]
    Path(__file__).with_name("langgraph.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
