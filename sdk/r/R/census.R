dpvar_census <- function(name = NULL, table = NULL, variables = NULL, ..., server = dpvar_server()) {
  question <- list(name = name, table = table, variables = if (length(variables)) I(unname(variables)), ...)
  job <- route(server, "census", "questions") |> once() |> with_json(question) |> fetch()
  dpvar_rows(job, server)
}

dpvar_moe <- function(data, ..., server = dpvar_server()) {
  if (!is.data.frame(data) || !is.character(data[["GEOID"]])) {
    stop("`data` needs a column GEOID of text, as get_decennial() gives.", call. = FALSE)
  }
  if ("moe" %in% names(data)) {
    stop("`data` has a column `moe` already. If it is from get_acs(), use that.", call. = FALSE)
  }
  columns <- as.list(data)
  is_long <- all(c("variable", "value") %in% names(data))
  counts <- if (is_long) "value" else setdiff(names(Filter(is.numeric, columns)), c("ALAND", "AWATER"))
  sent <- list2DF(columns[c("GEOID", intersect("NAME", names(data)), if (is_long) "variable", counts)])
  job <- route(server, "census", "annotations") |>
    once() |>
    with_files(list(format = "csv", ...), list(file = sent)) |>
    fetch()
  on.exit(discard(server, "jobs", job$id))
  found <- fetch(route(server, "jobs", dpvar_wait(job, server)$id, "annotation"))
  text <- httr2::resp_body_string(perform(route(server, "jobs", job$id, "annotation", "file")), "UTF-8")
  back <- utils::read.csv(text = text, check.names = FALSE, colClasses = "character", na.strings = "")
  stopifnot(nrow(back) == nrow(data))

  order <- names(data)
  for (count in counts) {
    theirs <- paste0(trimws(count), c("_moe", "_lower", "_upper"))
    ours <- if (is_long) c("moe", "lower", "upper") else theirs
    if (!all(theirs %in% names(back))) next
    if (any(ours %in% order)) stop("`data` has a column `lower` or `upper` already.", call. = FALSE)
    for (i in seq_along(ours)) data[[ours[i]]] <- as.numeric(back[[theirs[i]]])
    order <- append(order, ours, match(count, order))
  }
  for (column in found$columns) {
    if (column$name != column$variable) message(column$name, " is ", column$variable, ": ", column$label, ".")
  }
  warn(found$warnings)
  if (found$differing_count > 0) {
    first <- paste(utils::head(found$differing, 3), collapse = " ")
    warn(paste(found$differing_count, "value(s) are not the Bureau's, and have no margin.", first))
  }
  data <- data[order]
  attr(data, "footnote") <- found$footnote
  data
}
