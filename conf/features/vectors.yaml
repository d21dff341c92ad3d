# @package features.vectors
kind: vectors
file: null  # an .npz file, keyed by the pages' files
array: null  # the matrix to use, if the file has several
