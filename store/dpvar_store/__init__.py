"""Records and arrays: releases, jobs and chunks."""
