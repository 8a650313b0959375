// Describes elements, and brings the document into line with a description. Elements are changed in
// place, so focus, half-typed text and scrolling survive. A string only ever becomes a text node.

/**
 * Attributes, and also `key` (identity among siblings), `on…` (handlers), `--…` (CSS variables),
 * `value` and `checked`.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Props
 * @typedef {{tag: string, props: Props, children: (Sketch | string)[]}} Sketch
 * @typedef {Sketch | string | false | null | undefined} Child
 */
/**
 * @template {Element} T
 * @typedef {Event & {currentTarget: T}} EventOn
 */

const SVG_TAGS = new Set(["svg", "path"]);

/** @type {WeakMap<Node, Sketch>} */
const drawn = new WeakMap();

/**
 * @param {string} tag
 * @param {Props} props
 * @param {...(Child | Child[])} children
 * @returns {Sketch}
 */
export function h(tag, props = {}, ...children) {
  const present = children.flat().filter((child) => child !== false && child != null);
  return { tag, props, children: present };
}

/** @param {Sketch | string | undefined} sketch */
function identity(sketch) {
  if (typeof sketch !== "object") return "#text";
  return `${sketch.tag} ${sketch.props.key ?? sketch.props.id ?? ""}`;
}

/** @param {Sketch | string} sketch */
function create(sketch) {
  if (typeof sketch === "string") return document.createTextNode(sketch);
  return SVG_TAGS.has(sketch.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", sketch.tag)
    : document.createElement(sketch.tag);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Props[string]} value
 */
function setProp(element, name, value) {
  const isField = element.matches("input, select");
  if (name.startsWith("on") || (isField && (name === "value" || name === "checked"))) {
    // Setting a field to the value that it has would interrupt typing.
    if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
  } else if (name.startsWith("--")) {
    element.style.setProperty(name, String(value ?? ""));
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else if (name !== "key") {
    element.setAttribute(name, String(value));
  }
}

/**
 * @param {Node} node
 * @param {Sketch | string} sketch
 */
function update(node, sketch) {
  if (typeof sketch === "string") {
    if (node.nodeValue !== sketch) node.nodeValue = sketch;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const { props: before = {}, children } = drawn.get(element) ?? {};
  drawn.set(element, sketch);
  if (children !== sketch.children) updateChildren(element, sketch.children);
  for (const name of Object.keys({ ...before, ...sketch.props })) {
    const isChoice = name === "checked" || (name === "value" && sketch.tag === "select");
    if (isChoice || before[name] !== sketch.props[name]) setProp(element, name, sketch.props[name]);
  }
}

/**
 * @param {Element} parent
 * @param {(Sketch | string)[]} sketches
 */
function updateChildren(parent, sketches) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const key = identity(drawn.get(node));
    if (!unused.get(key)?.push(node)) unused.set(key, [node]);
  }
  const nodes = sketches.map((sketch) => unused.get(identity(sketch))?.shift() ?? create(sketch));
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, sketches[i]);
  });
}

/**
 * If the focused element goes, the focus passes to the nearest region that held it.
 * @param {Element} root
 * @param {Sketch} sketch
 */
export function draw(root, sketch) {
  const focused = document.activeElement;
  const heirs = [];
  for (let at = focused; at instanceof HTMLElement; at = at.parentElement) heirs.push(at);
  updateChildren(root, [sketch]);
  if (document.activeElement === focused) return;
  const heir = heirs.find(
    (at) => at.isConnected && (at === focused || at.hasAttribute("tabindex")),
  );
  heir?.focus({ preventScroll: true });
}
