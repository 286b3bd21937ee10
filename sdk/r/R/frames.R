# Not write.csv, which writes 100000 as 1e+05 and whose encoding follows the locale.
as_csv <- function(frame) {
  quoted <- function(text) paste0('"', gsub('"', '""', enc2utf8(as.character(text)), fixed = TRUE), '"')
  columns <- lapply(Filter(is.atomic, as.list(frame)), function(column) {
    ifelse(is.na(column), "", if (is.numeric(column)) sprintf("%.15g", as.double(column)) else quoted(column))
  })
  lines <- c(paste(quoted(names(columns)), collapse = ","), do.call(paste, c(unname(columns), sep = ",")))
  charToRaw(paste0(lines, "\n", collapse = ""))
}

TEXTS <- c("query", "level", "geography", "interval", "reliability", "geoid", "geography_name")

# Made a column at a time, since jsonlite would guess the types of codes such as "NA".
as_frame <- function(reply, rows = reply$estimates) {
  column <- function(records, name, is_text) {
    values <- lapply(records, `[[`, name)
    values[lengths(values) == 0] <- if (is_text) NA_character_ else NA_real_
    unlist(values)
  }
  columns <- list()
  for (field in unique(unlist(lapply(rows, names)))) {
    if (field == "cell") {
      cells <- lapply(rows, `[[`, "cell")
      for (name in unique(unlist(lapply(cells, names)))) {
        own <- if (name %in% names(rows[[1]])) paste0(name, "_category") else name
        columns[[own]] <- column(cells, name, TRUE)
      }
    } else if (field == "flags") {
      columns$flags <- vapply(rows, function(row) paste(row$flags, collapse = " "), "")
    } else {
      columns[[field]] <- column(rows, field, field %in% TEXTS)
    }
  }
  warn(reply$warnings)
  structure(list2DF(columns), footnote = reply$footnote)
}

warn <- function(texts) {
  for (text in texts) warning(warningCondition(text, class = "dpvar_warning"))
}
