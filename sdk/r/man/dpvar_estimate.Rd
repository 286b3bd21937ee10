\name{dpvar_estimate}
\alias{dpvar_estimate}
\alias{dpvar_upload}
\alias{dpvar_submit}
\alias{dpvar_wait}
\alias{dpvar_rows}
\alias{dpvar_query}
\alias{dpvar_server}
\title{Run a job on a dpvar server, and query it}
\description{
\code{dpvar_estimate} uploads, submits, waits and returns the rows. The next four are its steps.
\code{dpvar_query} asks new questions of a job that kept its replicates, or of a publication.
}
\usage{
dpvar_estimate(job, counts = NULL, geographies = NULL, server = dpvar_server())
dpvar_upload(release, counts, geographies = NULL, server = dpvar_server())
dpvar_submit(job, server = dpvar_server())
dpvar_wait(job, server = dpvar_server())
dpvar_rows(job, server = dpvar_server())
dpvar_query(queries, job = NULL, publication = NULL, ..., server = dpvar_server())
dpvar_server(url = Sys.getenv("DPVAR_URL"), key = Sys.getenv("DPVAR_KEY"))
}
\arguments{
\item{job}{To estimate or submit: the body of \code{POST /v1/jobs}, as a list. Otherwise a job's record or id.}
\item{release}{A release's spec, as a list.}
\item{counts}{A data frame, a path, or a list of them.}
\item{geographies}{A data frame or a path, with every geography of the lowest level.}
\item{queries}{A query, or a list of queries.}
\item{publication}{A publication's name, in place of \code{job}.}
\item{...}{Other fields of the request, such as \code{confidence}.}
\item{server}{From \code{dpvar_server}.}
\item{url}{The server's address; port 8000 of this machine if empty.}
\item{key}{An API key or a token; none if empty.}
}
\details{
A name alone stands for a list of one in \code{levels}, \code{by}, \code{where} and the like. Elsewhere, write
\code{list("name")}. A refusal or a failed job is an error of the class \code{dpvar_error}, and each of the
server's warnings is a \code{dpvar_warning}. A busy server is tried again for a minute.
}
\value{
\code{dpvar_estimate}, \code{dpvar_rows} and \code{dpvar_query} return a data frame whose codes and categories
are text, with the attributes \code{footnote} and \code{job_id}. The others return records, as lists, but for
\code{dpvar_server}, whose value is an \pkg{httr2} request.
}
\examples{
\dontrun{
release <- list(
  levels = "county",
  mechanism = list(type = "independent", noise = "geometric", epsilon = 0.5, neighbors = "bounded")
)
counts <- data.frame(county = c("001", "003"), count = c(1379, 17))
dpvar_estimate(list(release = release), counts, counts["county"])
}
}
