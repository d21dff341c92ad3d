# @package _global_
# No split divides a manuscript, and errors are measured from the catalogue's dates.
protocol: mdating
