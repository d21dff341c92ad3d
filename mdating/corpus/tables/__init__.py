"""Read delimited text files and spreadsheets as rows of strings."""
