// Recording a decision for each card, and writing them all as the CSV file that `fhdgpu apply` reads.
// A card's file is [path, label, digest, whether to keep it]. A decision is {action, label, keep: [for each file]}.
const find = selector => document.querySelector(selector);
const boxesOf = element => element.querySelectorAll("[type=checkbox]");
const { cards, classes, labelOptions } = JSON.parse(find("#data").textContent);
const cardElements = [...document.querySelectorAll(".card")];
const decisions = new Map();
const STORAGE_PREFIX = "fhdgpu-review-";
const ACTION_OF_KEY = { a: "accept", l: "leave out", d: "dismiss" };
// What a spreadsheet would take for a formula, a number, a truth value or a date.
const NOT_PLAIN_TEXT = /^(\P{L}|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\p{L}*\W*\d)/iu;
let isSaved = true;

// The browser may refuse its storage. The decisions then last until the page is closed, and the footer says so.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isSaved = false;
  }
}

function restore() {
  withStorage(storage => {
    decisions.clear();
    for (const id in cards) {
      const saved = storage.getItem(STORAGE_PREFIX + id);
      if (saved) decisions.set(id, JSON.parse(saved));
    }
  });
  cardElements.forEach(showCard);
  showCount();
}

// Record a decision, or forget it if there is no action.
function record(id, action, label = cards[id].suggested, keep = ticks(id)) {
  const key = STORAGE_PREFIX + id;
  if (action) decisions.set(id, { action, label, keep });
  else decisions.delete(id);
  withStorage(storage => action ? storage.setItem(key, JSON.stringify(decisions.get(id))) : storage.removeItem(key));
  const element = document.getElementById(id);
  if (element) showCard(element);
  showCount();
}

function ticks(id) {
  return decisions.get(id)?.keep ?? cards[id].files.map(file => file[3]);
}

// Return what a decision means for each of its card's files, in the words of the CSV file.
function outcomes(id, { action, label, keep }) {
  return cards[id].files.map(([, oldLabel], position) => {
    if (action === "leave out" || action === "dismiss") return action;
    // To relabel a single file is to keep it, even if it was to be left out.
    if (!keep[position] && (action === "accept" || keep.length > 1)) return "leave out";
    return label === null || label === oldLabel ? "keep" : "relabel";
  });
}

function describe(id, decision) {
  const all = outcomes(id, decision);
  const phrases = [...new Set(all)].map(outcome => {
    const count = all.length > 1 ? ` ${all.filter(other => other === outcome).length}` : "";
    return outcome + count + (outcome === "relabel" ? ` as ${decision.label}` : "");
  });
  return phrases.join(", ");
}

function showCard(element) {
  const { id } = element;
  const decision = decisions.get(id);
  const accepted = { action: "accept", label: cards[id].suggested, keep: ticks(id) };
  const fates = outcomes(id, decision ?? accepted);
  element.classList.toggle("decided", Boolean(decision));
  element.querySelector("output").textContent = decision ? `✓ ${describe(id, decision)}` : "";
  element.querySelector("[value=accept]").textContent = `Accept: ${describe(id, accepted)}`;
  element.querySelector("[list]").value = decision?.action === "relabel" ? decision.label : "";
  for (const button of element.querySelectorAll("button")) button.ariaPressed = button.value === decision?.action;
  element.querySelectorAll("figure").forEach((figure, position) => {
    const box = figure.querySelector("input");
    if (box) box.checked = fates[position] !== "leave out";
    figure.classList.toggle("out", Boolean(decision) && fates[position] === "leave out");
  });
}

function showCount() {
  const warning = isSaved ? "" : ". This browser cannot keep them: download before you leave.";
  find("#count").textContent = `${decisions.size.toLocaleString("en")} decided${warning}`;
  find("#download").disabled = find("#clear").disabled = !decisions.size;
}

function focusCard(element) {
  if (!element) return;
  element.closest("details")?.setAttribute("open", "");
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

for (const element of cardElements) {
  const { id } = element;
  const field = element.querySelector("[list]");
  for (const button of element.querySelectorAll("button")) {
    button.onclick = () => record(id, button.ariaPressed === "true" ? null : button.value);
  }
  element.onchange = event => {
    const keep = ticks(id).map((isKept, position) => boxesOf(element)[position]?.checked ?? isKept);
    const label = field.value.trim();
    if (label) record(id, "relabel", label, keep);
    else record(id, event.target === field ? null : "accept", cards[id].suggested, keep);
  };
}

onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  const element = event.target.closest(".card");
  const position = cardElements.indexOf(element);
  const isOnScreen = card => card.checkVisibility() && card.getBoundingClientRect().top >= 0;
  if (event.target.list) {
    // Leaving the field of the label records it.
    if (key === "enter") focusCard(cardElements[position + 1] ?? element);
    return;
  }
  if (key === "j" || key === "k") {
    focusCard(element ? cardElements[position + (key === "j" ? 1 : -1)] : cardElements.find(isOnScreen));
  } else if (element && key in ACTION_OF_KEY) {
    record(element.id, ACTION_OF_KEY[key]);
    focusCard(cardElements[position + 1]);
  } else if (element && key === "r") element.querySelector("[list]").focus();
  else if (element && key === "u") record(element.id, null);
  else if (element && /^[1-9]$/.test(key)) boxesOf(element)[key - 1]?.click();
  else return;
  event.preventDefault();
};

find("#accept-duplicates")?.addEventListener("click", () => {
  for (const id in cards) if (cards[id].finding === "duplicates" && !decisions.has(id)) record(id, "accept");
});

find("#clear").onclick = () => {
  if (confirm("Forget all decisions on this page?")) for (const id of decisions.keys()) record(id, null);
};

find("#download").onclick = () => {
  const rows = [["path", "decision", "label", "finding", "digest", "label_options"]];
  for (const [id, decision] of decisions) {
    outcomes(id, decision).forEach((outcome, position) => {
      const [path, , digest] = cards[id].files[position];
      const label = outcome === "relabel" ? decision.label.replace(NOT_PLAIN_TEXT, "'$&") : "";
      rows.push([path, outcome, label, cards[id].finding, digest, labelOptions]);
    });
  }
  const lines = rows.map(row => row.map(cell => `"${cell.replaceAll('"', '""')}"`).join() + "\r\n");
  // Without a byte order mark, Excel does not read UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "decisions.csv" }).click();
};

for (const name of classes) find("datalist").append(new Option("", name));
onstorage = restore;  // The page may be open in another tab.
restore();
