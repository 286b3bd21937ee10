export { Client, type RunOptions, type WaitOptions } from "./client.js";
export {
  ApiError,
  AuthError,
  ConflictError,
  DpvarError,
  InputError,
  JobFailedError,
  NotFoundError,
  RateLimitError,
  ServerError,
  UnreachableError,
} from "./errors.js";
export { formatEstimate, type FormatOptions, type Formatted } from "./format.js";
export type { Districts, RowsAsked, Tables } from "./operations.js";
export type * as types from "./schema.js";
export type { ClientOptions, Table } from "./session.js";
