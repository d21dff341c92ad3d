"""Read dates from TEI manuscript descriptions (`msDesc`).

`reader` opens the files, and `records` parses each description, with `dates`, `images` and `metadata`.
`date_elements` selects the elements that `dates` combines, and `date_attributes` reads their attributes.
`matching` assigns the records to pages, whose files and URLs `source_finder` looks up.
"""
