"""What users write: pydantic models shared by the library, the command line and the API."""
