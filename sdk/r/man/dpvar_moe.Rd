\name{dpvar_moe}
\alias{dpvar_moe}
\alias{dpvar_census}
\title{Margins of error for the 2020 census}
\description{
\code{dpvar_moe} takes what tidycensus's \code{get_decennial} returns, checks every value against the Census
Bureau's, and gives it back with margins. \code{dpvar_census} gives a place's counts with their margins.
The server fetches a state, and reruns a county, the first time that it is asked about.
}
\usage{
dpvar_moe(data, ..., server = dpvar_server())
dpvar_census(name = NULL, table = NULL, variables = NULL, ..., server = dpvar_server())
}
\arguments{
\item{data}{A data frame with \code{GEOID}: long or wide, with or without geometry. A variable that you named
yourself is known by its values. Only \code{GEOID}, \code{NAME} and the numbers are sent.}
\item{name}{A place, such as \code{"Oak Park, IL"}, or a GEOID.}
\item{table, variables}{A table such as \code{"P2"}, or lines such as \code{"P2_002N"}. With neither, the
total population.}
\item{...}{Other fields of the request: \code{confidence}, \code{replicates}, \code{seed}, \code{state},
\code{level} (where GEOIDs could be of several kinds), and for \code{dpvar_census}, \code{within}.}
\item{server}{From \code{\link{dpvar_server}}.}
}
\value{
\code{dpvar_moe} returns \code{data} with \code{moe}, \code{lower} and \code{upper} after \code{value}; or if
it is wide, with such as \code{P1_001N_moe} after each count. A value that is not the Bureau's gets \code{NA},
and a warning. If most are not, as in a survey or another year, that is an error.

\code{dpvar_census} returns rows, as \code{\link{dpvar_rows}} does.
}
\examples{
\dontrun{
tracts <- tidycensus::get_decennial("tract", c(latino = "P2_002N"), state = "IL", county = "Cook")
dpvar_moe(tracts)
dpvar_census("Oak Park, IL", table = "P2")
}
}
