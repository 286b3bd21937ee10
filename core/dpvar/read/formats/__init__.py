"""From the bytes of a file to a sheet of text, whatever the format."""
