"""File access: atomic writes, overwrite protection, downloads and URL redaction."""
