# @package _global_
# The protocol that both papers share. Each paper's experiment adds its own from ../paper_protocol/.
protocol: paper
split: {by: page}
validation: {errors_from: period}
