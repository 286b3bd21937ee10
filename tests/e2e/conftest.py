from tests.servers.infrastructure import postgres, s3  # noqa: F401
