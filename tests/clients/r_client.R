# Run by test_r_client.py, in a folder that has tracts.csv and expected.csv.

library(dpvar)
caught <- function(code) tryCatch(code, error = identity)

# Each of these is lost by some reader or writer: zeros, R's NA, an accent, a quote and 1e+05.
counts <- data.frame(tract = rep(c("001", "NA"), each = 2), group = c("año", 'a "b", c'), count = c(1e5, 2, 3, 4.5))
release <- list(
  levels = "tract",
  attributes = list(list(name = "group", categories = c("año", 'a "b", c'))),
  mechanism = list(type = "independent", noise = "laplace", scale = 2)
)
cells <- list(name = "cells", level = "tract", by = "group")
job <- list(release = release, queries = list(cells), method = "closed_form")
set.seed(1)
before <- .Random.seed
rows <- dpvar_estimate(job, list(counts[1:2, ], counts[3:4, ]), unique(counts["tract"]))
stopifnot(
  identical(rows$geography, counts$tract), identical(rows$group, counts$group), rows$value == counts$count,
  abs(rows$variance - 2 * 2^2) < 1e-9, is.character(rows$geoid), identical(.Random.seed, before)
)

write.csv(counts[c(1, 3), ], "counts.csv", row.names = FALSE, fileEncoding = "UTF-8")
stored <- dpvar_upload(release, "counts.csv", unique(counts["tract"]))
kept <- dpvar_wait(dpvar_submit(list(release_id = stored$id, keep_replicates = TRUE)))
one <- dpvar_query(list(name = "q", level = "tract", geographies = "NA", where = list(group = "año")), kept, confidence = 0.5)
stopifnot(one$value == 3, one$confidence == 0.5, attr(one, "job_id") == kept$id)
stopifnot(dpvar_query(list(list(name = "all")), publication = "for-r")$value == 1396)
share <- dpvar_query(list(name = "q", where = list(age = "child"), share_of = list()), publication = "for-r")
stopifnot(abs(share$value - 313 / 1396) < 1e-12)
refusal <- caught(dpvar_query(list(name = "q", level = "trakt"), kept$id))
stopifnot(inherits(refusal, "dpvar_error"), refusal$status == 422, grepl("tract", conditionMessage(refusal)))

wide <- tibble::as_tibble(read.csv("tracts.csv", colClasses = c(GEOID = "character")))
expected <- read.csv("expected.csv")
out <- dpvar_moe(wide, replicates = 25)
stopifnot(
  identical(names(out), names(expected)), inherits(out, "tbl_df"), identical(out$GEOID, wide$GEOID),
  as.matrix(out[-(1:2)]) == as.matrix(expected[-(1:2)])
)

long <- tibble::tibble(
  GEOID = rep(wide$GEOID, 2), NAME = rep(wide$NAME, 2), variable = rep(c("everyone", "latino"), each = nrow(wide)),
  value = as.double(c(wide$P1_001N, wide$latino)), summary_value = rep(wide$P1_001N, 2)
)
shapes <- sf::st_sf(long, geometry = sf::st_sfc(lapply(seq_len(nrow(long)), function(i) sf::st_point(c(i, 0))), crs = 4269))
for (frame in list(long, shapes)) {
  out <- dpvar_moe(frame, replicates = 25)
  stopifnot(
    identical(class(out), class(frame)), identical(names(out)[4:7], c("value", "moe", "lower", "upper")),
    out$moe == c(expected$P1_001N_moe, expected$latino_moe), identical(out[["geometry"]], frame[["geometry"]])
  )
}

long$value[3] <- long$value[3] + 1
said <- character()
out <- withCallingHandlers(dpvar_moe(long, replicates = 25), dpvar_warning = function(w) said <<- c(said, conditionMessage(w)))
stopifnot(identical(which(is.na(out$moe)), 3L), any(grepl("not the Bureau's", said)))
long$value <- long$value + 5
stopifnot(grepl("survey", conditionMessage(caught(dpvar_moe(long)))))

town <- dpvar_census("Oak Park, WY", variables = "P2_002N", replicates = 25)
stopifnot(identical(town$geoid, "5610000"), identical(town$variable, "P2_002N"), town$moe > 0)
stopifnot(length(caught(dpvar_census("Union, WY"))$job$error$candidates) == 2)
cat("done\n")
