/** The element takes its font and colour from the page. A constructed sheet passes a strict CSP. */

export const sheet = new CSSStyleSheet();
sheet.replaceSync(`
:host([hidden]) { display: none }
.unbroken { white-space: nowrap; font-variant-numeric: tabular-nums }
.range { white-space: normal }
[part~=interval] { color: var(--dpvar-interval-color, inherit); font-weight: normal }
[part~=flag] {
  margin-left: .45em; padding: .1em .5em; border-radius: 1em; display: inline-block; vertical-align: middle;
  font-size: min(.78em, .78rem); font-weight: normal; line-height: 1.4; white-space: nowrap;
  color: var(--dpvar-flag-color, inherit);
  background: var(--dpvar-flag-background, color-mix(in srgb, currentColor 11%, transparent));
}
[part~=button] {
  width: 24px; height: 24px; margin: -6px -2px -6px 0; padding: 5px; border: 0; border-radius: 50%; background: none;
  color: var(--dpvar-interval-color, inherit); cursor: pointer; vertical-align: middle;
}
[part~=button]::before {
  content: "i" / ""; display: block; box-sizing: border-box; height: 14px; border: 1px solid; border-radius: 50%;
  font: 700 10px/12px system-ui, sans-serif;
}
[part~=note] { font-weight: normal; font-size: .875rem; line-height: 1.45; text-align: start; white-space: normal; letter-spacing: normal }
[part~=note] span { display: block; margin-top: .4em }
[part~=note]:not([popover]) { display: block }
[popover] {
  overflow-y: auto; overscroll-behavior: contain; overflow-wrap: anywhere;
  inset: auto; margin: 0; box-sizing: border-box; width: min(21rem, 100vw - 16px); padding: .45em .9em .8em;
  border: 1px solid #8886; border-radius: 8px; box-shadow: 0 6px 24px #0003;
  color: var(--dpvar-note-color, CanvasText); background: var(--dpvar-note-background, Canvas);
}
@media print { [part~=button] { display: none } }
`);
