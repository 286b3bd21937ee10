"""How requests that compute share the server. A route hands its work to a `Pool`, and needs no more."""
