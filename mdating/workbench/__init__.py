"""The workbench: a local web application to date, view and annotate pages.

`server` serves the screens in `ui`, which call `service.WorkbenchService`. The service keeps its state in a SQLite
`database` through the `repositories`, and dates pages in a `prediction_worker` with the same model API as
`mdating predict`.
"""
