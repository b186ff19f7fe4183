// Builds elements. Strings become text nodes, so nothing from the user's file is ever parsed as HTML.

type Child = Node | string | false | undefined;

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<Omit<HTMLElementTagNameMap[K], "innerHTML" | "outerHTML">> = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export function note(text: string): HTMLElement {
  return element("p", { className: "note" }, text);
}

/** Buttons of which one is pressed. */
export function choices<T extends string>(names: readonly T[], current: T, choose: (name: T) => void): HTMLElement {
  const button = (name: T) =>
    element("button", { ariaPressed: String(name === current), onclick: () => choose(name) }, name);
  return element("span", { className: "choices", role: "group" }, ...names.map(button));
}

export function numberBox(label: string, value: number, size: number, change: (value: number) => void): HTMLElement {
  const box = element("input", { type: "number", id: label, min: "0", max: String(size - 1), value: String(value) });
  box.onchange = () => change(Math.min(Math.max(Math.trunc(box.valueAsNumber) || 0, 0), size - 1));
  return element("label", {}, label, box, element("span", { className: "note" }, `of ${size}`));
}
