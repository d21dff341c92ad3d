# @package _global_
# The periods of eaa_augmentation without protocol=paper.
data:
  periods: [[-540, -400], [-399, -330], [-329, -65]]  # early Persian, late Persian, Hellenistic
