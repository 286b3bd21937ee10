import type { InputProblem, Job, ProblemDetails } from "./schema.js";

/** The base of every error of this package. An abort throws the signal's own reason instead. */
export class DpvarError extends Error {
  override name = "DpvarError";
}

/** No whole reply came, for as long as the client retries. */
export class UnreachableError extends DpvarError {
  override name = "UnreachableError";
}

/** The job that was waited for failed, or was cancelled. */
export class JobFailedError extends DpvarError {
  override name = "JobFailedError";

  constructor(readonly job: Job) {
    super(`Job ${job.id} ${job.error ? `failed: ${job.error.detail}` : "was cancelled."}`);
  }
}

/** The server refused a request. The message is its `detail`. */
export class ApiError extends DpvarError {
  override name = "ApiError";

  constructor(
    detail: string,
    readonly status: number,
    readonly type = "about:blank",
    readonly problems: InputProblem[] = [],
    readonly requestId: string | null = null,
  ) {
    super(detail);
  }
}

/** 400, 413, 415 or 422. `problems` has the place and the remedy of each fault. */
export class InputError extends ApiError {
  override name = "InputError";
}

/** 401 or 403. */
export class AuthError extends ApiError {
  override name = "AuthError";
}

/** 404. */
export class NotFoundError extends ApiError {
  override name = "NotFoundError";
}

/** 409, such as estimates of a job that has not succeeded. */
export class ConflictError extends ApiError {
  override name = "ConflictError";
}

/** 429, for longer than the client retries. */
export class RateLimitError extends ApiError {
  override name = "RateLimitError";
}

/** 500 and above. */
export class ServerError extends ApiError {
  override name = "ServerError";
}

const BY_STATUS: Record<number, typeof ApiError> = {
  400: InputError,
  401: AuthError,
  403: AuthError,
  404: NotFoundError,
  409: ConflictError,
  413: InputError,
  415: InputError,
  422: InputError,
  429: RateLimitError,
};

export async function refusal(reply: Response, content: Blob): Promise<ApiError> {
  const Kind = reply.status >= 500 ? ServerError : (BY_STATUS[reply.status] ?? ApiError);
  if (!reply.headers.get("content-type")?.startsWith("application/problem+json")) {
    const remedy = "check the address, and any proxy in front of it";
    return new Kind(
      `${reply.url} answered ${reply.status}. That is not a reply of dpvar's: ${remedy}.`,
      reply.status,
    );
  }
  const problem = JSON.parse(await content.text()) as ProblemDetails;
  return new Kind(
    problem.detail,
    reply.status,
    problem.type,
    problem.problems,
    reply.headers.get("x-request-id"),
  );
}
