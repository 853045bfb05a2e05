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

/** Returns a function that redraws an element when its data has changed, keeping the keyboard's place. */
export function redrawer(element, draw) {
  let drawn;
  const controls = () => [...element.querySelectorAll('a, button')];
  return (...data) => {
    const text = JSON.stringify(data);
    if (text === drawn) return;
    drawn = text;
    const place = controls().indexOf(document.activeElement);
    fill(element, draw(...data));
    controls()[place]?.focus();
  };
}
