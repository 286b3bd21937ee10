"""The HTTP API and the `dpvar` command. Those are public; these modules are not."""
