"""Assign dates to pages, from a catalogue table, from TEI records, or from the names of files and directories."""
