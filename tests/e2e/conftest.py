from checks.servers.infrastructure import postgres, s3  # noqa: F401
