/** How much a table must give up to fit its card. Its columns differ from question to question, so this is measured. */

import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** From the fullest to the narrowest. It never gives up the margin of error or the answer. */
const LAYOUTS = ["ends plot columns", "plot columns", "ends columns", "columns", "folded"];

/** Sets the `data-shows` of the card around `box`, which the style sheet goes by. */
export function useFit(box: RefObject<HTMLElement | null>, content: unknown): void {
  useLayoutEffect(() => {
    const [own, card] = [box.current!, box.current!.closest<HTMLElement>(".card")!];
    function fit(): void {
      for (const layout of LAYOUTS) {
        card.dataset.shows = layout;
        if (own.scrollWidth <= own.clientWidth) return;
      }
    }
    fit();
    let width = own.clientWidth;
    const observer = new ResizeObserver(() => {
      if (width !== (width = own.clientWidth)) requestAnimationFrame(fit);
    });
    observer.observe(own);
    return () => observer.disconnect();
  }, [content]);
}
