/** Reads boundaries away from the page's thread. They never leave the browser. */

import { readShapes } from "./shapes";

onmessage = ({ data }: MessageEvent<File[]>) =>
  readShapes(data).then(
    (shapes) => postMessage({ shapes }),
    (error: Error) => postMessage({ error: error.message }),
  );
