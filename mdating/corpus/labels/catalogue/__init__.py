"""Read dates from a catalogue table.

`reader` finds the header, whose names `columns` interprets. `rows`, `row_dates` and `row_geometry` parse and
validate each row. `matching` assigns the rows to pages, whose files `file_index` looks up.
"""
