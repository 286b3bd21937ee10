"""Records in SQLite or PostgreSQL, and arrays in a folder or on S3. Private to dpvar."""
