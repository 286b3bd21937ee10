/** Reading boundaries away from the page's thread. */

import type { Shapes } from "./shapes";

export function readApart(files: File[]): Promise<Shapes> {
  const worker = new Worker("console/shapes.js");
  return new Promise<Shapes>((resolve, reject) => {
    worker.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data.shapes));
    worker.onerror = () => reject(new Error("The browser could not read the file. It may be too large."));
    worker.postMessage(files);
  }).finally(() => worker.terminate());
}
