dpvar_upload <- function(release, counts, geographies = NULL, server = dpvar_server()) {
  tables <- if (is.data.frame(counts)) list(counts) else as.list(counts)
  names(tables) <- rep("counts", length(tables))
  tables$geographies <- geographies
  route(server, "releases") |> once() |> with_files(boxed(release), tables) |> fetch()
}

dpvar_submit <- function(job, server = dpvar_server()) {
  route(server, "jobs") |> once() |> with_json(boxed(job)) |> fetch()
}

dpvar_wait <- function(job, server = dpvar_server()) {
  request <- route(server, "jobs", id_of(job)) |> httr2::req_headers(Prefer = "wait=2")
  said <- NULL
  repeat {
    job <- fetch(request)
    if (job$status == "succeeded") {
      return(job)
    }
    if (!job$status %in% c("queued", "running")) {
      refuse(if (is.null(job$error)) "The job was cancelled." else job$error$detail, job = job)
    }
    step <- job$progress$step$name
    if (interactive() && !is.null(step) && !identical(step, said)) message(said <- step)
    Sys.sleep(0.2)
  }
}

dpvar_rows <- function(job, server = dpvar_server()) {
  job <- dpvar_wait(job, server)
  request <- route(server, "jobs", job$id, "estimates") |> httr2::req_url_query(limit = "50000")
  page <- fetch(request)
  rows <- page$estimates
  while (!is.null(page[["next"]])) {
    # Only the cursor is taken, since behind a proxy `next` can name a host that must not get the key.
    page <- fetch(httr2::req_url_query(request, cursor = httr2::url_parse(page[["next"]])$query$cursor))
    rows <- c(rows, page$estimates)
  }
  structure(as_frame(list(warnings = job$warnings, footnote = page$footnote), rows), job_id = job$id)
}

dpvar_estimate <- function(job, counts = NULL, geographies = NULL, server = dpvar_server()) {
  if (is.null(counts)) {
    return(dpvar_rows(dpvar_submit(job, server), server))
  }
  release <- dpvar_upload(job[["release"]], counts, geographies, server)
  job[["release"]] <- NULL
  job$release_id <- release$id
  accepted <- withCallingHandlers(
    dpvar_submit(job, server),
    # The caller never learns this release's id, and it would count towards their quota.
    dpvar_error = function(error) discard(server, "releases", release$id)
  )
  dpvar_rows(accepted, server)
}

dpvar_query <- function(queries, job = NULL, publication = NULL, ..., server = dpvar_server()) {
  if (is.null(job) == is.null(publication)) stop("Give a `job` or a `publication`.", call. = FALSE)
  whose <- if (is.null(job)) c("publications", publication) else c("jobs", id_of(job))
  body <- list(queries = if (is.null(names(queries))) queries else list(queries), ...)
  reply <- route(server, whose, "queries") |> with_json(boxed(body)) |> perform()
  structure(as_frame(httr2::resp_body_json(reply)), job_id = httr2::resp_header(reply, "X-Job-Id"))
}

discard <- function(server, kind, id) {
  try(route(server, kind, id) |> httr2::req_method("DELETE") |> perform(), silent = TRUE)
}
