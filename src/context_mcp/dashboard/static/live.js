// Poll a cheap mark. When it changes, mend the page in place, and put the reader back where they were.
const INTERVAL_MS = 1500;
const PATIENCE_MS = 60_000;
const PROBLEM = "#problem, #summing p"; // What a page says when it has no content to show.
const main = document.querySelector("main");
const status = document.getElementById("live");

// Mending. A node that is kept keeps its own state too: whether it is open, and what was typed into it.

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const role = (node) =>
  isElement(node) ? [node.nodeName, node.id, node.getAttribute("name"), node.matches("option") && node.value] : node.nodeName;

// Ways to tell that two nodes are one thing, the surest first. Each gives a key, or nothing if it does not apply.
const IDENTITIES = [
  (node) => node.id && `${role(node)}`,
  (node) => isElement(node) && node.querySelector("[id]") && `${role(node)} ${node.querySelector("[id]").id}`,
  (node) => `${role(node)} ${node.textContent}`,
  (node) => isElement(node) && `${role(node)} ${(node.querySelector("[href]") ?? node).getAttribute("href")} ${node.classList[0]}`,
  (node) => `${role(node)}`,
];

/** Return a map from each child of `fresh` to the child of `old` that it succeeds, if there is one. */
function pair(old, fresh) {
  const pairs = new Map();
  const spare = new Set(old.childNodes);
  for (const identify of IDENTITIES) {
    const candidates = new Map();
    for (const node of spare) {
      const key = identify(node);
      if (key) (candidates.get(key) ?? candidates.set(key, []).get(key)).push(node);
    }
    for (const node of fresh.childNodes) {
      const kept = !pairs.has(node) && candidates.get(identify(node))?.shift();
      if (kept && spare.delete(kept)) pairs.set(node, kept);
    }
  }
  return pairs;
}

/** Replace only the characters that differ, so that a selection among the others stays. */
function mendText(node, text) {
  const shorter = Math.min(node.length, text.length);
  let start = 0;
  let end = 0;
  while (start < shorter && node.data[start] === text[start]) start++;
  while (end < shorter - start && node.data.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, node.length - start - end, text.slice(start, text.length - end));
}

function mend(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!isElement(old)) return mendText(old, fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const pairs = pair(old, fresh);
  const children = [...fresh.childNodes].map((node) => pairs.get(node) ?? node);
  for (const [node, kept] of pairs) mend(kept, node);
  const wanted = new Set(children);
  for (const node of [...old.childNodes]) if (!wanted.has(node)) node.remove();
  // Moving an element ends what is going on inside it, so the others move around the one in use.
  const inUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  let place = old.firstChild;
  for (const node of children) {
    if (node === place || inUse(node)) place = node.nextSibling;
    else old.insertBefore(node, place);
  }
}

// The reader's place. The browser's own scroll anchoring is off: some browsers lack it, and it would act twice.

function boxOf(node) {
  const range = new Range();
  range.selectNode(node);
  return range.getBoundingClientRect();
}

/** Return the pieces of text that are in view, each with where it is and how much of the window it fills. */
function textInView() {
  const found = [];
  const walker = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.data.trim() || node.parentElement.checkVisibility?.() === false) continue;
    const { top, bottom, width } = boxOf(node);
    const area = width * (Math.min(bottom, innerHeight) - Math.max(top, 0));
    if (area > 0) found.push({ node, top, area });
  }
  return found;
}

/** Return the distance that most of these pieces of text have moved, or undefined if all are gone. */
function commonShift(pieces) {
  const areas = new Map();
  for (const { node, top, area } of pieces) {
    if (!node.isConnected) continue;
    const shift = Math.round(boxOf(node).top - top);
    areas.set(shift, (areas.get(shift) ?? 0) + area);
  }
  return [...areas].sort((one, other) => other[1] - one[1])[0]?.[0];
}

/** Note what is being read. Return a function that scrolls it back to the same place in the window. */
function holdScroll() {
  const pieces = textInView();
  const selection = getSelection();
  const within = (element) => pieces.filter(({ node }) => element !== main && element?.contains(node));
  const focused = document.activeElement.labels?.[0] ?? document.activeElement;
  // The best sign of what is being read comes first. With none, someone at the top is watching for what is new.
  const signs = [
    pieces.filter(({ node }) => !selection.isCollapsed && selection.containsNode(node, true)),
    main.contains(focused) ? within(focused) : [],
    within([...main.querySelectorAll(":is(.row, li, tr, p, pre):hover")].pop()),
    scrollY > 0 ? pieces : [],
  ];
  const before = scrollY;
  // The page must not get shorter beneath the window, or the browser would scroll up. The policy allows this style.
  const reach = (top) => (document.body.style.minHeight = `${Math.ceil(top + innerHeight)}px`);
  reach(before);
  return () => {
    const top = Math.max(0, scrollY + (signs.map(commonShift).find((shift) => shift !== undefined) ?? 0));
    reach(top);
    if (top !== scrollY) scrollTo({ top, behavior: "instant" });
  };
}

/** Note the focus. Return a function that, if its element has gone, gives it to the nearest one that is left. */
function holdFocus() {
  const controls = [...main.querySelectorAll("a[href]:not([tabindex]), summary, input, select, textarea, button")];
  const at = controls.indexOf(document.activeElement);
  const nearest = at < 0 ? [] : [...controls.slice(at), ...controls.slice(0, at).reverse(), main];
  return () =>
    nearest.find((control) => {
      control.focus({ preventScroll: true });
      return control === document.activeElement;
    });
}

/** Return the selected text of the page, which is empty for a selection inside a field. */
function selectedText() {
  const selection = getSelection();
  return selection.rangeCount && selection.containsNode(main, true) ? selection.getRangeAt(0).toString() : "";
}

/** Whether `page` still has the selected text, in the same row or section. */
function keepsSelection(page) {
  const text = selectedText();
  if (!text) return true;
  const around = getSelection().getRangeAt(0).commonAncestorContainer;
  const part = (isElement(around) ? around : around.parentElement).closest("[id]");
  return Boolean(part && page.getElementById(part.id)?.textContent.includes(text));
}

/** Note the selection. Return a function that makes it again, if rows that it spans were moved. */
function holdSelection() {
  const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
  const text = selectedText();
  const holds = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  return () => {
    if (text && text !== selectedText() && holds(anchorNode, anchorOffset) && holds(focusNode, focusOffset)) {
      getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  };
}

// Polling.

let latest; // The last page fetched. It is kept while it cannot be shown, so that it is not fetched again.

async function ask(url) {
  const answer = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (answer.status === 401 || answer.status === 403) throw new Error(answer.statusText);
  return { ok: answer.ok, text: await answer.text() };
}

/** Bring the page up to date if that loses nothing. Return the state to show, and any problem in words. */
async function update() {
  const mark = await ask(main.dataset.poll);
  if (!mark.ok) return ["Stale"];
  if (mark.text === main.dataset.mark) return ["Live"];
  if (mark.text !== latest?.querySelector("main")?.dataset.mark) {
    latest = new DOMParser().parseFromString((await ask(location.href)).text, "text/html");
  }
  const fresh = latest.querySelector("main");
  const problem = latest.querySelector(PROBLEM);
  // A problem is often brief, as when the configuration is half edited, so it does not take the place of a page.
  if (!fresh || (problem && !document.querySelector(PROBLEM))) return ["Stale", problem?.textContent];
  if (!keepsSelection(latest)) return ["Paused"];
  const restorers = [holdFocus(), holdSelection(), holdScroll()];
  document.title = latest.title;
  mend(main, fresh);
  latest = undefined;
  for (const restore of restorers) restore();
  return ["Live"];
}

function say([state, problem]) {
  if (status.textContent !== state) status.textContent = status.dataset.state = state;
  for (const notice of document.querySelectorAll(".notice")) notice.hidden = notice.dataset.state !== state;
  const cause = document.getElementById("cause");
  const words = problem ?? cause.dataset.otherwise;
  if (cause.textContent !== words) cause.textContent = words;
}

async function poll() {
  if (!document.hidden) say(await update().catch(() => ["Disconnected"]));
  setTimeout(poll, INTERVAL_MS);
}

if (main.dataset.mark) poll();
