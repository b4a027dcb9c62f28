// The `doubler` graph in LangGraph.js.

import { Annotation, START, StateGraph } from "@langchain/langgraph";

export const graph = new StateGraph(Annotation.Root({ a: Annotation(), b: Annotation() }))
  .addNode("double", (/** @type {{a: string}} */ { a }) => ({ b: a.repeat(2) }))
  .addEdge(START, "double")
  .compile();
