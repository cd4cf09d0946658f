// Turns pointer and key events on a picker (see controls.py) into options for the next live frame.
const PLAY_DURATION_MS = 15_000, MAX_MS_PER_POSITION = 250;

let draggedElement = null, playTimer;

const setOptions = (detail) => dispatchEvent(new CustomEvent("live-options", { detail }));
const findPicker = (event) => event.target.closest?.("[data-picker]");
const readPicker = (element) => JSON.parse(element.dataset.picker);
const clamp = (index, count) => Math.max(0, Math.min(index, count - 1));

function getIndex(element, event) {
  const { count, columnCount } = readPicker(element), box = element.getBoundingClientRect();
  const rowCount = Math.ceil(count / columnCount);
  const column = Math.floor(((event.clientX - box.x) / box.width) * columnCount);
  const row = Math.floor(((event.clientY - box.y) / box.height) * rowCount);
  return clamp(clamp(row, rowCount) * columnCount + clamp(column, columnCount), count);
}

function selectCell(element, index) {
  const { option, options, tab } = readPicker(element);
  clearInterval(playTimer);
  setOptions({ ...options, [option]: index, is_playing: 0 });
  if (tab) [...document.querySelectorAll("[role=tab]")].find((e) => e.textContent === tab)?.click();
}

function togglePlay(button) {
  clearInterval(playTimer);
  if (button.ariaPressed === "true") return setOptions({ is_playing: 0 });
  const { count, start } = JSON.parse(button.dataset.play), startTime = performance.now();
  const msPerPosition = Math.min(PLAY_DURATION_MS / count, MAX_MS_PER_POSITION);
  const advance = () => {
    const position = clamp(start + Math.floor((performance.now() - startTime) / msPerPosition), count);
    const isPlaying = position < count - 1 && document.querySelector("[data-play]") !== null;
    if (!isPlaying) clearInterval(playTimer);
    setOptions({ position, is_playing: Number(isPlaying) });
  };
  playTimer = setInterval(advance, Math.max(msPerPosition, 50));
  advance();
}

addEventListener("pointerdown", (event) => {
  // Other pickers only take clicks, so that a finger can scroll the page over them.
  draggedElement = event.target.closest?.(".window-image[data-picker]");
  if (draggedElement) selectCell(draggedElement, getIndex(draggedElement, event));
});
addEventListener("pointermove", (event) => {
  if (event.buttons && draggedElement) selectCell(draggedElement, getIndex(draggedElement, event));
});
addEventListener("click", (event) => {
  const element = findPicker(event);
  if (element) selectCell(element, getIndex(element, event));
  else if (event.target.matches?.("[data-play]")) togglePlay(event.target);
  else if (event.target.matches?.("[data-live-options]")) clearInterval(playTimer);
});
addEventListener("keydown", (event) => {
  const element = findPicker(event);
  if (!element) return;
  const { selected, count, columnCount, tab } = readPicker(element);
  const arrows = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount };
  const offset = (tab ? { Enter: 0, " ": 0 } : arrows)[event.key];
  if (offset === undefined) return;
  event.preventDefault();
  const newIndex = clamp((selected ?? 0) + offset, count);
  // A second key press can arrive before the frame for the first one.
  element.dataset.picker = JSON.stringify({ ...readPicker(element), selected: newIndex });
  selectCell(element, newIndex);
});

export default function () {}
