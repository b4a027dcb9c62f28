// A graph, laid out by dagre, whose nodes can be lit.

import { call, path } from "./api.js";
import { svg } from "./dom.js";
import { Graph, layout } from "./vendor/dagre.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{source: string, target: string, data?: string, conditional?: boolean}} Edge */

/** The width of a character of each monospace label. */
const NODE_CHARACTER = 7.9;
const EDGE_CHARACTER = 6.1;

/** @param {string} id */
function label(id) {
  return id.replace(/__(start|end)__/, "$1").replaceAll(":", " › ");
}

/** A smooth line that starts and ends at the outer points. @param {Point[]} points */
function curve(points) {
  return points.reduce((line, { x, y }, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${line}${index === 0 ? "M" : "L"}${x} ${y}`;
    return `${line}Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  }, "");
}

/**
 * @param {string} name
 * @returns {Promise<{element: Element, light: (states: Map<string, string>) => void}>}
 */
export async function diagram(name) {
  /** @type {{nodes: {id: string}[], edges: Edge[]}} */
  const { nodes, edges } = await call(path(["assistants", name, "graph"], "?xray=true"));
  const graph = new Graph().setGraph({ nodesep: 24, ranksep: 30, marginx: 12, marginy: 8 });
  for (const { id } of nodes) graph.setNode(id, { width: label(id).length * NODE_CHARACTER + 28, height: 32 });
  // dagre leaves room beside a node for an edge to itself, but does not give a usable line for it.
  for (const { source, target, data } of edges) {
    graph.setEdge(source, target, data ? { width: data.length * EDGE_CHARACTER, height: 14, labelpos: "c" } : {});
  }
  layout(graph);

  const lines = edges.map(({ source, target, data, conditional }) => {
    const { points, x, y } = graph.edge(source, target);
    const node = graph.node(source);
    const side = node.x + node.width / 2;
    const d = source === target ? `M${side} ${node.y - 8}c36 -14 36 30 0 16` : curve(points);
    const place =
      source === target ? { x: side + 32 + ((data?.length ?? 0) * EDGE_CHARACTER) / 2, y: node.y } : { x, y };
    const line = svg("path", { d, "marker-end": "url(#arrow)" });
    return svg("g", { class: conditional ? "edge conditional" : "edge" }, line, data && svg("text", place, data));
  });
  const boxes = nodes.map(({ id }) => {
    const { x, y, width, height } = graph.node(id);
    const isTerminal = /__(start|end)__$/.test(id);
    const box = svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: isTerminal ? 16 : 7 });
    return svg(
      "g",
      { class: isTerminal ? "node terminal" : "node", "data-node": id },
      box,
      svg("text", { x, y }, label(id)),
    );
  });
  const head = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  const { width, height } = graph.graph();
  const frame = { class: "diagram", viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": name };
  return {
    element: svg("svg", frame, svg("marker", head, svg("path", { d: "M0 0L8 4L0 8z" })), ...lines, ...boxes),
    light: (states) =>
      nodes.forEach(({ id }, index) => boxes[index]?.setAttribute("data-status", states.get(id) ?? "")),
  };
}
