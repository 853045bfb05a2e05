// The only way that the console makes elements. Strings become text nodes, never markup.

/** Makes an element from a selector like "button.primary", optional attributes, and children. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElement(tag || 'div'), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, rest);
}

/** Replaces an element's children. Arrays are flattened; false, null and undefined are left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (present(child)) element.append(child);
  }
  return element;
}

const present = value => value !== false && value !== null && value !== undefined;

function build(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!present(value)) continue;
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name.startsWith('--')) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, rest);
}

/** Returns a function that redraws an element when its data has changed, keeping the focus and the scrolling. */
export function redrawer(element, draw) {
  let drawn;
  const controls = () => [...element.querySelectorAll('a, button')];
  const scrollers = () => [...element.querySelectorAll('.scroll')];
  return (...data) => {
    const text = JSON.stringify(data);
    if (text === drawn || element.matches(':active')) return; // a redraw would swallow the click
    drawn = text;
    const place = controls().indexOf(document.activeElement);
    const scrolled = scrollers().map(scroller => scroller.scrollLeft);
    fill(element, draw(...data));
    scrollers().forEach((scroller, i) => { scroller.scrollLeft = scrolled[i] ?? 0; });
    controls()[place]?.focus({ preventScroll: true });
  };
}
