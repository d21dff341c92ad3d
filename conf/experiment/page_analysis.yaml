# @package _global_
# Train the three page analysis networks, on the pages of page_list under data.root and on pages rendered from fonts.
name: page_analysis
page_analysis:
  page_list: catalogues/page-analysis.csv  # upright pages and their scripts; its paths are relative to data.root
  fonts: []  # font files or directories, which cover Latin, Greek, Hebrew, Arabic and some other scripts
  generated_pages: 40  # pages of generated handwriting
  typeset_pages: 1800  # pages rendered from the fonts
  coarse_steps: 9000
  fine_steps: 10000  # the fine network starts from the coarse one
  script_steps: 4000  # the script classifier starts from the fine network
  script_only: false  # true: keep the shipped coarse and fine networks, so that no date changes
  batch: 16
  learning_rate: 0.02
  weight_decay: 0.02
  checkpoint_every: 1000  # steps; checkpoints are kept in cache_dir until the run ends
