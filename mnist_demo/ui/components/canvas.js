// Records the strokes that the canvas component paints, which reports nothing during a stroke.
// live.js reads them through `window.activeCanvas`. The session gets them only when it needs them:
// before the user operates any widget, whose rerun then carries them too.
const MAX_LOCALLY_CLEARED_STROKES = 20;
const MIN_POINT_DISTANCE = 1.5, MAX_SEGMENT_LENGTH = 8; // in stroke coordinates

// The component has no option to fill its frame, or to hide the toolbar that intercepts strokes.
const stylesheet = new CSSStyleSheet();
stylesheet.replaceSync(`
  .dc-toolbar { display: none !important; }
  .dc-root, .dc-scroll, .dc-container, .canvas-container, canvas {
    width: 100cqw !important; height: 100cqh !important; outline: none !important;
  }`);

const drawings = new Map(); // by name; they outlive a page switch and the server's session
let active = null; // the mounted canvas: {frame, data, drawing, setStateValue}
let pen = null; // the unfinished stroke: {pointerId, positions, width, is_eraser}
let lastStrokeId = 0, isSynced = true, hasRequestedRerun = true;

// Pointer events

const getDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const getMidpoint = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

// Returns the curve that the canvas paints: quadratic Bezier segments between midpoints.
function getPenStroke() {
  const { positions, width, is_eraser } = pen, points = [positions[0]];
  for (let index = 1; index < positions.length; index++) {
    const start = points.at(-1), control = positions[index - 1];
    const end = getMidpoint(control, positions[index]);
    if (getDistance(start, end) > MAX_SEGMENT_LENGTH) {
      points.push(getMidpoint(control, getMidpoint(start, end)));
    }
    points.push(end);
  }
  points.push(positions.at(-1));
  const round = (value) => Math.round(10 * value) / 10;
  return { points: points.map((point) => point.map(round)), width, is_eraser };
}

function getPosition(event) {
  const box = active.frame.getBoundingClientRect(), { size, maxCoordinate } = active.data;
  return [(event.clientX - box.x) / box.width, (event.clientY - box.y) / box.height].map(
    (fraction, axis) => Math.max(-maxCoordinate, Math.min(fraction * size[axis], maxCoordinate)),
  );
}

function startStroke(event) {
  const isOnCanvas = active?.frame.contains(event.target) && event.composedPath()[0].matches(".upper-canvas");
  if (!isOnCanvas || !event.isPrimary || event.button !== 0) return;
  const pointCount = getStrokes().reduce((count, stroke) => count + stroke.points.length, 0);
  if (pointCount > active.data.maxPointCount) return; // the server already reports the limit
  pen = { pointerId: event.pointerId, positions: [getPosition(event)], ...active.data.pen };
}

function extendStroke(event) {
  if (event.pointerId !== pen?.pointerId) return;
  const position = getPosition(event);
  if (getDistance(position, pen.positions.at(-1)) < MIN_POINT_DISTANCE) return;
  if (event.shiftKey && pen.positions.length > 1) pen.positions.pop(); // a straight line
  pen.positions.push(position);
  dispatchEvent(new Event("drawing-change"));
}

function finishStroke(event) {
  if (event.pointerId !== pen?.pointerId) return;
  const { drawing, data } = active;
  drawing.newStrokes.push({ ...getPenStroke(), id: ++lastStrokeId });
  isSynced = hasRequestedRerun = false;
  pen = null;
  dispatchEvent(new Event("drawing-change"));
  if (data.rerunOnStroke || drawing.staleLoadId === drawing.loadId) syncWithFragment();
}

// Transport

function getStrokes() {
  const { loadedStrokes, newStrokes } = active.drawing;
  return [...loadedStrokes, ...newStrokes, ...(pen ? [getPenStroke()] : [])];
}

function takeUpdates() {
  isSynced = true;
  const entries = [...drawings].map(([name, drawing]) => [name, {
    drawing_id: drawing.id,
    strokes: drawing.newStrokes,
    stale_load_id: drawing.staleLoadId,
    clear_id: drawing.clearId,
    cleared_strokes: drawing.clearedStrokes,
  }]);
  return Object.fromEntries(entries);
}

// Joins the rerun of the widget that the user is operating, or else reruns the whole page.
function syncWithPage() {
  if (!isSynced) window.sendDrawingUpdates(takeUpdates());
}

function syncWithFragment() {
  if (!isSynced) active.setStateValue("updates", takeUpdates());
}

// Reruns the page, at most once per change, if the live route cannot update it.
function requestRerun() {
  if (pen || hasRequestedRerun) return;
  hasRequestedRerun = true;
  window.sendDrawingUpdates(takeUpdates());
}

// Adopts the strokes that the server has loaded into the canvas, and keeps those it has not seen.
function loadDrawing(drawing, data) {
  if (drawing.id === data.drawingId) {
    drawing.newStrokes = drawing.newStrokes.filter((stroke) => stroke.id > data.lastStrokeId);
  } else {
    // The server restarted or dropped the session, so every stroke is new to it.
    const strokes = [...drawing.loadedStrokes, ...drawing.newStrokes];
    drawing.newStrokes = strokes.map((stroke) => ({ ...stroke, id: ++lastStrokeId }));
    drawing.clearId = 0;
  }
  const isCleared = drawing.clearId > data.lastStrokeId; // while this load was on its way
  Object.assign(drawing, { id: data.drawingId, loadId: data.loadId });
  drawing.loadedStrokes = isCleared ? [] : data.strokes;
  // The screen now shows only `data.strokes`. If that is wrong, the server must load again.
  drawing.staleLoadId = isCleared || drawing.newStrokes.length || pen ? data.loadId : null;
  if (drawing.staleLoadId && !pen) active.setStateValue("updates", takeUpdates());
  hasRequestedRerun = false;
  dispatchEvent(new Event("drawing-change"));
}

// A class presses Clear about as often as it draws a stroke, so a rerun for each would limit its size.
function canClearLocally() {
  const { drawing, data } = active, strokeCount = drawing.newStrokes.length;
  return !data.rerunOnClear && !pen && !drawing.staleLoadId && !drawing.loadedStrokes.length
    && strokeCount > 0 && strokeCount <= MAX_LOCALLY_CLEARED_STROKES;
}

async function clearLocally() {
  const { drawing, frame } = active, clearedStrokes = drawing.newStrokes;
  Object.assign(drawing, { clearedStrokes, newStrokes: [], clearId: ++lastStrokeId });
  isSynced = hasRequestedRerun = false;
  dispatchEvent(new Event("drawing-change"));
  // Undo is the component's only way to remove strokes without a rerun. It is asynchronous.
  const undoButton = findCanvasRoot(frame).querySelector("[aria-label='Undo']");
  for (let index = 0; index < clearedStrokes.length; index++) {
    if (index) await new Promise((resolve) => setTimeout(resolve));
    if (pen || drawing.newStrokes.length) { // too late: let the server repaint the canvas
      drawing.staleLoadId = drawing.loadId;
      return pen || syncWithPage();
    }
    undoButton.click();
  }
}

function handleClick(event) {
  if (active && event.target.closest?.(".st-key-clear_canvas button") && canClearLocally()) {
    event.stopPropagation();
    clearLocally();
  } else {
    syncBeforeWidget(event);
  }
}

function handlePointerUp(event) {
  if (pen) finishStroke(event);
  // A button acts on the click, and waiting for that saves a rerun.
  else if (!event.target.closest?.(".stButton, .stPopover")) syncBeforeWidget(event);
}

function syncBeforeWidget(event) {
  if (!event.target.closest?.("[class*='_canvas_frame_'], [data-live-slot]")) syncWithPage();
}

const listeners = {
  pointerdown: startStroke,
  pointermove: extendStroke,
  pointerup: handlePointerUp,
  pointercancel: finishStroke,
  click: handleClick,
  keydown: syncWithPage,
  popstate: syncWithPage,
};
for (const [type, listener] of Object.entries(listeners)) addEventListener(type, listener, true);

function findCanvasRoot(frame) {
  const hosts = [...frame.querySelectorAll("div")];
  return hosts.find((host) => host.shadowRoot?.querySelector(".dc-root"))?.shadowRoot;
}

function applyStylesheet(frame) {
  const root = findCanvasRoot(frame);
  if (root) root.adoptedStyleSheets = [stylesheet];
  else if (frame.isConnected) requestAnimationFrame(() => applyStylesheet(frame));
}

export default function ({ data, parentElement, setStateValue }) {
  const frame = parentElement.host.closest("[class*='_canvas_frame_']");
  const { drawingName, loadId } = data;
  if (!drawings.has(drawingName)) {
    drawings.set(drawingName, { loadedStrokes: [], newStrokes: [] });
  }
  const drawing = drawings.get(drawingName), isMounting = active?.parentElement !== parentElement;
  if (active?.drawing !== drawing) pen = null;
  active = { parentElement, frame, data, drawing, setStateValue };
  window.activeCanvas = {
    drawingName, loadId, getStrokes, requestRerun, isPenDown: () => pen !== null,
  };
  applyStylesheet(frame);
  if (isMounting || drawing.loadId !== loadId) loadDrawing(drawing, data);
  else if (data.rerunOnStroke && !pen) syncWithFragment();
  return () => {
    if (active?.parentElement === parentElement) active = pen = window.activeCanvas = null;
  };
}
