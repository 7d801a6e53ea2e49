// Zooming and moving the map, highlighting a class on it, and naming the thumbnail under the pointer.
const viewport = find("#viewport");
const tiles = find("#tiles");
const inspector = find("#inspector");
// Sides of a tile, in pixels.
const MAX_TILE = 160;
const MIN_FIRST_TILE = 36;  // at first on a narrow screen, so that a finger can hit one
let inspected;
let isDragging = false;
let pinch;

// Scale the map, but not below the viewport's width. The point (x, y) of the window stays in place.
function zoom(factor, x, y) {
  const before = tiles.getBoundingClientRect();
  const width = Math.max(Math.min(before.width * factor, MAX_TILE * tiles.dataset.columns), viewport.clientWidth);
  tiles.style.width = width > viewport.clientWidth ? `${width}px` : "";
  const after = tiles.getBoundingClientRect();
  const scale = after.width / before.width;
  viewport.scrollBy(after.left + (x - before.left) * scale - x, after.top + (y - before.top) * scale - y);
}

function zoomAtCenter(factor) {
  const box = viewport.getBoundingClientRect();
  zoom(factor, box.left + box.width / 2, box.top + box.height / 2);
}

for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = () => zoomAtCenter(button.dataset.zoom);

// A pinch on a touchpad arrives as the wheel with Ctrl.
viewport.addEventListener("wheel", event => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 100), event.clientX, event.clientY);
}, { passive: false });

// A pinch zooms around the point at which it began.
const gapOf = ([one, other]) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
viewport.addEventListener("touchstart", ({ touches: [one, other] }) => {
  if (!other) return;
  pinch = { gap: gapOf([one, other]), x: (one.clientX + other.clientX) / 2, y: (one.clientY + other.clientY) / 2 };
});
viewport.addEventListener("touchmove", event => {
  if (event.touches.length < 2 || !pinch) return;
  event.preventDefault();
  zoom(gapOf(event.touches) / pinch.gap, pinch.x, pinch.y);
  pinch.gap = gapOf(event.touches);
}, { passive: false });

// Fingers move the map by scrolling it, so only a mouse needs this.
tiles.onmousedown = start => {
  const { scrollLeft, scrollTop } = viewport;
  isDragging = false;
  tiles.onmousemove = event => {
    if (!event.buttons) return tiles.onmousemove = null;
    const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
    isDragging ||= Math.hypot(right, down) > 4;
    if (isDragging) viewport.scrollTo(scrollLeft - right, scrollTop - down);
  };
};

const legendButtons = document.querySelectorAll(".legend button");
for (const button of legendButtons) {
  button.onclick = () => {
    const isOn = button.ariaPressed !== "true";
    for (const other of legendButtons) other.ariaPressed = isOn && other === button;
    for (const tile of tiles.children) tile.classList.toggle("dim", isOn && !tile.classList.contains(button.className));
    if (isOn) tiles.querySelector(":not(.dim)")?.scrollIntoView({ block: "nearest", inline: "center" });
  };
}

// Show a thumbnail and its name in the half of the window that the pointer is not in, or else hide them.
// A click pins them there, so that the name can be selected.
function inspect(event, isPinned) {
  inspected?.classList.remove("inspected");
  inspected = event.target.closest("i");
  inspector.hidden = !inspected;
  inspector.classList.toggle("pinned", Boolean(isPinned && inspected));
  if (!inspected) return;
  inspected.classList.add("inspected");
  inspector.classList.toggle("top", event.clientY > innerHeight / 2);
  inspector.querySelector("i").className = inspected.classList[0];
  inspector.querySelector("div").replaceChildren(inspected.firstChild.content.cloneNode(true));
}

onpointerover = event => {
  if (event.pointerType === "mouse" && !inspector.classList.contains("pinned")) inspect(event, false);
};
onclick = event => {
  if (!isDragging && !event.target.closest("#inspector div, #inspector i")) inspect(event, true);
  isDragging = false;
};

if (innerWidth < 700) zoomAtCenter(MIN_FIRST_TILE * tiles.dataset.columns / tiles.offsetWidth);
