"""Decoders, one module for each file format.

No decoder calls `PIL.Image.open`, because its pixel limit is lower than `limits.MAX_PIXELS` and can only be raised
for the whole process.

A decoder raises `UnreadablePageError` for a file that it does not support, and any other exception for a corrupt one.
`read_errors.translate_read_errors` converts the latter, and quotes its message.
"""
