// Making elements. Text is only ever added as text, so nothing that a user wrote becomes markup.

import { effect } from "cellsift/lib/signals.js";

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

// h("button.primary", { onclick }, "Save"). The attributes may be left out.
// A function among the children, or as an attribute's value, is kept up to date.
export function h(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  return filled(element, contents);
}

export function svg(tag, ...contents) {
  return filled(document.createElementNS(SVG, tag), contents);
}

function filled(element, contents) {
  const attributes = contents[0]?.constructor === Object ? contents.shift() : {};
  element.append(...nodesOf(contents));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (typeof value === "function") effect(() => setAttribute(element, name, value()));
    else setAttribute(element, name, value);
  }
  return element;
}

function setAttribute(element, name, value) {
  if (PROPERTIES.has(name)) element[name] = value;
  else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (typeof child === "function" ? live(child) : child));
}

function live(render) {
  return keptFilled(h(".live"), render);
}

// The keyboard's focus passes to the new element that has the old one's `data-key`.
export function keptFilled(element, render) {
  effect(() => {
    const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
    element.replaceChildren(...nodesOf([render()]));
    if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus();
  });
  return element;
}

// The items of `container` are one stop for Tab, and the arrows move among them.
export function withArrowKeys(container, selector) {
  container.addEventListener("keydown", (event) => {
    const items = [...container.querySelectorAll(selector)];
    const now = items.indexOf(document.activeElement);
    const moves = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: items.length - 1 };
    const next = now >= 0 && items[moves[event.key]];
    if (!next) return;
    event.preventDefault();
    items[now].tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });
  return container;
}

// The handlers that make any element act as a button. They are told whether to add to a selection.
export function pressable(onPress) {
  return {
    onclick: (event) => onPress(event.ctrlKey || event.metaKey || event.shiftKey, event),
    onkeydown(event) {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      onPress(event.key === " ", event);
    },
  };
}
