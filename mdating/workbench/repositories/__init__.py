"""Access to the workbench database. All SQL queries of the workbench are in this package.

Every method that accesses the database raises `MdatingError` on a SQLite error.

`pages` and `predictions` import torch. The other modules do not, and are used while the model is still loading.
"""
