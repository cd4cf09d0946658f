// Sends the drawing to the live route and paints the response. One request is in flight at a time,
// and changes made meanwhile are merged into the next, so a slow server never builds a queue.
const RESPONSE_TIMEOUT_MS = 10_000;
const MIN_RECONNECT_MS = 500, MAX_RECONNECT_MS = 4000;

const views = new Map(); // the data of each mounted view, by its component's element
const options = {};
const paintedContent = new WeakMap(); // by HTML slot or Vega view
let socket = null, reconnectMs = MIN_RECONNECT_MS;
let isInFlight = false, isOutdated = false, isUrgent = false;
let sendTimer, responseTimer, lastSendTime = 0, intervalMs = 0, requestLoadId;

// Transport

function connect() {
  const url = new URL([...views.values()].at(-1).path, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.onopen = () => requestFrame();
  socket.onmessage = (event) => handleResponse(JSON.parse(event.data));
  socket.onclose = disconnect;
}

function disconnect() {
  socket.onclose = socket.onmessage = null;
  socket.close();
  clearTimeout(responseTimer);
  isInFlight = false;
  window.activeCanvas?.requestRerun();
  setTimeout(() => ((socket = null), requestFrame()), reconnectMs);
  reconnectMs = Math.min(2 * reconnectMs, MAX_RECONNECT_MS);
}

// An urgent request, as at pen-up, does not wait for the server's frame interval.
function requestFrame(urgent = true) {
  isOutdated = true;
  isUrgent ||= urgent;
  sendRequest();
}

function sendRequest() {
  clearTimeout(sendTimer);
  if (!isOutdated || isInFlight || !views.size) return;
  if (!socket) return connect();
  if (socket.readyState > WebSocket.OPEN) return window.activeCanvas?.requestRerun();
  if (socket.readyState < WebSocket.OPEN) return;
  const delayMs = isUrgent ? 0 : lastSendTime + intervalMs - performance.now();
  if (delayMs > 0) return void (sendTimer = setTimeout(sendRequest, delayMs));

  const { token, drawingName } = [...views.values()].at(-1);
  const canvas = window.activeCanvas?.drawingName === drawingName ? window.activeCanvas : null;
  const request = {
    token,
    view_keys: [...views.values()].map((view) => view.viewKey),
    strokes: canvas?.getStrokes(),
    is_pen_down: canvas?.isPenDown(),
    options,
  };
  socket.send(JSON.stringify(request));
  requestLoadId = window.activeCanvas?.loadId;
  [isInFlight, isOutdated, isUrgent, lastSendTime] = [true, false, false, performance.now()];
  responseTimer = setTimeout(disconnect, RESPONSE_TIMEOUT_MS); // Wi-Fi can fail without a close
}

function handleResponse(response) {
  clearTimeout(responseTimer);
  [isInFlight, intervalMs, reconnectMs] = [false, response.interval_ms, MIN_RECONNECT_MS];
  // If the server has since replaced the drawing, as for Undo, this frame shows the previous one.
  const isStale = requestLoadId !== window.activeCanvas?.loadId;
  isOutdated ||= isStale || Boolean(response.is_dropped);
  if (response.needs_rerun) window.activeCanvas?.requestRerun();
  sendRequest(); // first, so that the server renders the next frame while this one is painted
  if (isStale) return;
  for (const [viewKey, patches] of Object.entries(response.patches ?? {})) {
    for (const [slotName, patch] of Object.entries(patches)) {
      const slot = findSlot(viewKey, slotName);
      if (slot) paintSlot(slot, patch);
    }
  }
}

// Painting

// Returns an HTML element, a Vega view, or null if the slot is not on the page yet.
function findSlot(viewKey, slotName) {
  const mark = document.querySelector(`.st-key-live_chart_${viewKey}_${slotName} .role-mark > *`);
  // Streamlit does not expose a chart's view, but Vega links each SVG element to its scene graph.
  const chartView = mark?.__data__.mark.group.context.dataflow;
  if (chartView) return chartView;
  return document.querySelector(`[data-live-view="${viewKey}"][data-live-slot="${slotName}"]`);
}

function paintSlot(slot, patch) {
  if (Array.isArray(patch)) {
    slot.data("source", patch).runAsync();
  } else if (paintedContent.get(slot) !== patch) {
    const template = Object.assign(document.createElement("template"), { innerHTML: patch });
    morphChildren(slot, template.content);
  }
  paintedContent.set(slot, patch);
}

// Updates nodes in place, so that images do not flicker and buttons keep the focus.
function morphChildren(parent, source) {
  const sourceNodes = [...source.childNodes];
  while (parent.childNodes.length > sourceNodes.length) parent.lastChild.remove();
  sourceNodes.forEach((sourceNode, index) => {
    const node = parent.childNodes[index];
    if (!node) return parent.append(sourceNode);
    if (node.isEqualNode(sourceNode)) return;
    if (node.nodeName !== sourceNode.nodeName || !node.attributes) return node.replaceWith(sourceNode);
    for (const name of node.getAttributeNames()) {
      if (!sourceNode.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of sourceNode.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    morphChildren(node, sourceNode);
  });
}

// Streamlit fills a slot from the session's copy of the drawing, which can lack the last strokes.
const lastSeenContent = new Map();
function requestFrameIfSlotReplaced() {
  for (const { viewKey, slotNames } of views.values()) {
    for (const slotName of slotNames) {
      const slot = findSlot(viewKey, slotName), slotId = `${viewKey} ${slotName}`;
      const content = slot?.runAsync ? slot.data("source")[0] : slot; // a row, or an element
      if (!content || content === lastSeenContent.get(slotId)) continue;
      lastSeenContent.set(slotId, content);
      if (content !== paintedContent.get(slot)?.[0]) requestFrame();
    }
  }
}

// Events

function setOptions(newOptions) {
  Object.assign(options, newOptions);
  requestFrame(false);
}

new MutationObserver(requestFrameIfSlotReplaced).observe(document.body, {
  subtree: true, childList: true, attributeFilter: ["d"],
});
addEventListener("drawing-change", () => requestFrame(!window.activeCanvas.isPenDown()));
addEventListener("live-options", (event) => setOptions(event.detail));
addEventListener("click", (event) => {
  const element = event.target.closest?.("[data-live-options]");
  if (element) setOptions(JSON.parse(element.dataset.liveOptions));
});

export default function ({ data, parentElement }) {
  views.delete(parentElement); // the last entry has the current token
  views.set(parentElement, data);
  requestFrame();
  return () => views.delete(parentElement);
}
