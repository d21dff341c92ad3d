"""Page analysis: the position, size, orientation and script of a page's text, estimated before binarization.

Throughout this package, the *text size* is the line pitch that is typical for letters of the observed height. Unlike
the measured line pitch, it does not depend on how widely the lines are spaced.
"""
