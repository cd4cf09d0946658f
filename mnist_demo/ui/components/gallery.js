// A grid of buttons with a roving tabindex: Tab reaches one button, and arrow keys move the focus.
export default function ({ data, parentElement, setTriggerValue }) {
  const grid = parentElement.querySelector(".grid");
  grid.style.cssText = data.style;
  // Buttons are reused across reruns, so that they keep the focus.
  while (grid.children.length > data.cells.length) grid.lastChild.remove();
  const buttons = data.cells.map((cell, index) => {
    const button = grid.children[index] ?? grid.appendChild(document.createElement("button"));
    button.textContent = cell.text;
    if (cell.tag) button.appendChild(document.createElement("mark")).textContent = cell.tag;
    button.title = button.ariaLabel = cell.description;
    button.className = cell.css_class;
    button.style.cssText = cell.style;
    button.disabled = cell.id === null;
    button.ariaPressed = !button.disabled && cell.id === data.selectedId;
    button.onclick = () => setTriggerValue("clicked", cell.id);
    return button;
  });

  const setTabStop = (target) =>
    buttons.forEach((button) => (button.tabIndex = button === target ? 0 : -1));
  const selectedButton = grid.querySelector("[aria-pressed=true]");
  setTabStop(grid.querySelector(":focus") ?? selectedButton ?? grid.querySelector(":enabled"));
  grid.onkeydown = (event) => {
    const columnCount = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const offsets = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount };
    const offset = offsets[event.key];
    if (!offset || event.altKey || event.metaKey) return;
    event.preventDefault();
    buttons[buttons.indexOf(event.target) + offset]?.focus();
    setTabStop(grid.querySelector(":focus"));
  };
}
