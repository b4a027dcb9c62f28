"""Print langgraph.json: what LangGraph's InMemoryStore answers to a set of searches and listings."""

import json
from collections.abc import Sequence
from typing import Any

from langgraph.store.memory import InMemoryStore

FIELDS = ["text", "parts[*].text", "parts[-1].note", "author.*"]

# In order of namespace and key, because LangGraph answers in order of insertion.
ITEMS: list[tuple[list[str], str, dict[str, Any]]] = [
    (["docs"], "a", {"n": 1, "text": "x", "tags": ["p", "q"], "author": {"name": "yyz", "city": "z"}}),
    (["docs", "new"], "b", {"n": 2.0, "text": "xxy", "tags": ["p"], "flag": None}),
    (["docs", "new", "v1"], "c", {"n": 3.5, "parts": [{"text": "y"}, {"text": "xzz", "note": "xyyy"}]}),
    (["docs", "old", "v1"], "d", {"n": -4, "tags": [1, 5], "flag": True}),
    (["docsx"], "e", {"n": 2, "text": "xyzzz", "author": {"name": "xxxxz"}}),
    (["users", "ada", "v1"], "f", {"n": 10, "text": "yyyyz", "flag": False}),
]
FILTERS: list[dict[str, Any]] = [
    *({"n": {operator: 2}} for operator in ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]),
    {},
    {"n": 2},
    {"n": "2"},
    {"n": {"$gt": 1, "$lt": 10}},
    {"n": 2, "text": "xxy"},
    {"flag": None},
    {"flag": True},
    {"flag": {"$ne": None}},
    {"tags": ["p"]},
    {"tags": "p"},
    {"tags": [{"$ne": "p"}, 5.0]},
    {"author": {}},
    {"author": {"name": "yyz"}},
    {"author": {"$eq": {"name": "yyz"}}},
    {"author": {"$eq": {"name": "xxxxz"}}},
    {"author.name": "yyz"},
]
SEARCHES: list[dict[str, Any]] = [
    *({"prefix": [], "filter": conditions} for conditions in FILTERS),
    *({"prefix": prefix} for prefix in [["docs"], ["docs", "new"], ["doc"], ["*"]]),
    *({"prefix": [], "query": query} for query in ["x", "y", "xz", ""]),
    {"prefix": [], "offset": 2, "limit": 3},
    {"prefix": [], "limit": 0},
    {"prefix": [], "query": "x", "offset": 1, "limit": 2},
    {"prefix": ["docs"], "query": "y", "filter": {"n": {"$lt": 3}}},
]
LISTINGS: list[dict[str, Any]] = [
    *({"max_depth": depth} for depth in range(5)),
    *({"prefix": prefix} for prefix in [["docs"], ["*", "new"], ["docs", "*", "v1"], ["docs", "*"], ["none"]]),
    *({"suffix": suffix} for suffix in [["v1"], ["new", "*"], ["*", "*"]]),
    {"suffix": ["v1"], "max_depth": 1},
    {"prefix": ["docs", "old"], "max_depth": 1},
    {"prefix": ["docs"], "suffix": ["v1"], "max_depth": 2},
    {"max_depth": 2, "offset": 1, "limit": 3},
]


def embed(texts: Sequence[str]) -> list[list[float]]:
    """Count three letters."""
    return [[float(text.count(letter)) for letter in "xyz"] for text in texts]


def search(store: InMemoryStore, case: dict[str, Any]) -> list[tuple[str, float | None]]:
    """Give the key and score of each result."""
    options = {name: value for name, value in case.items() if name != "prefix"}
    return [(item.key, item.score) for item in store.search(tuple(case["prefix"]), **options)]


def main() -> None:
    """Print one case a line."""
    store = InMemoryStore(index={"dims": 3, "embed": embed, "fields": FIELDS})
    for namespace, key, value in ITEMS:
        store.put(tuple(namespace), key, value)
    sections: dict[str, list[Any]] = {
        "fields": FIELDS,
        "items": ITEMS,
        "searches": [(case, search(store, case)) for case in SEARCHES],
        "listings": [(case, store.list_namespaces(**case)) for case in LISTINGS],
    }
    blocks = (f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in sections.items())
    print("{\n" + ",\n".join(blocks) + "\n}")


if __name__ == "__main__":
    main()
