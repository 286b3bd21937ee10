dpvar_server <- function(url = Sys.getenv("DPVAR_URL"), key = Sys.getenv("DPVAR_KEY")) {
  server <- httr2::request(sub("/+$", "", if (nzchar(url)) url else "http://127.0.0.1:8000")) |>
    httr2::req_error(is_error = function(reply) FALSE) |>
    httr2::req_retry(
      max_seconds = 60,
      max_tries = 20,
      is_transient = function(reply) httr2::resp_status(reply) %in% c(429, 502, 503, 504)
    )
  if (nzchar(key)) httr2::req_auth_bearer_token(server, trimws(key)) else server
}

route <- function(server, ...) {
  steps <- c(...)
  if (!is.character(steps) || any(steps %in% c("", ".", "..", NA))) {
    stop("This is not an id or a name. Pass a record, or its `id`.", call. = FALSE)
  }
  httr2::req_url_path_append(server, paste(c("v1", curl::curl_escape(steps)), collapse = "/"))
}

id_of <- function(record) if (is.list(record)) record$id else record

refuse <- function(message, ...) stop(errorCondition(message, ..., class = "dpvar_error"))

perform <- function(request) {
  reply <- httr2::req_perform(request)
  status <- httr2::resp_status(reply)
  if (status < 400) {
    return(reply)
  }
  if (!identical(httr2::resp_content_type(reply), "application/problem+json")) {
    refuse(sprintf("The reply was %d. Is this the address of a dpvar server?", status), status = status)
  }
  problem <- httr2::resp_body_json(reply, check_type = FALSE)
  refuse(problem$detail, status = status, problems = problem$problems)
}

fetch <- function(request) httr2::resp_body_json(perform(request))

# A retried request then takes effect once. The key leaves R's random numbers alone.
once <- function(request) {
  key <- paste0(basename(tempfile()), format(Sys.time(), "-%Y%m%d%H%M%OS6"))
  httr2::req_headers(request, `Idempotency-Key` = key)
}

with_json <- function(request, body) {
  httr2::req_body_raw(request, charToRaw(as_json(body)), "application/json")
}

as_json <- function(body) {
  if (!length(body)) {
    return("{}")
  }
  enc2utf8(as.character(jsonlite::toJSON(body, auto_unbox = TRUE, digits = NA, null = "null", na = "null")))
}

# R cannot tell one name from a list of one name, and JSON must.
LISTS <- c("by", "categories", "geographies", "groups", "levels", "members", "variables", "within")
# Nor an empty list from an empty object, which in `share_of` means everyone.
OBJECTS <- c("grading", "minus", "ratio_to", "reading", "share_of", "where", "where_not")

boxed <- function(value, name = "", parent = "") {
  if (identical(value, list()) && name %in% OBJECTS) {
    return(structure(list(), names = character()))
  }
  if (is.list(value) && !is.data.frame(value)) {
    names <- if (is.null(names(value))) character(length(value)) else names(value)
    value[] <- Map(boxed, value, names, name)
    return(value)
  }
  is_list <- name %in% LISTS || parent %in% c("where", "where_not") ||
    (name == "tables" && !identical(value, "all"))
  if (is_list && is.atomic(value) && !is.null(value)) I(as.vector(value)) else value
}

# `tables` are paths or data frames, each under its part's name.
with_files <- function(request, spec, tables) {
  files <- lapply(tables, function(table) {
    if (is.data.frame(table)) curl::form_data(as_csv(table), "text/csv") else curl::form_file(table)
  })
  parts <- c(list(spec = curl::form_data(as_json(spec), "application/json")), files)
  do.call(httr2::req_body_multipart, c(list(request), parts))
}
